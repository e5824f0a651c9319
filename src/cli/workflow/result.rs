//! `workflow runs result` and `workflow runs delete`: what is done with a finished run.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use crate::catalog::{self, Loaded, node};
use crate::cli::{Context, Error, Exit, Outcome, block_on};
use crate::config::Config;
use crate::control;
use crate::run::{Attempt, Run, RunStatus};
use crate::store::{self, Home, quota::Quota};
use crate::view::{Observed, Origin, Standing, receipt, report};

/// Print how a finished run ended: what changed, the proof, and what is left to you
#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bullswarm workflow runs result k6zkba
  bullswarm workflow runs result k6zkba --summary")]
pub struct Args {
    run: String,
    /// One line of JSON, at most 4,096 bytes
    #[arg(long)]
    summary: bool,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        match self.print(cx) {
            Err(error) if self.summary => Ok(cx.out.json_line(&error).map(|()| error.exit)?),
            outcome => outcome,
        }
    }

    fn print(&self, cx: &Context) -> Outcome {
        let (loaded, commands) = (open(cx, &self.run)?, cx.commands());
        let (seen, run) = (&loaded.seen, loaded.seen.run());
        if !run.status.is_finished() {
            return Err(no_result(cx, seen));
        }
        let stored =
            (seen.origin == Origin::Node).then(|| node::stored_result(&seen.dir)).flatten();
        if !cx.out.json && !self.summary {
            cx.out.text(text(cx, seen))?;
            stored.as_ref().and_then(report::saved_rounds).map(|it| cx.out.text(it)).transpose()?;
            return Ok(Exit::success_if(run.status == RunStatus::Completed));
        }
        match stored {
            _ if self.summary => {
                cx.out.json_line(&report::summary(seen, stored.as_ref(), &commands))?
            }
            Some(stored) => cx.out.document(&stored)?,
            None => cx.out.document(&report::result(run, &seen.dir, &commands))?,
        }
        Ok(Exit::Success)
    }
}

/// Opens a run that has more to show than its row.
pub(super) fn open(cx: &Context, name: &str) -> Result<Loaded, Error> {
    let loaded = Loaded::open(catalog::find(&cx.home, name)?);
    if let Some(damage) = &loaded.seen.damage {
        return Err(Error::failed("store", damage));
    }
    let is_legacy = loaded.seen.origin == Origin::Legacy;
    let refusal = is_legacy.then(|| control::view_only(&loaded.row())).flatten();
    refusal.map_or(Ok(loaded), |refusal| Err(refusal.into()))
}

fn no_result(cx: &Context, seen: &Observed) -> Error {
    let (id, status) = (&seen.run().start.short_id, seen.standing());
    let next = match (seen.origin, status) {
        (Origin::Native, Standing::Interrupted) => cx.commands().workflow(&["resume", id]),
        (Origin::Native, _) => receipt::next_command(seen.run(), &cx.commands()),
        _ => cx.commands().workflow(&["runs", "show", id]),
    };
    let keys = json!({ "runId": seen.dir.id, "shortId": id, "status": status, "next": next });
    Error::failed(
        "no-result",
        format!("run {id} is {status}, so it has no result yet\nnext: {next}"),
    )
    .with_all(keys)
}

/// The end-of-run summary for a person.
pub(super) fn text(cx: &Context, seen: &Observed) -> String {
    let (run, commands) = (seen.run(), cx.commands());
    let summary = report::text(seen, &commands, &quota_left(&cx.home, run));
    format!("{summary}\nnext: {}", receipt::next_command(run, &commands))
}

/// For each metered pool that the run used.
pub(super) fn quota_left(home: &Home, run: &Run) -> Vec<String> {
    let attempts = run.steps().flat_map(|(_, step)| &step.attempts);
    let used: BTreeSet<&str> = attempts.filter_map(Attempt::pool).map(|pool| &**pool).collect();
    let (Ok(config), now) = (Config::load(home.path()), store::now()) else { return Vec::new() };
    let pools = Quota::new(home.path(), Arc::new(config)).pools(now);
    let left = pools.iter().filter(|pool| used.contains(&*pool.name)).filter_map(|pool| {
        let meter = pool.pacing(now)?;
        Some(format!("{} {:.0}% {}", pool.name, (100.0 - meter.used_pct).max(0.0), meter.window))
    });
    left.collect()
}

/// Delete a run's records. Its work in the workspace stays
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bullswarm workflow runs delete k6zkba --yes")]
pub struct Delete {
    run: String,
    /// Really delete it
    #[arg(long)]
    yes: bool,
    /// Cancel it first, if it has not finished
    #[arg(long)]
    force: bool,
}

impl Delete {
    pub fn run(self, cx: &Context) -> Outcome {
        let row = Loaded::open(catalog::find(&cx.home, &self.run)?).row();
        control::view_only(&row).map_or(Ok(()), Err)?;
        let (id, path) = (&row.short_id, &row.run_dir);
        if !self.yes {
            return Err(Error::usage(format!(
                "this would delete run {id} and all of {path}; add --yes to do so"
            )));
        }
        let dir = cx.home.run_dir(&row.run_id);
        block_on(async { Ok(control::delete(&dir, self.force).await?) })?;
        let document = json!({
            "ok": true, "runId": row.run_id, "shortId": id, "runDir": path, "deleted": true,
        });
        cx.out.either(&document, || format!("deleted run {id}"))?;
        Ok(Exit::Success)
    }
}
