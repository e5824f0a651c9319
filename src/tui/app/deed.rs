//! What the dashboard can do to a run, and why it sometimes can't.

use std::path::PathBuf;

use crate::control;
use crate::program::Id;
use crate::run::{Caps, Request, Text};
use crate::tui::keys::Action;
use crate::tui::ui::{Focus, Scene};
use crate::view::{BLANK, Commands, Origin, Standing, rerun_elsewhere};

#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    Ask {
        run: Id,
        request: Request,
    },
    /// Without `apply`, it only finds out what it would revert.
    Rewind {
        run: Id,
        step: Id,
        reason: Text,
        apply: bool,
    },
    Launch {
        goal: String,
        cwd: PathBuf,
    },
}

impl Deed {
    /// The same thing on the command line. `run` is the name to call its run by.
    pub fn command(&self, commands: &Commands, run: &str) -> String {
        match self {
            Self::Ask { request, .. } => commands.request(run, request),
            Self::Rewind { step, reason, .. } => {
                commands.workflow(&["rewind", run, step, "--apply", "--reason", reason])
            }
            Self::Launch { goal, cwd } => {
                commands.workflow(&["goal", goal, "--cwd", &cwd.to_string_lossy()])
            }
        }
    }

    pub fn run(&self) -> Option<&Id> {
        match self {
            Self::Ask { run, .. } | Self::Rewind { run, .. } => Some(run),
            Self::Launch { .. } => None,
        }
    }

    /// What `action` would do to the thing in focus. `None` when it isn't one that acts.
    pub fn of(action: Action, scene: &Scene, focus: &Focus) -> Option<Result<Self, Text>> {
        let deed = match action {
            Action::NewGoal => {
                let row = focus.run.as_ref().and_then(|run| scene.data.listing.row(run));
                let cwd = std::path::absolute(row.map_or(".", |it| &it.cwd)).unwrap_or_default();
                Ok(Self::Launch { goal: String::new(), cwd })
            }
            _ if action.acts() => Self::on_run(action, scene, focus),
            _ => return None,
        };
        Some(Self::may_act(scene).and(deed))
    }

    pub fn may_act(scene: &Scene) -> Result<(), Text> {
        match scene.data.want.at {
            _ if scene.look.read_only => Err("the dashboard is read-only".into()),
            Some(_) => Err("this is a replay; leave it first".into()),
            None => Ok(()),
        }
    }

    fn on_run(action: Action, scene: &Scene, focus: &Focus) -> Result<Self, Text> {
        let run = focus.run.clone().ok_or("select a run first")?;
        let shown = scene.data.shown(Some(&run)).ok_or("the run is still being read")?;
        let (row, status) = (&shown.view.row, shown.view.row.status);
        // With no step selected, the one that needs the user is meant.
        let mut needy = row.needs_you.iter().filter_map(|it| shown.node(it.action_id.as_ref()?));
        let target = match &focus.step {
            Some(id) => shown.node(id),
            None => needy.find(|node| node.step().is_some() != (action == Action::Continue)),
        };
        let step = || target.map(|step| step.id.clone()).ok_or("select a step first");
        let reason = Text::from(BLANK);
        let request = match (action, row.origin) {
            _ if status == Standing::Damaged => return Err("the run is damaged".into()),
            (Action::Cancel, Origin::Node) if !status.is_finished() => Request::Cancel,
            (_, Origin::Node | Origin::Legacy) => {
                return Err("the Node tool's runs are view-only".into());
            }
            (Action::Rewind | Action::Redrive, _) if status.is_live() => {
                return Err("the run is still going; pause it first".into());
            }
            (Action::Resume, _) if status.is_live() && status != Standing::Pausing => {
                return Err("the run is already going".into());
            }
            (Action::Rewind, _) => {
                return Ok(Self::Rewind { run, step: step()?, reason, apply: false });
            }
            (Action::Continue, _) => {
                let node = target.ok_or("no gate or loop is waiting")?;
                Request::Continue { node: node.id.clone(), rounds: node.looping().map(|_| 1) }
            }
            (Action::Rerun, _) => Request::Rerun { step: step()?, avoid: Vec::new() },
            (Action::RerunElsewhere, _) => shown
                .node(&step()?)
                .and_then(rerun_elsewhere)
                .ok_or("no other pool could take it")?,
            (Action::Restart, _) => Request::Restart { step: step()?, pool: None },
            (Action::Accept, _) => {
                Request::Accept { step: step()?, reason, requirements: Vec::new() }
            }
            (Action::Revalidate, _) => Request::Revalidate { step: step()?, reason },
            (Action::Redrive, _) => Request::Redrive { reason },
            (Action::Steer, _) => Request::Steer { message: reason },
            (Action::Pause, _) => Request::Pause { now: false },
            (Action::Resume, _) => Request::Resume { caps: Caps::default() },
            (Action::Cancel, _) => Request::Cancel,
            _ => return Err("it doesn't apply to a run".into()),
        };
        let why_not = match request {
            Request::Resume { .. } => shown.why_not_resume.clone(),
            _ => control::preview(shown.seen.run(), &request).err().map(|refusal| refusal.why),
        };
        why_not.map_or(Ok(Self::Ask { run, request }), Err)
    }
}
