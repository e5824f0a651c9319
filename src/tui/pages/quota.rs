//! Each pool's windows against the time that has passed, its work in flight, and who is next.

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled};
use crate::store::short_id;
use crate::tui::canvas::Canvas;
use crate::tui::keys::Action;
use crate::tui::panes::sheet::Sheet;
use crate::tui::reader::Reader;
use crate::tui::scene::{Extra, Scene};
use crate::tui::text::{Compose, Styled, hang, pad, plain, styled};
use crate::view::units::{dotted, elapsed};
use crate::view::{Mark, PoolView, QuotaView, WindowView};

#[derive(Default)]
pub struct QuotaPage {
    reader: Reader,
}

impl Page for QuotaPage {
    fn crumb(&self, _: &Scene) -> String {
        "Quota".into()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Quota)
    }

    fn focus(&self, _: &Scene) -> Focus {
        Focus { extra: Extra::Quota, ..Focus::default() }
    }

    fn hints(&self, _: &Scene) -> Vec<(Action, &'static str)> {
        labelled([Action::Back, Action::Down, Action::Spend, Action::Refresh])
    }

    fn react(&mut self, gesture: Gesture, _: &Scene) -> Reaction {
        self.reader.react(gesture).into()
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let inside = canvas.pane(scene, area, plain("Quota"), true);
        let mut sheet = Sheet::new(scene, Reader::width(inside));
        match scene.data.quota.as_deref() {
            Some(Ok(quota)) if quota.pools.is_empty() => {
                sheet.say("No agent CLI was found. This says what to install:");
                sheet.text(&scene.look.commands.line(&["doctor"]), scene.theme.code);
            }
            Some(Ok(quota)) => pools(&mut sheet, quota),
            Some(Err(why)) => sheet.text(why, scene.theme.failed),
            None => {}
        }
        self.reader.draw(scene, canvas, inside, &sheet.lines);
    }
}

fn pools(sheet: &mut Sheet, quota: &QuotaView) {
    quota.pools.iter().for_each(|it| pool(sheet, it));
    sheet.heading("Next in line");
    for lanes in quota.next.chunk_by(|a, b| a.why == b.why) {
        let names: Vec<_> = lanes.iter().map(|next| next.lane.to_string()).collect();
        sheet.say(&format!("{}: {}", names.join(", "), lanes[0].why));
    }
    sheet.gap();
    sheet.text(
        "┃ marks the time that has passed. A bar short of it has quota to spare.",
        sheet.scene.theme.dim,
    );
}

fn pool(sheet: &mut Sheet, pool: &PoolView) {
    let scene = sheet.scene;
    sheet.gap();
    let name = styled(&*pool.name, scene.theme.heading);
    sheet.marked(pool.mark(), name.add(format!(" · {}", pool.summary(scene.now)), scene.theme.dim));
    for window in &pool.windows {
        let name = pad(scene.dim(format!("  {}", window.window)), 10);
        let words = plain(window.summary(scene.now));
        if scene.is_wide {
            sheet
                .lines
                .push(name.then(gauge(scene, window, sheet.width * 2 / 5)).plain("  ").then(words));
        } else {
            sheet.lines.push(name.then(gauge(scene, window, sheet.width.saturating_sub(10))));
            sheet.lines.extend(hang(plain("  "), words, sheet.width));
        }
    }
    if pool.windows.is_empty() {
        sheet.text("  no meter: its use is unknown", scene.theme.dim);
    }
    for flight in &pool.inflight {
        let run = short_id(&flight.run_id).unwrap_or_default();
        let about = dotted([&*run, &elapsed(flight.started_at, scene.now)]);
        let line = plain("  ").then(scene.mark(Mark::Active)).plain(&*flight.step);
        sheet.lines.push(line.add(format!(" · {about}"), scene.theme.dim));
    }
}

fn gauge(scene: &Scene, window: &WindowView, width: usize) -> Styled {
    let (theme, cells) =
        (scene.theme, |share: f64| (share / 100.0 * width as f64).round() as usize);
    let style = match window.used_pct {
        used if used >= 90.0 => theme.failed,
        used if window.elapsed_pct.is_some_and(|elapsed| used > elapsed) => theme.waiting,
        _ => theme.done,
    };
    let now = window.elapsed_pct.map(|elapsed| cells(elapsed).min(width.saturating_sub(1)));
    (0..width).fold(plain(""), |line, cell| match cell {
        _ if Some(cell) == now => line.add("┃", theme.heading),
        _ if cell < cells(window.used_pct) => line.add("▆", style),
        _ => line.add("╌", theme.border),
    })
}
