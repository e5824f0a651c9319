use serde::Serialize;

use crate::catalog::{self, Loaded};
use crate::cli::{Context, Error, Exit, Outcome};
use crate::program::Id;
use crate::run::Record;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bullswarm workflow events k6zkba --after 20")]
pub struct Args {
    run: String,
    /// Only the events after this sequence number
    #[arg(long, value_name = "N", default_value_t = 0)]
    after: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    action: &'static str,
    run_id: &'a Id,
    short_id: &'a Id,
    after: u64,
    count: usize,
    events: &'a [Record],
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let seen = Loaded::open(catalog::find(&cx.home, &self.run)?).seen;
        if let Some(damage) = &seen.damage {
            return Err(Error::failed("damaged", damage));
        }
        let records = seen.story.records();
        let events = &records[records.partition_point(|record| record.sequence <= self.after)..];
        let (run_id, short_id) = (&seen.dir.id, &seen.run().start.short_id);
        cx.out.document(&Document {
            action: "events",
            run_id,
            short_id,
            after: self.after,
            count: events.len(),
            events,
        })?;
        Ok(Exit::Success)
    }
}
