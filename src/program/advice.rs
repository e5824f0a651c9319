//! Things in a valid program that its author probably doesn't want.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::areas::{all_areas, has_extra_area, rounds_to_cover};
use super::conditions::finding_schema;
use super::{Condition, Dry, Effort, Evidence, Id, Loop, Program, Step};

const COMPILE_ONLY: &[&str] =
    &["cargo check", "cargo build", "go build", "go vet", "node --check", "npx tsc", "tsc"];
const WHOLE_SUITE: &[&str] = &["cargo test", "go test ./...", "npm test", "pytest", "make test"];

/// A warning that never stops a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Advisory {
    pub code: String,
    pub action_id: Option<Id>,
    pub message: String,
}

pub fn advisories(program: &Program) -> Vec<Advisory> {
    let mut advice = Advice::default();
    let writers: Vec<_> =
        program.steps.iter().filter(|step| step.lane.writes() && step.run.is_none()).collect();
    if writers.len() >= 3 && writers.iter().all(|step| step.effort() == Effort::High) {
        advice.add("all-writers-high", None, "every writer asks for high effort; most need medium");
    }
    let waited_for: HashSet<_> = program.steps.iter().flat_map(|step| &step.depends_on).collect();
    let first_writers = writers.iter().filter(|step| step.depends_on.is_empty()).count();
    for step in writers {
        let has_company = step.depends_on.is_empty() && first_writers > 1;
        advice.on_writer(step, has_company, waited_for.contains(&step.id));
    }
    let steps: HashMap<_, _> = program.steps.iter().map(|step| (&step.id, step)).collect();
    for repeat in &program.loops {
        let Some(judge) = steps.get(repeat.until.step()) else { continue };
        match &repeat.until {
            Condition::Dry(dry) => advice.on_dry_loop(repeat, dry, judge, &steps),
            Condition::Field { .. } if repeat.max_rounds >= 3 && is_review(judge) => advice.add(
                "review-loop-until-passed",
                Some(judge),
                "a reviewer nearly always finds something; a dry loop ends when nothing is new",
            ),
            Condition::Field { .. } | Condition::Evidence { .. } => {}
        }
    }
    let judged: HashSet<_> = program.steps.iter().flat_map(|step| &step.evidence_for).collect();
    // The kernel judges its own requirements, which have a dot, and a planner has yet to add steps.
    let authored = program.requirements.iter().filter(|it| !it.id.contains('.'));
    for requirement in authored.filter(|it| !judged.contains(&it.id) && !steps.is_empty()) {
        let message = format!("no step has {} in evidenceFor, so it can't pass", requirement.id);
        advice.add("requirement-unchecked", None, &message);
    }
    advice.0
}

fn is_review(step: &Step) -> bool {
    !step.lane.writes() && step.run.is_none() && step.evidence.is_empty()
}

#[derive(Default)]
struct Advice(Vec<Advisory>);

impl Advice {
    fn add(&mut self, code: &str, step: Option<&Step>, message: &str) {
        let action_id = step.map(|step| step.id.clone());
        self.0.push(Advisory { code: code.into(), action_id, message: message.into() });
    }

    fn on_writer(&mut self, step: &Step, has_company: bool, is_followed: bool) {
        let is_prose =
            |file: &String| [".md", ".txt", ".rst"].iter().any(|end| file.ends_with(end));
        if step.effort() == Effort::High
            && !step.files.is_empty()
            && step.files.iter().all(is_prose)
        {
            let message = "it changes only documents; medium effort will do";
            self.add("docs-at-high", Some(step), message);
        }
        let commands: Vec<_> = step.evidence.iter().filter_map(last_command).collect();
        if has_company
            && !step.files.is_empty()
            && commands.iter().any(|it| WHOLE_SUITE.contains(it))
        {
            let message = "the whole suite can fail on another step's half-done work; \
                           check only this step's files";
            self.add("suite-wider-than-files", Some(step), message);
        }
        let compiles = |line: &&str| COMPILE_ONLY.iter().any(|start| line.starts_with(start));
        if !is_followed && !commands.is_empty() && commands.iter().all(compiles) {
            let message = "its checks show that the code compiles, not that it works; run a test";
            self.add("compile-check-only", Some(step), message);
        }
    }

    fn on_dry_loop(
        &mut self,
        repeat: &Loop,
        dry: &Dry,
        review: &Step,
        steps: &HashMap<&Id, &Step>,
    ) {
        let at = Some(review);
        let members = repeat.steps.iter().filter_map(|id| steps.get(id));
        let writers: Vec<_> = members.filter(|step| step.lane.writes()).collect();
        if !writers.is_empty() && repeat.max_rounds <= dry.dry.max(rounds_to_cover(review, dry)) {
            let message = "one finding uses up the rounds that the loop needs; raise maxRounds";
            self.add("dry-loop-too-short", at, message);
        }
        if !writers.is_empty() && writers.iter().all(|step| review.depends_on.contains(&step.id)) {
            let message = "the fix runs before the review, so the last findings stay unfixed; \
                           make it depend on the review";
            self.add("dry-loop-fix-first", at, message);
        }
        if all_areas(review, dry).len() < 2 {
            self.add("review-one-area", at, "one reviewer covers everything; areas find more");
        }
        if finding_schema(review).is_some_and(|it| it["properties"].get("severity").is_none()) {
            let message = "findings have no severity, so even obscure ones keep the loop going";
            self.add("review-no-severity", at, message);
        }
        if has_extra_area(review, dry) {
            let message = "an area for speed, structure and tests is added; \
                           \"nonFunctional\": false leaves it out";
            self.add("review-area-added", at, message);
        }
    }
}

fn last_command(evidence: &Evidence) -> Option<&str> {
    evidence.command()?.rsplit("&&").next().map(str::trim)
}
