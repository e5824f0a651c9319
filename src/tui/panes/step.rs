//! The facts of a step and of its attempts.

use std::path::Path;

use jiff::Timestamp;

use crate::run::{EvidenceStatus, FileChange, Judgement, Node, Pick, Text, Usage, Verdict};
use crate::tui::data::Shown;
use crate::tui::text::{Ink, heading, markdown, plain};
use crate::tui::ui::Sheet;
use crate::view::units::{Words, dotted, elapsed, last, short_number};
use crate::view::{AttemptView, Mark, StepView, diff_stat, some_names};

/// How much of a check's output is shown. Its log has the rest.
const OUTPUT_LINES: usize = 30;
const FILES_SHOWN: usize = 30;

pub fn took(attempt: &AttemptView, now: Timestamp) -> String {
    elapsed(attempt.started_at, attempt.finished_at.unwrap_or(now))
}

/// Who ran an attempt, and for how long.
pub fn byline(attempt: &AttemptView, now: Timestamp) -> String {
    dotted!(attempt.pool.as_deref().unwrap_or("no agent"), attempt.model, took(attempt, now))
}

impl Sheet<'_> {
    pub fn step(&mut self, shown: &Shown, step: &StepView) {
        let outcome = &step.outcome;
        self.marked(
            outcome.mark,
            heading(&step.id) + " " + Ink::of(outcome.mark).on(&outcome.verb),
        );
        self.say(&outcome.note);
        self.gap();
        self.fact("Purpose", &step.label);
        self.fact("Runs", &step.run);
        if let Some(attempt) = step.attempts.last() {
            let tries = (attempt.number > 1).then(|| format!("attempt {}", attempt.number));
            match attempt.pool {
                Some(_) => self.fact("Agent", dotted!(byline(attempt, self.scene.now), tries)),
                None => self.fact("Took", dotted!(took(attempt, self.scene.now), tries)),
            }
        }
        if let Some((lane, effort)) = step.lane.zip(step.effort).filter(|_| step.run.is_none()) {
            self.fact("Lane", format!("{lane} · {effort} effort"));
        }
        self.fact("After", some_names(&step.depends_on));
        self.fact("Within", &step.within);
        self.fact("Spent", &step.money);
        // Once it has started, its task says this and more.
        let unstarted =
            shown.node(&step.id).and_then(Node::step).filter(|it| it.attempts.is_empty());
        if let Some(prompt) = unstarted.map(|it| it.def.prompt.words()).filter(|it| !it.is_empty())
        {
            self.heading("Prompt");
            self.lines.extend(markdown(prompt, self.width));
        }
    }

    /// What the kernel found when the attempt ended.
    pub fn findings(&mut self, step: &StepView, attempt: &AttemptView) {
        attempt.judgement.iter().for_each(|judgement| self.judgement(judgement));
        if step.attempts.last().is_some_and(|latest| latest.number == attempt.number) {
            self.list("Verdict", &step.verdicts, Self::verdict);
        }
        let changes = &attempt.changes;
        self.list_some("Changes", &changes.files, FILES_SHOWN, Self::file);
        self.list_some(
            "Changed meanwhile, by others",
            &changes.unattributed,
            FILES_SHOWN,
            Self::file,
        );
        changes.skipped.iter().for_each(|why| self.marked(Mark::Warning, why));
    }

    fn file(&mut self, file: &FileChange) {
        let (added, removed) = (format!(" +{}", file.added), format!(" -{}", file.removed));
        self.marked(
            Mark::Skipped,
            plain(&file.path) + Ink::Done.on(added) + Ink::Failed.on(removed),
        );
    }

    fn judgement(&mut self, judgement: &Judgement) {
        self.list("Failure", judgement.failure.as_slice(), |sheet, failure| {
            sheet.text(Ink::Failed, failure.to_string());
        });
        if let Some(early) = &judgement.returned_early {
            self.heading(format!("Returned early · {} not done", early.count));
            early.items.iter().for_each(|item| self.marked(Mark::Pending, item));
        }
        let results = judgement.evidence_results.as_deref().unwrap_or_default();
        self.list("Evidence", results, |sheet, result| {
            let (mark, word, shown) = match result.status {
                EvidenceStatus::Passed => (Mark::Done, "passed", 3),
                EvidenceStatus::Failed => (Mark::Failed, "failed", OUTPUT_LINES),
                EvidenceStatus::NotRun => (Mark::Pending, "not run", 3),
            };
            let why = result.why.as_deref().unwrap_or(word);
            sheet.marked(mark, Ink::Code.on(result.subject()).note(why));
            sheet.quote(last(&Vec::from_iter(result.tail.trim_end().lines()), shown));
        });
        let errors = judgement.answer.as_ref().map_or(&[][..], |answer| &answer.errors);
        self.list("Its answer breaks the schema", errors, |it, error| {
            it.marked(Mark::Failed, error)
        });
    }

    fn verdict(&mut self, verdict: &Verdict) {
        let by = verdict.reviewer.as_ref().map_or("command", |reviewer| &reviewer.pool);
        let independence = verdict
            .independent
            .map(|it| if it { "independent" } else { "same provider as the work" });
        let line = plain(format!("{} {}", verdict.requirement, verdict.status));
        self.marked(verdict.status.into(), line.note(format!("by {by}")).note(independence));
        self.quote(verdict.concerns.iter().chain(&verdict.evidence).flat_map(|it| it.lines()));
    }

    /// Who ran an attempt, why, and what it used.
    pub fn attempt(&mut self, attempt: &AttemptView) {
        let title = heading(format!("Attempt {}", attempt.number)).note(attempt.status.to_string());
        self.gap();
        self.marked(
            attempt.status.into(),
            title.note(attempt.round.map(|it| format!("round {it}"))),
        );
        self.fact("Started", self.scene.time(attempt.started_at, "%F %T"));
        self.fact("Took", took(attempt, self.scene.now));
        if let Some(pick) = &attempt.routing {
            self.fact("Pool", &pick.pool);
            self.fact(
                "Model",
                attempt.model.as_deref().unwrap_or("unknown: the CLI's own default"),
            );
            self.routing(pick);
        }
        self.fact("Time box", attempt.time_box.as_ref().map(|it| format!("{} min", it.minutes)));
        let failure = attempt.judgement.as_ref().and_then(|it| it.failure.as_ref());
        self.fact("Failure", failure.map(ToString::to_string));
        self.fact("Changed", diff_stat(&attempt.changes));
        if let Some(worker) = &attempt.worker {
            worker.usage.iter().for_each(|usage| self.usage(usage));
            self.fact("Confined", &worker.confinement);
            for it in &worker.denials {
                self.fact("Denied", format!("{} · allow it with {}", it.what, it.lifted_by));
            }
            worker.notes.iter().for_each(|note| self.fact("Note", note));
            self.fact("Session", &worker.session);
        }
        let clean = |path: &Path| Text::from(path.display().to_string());
        self.fact("Task", clean(&attempt.task_file));
        self.fact("Reply", clean(&attempt.output_file));
        self.fact("Stream", clean(&attempt.stream_file));
    }

    fn routing(&mut self, pick: &Pick) {
        let reasoning = &pick.reasoning;
        let level = reasoning.applied.map(|level| format!("{level} · set by {}", reasoning.source));
        let level = level.as_deref().unwrap_or("the CLI's own");
        self.fact("Reasoning", dotted!(level, reasoning.clamped.then_some("clamped")));
        self.fact("Why here", &pick.why);
        let each = pick.candidates.iter().map(|it| match (&it.excluded, it.effective_surplus) {
            (Some(why), _) => format!("{}: {why}\n", it.pool),
            (_, Some(surplus)) => format!("{}: surplus {surplus:+.0}\n", it.pool),
            _ => format!("{}: eligible, no meter\n", it.pool),
        });
        self.fact("Candidates", each.collect::<String>());
    }

    fn usage(&mut self, usage: &Usage) {
        let class =
            |count: Option<u64>, name| count.map(|it| format!("{} {name}", short_number(it)));
        let tokens = dotted!(
            class(usage.tokens.standard_read, "in"),
            class(usage.tokens.cache_read, "cache read"),
            class(usage.tokens.cache_write, "cache write"),
            class(usage.tokens.output, "out"),
            class(usage.tokens.reasoning, "reasoning"),
            usage.token_source.to_string(),
        );
        self.fact("Tokens", tokens);
        let cost = usage.api_usd.map_or("unknown".into(), |usd| format!("${usd:.4} at API rates"));
        let quota = usage.subscription.delta_pct.map(|share| format!("{share:.1}% of the quota"));
        self.fact("Cost", dotted!(cost, quota));
    }
}
