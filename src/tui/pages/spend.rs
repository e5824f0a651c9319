//! What was spent, as bars. An unknown price is a question mark, never an empty bar.

use super::Page;
use crate::run::Text;
use crate::tui::keys::Action::{self, Back, Down, Find, Quota};
use crate::tui::text::{Ink, accent, plain};
use crate::tui::ui::{Memo, Reader, Same, Sheet};
use crate::view::units::{count, dotted, tokens};
use crate::view::{Amount, Share, Spend};

const DAYS_SHOWN: usize = 14;
const SHARES_SHOWN: usize = 10;

pub fn page() -> Page {
    let (mut reader, mut lines) = (Reader::default(), Memo::default());
    let page = Page::new("Spend", move |ui, area| {
        ui.hint(&[Back, Down, Quota, Find]);
        let (scene, pane) = (ui.scene, ui.pane(area, "Spend at API rates", true));
        let key = (pane.width(), Same::of(&scene.data.listing));
        reader.show(ui, pane, lines.get(key, || scene.sheet(pane.width(), charts)));
    });
    page.opened_by(Action::Spend)
}

fn money(amount: &Amount) -> String {
    match (amount.known_usd, amount.unpriced) {
        (None, _) => "unknown".into(),
        (Some(usd), 0) => format!("${usd:.2}"),
        (Some(usd), _) => format!("${usd:.2}+?"),
    }
}

fn charts(sheet: &mut Sheet) {
    let scene = sheet.scene;
    let spend = Spend::new(scene.data.listing.rows().map(|row| &**row), &scene.look.zone);
    let total = &spend.total;
    if total.attempts == 0 {
        return sheet.text(Ink::Dim, "No agent has run yet.");
    }
    let about = dotted!(count(total.attempts as usize, "attempt"), total.tokens.map(tokens));
    sheet.row(accent(money(total)).bold().note(about));
    if total.unpriced > 0 {
        let unpriced = count(total.unpriced as usize, "attempt");
        sheet.text(Ink::Dim, format!("? marks {unpriced} with no known price."));
    }
    sheet.gap();
    sheet.columns(
        |left| {
            chart(left, "By day", &spend.by_day, DAYS_SHOWN);
            chart(left, "By project", &spend.by_project, SHARES_SHOWN);
        },
        |right| {
            chart(right, "By pool", &spend.by_pool, SHARES_SHOWN);
            chart(right, "By model", &spend.by_model, SHARES_SHOWN);
        },
    );
}

fn chart(sheet: &mut Sheet, title: &str, shares: &[Share], most: usize) {
    let name_width = (sheet.width / 3).clamp(10, 20);
    let room = sheet.width.saturating_sub(name_width + 12);
    let known = shares.iter().take(most).filter_map(|share| share.amount.known_usd);
    let largest = known.fold(f64::MIN_POSITIVE, f64::max);
    sheet.list_some(title, shares, most, |sheet, Share { name, amount }| {
        let length =
            amount.known_usd.map_or(0, |usd| (usd / largest * room as f64).ceil() as usize);
        let unknown = Ink::Waiting.on((amount.unpriced > 0).then_some("?"));
        let bar = (Ink::Active.on("▆".repeat(length.min(room))) + unknown).pad(room + 1);
        let name = plain(Text::line(name, 80)).pad(name_width);
        sheet.row(name + " " + bar + format!("{:>10}", money(amount)));
    });
}
