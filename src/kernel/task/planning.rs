//! The tasks of the planner and the scout.

use serde_json::{Value, json};

use super::{Task, fenced, quoted, section};
use crate::run::{Entry, Node, Recorded, RequirementStatus, Role, Run, Status, StepRun};

pub fn for_scout(run: &Run) -> String {
    format!("{}\n{}", include_str!("scout.md"), section("Goal", &quoted(&run.start.goal)))
}

pub fn for_planner(task: &Task) -> String {
    let run = task.run;
    let caps = run.settings().caps;
    let (plans, planned) = (run.plans().count(), run.planned_steps());
    let results = run.steps_in(Role::Work).filter(|(node, _)| node.status != Status::Removed);
    let scout = run.steps_in(Role::Scout).rfind(|(node, _)| node.status == Status::Succeeded);
    let context = json!({
        "schemaVersion": "bullswarm.workflow.planner-context.v2",
        "boundary": if plans == 0 { "initial" } else { "gaps" },
        "requirements": run.ledger.iter().map(|entry| requirement(task, entry)).collect::<Vec<_>>(),
        "gaps": run.gaps().map(|gap| &gap.requirement.id).collect::<Vec<_>>(),
        "knownActions": results.map(|(node, step)| result(task, node, step)).collect::<Vec<_>>(),
        "scout": scout.map(|(node, step)| task.artifact(node, step.latest())),
        "limits": {
            "plansLeft": caps.max_expansion_rounds.map(|max| (max + 1).saturating_sub(plans)),
            "stepsLeft": caps.max_actions.map(|max| max.saturating_sub(planned)),
            "dispatchesLeft": caps.max_dispatches.map(|max| max.saturating_sub(run.dispatches)),
        },
    });
    let steering = run.steering.iter().filter(|it| it.delivered);
    let steering: Vec<_> = steering.map(|it| quoted(&it.message)).collect();
    let steering = (!steering.is_empty())
        .then(|| section("Steering from the user, oldest first", &steering.join("\n")));
    let rejected = run.decisions.last().filter(|decided| decided.rejected).map(|decided| {
        let rule = "None of it ran. The latest steering says why; plan again.";
        let plan = fenced(&decided.decision.part);
        section("The user turned your last plan down", &format!("{rule}\n\n{plan}"))
    });
    let turn = format!("Turn {}: where the run stands", run.steps_in(Role::Planner).count());
    let sections = [
        Some(include_str!("planner.md").to_owned()),
        Some(section("Goal", &quoted(&run.start.goal))),
        steering,
        rejected,
        Some(section(&turn, &format!("```json\n{context:#}\n```"))),
    ];
    sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn requirement(task: &Task, entry: &Entry) -> Value {
    let verdict = |it: &Recorded| {
        let source = task.run.node(&it.source).and_then(|node| node.step()?.attempts.last());
        let output = source.map(|attempt| task.files_of(attempt).out());
        json!({
            "by": it.source,
            "evidence": it.verdict.evidence,
            "concerns": it.verdict.concerns,
            "outputFile": output,
        })
    };
    let mut described = json!(entry.requirement);
    described["status"] = json!(entry.status());
    described["verdicts"] = entry.current().into_iter().map(verdict).collect();
    if entry.current().is_empty() {
        described["why"] = json!(entry.why());
        // A formatter that ran after a rejection has mended none of its concerns.
        let has_failed = |it: &&Recorded| it.verdict.status != RequirementStatus::Passed;
        let rejections: Vec<_> = entry.since_last_edit().filter(has_failed).map(verdict).collect();
        if !rejections.is_empty() {
            described["rejectedBeforeTheChecks"] = rejections.into();
        }
    }
    described
}

fn result(task: &Task, node: &Node, step: &StepRun) -> Value {
    let mut described = task.artifact(node, step.latest());
    described["status"] = json!(node.status);
    described["lane"] = json!(step.def.lane);
    if let Some(failure) = &node.failure {
        described["failure"] = json!(failure);
    }
    let changes = step.current().iter().filter_map(|attempt| attempt.changes());
    described["changedFiles"] =
        changes.flat_map(|it| &it.files).take(50).map(|file| json!(file.path)).collect();
    described
}
