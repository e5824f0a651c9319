//! A run's technical state: its settings, its paths and its latest events.

use super::Page;
use crate::program::Id;
use crate::run::Text;
use crate::tui::data::Shown;
use crate::tui::keys::Action::*;
use crate::tui::text::dim;
use crate::tui::ui::{Memo, Reader, Same, Sheet};
use crate::view::units::{dotted, tokens};

pub fn page(run: &Id) -> Page {
    let (mut reader, mut lines) = (Reader::default(), Memo::default());
    let page = Page::of_run(run, "Technical", move |ui, area, shown| {
        ui.hint(&[Back, Down, Find, Copy, Earlier]);
        ui.focus.text = Some(shown.view.row.run_dir.clone());
        let (scene, pane) = (ui.scene, ui.pane(area, "Technical state", true));
        let write = || scene.sheet(pane.width(), |sheet| state(sheet, shown));
        reader.show(ui, pane, lines.get((pane.width(), Same::of(shown)), write));
    });
    page.opened_by(Technical)
}

fn state(sheet: &mut Sheet, Shown { view, seen, .. }: &Shown) {
    let (scene, row, settings) = (sheet.scene, &view.row, &view.settings);
    sheet.fact("Run", dotted!(row.run_id, row.short_id));
    sheet.fact("Status", dotted!(row.status_words(), row.reason));
    sheet.fact("Goal", &row.goal);
    sheet.fact("Started", scene.time(row.started_at, "%F %T"));
    sheet.fact("Finished", row.finished_at.map(|at| scene.time(at, "%F %T")));
    sheet.fact("Kernel", view.kernel_pid.map_or("not running".into(), |pid| format!("pid {pid}")));
    sheet.fact("Program", format!("revision {} · event {}", view.revision, view.sequence));
    let flags = dotted!(
        format!("concurrency {}", settings.concurrency),
        format!("on quota {}", settings.on_quota),
        format!("permissions {}", settings.permissions),
        settings.isolation.then_some("isolation"),
        settings.unattended.then_some("unattended"),
        settings.branch.as_ref().map(|name| Text::from(format!("branch {name}"))),
    );
    sheet.fact("Settings", flags);
    let used = row.usage.tokens.map(|it| format!("{}, {}", tokens(it), row.usage.token_source));
    sheet.fact("Usage", dotted!(used, row.usage.money()));
    sheet.fact("Workspace", Text::from(&*view.workdir));
    sheet.fact("Files", Text::from(&*row.run_dir));
    sheet.gap();
    sheet.say(&view.history);
    sheet.list("The kernel's last errors", &row.kernel_stderr_tail, |it, line| it.quote([line]));
    sheet.heading("Events, newest first");
    for record in seen.story.records().iter().rev() {
        let when = format!("{:>4} {} ", record.sequence, scene.time(record.committed_at, "%T"));
        let payload = serde_json::json!(record.event)["payload"].to_string();
        let name: &str = (&record.event).into();
        sheet.row(dim(when) + name + " " + dim(Text::line(&payload, 400)));
    }
}
