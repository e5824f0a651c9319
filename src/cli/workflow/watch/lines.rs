//! What the watcher prints, in words or as JSON lines.

use std::io;

use serde_json::{Value, json};

use crate::cli::workflow::result;
use crate::cli::{Context, commands};
use crate::control;
use crate::run::Status;
use crate::store;
use crate::view::receipt::merged;
use crate::view::units::{bytes, count, dotted, elapsed};
use crate::view::{Moment, Need, NeedKind, Observed, Row, RunView, Weight};

/// Prints of a run as it is seen now.
pub struct Printer<'a> {
    pub cx: &'a Context,
    pub seen: &'a Observed,
}

impl Printer<'_> {
    /// `keys` go on top of those that every object has.
    fn print(&self, kind: &str, keys: Value, words: &str) -> io::Result<()> {
        let run = self.seen.run();
        let common = json!({
            "type": kind, "sequence": run.sequence(), "at": store::now(),
            "runId": run.start.run_id, "shortId": run.start.short_id,
        });
        self.cx.out.print(&merged(common, keys), || words)
    }

    /// Prints where the run stands, in the line that `words` makes of it.
    fn progress(
        &self,
        kind: &str,
        keys: Value,
        words: impl Fn(String) -> String,
    ) -> io::Result<()> {
        let (run, status) = (self.seen.run(), self.seen.standing());
        let running = run.active().filter(|_| self.seen.has_kernel()).count();
        let statuses = run.nodes().iter().map(|node| node.status);
        let waiting = statuses.filter(|it| matches!(it, Status::Pending | Status::Waiting)).count();
        let took = elapsed(run.started_at, run.finished_at.unwrap_or_else(store::now));
        let keys =
            merged(json!({ "status": status, "running": running, "waiting": waiting }), keys);
        let progress = format!("{status} · {running} running, {waiting} waiting · +{took}");
        self.print(kind, keys, &words(progress))
    }

    pub fn attach(&self, cursor: u64, until: Option<impl std::fmt::Display>) -> io::Result<()> {
        let id = &self.seen.run().start.short_id;
        self.progress("attach", json!({ "sequence": cursor }), |progress| match &until {
            Some(until) => {
                let steps = count(Row::new(self.seen).steps_total, "step");
                format!("watching {id} until {until} · {steps}")
            }
            None => format!("● watching {id} · {progress}"),
        })
    }

    pub fn heartbeat(&self) -> io::Result<()> {
        self.progress("heartbeat", json!({}), |progress| format!("· heartbeat · {progress}"))
    }

    pub fn snapshot(&self) -> io::Result<()> {
        let RunView { row, live, .. } = RunView::new(self.seen, commands());
        let agents = live.iter().map(|agent| {
            let activity = &agent.activity;
            let parts = [
                agent.pool.as_deref().map(str::to_owned),
                activity.heard_at.map(|at| format!("heard {} ago", elapsed(at, store::now()))),
                Some(bytes(activity.bytes)),
                activity.actions.last().map(|action| action.summary.to_string()),
            ];
            format!("\n  ▶ {} · {}", agent.action_id, dotted(parts.into_iter().flatten()))
        });
        let agents: String = agents.collect();
        let Row { short_id, steps_ok, steps_total, .. } = row;
        let keys = json!({ "stepsOk": steps_ok, "stepsTotal": steps_total, "live": live });
        self.progress("snapshot", keys, |progress| {
            format!("● {short_id} · {progress} · {steps_ok}/{steps_total} steps{agents}")
        })
    }

    pub fn moment(&self, moment: &Moment) -> io::Result<()> {
        let node = moment.action_id.as_ref().and_then(|id| self.seen.run().node(id));
        let troubled = node.filter(|node| {
            moment.weight == Weight::Trouble && moment.sequence >= node.since_sequence
        });
        // Trouble that has since been dealt with asks for nothing.
        let need =
            troubled.and_then(|it| Need::of(self.seen, it)).filter(|it| it.since == moment.at);
        let details = moment.details.iter().filter(|_| need.is_none());
        let words = details.fold(moment.line(), |words, line| words + "\n  " + line);
        self.print(moment.kind, json!(moment), &words)?;
        need.map_or(Ok(()), |need| self.need(need, moment.sequence))
    }

    fn need(&self, mut need: Need, sequence: u64) -> io::Result<()> {
        need.spell_out(commands());
        let (id, mut lines) = (need.action_id.as_deref().unwrap_or_default(), Vec::new());
        if matches!(need.kind, NeedKind::FailedStep | NeedKind::SpentPool) {
            lines.push(format!("{} {id} needs you · {}", need.mark().symbol(), need.cause));
        }
        lines.extend(need.evidence.iter().map(|line| format!("  {line}")));
        if !need.holds.is_empty() {
            lines.push(format!("  waiting on this: {}", need.holds));
        }
        lines.push("  your call:".into());
        lines.extend(need.choices.iter().map(|it| format!("    {}: {}", it.label, it.command)));
        let keys = merged(json!(need), json!({ "sequence": sequence }));
        self.print("needs-you", keys, &lines.join("\n"))
    }

    /// JSON lines carry their own sequence, so only a timeout adds one.
    pub fn relaunch(&self, flags: &str, timed_out: bool) -> io::Result<()> {
        let next = commands().workflow(&["watch", &self.seen.run().start.short_id]) + flags;
        match timed_out {
            true => self.progress("timeout", json!({ "next": next.clone() + " --jsonl" }), |it| {
                format!("timeout · {it}\nnext: {next}")
            }),
            false if self.cx.out.is_json() => Ok(()),
            false => self.cx.out.print(&(), || format!("next: {next}")),
        }
    }

    pub fn outcome(&self) -> io::Result<()> {
        let (seen, standing) = (self.seen, self.seen.standing());
        let keys = json!({
            "status": standing,
            "verified": seen.run().verified,
            "reason": seen.reason(),
            "waitingFor": Vec::from_iter(seen.run().waiting_for().map(|node| &node.id)),
            "kernelStderrTail": seen.kernel_stderr,
            "next": control::next_command(seen),
        });
        let kind = if standing.is_finished() { "finished".into() } else { standing.to_string() };
        self.print(&kind, keys, &result::words(self.cx, seen))
    }
}
