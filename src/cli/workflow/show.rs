//! `workflow runs show`: the dashboard's view of one run, in plain lines.

use crate::catalog::Loaded;
use crate::cli::{Context, Exit, Outcome, commands};
use crate::store;
use crate::view::report::labelled;
use crate::view::units::{dotted, elapsed};
use crate::view::{Observed, RunDocument, RunView, StepView};

pub fn run(cx: &Context, run: &str) -> Outcome {
    let seen = Loaded::brief(cx.find(run)?).seen;
    let document = RunDocument::new(&seen, commands());
    cx.out.reply(&document, || lines(&seen, &document.view).join("\n"))?;
    Ok(Exit::success_if(seen.damage.is_none()))
}

fn lines(seen: &Observed, view: &RunView) -> Vec<String> {
    let row = &view.row;
    let took = elapsed(row.started_at, row.until(store::now()));
    let steps = format!("{}/{} steps", row.steps_ok, row.steps_total);
    let status = dotted([row.status_words(), took, steps, row.usage.money().unwrap_or_default()]);
    let mut lines = vec![format!("{} {} {status}", row.status.mark().symbol(), row.short_id)];
    lines.extend(labelled(&[
        ("goal", &*row.title()),
        ("reason", row.reason.as_deref().unwrap_or_default()),
        ("in", &view.workdir),
        ("files", &row.run_dir),
    ]));

    let mut section = |title: &str, items: Vec<String>| {
        lines.extend((!items.is_empty()).then(|| format!("\n{title}\n  {}", items.join("\n  "))));
    };
    for phase in &view.phases {
        let steps = phase.steps.iter().filter_map(|id| seen.run().node(id)).map(|node| {
            let StepView { id, outcome, attempts, .. } = StepView::new(seen, node);
            let pool = attempts.last().map(|attempt| &attempt.pool);
            format!("{} {}", outcome.mark.symbol(), dotted!(id, outcome.summary(), pool))
        });
        section(&phase.name, steps.collect());
    }
    let requirements = view.requirements.iter().map(|it| {
        format!("{} {} {}", it.mark.symbol(), it.id, dotted([&it.status.to_string(), &*it.why]))
    });
    section("Requirements", requirements.collect());
    for need in &row.needs_you {
        let choices = need.choices.iter().map(|it| format!("{}: {}", it.label, it.command));
        let title = format!("Needs you: {}", dotted([&*need.headline, &need.cause]));
        section(&title, choices.collect());
    }
    let errors = row.kernel_stderr_tail.iter().map(ToString::to_string);
    section("The kernel's last errors", errors.collect());
    lines.extend(view.history.iter().map(|history| format!("\n{history}")));
    lines
}
