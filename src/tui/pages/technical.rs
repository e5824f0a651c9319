//! A run's technical state: its settings, its paths and its latest events.

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled};
use crate::program::Id;
use crate::run::Text;
use crate::tui::canvas::Canvas;
use crate::tui::keys::Action;
use crate::tui::panes::sheet::Sheet;
use crate::tui::reader::{Memo, Reader, Same};
use crate::tui::scene::{Scene, Shown};
use crate::tui::text::{Compose, Styled, fit, plain};
use crate::view::RunView;
use crate::view::units::{dotted, short_number};

pub struct TechnicalPage {
    run: Id,
    reader: Reader,
    lines: Memo<(usize, Same<Shown>)>,
}

impl TechnicalPage {
    pub fn new(run: Id) -> Self {
        Self { run, reader: Reader::default(), lines: Memo::default() }
    }
}

impl Page for TechnicalPage {
    fn crumb(&self, _: &Scene) -> String {
        "Technical".into()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Technical)
    }

    fn focus(&self, scene: &Scene) -> Focus {
        Focus {
            text: scene.data.row(&self.run).map(|row| row.run_dir.clone()),
            ..Focus::on(&self.run, None)
        }
    }

    fn hints(&self, _: &Scene) -> Vec<(Action, &'static str)> {
        labelled([Action::Back, Action::Down, Action::Find, Action::Copy, Action::Earlier])
    }

    fn react(&mut self, gesture: Gesture, _: &Scene) -> Reaction {
        self.reader.react(gesture).into()
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let Some((view, shown)) = scene.data.view(&self.run).zip(scene.data.shown.clone()) else {
            return;
        };
        let inside = canvas.pane(scene, area, plain("Technical state"), true);
        let width = Reader::width(inside);
        let lines = self.lines.get((width, Same(shown)), || state(Sheet::new(scene, width), view));
        self.reader.draw(scene, canvas, inside, lines);
    }
}

fn state(mut sheet: Sheet, view: &RunView) -> Vec<Styled> {
    let (scene, row, settings) = (sheet.scene, &view.row, &view.settings);
    let clean = |raw: &str| Text::from(raw).to_string();
    sheet.fact("Run", format!("{} · {}", row.run_id, row.short_id));
    sheet.fact("Status", dotted([&row.status_words(), row.reason.as_deref().unwrap_or_default()]));
    sheet.fact("Goal", &*row.goal);
    sheet.fact("Started", scene.time(row.started_at, "%F %T"));
    sheet.fact("Finished", row.finished_at.map(|at| scene.time(at, "%F %T")).unwrap_or_default());
    sheet.fact("Kernel", view.kernel_pid.map_or("not running".into(), |pid| format!("pid {pid}")));
    sheet.fact("Program", format!("revision {} · event {}", view.revision, view.sequence));
    let flag = |is_on: bool, name: &str| if is_on { name.to_owned() } else { String::new() };
    let flags = [
        format!("concurrency {}", settings.concurrency),
        format!("on quota {}", settings.on_quota),
        format!("permissions {}", settings.permissions),
        flag(settings.isolation, "isolation"),
        flag(settings.unattended, "unattended"),
        settings
            .branch
            .as_deref()
            .map(|name| format!("branch {}", clean(name)))
            .unwrap_or_default(),
    ];
    sheet.fact("Settings", dotted(flags));
    let tokens = row
        .usage
        .tokens
        .map(|it| format!("{} tokens, {}", short_number(it), row.usage.token_source));
    sheet.fact("Usage", dotted([tokens, row.usage.money()].into_iter().flatten()));
    sheet.fact("Workspace", clean(&view.workdir));
    sheet.fact("Files", clean(&row.run_dir));
    if let Some(history) = &view.history {
        sheet.gap();
        sheet.say(history);
    }
    if !row.kernel_stderr_tail.is_empty() {
        sheet.heading("The kernel's last errors");
        sheet.quote(row.kernel_stderr_tail.iter().map(|line| &**line));
    }
    sheet.heading("Events, newest first");
    for record in view.events.iter().rev() {
        let payload =
            serde_json::to_value(&record.event).unwrap_or_default()["payload"].to_string();
        let when =
            scene.dim(format!("{:>4} {} ", record.sequence, scene.time(record.committed_at, "%T")));
        let name: &str = (&record.event).into();
        let line = when.plain(format!("{name} ")).add(&*Text::line(&payload, 400), scene.theme.dim);
        sheet.lines.push(fit(line, sheet.width));
    }
    sheet.lines
}
