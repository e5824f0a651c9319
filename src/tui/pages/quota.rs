//! Each pool's windows against the time that has passed, its work in flight, and who is next.

use super::Page;
use crate::store::short_id;
use crate::tui::data::{Extra, Wanted};
use crate::tui::keys::Action::*;
use crate::tui::text::{Ink, Line, blank, dim, heading, mark};
use crate::tui::ui::{Reader, Sheet};
use crate::view::units::{dotted, elapsed};
use crate::view::{Mark, PoolView, QuotaView, WindowView};

const NAME_WIDTH: usize = 10;

pub fn page() -> Page {
    let mut reader = Reader::default();
    let page = Page::new("Quota", move |ui, area| {
        ui.hint(&[Back, Down, Spend, Refresh]);
        let (pane, quota) = (ui.pane(area, "Quota", true), ui.fetch(Wanted::Quota));
        reader.write(ui, pane, |sheet| match quota {
            Some(Extra::Quota(quota)) => pools(sheet, quota),
            Some(Extra::Failed(why)) => sheet.text(Ink::Failed, why),
            _ => {}
        });
    });
    page.opened_by(Quota)
}

fn pools(sheet: &mut Sheet, quota: &QuotaView) {
    if quota.pools.is_empty() {
        sheet.say("No agent CLI was found. This says what to install:");
        return sheet.text(Ink::Code, sheet.scene.look.commands.line(&["doctor"]));
    }
    quota.pools.iter().for_each(|it| pool(sheet, it));
    sheet.heading("Next in line");
    for lanes in quota.next.chunk_by(|a, b| a.why == b.why) {
        let names: Vec<_> = lanes.iter().map(|next| next.lane.to_string()).collect();
        sheet.say(format!("{}: {}", names.join(", "), lanes[0].why));
    }
    sheet.gap();
    sheet.text(Ink::Dim, "┃ marks the time that has passed. A bar short of it has quota to spare.");
}

fn pool(sheet: &mut Sheet, pool: &PoolView) {
    let now = sheet.scene.now;
    sheet.gap();
    sheet.marked(pool.mark(), heading(&pool.name).note(pool.summary(now)));
    for window in &pool.windows {
        let name = dim(format!("  {}", window.window)).pad(NAME_WIDTH);
        if sheet.scene.is_wide {
            sheet.hang(name + gauge(window, sheet.width * 2 / 5) + "  ", window.summary(now));
        } else {
            sheet.row(name + gauge(window, sheet.width.saturating_sub(NAME_WIDTH)));
            sheet.hang(blank(2), window.summary(now));
        }
    }
    if pool.windows.is_empty() {
        sheet.hang(blank(2), dim("no meter: its use is unknown"));
    }
    for flight in &pool.inflight {
        let about = dotted!(short_id(&flight.run_id), elapsed(flight.started_at, now));
        sheet.row((blank(2) + mark(Mark::Active) + &flight.step).note(about));
    }
}

fn gauge(window: &WindowView, width: usize) -> Line {
    let cells = |share: f64| (share / 100.0 * width as f64).round() as usize;
    let ink = match window.used_pct {
        used if used >= 90.0 => Ink::Failed,
        used if window.elapsed_pct.is_some_and(|elapsed| used > elapsed) => Ink::Waiting,
        _ => Ink::Done,
    };
    let now = window.elapsed_pct.map(|elapsed| cells(elapsed).min(width.saturating_sub(1)));
    (0..width).fold(Line::default(), |line, cell| match cell {
        _ if Some(cell) == now => line + heading("┃"),
        _ if cell < cells(window.used_pct) => line + ink.on("▆"),
        _ => line + Ink::Border.on("╌"),
    })
}
