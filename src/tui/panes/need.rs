//! Why something needs the user.

use super::sheet::Sheet;
use crate::tui::scene::Scene;
use crate::tui::text::{Styled, styled};
use crate::view::Need;
use crate::view::units::dotted;

pub fn card(scene: &Scene, need: &Need, width: usize) -> Vec<Styled> {
    let mut sheet = Sheet::new(scene, width);
    sheet.marked(need.mark(), styled(&*need.headline, scene.theme.heading));
    sheet.say(&need.cause);
    sheet.gap();
    let goal = scene.data.row(&need.run_id).map(|row| row.title()).unwrap_or_default();
    sheet.fact("Run", dotted([&*need.short_id, &goal]));
    sheet.fact("Since", scene.time(need.since, "%a %H:%M"));
    sheet.fact("Holds back", &*need.holds);
    if !need.evidence.is_empty() {
        sheet.heading("Evidence");
        sheet.quote(need.evidence.iter().map(|line| &**line));
    }
    sheet.lines
}
