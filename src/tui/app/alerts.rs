//! Notices, once each, that a run needs the user or has ended.

use std::collections::HashSet;

use crate::program::Id;
use crate::tui::scene::Data;
use crate::view::Need;

#[derive(Default)]
pub struct Alerts {
    /// The needs and the finished runs at the last look. What the first look finds is no news.
    known: Option<(HashSet<String>, HashSet<Id>)>,
}

impl Alerts {
    pub fn news(&mut self, data: &Data) -> Vec<String> {
        let finished = || data.rows.iter().filter(|row| row.status.is_finished());
        let now = (
            data.queue.iter().map(Need::key).collect(),
            finished().map(|it| it.run_id.clone()).collect(),
        );
        let Some((needs, ended)) = self.known.replace(now) else { return Vec::new() };
        let needs = data.queue.iter().filter(|need| !needs.contains(&need.key()));
        let needs = needs.map(|need| format!("{} needs you: {}", need.short_id, need.headline));
        let ended = finished().filter(|row| !ended.contains(&row.run_id));
        needs
            .chain(
                ended
                    .map(|row| format!("{} {}: {}", row.short_id, row.status_words(), row.title())),
            )
            .collect()
    }
}
