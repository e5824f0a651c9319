//! `doctor`: is everything that a run needs in place, and if not, what mends it.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rustix::fs::{Access, access};
use serde::Serialize;
use serde_json::json;

use crate::agent::{self, SignIn};
use crate::cli::{Context, Exit, Outcome, commands};
use crate::config::{Account, Config, Machine, settings_file};
use crate::control;
use crate::program::Lane;
use crate::view::{Glyphs, Mark};

#[derive(Serialize)]
struct Check {
    id: String,
    ok: bool,
    /// Runs work, but less well than they could.
    warning: bool,
    /// False when there is no way to tell without calling a model.
    checked: bool,
    detail: String,
    fix: Option<String>,
}

impl Check {
    fn passed(id: &str, detail: impl ToString) -> Self {
        let (id, detail) = (id.into(), detail.to_string());
        Self { id, ok: true, warning: false, checked: true, detail, fix: None }
    }

    fn warned(id: &str, detail: impl ToString, fix: impl ToString) -> Self {
        Self { warning: true, fix: Some(fix.to_string()), ..Self::passed(id, detail) }
    }

    fn failed(id: &str, detail: impl ToString, fix: impl ToString) -> Self {
        Self { ok: false, fix: Some(fix.to_string()), ..Self::passed(id, detail) }
    }

    fn lines(&self) -> String {
        let mark = match self {
            Self { ok: false, .. } => Mark::Failed,
            Self { warning: true, .. } => Mark::Warning,
            Self { checked: false, .. } => Mark::Pending,
            _ => Mark::Done,
        };
        let fix = self.fix.as_ref().map(|fix| format!("    fix: {fix}\n")).unwrap_or_default();
        format!("{} {} · {}\n{fix}", mark.symbol(), self.id, self.detail)
    }
}

pub fn run(cx: &Context) -> Outcome {
    let home = cx.home.path();
    let mut checks = vec![check_home(home), check_git(), check_terminal(cx.out.glyphs)];
    match Config::load(home) {
        Ok(config) => checks.extend(control::block_on(check_agents(config.into()))??),
        Err(error) => checks.push(Check::failed("config", error, "correct that line")),
    }
    let ok = checks.iter().all(|check| check.ok);
    let document = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "configured": settings_file(home).exists(),
        "ok": ok,
        "checks": checks,
        "nextActions": Vec::from_iter(checks.iter().flat_map(|check| &check.fix)),
    });
    cx.out.reply(&document, || checks.iter().map(Check::lines).collect::<String>())?;
    Ok(Exit::success_if(ok))
}

fn check_home(home: &Path) -> Check {
    let nearest = home.ancestors().find(|path| path.exists()).unwrap_or(home);
    let later = if nearest == home { "" } else { ", to be created by the first run" };
    if nearest.is_dir() && access(nearest, Access::WRITE_OK).is_ok() {
        Check::passed("home", format!("{}{later}", home.display()))
    } else {
        let detail = format!("{} is not a directory that you can write", nearest.display());
        Check::failed("home", detail, "set BULLSWARM_HOME to one")
    }
}

fn check_git() -> Check {
    let git = Machine::from_env().find("git");
    let answer = git.and_then(|git| Command::new(git).arg("--version").output().ok());
    match answer.filter(|answer| answer.status.success()) {
        Some(answer) => Check::passed("git", String::from_utf8_lossy(&answer.stdout).trim()),
        None => Check::failed("git", "not found on PATH", "install git"),
    }
}

fn check_terminal(glyphs: Glyphs) -> Check {
    let size = io::stdout().is_terminal().then(crossterm::terminal::size).and_then(Result::ok);
    let Some((width, height)) = size else {
        return Check::passed("terminal", "none here; only the dashboard needs one");
    };
    match glyphs {
        _ if width < 40 => {
            Check::warned("terminal", format!("{width} columns"), "widen it to 40 or more")
        }
        Glyphs::Unicode => Check::passed("terminal", format!("{width}x{height}, Unicode")),
        Glyphs::AsciiMarks | Glyphs::Ascii => {
            let detail = format!("{width}x{height}, ASCII marks; BULLSWARM_UNICODE=1 overrides");
            Check::passed("terminal", detail)
        }
    }
}

async fn check_agents(config: Arc<Config>) -> io::Result<Vec<Check>> {
    let validate = format!("correct it, then run {}", commands().line(&["provider", "validate"]));
    let problem = |problem| Check::failed("connectors", problem, &validate);
    let mut checks: Vec<Check> = config.problems.iter().map(problem).collect();
    let own = config.connectors.iter().filter_map(|it| Some((it, it.file.as_ref()?.display())));
    for (connector, file) in own.filter(|(it, _)| config.machine.find(it.bin()).is_none()) {
        let detail = format!("`{}` is not on PATH", connector.bin());
        checks.push(Check::warned(&connector.name, detail, format!("install it, or edit {file}")));
    }
    let enabled = (0..config.accounts.len()).filter(|&at| !config.accounts[at].pool.disabled);
    let start = |at: usize| {
        let config = config.clone();
        tokio::spawn(async move { check_pool(&config, &config.accounts[at]).await })
    };
    let pools: Vec<_> = enabled.map(start).collect();
    if config.accounts.is_empty() {
        checks.push(Check::failed("agents", "no agent CLI is installed", config.no_agent_advice()));
    } else if pools.is_empty() {
        let fix = commands().line(&["strategy", "set-provider", &config.accounts[0].name, "on"]);
        checks.push(Check::failed("agents", "every pool is turned off", fix));
    }
    for pool in pools {
        checks.extend(pool.await?);
    }
    Ok(checks)
}

async fn check_pool(config: &Config, account: &Account) -> Vec<Check> {
    let (name, connector) = (&account.name, &account.connector);
    let id = |part: &str| format!("{name} {part}");
    let (version, sign_in) =
        tokio::join!(agent::version(config, account), agent::sign_in(config, account));
    let program = config.machine.find(connector.bin()).unwrap_or_default();
    let cli = match version {
        Ok(version) => Check::passed(name, format!("{version} · {}", program.display())),
        // A program of the user's own need not know `--version`.
        Err(_) if connector.file.is_some() => Check::passed(name, program.display()),
        Err(error) => {
            Check::failed(name, format!("{}: {error}", program.display()), "install it again")
        }
    };
    let sign_in = match sign_in {
        SignIn::SignedIn => Check::passed(&id("sign-in"), "signed in"),
        SignIn::Key(name) => Check::passed(&id("sign-in"), format!("bills the key in {name}")),
        SignIn::SignedOut(fix) => Check::failed(&id("sign-in"), "signed out", fix),
        SignIn::Unknown => {
            let detail =
                format!("not checked; try {}", commands().line(&["provider", "probe", name]));
            Check { checked: false, ..Check::passed(&id("sign-in"), detail) }
        }
    };
    let confined = format!("build lane: {}", agent::confinement(config, account, Lane::Build));
    let sandbox = match &connector.sandbox {
        Some(sandbox) if !agent::is_sandboxed(config, account) => {
            Check::warned(&id("sandbox"), format!("does not work here; {confined}"), &sandbox.fix)
        }
        _ => Check::passed(&id("sandbox"), confined),
    };
    vec![cli, sign_in, sandbox]
}
