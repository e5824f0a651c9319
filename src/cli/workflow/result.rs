//! `workflow runs result`: how a finished run ended.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::catalog::{Loaded, node};
use crate::cli::{Context, Error, Exit, Form, Outcome, commands};
use crate::control;
use crate::run::{Attempt, Run, RunStatus};
use crate::store::{self, quota::Quota};
use crate::view::{Observed, Origin, report};

pub fn run(cx: &mut Context, run: &str, as_summary: bool) -> Outcome {
    if as_summary {
        cx.out.form = Form::JsonLines;
    }
    let seen = cx.load_sound(run, Loaded::brief)?;
    if !seen.run().status.is_finished() {
        return Err(no_result(&seen));
    }
    match cx.out.form {
        Form::JsonLines => cx.out.document(&summary(&seen)),
        Form::Json => match stored(&seen) {
            Some(stored) => cx.out.document(&stored),
            None => cx.out.document(&report::result(seen.run(), &seen.dir, commands())),
        },
        Form::Words => {
            cx.out.words(words(cx, &seen))?;
            Ok(Exit::success_if(seen.run().status == RunStatus::Completed))
        }
    }
}

/// What the Node tool stored is shown as it is.
fn stored(seen: &Observed) -> Option<Value> {
    (seen.origin == Origin::Node).then(|| node::stored_result(&seen.dir)).flatten()
}

pub fn summary(seen: &Observed) -> Value {
    report::summary(seen, stored(seen).as_ref(), commands())
}

fn no_result(seen: &Observed) -> Error {
    let (id, status) = (&seen.run().start.short_id, seen.standing());
    let next = control::next_command(seen);
    let keys = json!({ "runId": seen.dir.id, "shortId": id, "status": status, "next": next });
    let why = format!("run {id} is {status}, so it has no result yet\nnext: {next}");
    Error::failed("no-result", why).with(keys)
}

/// The [`outcome`], and the command that follows.
pub fn words(cx: &Context, seen: &Observed) -> String {
    format!("{}\nnext: {}", outcome(cx, seen), control::next_command(seen))
}

/// How a run ended or stopped, for a person.
pub fn outcome(cx: &Context, seen: &Observed) -> String {
    let (run, mut lines) = (seen.run(), Vec::new());
    if run.status.is_finished() {
        lines.push(report::text(seen, commands(), &quota_left(cx, run)));
        lines.extend(stored(seen).as_ref().and_then(report::saved_rounds));
    } else {
        lines.push(format!("outcome: {}", seen.standing()));
        lines.extend(seen.reason().map(|reason| format!("reason: {reason}")));
        lines.extend(run.waiting_for().map(|it| format!("waiting for: {} {}", it.kind(), it.id)));
        lines.extend(seen.kernel_stderr.iter().map(|line| format!("  kernel: {line}")));
    }

    lines.join("\n")
}

/// For each metered pool that the run used.
fn quota_left(cx: &Context, run: &Run) -> Vec<String> {
    let used: BTreeSet<&str> = run.attempts().filter_map(Attempt::pool).map(|it| &**it).collect();
    let (Ok(config), now) = (cx.config(), store::now()) else { return Vec::new() };
    let pools = Quota::new(cx.home.path(), config.into()).pools(now);
    let left = pools.iter().filter(|pool| used.contains(&*pool.name)).filter_map(|pool| {
        let meter = pool.pacing(now)?;
        Some(format!("{} {:.0}% {}", pool.name, (100.0 - meter.used_pct).max(0.0), meter.window))
    });
    left.collect()
}
