//! From a goal to a recorded run. Everything is checked before anything is created.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::{ControlError, neighbours};
use crate::catalog::{self, Loaded, Scope};
use crate::check;
use crate::config::{Account, Config};
use crate::program::{self, Program, Requirement, Step};
use crate::run::{CHECK_PREFIX, Caps, Event, Record, Run, Settings, Start, Text};
use crate::store::{self, Home, Lease, RunDir};
use crate::view::Row;
use crate::workspace::branch;

/// What bounds a run that plans for itself, where the caller sets nothing.
const PLANNED_CAPS: Caps = Caps {
    max_usd: None,
    max_tokens: None,
    max_dispatches: Some(30),
    stop_at: None,
    max_actions: Some(100),
    max_expansion_rounds: Some(2),
};

#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub goal: String,
    pub cwd: PathBuf,
    /// `None` lets the Workflow Planner write it.
    pub program: Option<Value>,
    pub settings: Settings,
    /// Starts even if an ongoing run has the same goal and directory.
    pub again: bool,
}

/// A launch that has passed every check.
pub struct Prepared {
    pub start: Start,
    pub config: Arc<Config>,
    /// What the user should know, though it stops nothing.
    pub warnings: Vec<String>,
}

fn bad<T>(why: impl Into<Text>) -> Result<T, ControlError> {
    Err(ControlError::BadLaunch(why.into()))
}

impl Launch {
    pub fn prepare(self, home: &Home) -> Result<Prepared, ControlError> {
        let Self { goal, cwd, program, mut settings, again } = self;
        let (goal, cwd) = (with_line_feeds(&goal).trim().to_owned(), workdir(&cwd)?);
        if goal.is_empty() {
            return bad("the goal is empty; say what should be done");
        }
        if settings.caps.max_usd.is_some_and(|usd| usd <= 0.0) {
            return bad("the most that the run may cost must be above zero");
        }
        if settings.checks.iter().any(|line| line.trim().is_empty()) {
            return bad("--check needs a command");
        }
        let mut program = match &program {
            Some(document) => program_for(&goal, document)?,
            None => {
                Program { requirements: program::goal_requirements(&goal), ..Program::default() }
            }
        };
        check::schema_files(&program, &cwd)?;
        if program.steps.is_empty() {
            settings.planning.get_or_insert_default();
            settings.caps = settings.caps.or(PLANNED_CAPS);
        }
        program.requirements.extend((1..).zip(&settings.checks).map(|(k, line)| Requirement {
            id: format!("{CHECK_PREFIX}{k}").into(),
            text: format!("`{line}` passes"),
            mandatory: true,
        }));

        let config = Arc::new(Config::load(home.path())?);
        known_pools(&config, &settings)?;
        known_routes(&config, &program)?;
        if !again {
            refuse_duplicate(home, &goal, &cwd)?;
        }
        let mut warnings: Vec<_> = config.problems.iter().map(ToString::to_string).collect();
        warnings.extend(unknown_accounts(&config, &program));
        if let Some(name) = &settings.branch
            && branch::check(&cwd, name).or_else(|error| bad(error.to_string()))?
        {
            warnings.push(format!("{name} starts from HEAD, without your uncommitted changes"));
        }
        let start = Start { goal, cwd, settings, program, ..Start::default() };
        warnings.extend(neighbours::crowding(home, &start));
        Ok(Prepared { start, config, warnings })
    }
}

/// A carriage return would hide the words before it from every reader.
pub(super) fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The real path of a directory that a run can work in.
pub fn workdir(cwd: &Path) -> Result<PathBuf, ControlError> {
    match cwd.canonicalize() {
        Ok(real) if !real.is_dir() => bad(format!("{} is not a directory", cwd.display())),
        Ok(real) if real.to_str().is_none() => {
            bad(format!("the path of {} is not UTF-8", real.display()))
        }
        Ok(real) => Ok(real),
        Err(error) => bad(format!("cannot work in {}: {error}", cwd.display())),
    }
}

/// A program that names one of the goal's requirements is held to all of them.
fn program_for(goal: &str, document: &Value) -> Result<Program, program::Invalid> {
    let mut of_goal = program::goal_requirements(goal);
    let mut program = program::from_value(document, &of_goal)?;
    of_goal.retain(|it| program.requirements.iter().all(|own| own.id != it.id));
    let mut named =
        program.steps.iter().flat_map(|step| step.affects.iter().chain(&step.evidence_for));
    if named.any(|id| of_goal.iter().any(|it| it.id == *id)) {
        program.requirements.splice(..0, of_goal);
    }
    Ok(program)
}

/// Refuses a misspelt pool, which would otherwise be avoided or pinned in vain.
pub fn account<'a>(config: &'a Config, pool: &str) -> Result<&'a Account, ControlError> {
    if let Some(account) = config.account(pool) {
        return Ok(account);
    }
    let names = || config.accounts.iter().map(|account| account.name.as_str());
    let hint = match (config.connector(pool), program::nearest(pool, names())) {
        (Some(connector), _) => format!("`{}` is not on PATH", connector.bin()),
        (None, Some(near)) => format!("did you mean {near}?"),
        _ if config.accounts.is_empty() => config.no_agent_advice(),
        _ => format!("the pools are {}", names().collect::<Vec<_>>().join(", ")),
    };
    bad(format!("no pool is named {pool}: {hint}"))
}

fn known_pools(config: &Config, settings: &Settings) -> Result<(), ControlError> {
    // The run would spend the reserve that a misspelt pool was meant to keep. With a broken
    // connector, though, its pool is only missing, and the others must still work.
    let orphans = config.orphan_pools();
    if orphans.len() == config.problems.len() {
        orphans.into_iter().try_for_each(Err)?;
    }
    let planner = settings.planning.as_ref().and_then(|planning| planning.planner.pool.as_ref());
    planner
        .into_iter()
        .chain(&settings.worker.pool)
        .try_for_each(|it| account(config, it).map(drop))
}

/// Refuses a route that names no connector: work would go to the very agent that it meant to avoid.
/// A CLI that merely isn't installed may be named, so that a program can travel.
pub(super) fn known_routes(config: &Config, program: &Program) -> Result<(), program::Invalid> {
    let providers = || config.connectors.iter().map(|connector| connector.name.as_str());
    let mut issues = Vec::new();
    for (index, Step { route, .. }) in program.steps.iter().enumerate() {
        for (key, filter) in [("pools", &route.pools), ("providers", &route.providers)] {
            for name in filter.only.iter().chain(&filter.avoid) {
                let provider = name.split(':').next().filter(|_| key == "pools").unwrap_or(name);
                if config.connector(provider).is_none() {
                    let known = providers().collect::<Vec<_>>().join(", ");
                    let message = format!("no provider is named {provider:?}; there is {known}");
                    let place = format!("steps[{index}].route.{key}");
                    issues.push(program::Issue { place, message });
                }
            }
        }
    }
    if issues.is_empty() { Ok(()) } else { Err(program::Invalid { issues }) }
}

/// Warns of a routed pool that an installed CLI doesn't have. It may be another machine's.
fn unknown_accounts(config: &Config, program: &Program) -> BTreeSet<String> {
    let routed = program.steps.iter().map(|step| &step.route.pools);
    let names = routed.flat_map(|pools| pools.only.iter().chain(&pools.avoid));
    let is_installed =
        |(provider, _)| config.accounts.iter().any(|it| it.connector.name == provider);
    let accounts = names.filter(|name| name.split_once(':').is_some_and(is_installed));
    accounts.filter_map(|name| Some(account(config, name).err()?.to_string())).collect()
}

fn refuse_duplicate(home: &Home, goal: &str, cwd: &Path) -> Result<(), ControlError> {
    let cwd = Text::from(cwd.display().to_string());
    // A row holds only the head of a long goal.
    let whole_goal =
        |row: &Row| Loaded::open(home.run_dir(&row.run_id)).seen.run().start.goal.clone();
    let is_same = |row: &Row| row.ongoing && row.cwd == cwd && whole_goal(row) == goal;
    match catalog::newest(home, Scope::Current, 1, is_same).pop() {
        Some(Row { run_id, short_id, started_at, .. }) => {
            Err(ControlError::Duplicate { run_id, short_id, started_at })
        }
        None => Ok(()),
    }
}

impl Prepared {
    /// Refuses a run that needs an agent on a machine that has none.
    pub fn needing_agents(self) -> Result<Self, ControlError> {
        let steps = &self.start.program.steps;
        let needs_one = steps.is_empty() || steps.iter().any(|step| step.run.is_none());
        if needs_one && self.config.accounts.is_empty() {
            let why = format!("no agent CLI was found: {}", self.config.no_agent_advice());
            return Err(ControlError::NoAgent(why.into()));
        }
        Ok(self)
    }

    /// The run as it would begin.
    pub fn imagine(&self) -> Run {
        let event = Event::RunStarted(Box::new(self.start.clone()));
        Run::fold([&Record::new(1, store::now(), event)])
    }

    /// Records the run. It waits for a kernel: see [`host`](super::host()) and [`detach`](super::detach).
    pub fn create(&mut self, home: &Home) -> Result<(RunDir, Lease), ControlError> {
        let now = store::now();
        self.start.run_id = home.new_run_id(now);
        self.start.short_id = store::short_id(&self.start.run_id).unwrap_or_default();
        let Start { cwd, settings, run_id, .. } = &self.start;
        if let Some(name) = &settings.branch {
            Home::create_dir(&home.worktrees())?;
            let (place, copy) = (home.worktrees().join(&**run_id), self.config.project(cwd).copy);
            self.start.worktree = Some(branch::create(cwd, name, &place, &copy)?);
        }
        if self.start.worktree.is_none() {
            self.start.uncommitted = branch::uncommitted(&self.start.cwd);
        }
        Ok(home.create_run(self.start.clone(), now)?)
    }
}
