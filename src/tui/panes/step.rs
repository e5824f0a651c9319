//! The facts of a step and of its attempts.

use super::sheet::Sheet;
use crate::run::{EvidenceStatus, Judgement, Pick, Text, Usage, Verdict};
use crate::tui::text::{Compose, plain, styled};
use crate::view::units::{dotted, elapsed, short_number};
use crate::view::{AttemptView, Mark, StepView, diff_stat, some_names};

/// How much of a check's output is shown. Its log has the rest.
const OUTPUT_LINES: usize = 30;

impl Sheet<'_> {
    /// Who ran an attempt, and for how long.
    pub fn byline(&self, attempt: &AttemptView) -> String {
        let took = elapsed(attempt.started_at, attempt.finished_at.unwrap_or(self.scene.now));
        let who = attempt.pool.as_deref().unwrap_or("no agent");
        dotted([who, attempt.model.as_deref().unwrap_or_default(), &took])
    }

    pub fn step(&mut self, step: &StepView) {
        let name = styled(&*step.id, self.scene.theme.heading);
        self.marked(step.mark, name.add(format!(" {}", step.verb), self.scene.theme.of(step.mark)));
        self.say(&step.note);
        self.gap();
        self.fact("Purpose", step.label.as_deref().unwrap_or_default());
        self.fact("Runs", step.run.as_deref().unwrap_or_default());
        if let Some(attempt) = step.attempts.last() {
            let tries = (attempt.number > 1).then(|| format!("attempt {}", attempt.number));
            self.fact("Agent", dotted([self.byline(attempt), tries.unwrap_or_default()]));
        }
        if let Some((lane, effort)) = step.lane.zip(step.effort).filter(|_| step.run.is_none()) {
            self.fact("Lane", format!("{lane} · {effort} effort"));
        }
        self.fact("After", some_names(step.depends_on.iter().map(|id| &**id)));
        self.fact("Within", step.within.as_deref().unwrap_or_default());
        self.fact("Spent", step.money.as_deref().unwrap_or_default());
    }

    /// What the kernel found when the attempt ended.
    pub fn findings(&mut self, step: &StepView, attempt: &AttemptView) {
        let theme = self.scene.theme;
        if let Some(judgement) = &attempt.judgement {
            self.judgement(judgement);
        }
        if !step.verdicts.is_empty() && step.attempts.last() == Some(attempt) {
            self.heading("Verdict");
            step.verdicts.iter().for_each(|verdict| self.verdict(verdict));
        }
        let changes = &attempt.changes;
        for (title, files) in
            [("Changes", &changes.files), ("Changed meanwhile, by others", &changes.unattributed)]
        {
            if !files.is_empty() {
                self.heading(title);
            }
            for file in files.iter().take(OUTPUT_LINES) {
                let line =
                    plain(format!("{} ", file.path)).add(format!("+{} ", file.added), theme.done);
                self.marked(Mark::Skipped, line.add(format!("-{}", file.removed), theme.failed));
            }
            if files.len() > OUTPUT_LINES {
                self.text(&format!("and {} more", files.len() - OUTPUT_LINES), theme.dim);
            }
        }
        changes.skipped.iter().for_each(|why| self.marked(Mark::Warning, plain(&**why)));
    }

    fn judgement(&mut self, judgement: &Judgement) {
        let theme = self.scene.theme;
        if let Some(failure) = &judgement.failure {
            self.heading("Failure");
            self.text(&format!("{}: {}", failure.kind, failure.message), theme.failed);
        }
        if let Some(early) = &judgement.returned_early {
            self.heading(&format!("Returned early · {} not done", early.count));
            early.items.iter().for_each(|item| self.marked(Mark::Pending, plain(&**item)));
        }
        for (place, result) in judgement.evidence_results.iter().flatten().enumerate() {
            if place == 0 {
                self.heading("Evidence");
            }
            let (mark, fallback) = match result.status {
                EvidenceStatus::Passed => (Mark::Done, "passed"),
                EvidenceStatus::Failed => (Mark::Failed, "failed"),
                EvidenceStatus::NotRun => (Mark::Pending, "not run"),
            };
            let name = styled(&*Text::line(&result.subject(), 500), theme.code);
            self.marked(
                mark,
                name.add(format!(" · {}", result.why.as_deref().unwrap_or(fallback)), theme.dim),
            );
            let output: Vec<_> = result.tail.trim_end().lines().collect();
            let shown = if mark == Mark::Failed { OUTPUT_LINES } else { 3 };
            self.quote(output[output.len().saturating_sub(shown)..].iter().copied());
        }
        if let Some(answer) = judgement.answer.as_ref().filter(|it| !it.errors.is_empty()) {
            self.heading("Its answer breaks the schema");
            answer.errors.iter().for_each(|error| self.marked(Mark::Failed, plain(&**error)));
        }
    }

    pub fn verdict(&mut self, verdict: &Verdict) {
        let theme = self.scene.theme;
        let by =
            verdict.reviewer.as_ref().map_or("by command".into(), |it| format!("by {}", it.pool));
        let independence = match verdict.independent {
            Some(true) => "independent",
            Some(false) => "same provider as the work",
            None => "",
        };
        let line = plain(format!("{} {}", verdict.requirement, verdict.status));
        self.marked(
            verdict.status.into(),
            line.add(format!(" · {}", dotted([&*by, independence])), theme.dim),
        );
        self.quote(verdict.concerns.iter().chain(&verdict.evidence).flat_map(|it| it.lines()));
    }

    /// Who ran an attempt, why, and what it used.
    pub fn attempt(&mut self, attempt: &AttemptView) {
        self.gap();
        let round = attempt.round.map(|round| format!("round {round}")).unwrap_or_default();
        let title = styled(format!("Attempt {}", attempt.number), self.scene.theme.heading);
        let status = format!(" · {}", dotted([attempt.status.to_string(), round]));
        self.marked(attempt.status.into(), title.add(status, self.scene.theme.dim));
        self.fact("Started", self.scene.time(attempt.started_at, "%F %T"));
        self.fact(
            "Took",
            elapsed(attempt.started_at, attempt.finished_at.unwrap_or(self.scene.now)),
        );
        if let Some(pick) = &attempt.routing {
            self.fact("Pool", &*pick.pool);
            self.fact(
                "Model",
                attempt.model.as_deref().unwrap_or("unknown: the CLI's own default"),
            );
            self.routing(pick);
        }
        self.fact(
            "Time box",
            attempt.time_box.as_ref().map(|it| format!("{} min", it.minutes)).unwrap_or_default(),
        );
        if let Some(failure) = attempt.judgement.as_ref().and_then(|it| it.failure.as_ref()) {
            self.fact("Failure", format!("{}: {}", failure.kind, failure.message));
        }
        self.fact("Changed", diff_stat(&attempt.changes));
        if let Some(worker) = &attempt.worker {
            worker.usage.iter().for_each(|usage| self.usage(usage));
            self.fact("Confined", &*worker.confinement);
            for denial in &worker.denials {
                self.fact(
                    "Denied",
                    format!("{} · allow it with {}", denial.what, denial.lifted_by),
                );
            }
            worker.notes.iter().for_each(|note| self.fact("Note", &**note));
            self.fact("Session", worker.session.as_deref().unwrap_or_default());
        }
        for (label, path) in [
            ("Task", &attempt.task_file),
            ("Reply", &attempt.output_file),
            ("Stream", &attempt.stream_file),
        ] {
            self.fact(label, &*Text::from(path.display().to_string()));
        }
    }

    fn routing(&mut self, pick: &Pick) {
        let reasoning = &pick.reasoning;
        let level = reasoning.applied.map_or("the CLI's own".into(), |level| level.to_string());
        let source = if reasoning.applied.is_none() {
            String::new()
        } else {
            format!("set by {}", reasoning.source)
        };
        self.fact(
            "Reasoning",
            dotted([&*level, &source, if reasoning.clamped { "clamped" } else { "" }]),
        );
        self.fact("Why here", &*pick.why);
        let candidates =
            pick.candidates.iter().map(|it| match (&it.excluded, it.effective_surplus) {
                (Some(why), _) => format!("{}: {why}", it.pool),
                (_, Some(surplus)) => format!("{}: surplus {surplus:+.0}", it.pool),
                _ => format!("{}: eligible, no meter", it.pool),
            });
        self.fact("Candidates", candidates.collect::<Vec<_>>().join("\n"));
    }

    fn usage(&mut self, usage: &Usage) {
        let tokens = &usage.tokens;
        let classes = [
            (tokens.standard_read, "in"),
            (tokens.cache_read, "cache read"),
            (tokens.cache_write, "cache write"),
            (tokens.output, "out"),
            (tokens.reasoning, "reasoning"),
        ];
        let known = classes
            .iter()
            .filter_map(|(count, name)| Some(format!("{} {name}", short_number((*count)?))));
        self.fact("Tokens", dotted(known.chain([usage.token_source.to_string()])));
        let cost = usage.api_usd.map_or("unknown".into(), |usd| format!("${usd:.4} at API rates"));
        let quota = usage.subscription.delta_pct.map(|share| format!("{share:.1}% of the quota"));
        self.fact("Cost", dotted([cost, quota.unwrap_or_default()]));
    }
}
