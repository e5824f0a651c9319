//! What was spent, as bars. An unknown price is a question mark, never an empty bar.

use std::sync::Arc;

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled};
use crate::run::Text;
use crate::tui::canvas::Canvas;
use crate::tui::keys::Action;
use crate::tui::panes::sheet::{Sheet, side_by_side};
use crate::tui::reader::{Memo, Reader, Same};
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, Styled, pad, plain, styled};
use crate::view::units::{count, dotted, short_number};
use crate::view::{Amount, Row, Share, Spend};

const DAYS_SHOWN: usize = 14;
const SHARES_SHOWN: usize = 10;

#[derive(Default)]
pub struct SpendPage {
    reader: Reader,
    lines: Memo<(usize, Same<Vec<Arc<Row>>>)>,
}

impl Page for SpendPage {
    fn crumb(&self, _: &Scene) -> String {
        "Spend".into()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Spend)
    }

    fn focus(&self, _: &Scene) -> Focus {
        Focus::default()
    }

    fn hints(&self, _: &Scene) -> Vec<(Action, &'static str)> {
        labelled([Action::Back, Action::Down, Action::Quota, Action::Find])
    }

    fn react(&mut self, gesture: Gesture, _: &Scene) -> Reaction {
        self.reader.react(gesture).into()
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let inside = canvas.pane(scene, area, plain("Spend at API rates"), true);
        let width = Reader::width(inside);
        let lines = self.lines.get((width, Same(scene.data.rows.clone())), || charts(scene, width));
        self.reader.draw(scene, canvas, inside, lines);
    }
}

fn money(amount: &Amount) -> String {
    match (amount.known_usd, amount.unpriced) {
        (None, _) => "unknown".into(),
        (Some(usd), 0) => format!("${usd:.2}"),
        (Some(usd), _) => format!("${usd:.2}+?"),
    }
}

fn charts(scene: &Scene, width: usize) -> Vec<Styled> {
    let spend = Spend::new(scene.data.rows.iter().map(|row| &**row), &scene.look.zone);
    let (mut sheet, total) = (Sheet::new(scene, width), &spend.total);
    if total.attempts == 0 {
        sheet.text("No agent has run yet.", scene.theme.dim);
        return sheet.lines;
    }
    let tokens = total.tokens.map(|tokens| format!("{} tokens", short_number(tokens)));
    let about = dotted([count(total.attempts as usize, "attempt"), tokens.unwrap_or_default()]);
    sheet.lines.push(
        styled(money(total), scene.theme.accent.bold()).add(format!(" · {about}"), scene.theme.dim),
    );
    if total.unpriced > 0 {
        let unpriced = count(total.unpriced as usize, "attempt");
        sheet.text(&format!("? marks {unpriced} with no known price."), scene.theme.dim);
    }
    sheet.gap();

    let column = if scene.is_wide { width / 2 } else { width };
    let gutter = if scene.is_wide { 3 } else { 0 };
    let (mut left, mut right) =
        (Sheet::new(scene, column.saturating_sub(gutter)), Sheet::new(scene, column));
    chart(&mut left, "By day", &spend.by_day, DAYS_SHOWN);
    chart(&mut left, "By project", &spend.by_project, SHARES_SHOWN);
    let rest = if scene.is_wide { &mut right } else { &mut left };
    chart(rest, "By pool", &spend.by_pool, SHARES_SHOWN);
    chart(rest, "By model", &spend.by_model, SHARES_SHOWN);
    [sheet.lines, side_by_side(left.lines, right.lines, column)].concat()
}

fn chart(sheet: &mut Sheet, title: &str, shares: &[Share], most: usize) {
    let (theme, shown) = (sheet.scene.theme, &shares[..shares.len().min(most)]);
    sheet.heading(title);
    let name_width = (sheet.width / 3).clamp(10, 20);
    let room = sheet.width.saturating_sub(name_width + 12);
    let largest =
        shown.iter().filter_map(|share| share.amount.known_usd).fold(f64::MIN_POSITIVE, f64::max);
    for Share { name, amount } in shown {
        let length =
            amount.known_usd.map_or(0, |usd| (usd / largest * room as f64).ceil() as usize);
        let unknown = if amount.unpriced > 0 { "?" } else { "" };
        let bar = styled("▆".repeat(length.min(room)), theme.active).add(unknown, theme.waiting);
        let line =
            pad(plain(&*Text::line(name, 80)), name_width).plain(" ").then(pad(bar, room + 1));
        sheet.lines.push(line.plain(format!("{:>10}", money(amount))));
    }
    if shown.len() < shares.len() {
        sheet.text(&format!("and {} more", shares.len() - shown.len()), theme.dim);
    }
}
