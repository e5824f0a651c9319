//! `workflow runs show`: the dashboard's view of one run, in plain lines.

use crate::catalog::{self, Loaded};
use crate::cli::{Context, Exit, Outcome};
use crate::store;
use crate::view::units::{dotted, elapsed};
use crate::view::{RunDocument, RunView};

/// Show one run: its phases, its steps and what needs you
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bullswarm workflow runs show k6zkba")]
pub struct Args {
    run: String,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let seen = Loaded::open(catalog::find(&cx.home, &self.run)?).seen;
        let document = RunDocument::new(&seen, &cx.commands());
        cx.out.either(&document, || lines(&document.view).join("\n"))?;
        Ok(Exit::success_if(seen.damage.is_none()))
    }
}

fn lines(view: &RunView) -> Vec<String> {
    let row = &view.row;
    let (took, steps) = (
        elapsed(row.started_at, row.until(store::now())),
        format!("{}/{} steps", row.steps_ok, row.steps_total),
    );
    let status = dotted([row.status_words(), took, steps, row.usage.money().unwrap_or_default()]);
    let mut lines = vec![format!("{} {} {status}", row.status.mark().symbol(), row.short_id)];
    let facts = [
        ("goal", &*row.title()),
        ("reason", row.reason.as_deref().unwrap_or_default()),
        ("in", &view.workdir),
        ("files", &row.run_dir),
    ]
    .map(|(name, value)| (!value.is_empty()).then(|| format!("{name}: {value}")));
    lines.extend(facts.into_iter().flatten());

    for (phase, steps) in view.steps_by_phase() {
        lines.push(format!("\n{}", phase.name));
        for step in steps {
            let pool = step.attempts.last().and_then(|attempt| attempt.pool.as_deref());
            lines.push(format!(
                "  {} {}",
                step.mark.symbol(),
                dotted([&step.id, &*step.summary(), pool.unwrap_or_default()])
            ));
        }
    }
    lines.extend((!view.requirements.is_empty()).then(|| "\nRequirements".into()));
    for it in &view.requirements {
        lines.push(format!(
            "  {} {} {}",
            it.mark.symbol(),
            it.id,
            dotted([&it.status.to_string(), &*it.why])
        ));
    }
    for need in &row.needs_you {
        lines.push(format!("\nNeeds you: {}", dotted([&*need.headline, &need.cause])));
        lines.extend(
            need.choices.iter().map(|choice| format!("  {}: {}", choice.label, choice.command)),
        );
    }
    lines.extend((!row.kernel_stderr_tail.is_empty()).then(|| "\nThe kernel's last errors".into()));
    lines.extend(row.kernel_stderr_tail.iter().map(|line| format!("  {line}")));
    lines.extend(view.history.iter().map(|history| format!("\n{history}")));
    lines
}
