//! What waits on the user: the cause, the evidence and the choices.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::units::{Words, clock, dotted};
use super::{
    Commands, Mark, Observed, Origin, Outcome, Row, Standing, check_output, some_names, staffing,
};
use crate::program::Id;
use crate::run::{
    APPROVAL_PREFIX, Attempt, Body, Caps, Failure, FailureKind, Node, Request, Role, Run, Status,
    StepRun, Text,
};

/// A run with more failures than this has one cause, and these show it.
const MAX_PER_RUN: usize = 20;
const MAX_EVIDENCE_STEPS: usize = 5;
/// Stands in a printed command for words that the user supplies.
pub const BLANK: &str = "...";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NeedKind {
    Gate,
    OutOfRounds,
    FailedStep,
    Stalled,
    SpentPool,
    DeadKernel,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Need {
    pub kind: NeedKind,
    pub run_id: Id,
    pub short_id: Id,
    pub action_id: Option<Id>,
    pub since: Timestamp,
    pub headline: Text,
    pub cause: Text,
    pub evidence: Vec<Text>,
    /// The steps that it holds back.
    pub holds: Text,
    pub choices: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: Text,
    pub request: Request,
    /// Names the running executable, so it is never stored: see [`Need::spell_out`].
    #[serde(skip_deserializing)]
    pub command: String,
}

fn choice(label: &str, request: Request) -> Choice {
    Choice { label: label.into(), request, command: String::new() }
}

fn resume() -> Choice {
    choice("resume", Request::Resume { caps: Caps::default() })
}

fn cancel() -> Choice {
    choice("cancel the run", Request::Cancel)
}

impl Need {
    pub fn all(seen: &Observed) -> Vec<Self> {
        let standing = seen.standing();
        let may_need =
            standing.is_ongoing() || matches!(standing, Standing::Partial | Standing::Interrupted);
        if seen.origin != Origin::Native || !may_need || standing == Standing::Stopping {
            return Vec::new();
        }
        let (run, need) = (seen.run(), |node| Self::of(seen, node));
        // Counted apart, so that no number of failures hides a gate.
        let of_steps = run.steps().filter_map(|(node, _)| need(node)).take(MAX_PER_RUN);
        let mut needs: Vec<_> =
            of_steps.chain(run.waiting_for().filter_map(need).take(MAX_PER_RUN)).collect();
        needs.sort_by_key(|need| need.since);
        if standing == Standing::Interrupted {
            let (evidence, choices) = (seen.kernel_stderr.clone(), vec![resume(), cancel()]);
            let dead = Self::new(run, NeedKind::DeadKernel, "interrupted".into(), seen.reason());
            needs.insert(0, Self { evidence, choices, ..dead });
        }
        needs
    }

    /// What waits on the user across runs. The oldest comes first, so that nothing new pushes in.
    pub fn queue<'a>(
        rows: impl Iterator<Item = &'a Row>,
        now: Timestamp,
        commands: &Commands,
    ) -> Vec<Self> {
        let mut queue: Vec<_> = rows.flat_map(|row| row.pressing_needs(now)).cloned().collect();
        queue.sort_by_key(|need| need.since);
        queue.iter_mut().for_each(|need| need.spell_out(commands));
        queue
    }

    pub fn spell_out(&mut self, commands: &Commands) {
        for choice in &mut self.choices {
            choice.command = commands.request(&self.short_id, &choice.request);
        }
    }

    pub fn mark(&self) -> Mark {
        match self.kind {
            NeedKind::Gate | NeedKind::OutOfRounds => Mark::Waiting,
            NeedKind::Stalled | NeedKind::SpentPool => Mark::Warning,
            NeedKind::FailedStep | NeedKind::DeadKernel => Mark::Failed,
        }
    }

    /// The same for as long as the same thing waits, and different when it comes back.
    pub fn key(&self) -> String {
        let id = self.action_id.as_deref().unwrap_or_default();
        format!("{}/{id}/{:?}/{}", self.run_id, self.kind, self.since)
    }

    fn new(run: &Run, kind: NeedKind, headline: String, cause: impl Words) -> Self {
        Self {
            kind,
            run_id: run.start.run_id.clone(),
            short_id: run.start.short_id.clone(),
            action_id: None,
            since: run.updated_at(),
            headline: headline.into(),
            cause: Text::line(cause.words(), 500),
            evidence: Vec::new(),
            holds: Text::default(),
            choices: Vec::new(),
        }
    }

    /// What `node` asks of the user, if anything.
    pub fn of(seen: &Observed, node: &Node) -> Option<Self> {
        let (run, id) = (seen.run(), &node.id);
        let new = |kind, headline, evidence, choices| Self {
            action_id: Some(id.clone()),
            since: node.since,
            holds: some_names(node.dependents.iter().map(|&it| &run.nodes()[it].id)).into(),
            evidence,
            choices,
            ..Self::new(run, kind, headline, Outcome::of(run, node).note)
        };
        let proceed = |label, rounds| choice(label, Request::Continue { node: id.clone(), rounds });
        Some(match (&node.body, seen.status_of(node)) {
            (Body::Gate(_), Status::Waiting) if id.starts_with(APPROVAL_PREFIX) => {
                let replan =
                    choice("ask for another plan", Request::Replan { message: BLANK.into() });
                let choices = vec![proceed("approve", None), replan, cancel()];
                new(NeedKind::Gate, format!("gate {id}"), plan(run), choices)
            }
            (Body::Gate(_), Status::Waiting) => {
                let choices = vec![proceed("continue", None), cancel()];
                let about = if node.needs.is_empty() { &node.dependents } else { &node.needs };
                new(NeedKind::Gate, format!("gate {id}"), outcomes(run, about), choices)
            }
            (Body::Loop(_), Status::Waiting) => {
                let more = proceed("grant more rounds", Some(1));
                let choices = vec![more, proceed("go on as it is", None), cancel()];
                new(
                    NeedKind::OutOfRounds,
                    format!("loop {id}"),
                    outcomes(run, &node.members),
                    choices,
                )
            }
            (Body::Step(step), Status::Running) => {
                let attempt = step.live()?;
                let since = attempt.stalled.filter(|_| attempt.stop.is_none())?;
                let cause = dotted!("suspected_stalled", staffing(attempt), "still running").into();
                let actions = seen.activity.get(id).into_iter().flat_map(|it| &it.actions);
                let evidence = actions.map(|it| format!("{} {}", it.number, it.summary).into());
                let restart =
                    choice("restart it", Request::Restart { step: id.clone(), pool: None });
                let (headline, choices) = (format!("{id} is silent"), vec![restart, cancel()]);
                Self {
                    since,
                    cause,
                    ..new(NeedKind::Stalled, headline, evidence.collect(), choices)
                }
            }
            // While a planned run goes on, a failure is the planner's to deal with.
            (_, Status::Failed) if run.settings().planning.is_some() && seen.has_kernel() => {
                return None;
            }
            (Body::Step(step), Status::Failed) if node.members.is_empty() => {
                let Failure { kind, message, retry_after, .. } = node.failure.as_ref()?;
                let tries = step.current().iter().map(|it| try_line(it, message));
                let output = step.latest().into_iter().flat_map(check_output);
                let back =
                    retry_after.map(|at| format!("back at {}", clock(at, node.since)).into());
                let evidence = tries.chain(output).chain(back).collect();
                let choices = after_failure(node, step, *kind);
                let need = match *kind == FailureKind::Quota || retry_after.is_some() {
                    true => {
                        new(NeedKind::SpentPool, format!("{id} is out of quota"), evidence, choices)
                    }
                    false => new(NeedKind::FailedStep, format!("{id} failed"), evidence, choices),
                };
                Self { cause: Text::line(message, 500), ..need }
            }
            _ => return None,
        })
    }
}

/// It doesn't repeat the `cause`.
fn try_line(attempt: &Attempt, cause: &Text) -> Text {
    let why = attempt.failure();
    let why = why.map(|it| if it.message == *cause { it.kind.to_string() } else { it.to_string() });
    Text::line(&dotted!(format!("try {}", attempt.start.attempt), staffing(attempt), why), 300)
}

/// What each step of the latest plan would be asked to do.
fn plan(run: &Run) -> Vec<Text> {
    let steps = run.plans().last().into_iter().flat_map(|plan| &plan.steps);
    let lines = steps.flat_map(|step| {
        let needs =
            some_names(step.depends_on.iter().filter(|id| !id.starts_with(APPROVAL_PREFIX)));
        let after = (!needs.is_empty()).then(|| format!("after {needs}"));
        let prompt = Text::line(step.prompt.words(), 300);
        [dotted!(step.id, step.lane.to_string(), after), format!("  {prompt}")]
    });
    lines.map(Text::from).collect()
}

fn outcomes(run: &Run, nodes: &[usize]) -> Vec<Text> {
    let lines = |&index: &usize| {
        let node = &run.nodes()[index];
        let (outcome, attempt) = (Outcome::of(run, node), node.step().and_then(StepRun::latest));
        let line = outcome.line(&node.id);
        let said = attempt.and_then(Attempt::judgement).map(|it| it.headline.clone());
        let under = said.into_iter().chain(attempt.into_iter().flat_map(check_output));
        let under = under.filter(|it| !it.is_empty()).map(|it| format!("  {it}"));
        [line].into_iter().chain(under).map(Text::from)
    };
    nodes.iter().take(MAX_EVIDENCE_STEPS).flat_map(lines).collect()
}

/// `None` unless another pool could have taken the step. A pool is avoided for good, so leaving
/// the only one would strand it.
pub fn rerun_elsewhere(node: &Node) -> Option<Request> {
    let pick = node.step()?.latest()?.start.pick.as_ref()?;
    pick.candidates.iter().find(|it| it.pool != pick.pool && it.excluded.is_none())?;
    Some(Request::Rerun { step: node.id.clone(), avoid: vec![pick.pool.to_string()] })
}

fn after_failure(node: &Node, step: &StepRun, kind: FailureKind) -> Vec<Choice> {
    if step.role == Role::Planner || kind == FailureKind::Budget {
        return vec![resume()];
    }
    let (id, reason) = (|| node.id.clone(), || Text::from(BLANK));
    let had_pool = step.latest().and_then(Attempt::pool).is_some();
    let rerun = Request::Rerun { step: id(), avoid: Vec::new() };
    let mut choices = vec![choice(if had_pool { "retry here" } else { "rerun" }, rerun)];
    if let Some(elsewhere) = rerun_elsewhere(node) {
        let is_better = kind.blames_pool() || kind == FailureKind::Quota;
        choices.insert(usize::from(!is_better), choice("rerun elsewhere", elsewhere));
    }
    if step.latest().is_some_and(|attempt| !attempt.evidence().is_empty()) {
        let recheck = Request::Revalidate { step: id(), reason: reason() };
        choices.push(choice("check again, after your fix", recheck));
    }
    let accept = Request::Accept { step: id(), reason: reason(), requirements: Vec::new() };
    choices.push(choice("accept anyway", accept));
    choices
}
