//! `pools`: each account's quota, and who is next in line.

use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use crate::cli::{Context, Outcome};
use crate::view::{PoolView, QuotaView, units};
use crate::{agent, control};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  bullswarm pools
  bullswarm pools --pool codex --force --json")]
pub struct Args {
    /// Show only these pools
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pool: Vec<String>,
    /// Ask the CLIs again for meters older than this
    #[arg(long, value_name = "SECONDS", default_value_t = 300)]
    max_age: u64,
    /// Ask them again now
    #[arg(long, conflicts_with = "max_age")]
    force: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    schema_version: &'static str,
    #[serde(flatten)]
    view: &'a QuotaView,
    problems: Vec<String>,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let quota = super::open(cx)?;
        let config = quota.config();
        for pool in &self.pool {
            control::account(config, pool)?;
        }
        let max_age = Duration::from_secs(if self.force { 0 } else { self.max_age });
        if agent::due_meters(&quota, max_age).next().is_some() {
            control::block_on(agent::refresh_meters(&quota, max_age))?;
        }

        let now = Timestamp::now();
        let mut view = QuotaView::new(&quota.pools(now), now);
        view.pools
            .retain(|pool| self.pool.is_empty() || self.pool.contains(&pool.name.to_string()));
        let problems = super::problems(config);
        let document = Document { schema_version: "bullswarm.pools.v1", view: &view, problems };
        cx.out.reply(&document, || match view.pools.as_slice() {
            [] => format!("No agent CLI is installed: {}", config.no_agent_advice()),
            pools => pools.iter().map(|pool| lines(pool, now)).collect::<String>() + &next(&view),
        })
    }
}

fn lines(pool: &PoolView, now: Timestamp) -> String {
    let mut text = format!("{} {} · {}\n", pool.mark().symbol(), pool.name, pool.summary(now));
    for window in &pool.windows {
        text += &format!("    {:8}{}\n", window.window.to_string(), window.summary(now));
    }
    if pool.windows.is_empty() && pool.enabled {
        let reserve = pool.reserve_pct.map_or("", |_| ", so its reserve can't be kept");
        text += &format!("    no meter reading{reserve}\n");
    }
    for flight in &pool.inflight {
        let elapsed = units::elapsed(flight.started_at, now);
        text += &format!("    ▶ {} · {} · {elapsed}\n", flight.step, flight.run_id);
    }
    text
}

fn next(view: &QuotaView) -> String {
    let same = view.next.chunk_by(|a, b| a.why == b.why);
    let line = |lanes: &[crate::view::NextInLine]| {
        let names: Vec<String> = lanes.iter().map(|next| next.lane.to_string()).collect();
        format!("\nnext {}: {}", names.join(", "), lanes[0].why)
    };
    same.map(line).collect()
}
