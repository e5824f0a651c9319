//! What the watcher prints, in words or as JSON lines.

use std::io;

use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::workflow::result::quota_left;
use crate::cli::{Context, Output};
use crate::run::Status;
use crate::store;
use crate::view::report;
use crate::view::units::{bytes, count, dotted, elapsed};
use crate::view::{
    Commands, Mark, Moment, Need, NeedKind, Observed, Row, RunView, Standing, Weight, receipt,
};

pub struct Printer {
    out: Output,
    commands: Commands,
}

impl Printer {
    pub fn new(cx: &Context, jsonl: bool) -> Self {
        Self { out: Output { json: cx.out.json || jsonl, ..cx.out }, commands: cx.commands() }
    }

    /// `keys` go on top of those that every object has.
    fn print(
        &self,
        seen: &Observed,
        kind: &str,
        keys: impl Serialize,
        text: &str,
    ) -> io::Result<()> {
        if !self.out.json {
            return self.out.text(text);
        }
        let (run, start) = (seen.run(), &seen.run().start);
        let mut object = json!({
            "type": kind, "sequence": run.sequence(), "at": store::now(),
            "runId": start.run_id, "shortId": start.short_id,
        });
        if let (Some(object), Value::Object(keys)) =
            (object.as_object_mut(), serde_json::to_value(keys)?)
        {
            object.extend(keys);
        }
        self.out.json_line(&object)
    }

    pub fn attach(&self, seen: &Observed, cursor: u64, until: Option<String>) -> io::Result<()> {
        let (id, (mut keys, words)) = (&seen.run().start.short_id, progress(seen));
        keys["sequence"] = cursor.into();
        let text = match until {
            Some(until) => format!(
                "watching {id} until {until} · {}",
                count(Row::new(seen).steps_total, "step")
            ),
            None => format!("{} watching {id} · {words}", Mark::Note.symbol()),
        };
        self.print(seen, "attach", keys, &text)
    }

    pub fn heartbeat(&self, seen: &Observed) -> io::Result<()> {
        let (keys, words) = progress(seen);
        self.print(seen, "heartbeat", keys, &format!("· heartbeat · {words}"))
    }

    pub fn snapshot(&self, seen: &Observed) -> io::Result<()> {
        let (view, (mut keys, words)) = (RunView::new(seen, &self.commands), progress(seen));
        let done = format!("{}/{} steps", view.row.steps_ok, view.row.steps_total);
        let mut lines =
            vec![format!("{} {} · {words} · {done}", Mark::Note.symbol(), view.row.short_id)];
        for agent in &view.live {
            let heard = agent
                .activity
                .heard_at
                .map(|at| format!("heard {} ago", elapsed(at, store::now())));
            let latest = agent.activity.actions.last().map(|action| action.summary.to_string());
            let parts = [
                agent.pool.as_deref().map(str::to_owned),
                heard,
                Some(bytes(agent.activity.bytes)),
                latest,
            ];
            lines.push(format!(
                "  {} {} · {}",
                Mark::Active.symbol(),
                agent.action_id,
                dotted(parts.into_iter().flatten())
            ));
        }
        (keys["stepsOk"], keys["stepsTotal"]) =
            (view.row.steps_ok.into(), view.row.steps_total.into());
        keys["live"] = serde_json::to_value(&view.live)?;
        self.print(seen, "snapshot", keys, &lines.join("\n"))
    }

    pub fn moment(&self, seen: &Observed, moment: &Moment) -> io::Result<()> {
        let details = moment.details.iter().map(|line| format!("\n  {line}"));
        let node = moment.action_id.as_ref().and_then(|id| seen.run().node(id));
        // Trouble that has since been dealt with asks for nothing.
        let need =
            node.filter(|_| moment.weight == Weight::Trouble).and_then(|it| Need::of(seen, it));
        let need = need.filter(|need| need.since == moment.at);
        let details = details.filter(|_| need.is_none());
        self.print(seen, moment.kind, moment, &(moment.line() + &details.collect::<String>()))?;
        need.map_or(Ok(()), |need| self.need(seen, need, moment.sequence))
    }

    fn need(&self, seen: &Observed, mut need: Need, sequence: u64) -> io::Result<()> {
        need.spell_out(&self.commands);
        let id = need.action_id.clone().unwrap_or_default();
        let mut lines = Vec::new();
        if matches!(need.kind, NeedKind::FailedStep | NeedKind::SpentPool) {
            lines.push(format!("{} {id} needs you · {}", need.mark().symbol(), need.cause));
        }
        lines.extend(need.evidence.iter().map(|line| format!("  {line}")));
        lines
            .extend((!need.holds.is_empty()).then(|| format!("  waiting on this: {}", need.holds)));
        lines.push("  your call:".into());
        lines.extend(
            need.choices.iter().map(|choice| format!("    {}: {}", choice.label, choice.command)),
        );
        let mut keys = serde_json::to_value(&need)?;
        keys["sequence"] = sequence.into();
        self.print(seen, "needs-you", keys, &lines.join("\n"))
    }

    /// JSON lines carry their own sequence, so only a timeout adds one.
    pub fn relaunch(&self, seen: &Observed, flags: &[String], timed_out: bool) -> io::Result<()> {
        let args =
            ["watch", &seen.run().start.short_id].into_iter().chain(flags.iter().map(|it| &**it));
        let next = self.commands.workflow(&args.collect::<Vec<_>>());
        let (mut keys, words) = progress(seen);
        keys["next"] = format!("{next} --jsonl").into();
        match timed_out {
            true => self.print(seen, "timeout", keys, &format!("timeout · {words}\nnext: {next}")),
            false if self.out.json => Ok(()),
            false => self.out.text(format_args!("next: {next}")),
        }
    }

    pub fn outcome(&self, seen: &Observed) -> io::Result<()> {
        let (run, standing, reason) = (seen.run(), seen.standing(), seen.reason());
        let next = match standing {
            Standing::Interrupted => self.commands.workflow(&["resume", &run.start.short_id]),
            _ => receipt::next_command(run, &self.commands),
        };
        let waiting: Vec<_> = run.waiting_for().map(|node| &node.id).collect();
        let mut lines = Vec::new();
        if standing.is_finished() {
            lines.push(report::text(seen, &self.commands, &quota_left(&seen.dir.home, run)));
        } else {
            lines.push(format!("outcome: {standing}"));
            lines.extend(reason.iter().map(|reason| format!("reason: {reason}")));
            lines.extend(
                run.waiting_for().map(|node| format!("waiting for: {} {}", node.kind(), node.id)),
            );
            lines.extend(seen.kernel_stderr.iter().map(|line| format!("  kernel: {line}")));
        }
        lines.push(format!("next: {next}"));
        let keys = json!({
            "status": standing, "verified": run.verified, "reason": reason, "waitingFor": waiting,
            "kernelStderrTail": seen.kernel_stderr, "next": next,
        });
        let kind = if standing.is_finished() { "finished".into() } else { standing.to_string() };
        self.print(seen, &kind, keys, &lines.join("\n"))
    }
}

fn progress(seen: &Observed) -> (Value, String) {
    let (run, status) = (seen.run(), seen.standing());
    let running = run.active().filter(|_| seen.has_kernel()).count();
    let waiting = run
        .nodes()
        .iter()
        .filter(|it| matches!(it.status, Status::Pending | Status::Waiting))
        .count();
    let took = elapsed(run.started_at, run.finished_at.unwrap_or_else(store::now));
    let words = format!("{status} · {running} running, {waiting} waiting · +{took}");
    (json!({ "status": status, "running": running, "waiting": waiting }), words)
}
