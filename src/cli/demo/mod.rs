//! `bullswarm demo`: a real run of the real kernel, on scripted agents, in a scratch directory.

mod script;

use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

pub use script::Agent;

use super::time::seconds;
use super::workflow::report;
use super::{Context, Error, Outcome, commands, kernel, tui};
use crate::catalog::{self, Scope};
use crate::control::{self, Launch};
use crate::run::{Request, Settings};
use crate::store::Lease;

const GOAL: &str = "Repair the duration helpers
1. parse accepts decimals, such as 1.5s
2. format chooses the largest exact unit";

const POOLS: [&str; 3] = ["scripted-a", "scripted-b", "scripted-c"];

const PROJECT: [(&str, &str); 4] = [
    ("parse.sh", include_str!("project/parse.sh")),
    ("format.sh", include_str!("project/format.sh")),
    ("test.sh", include_str!("project/test.sh")),
    ("README.md", "# Durations\n\n`parse 2s` prints `2000`, and `format 2000` prints `2s`.\n"),
];

#[derive(clap::Args)]
#[command(after_help = "Example:\n  bullswarm demo --keep")]
pub struct Args {
    /// Keep the scratch project and home afterwards
    #[arg(long)]
    keep: bool,
    /// Seconds that the scripted agents take over each action
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "0.8")]
    pace: Duration,
    /// The scratch directory, once this process has been given its environment
    #[arg(long, hide = true)]
    inside: Option<PathBuf>,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let Some(scratch) = self.inside.as_deref().filter(|it| cx.home.path() == it.join("home"))
        else {
            return Err(self.enter().into());
        };
        let outcome = tour(cx, scratch, self.keep);
        if self.keep {
            let open = commands().line(&["tui"]);
            cx.out.note(format_args!("kept in {}\nopen it: {open}", scratch.display()));
        } else {
            fs::remove_dir_all(scratch)?;
            cx.out.note("The demo's run and project are deleted now; --keep keeps them.");
        }
        outcome
    }

    /// Starts this command again where it can see only the scratch home and the scripted pools.
    fn enter(&self) -> io::Error {
        let enter = || {
            let scratch = tempfile::Builder::new().prefix("bullswarm-demo-").tempdir()?;
            let (root, executable) = (scratch.path().canonicalize()?, std::env::current_exe()?);
            self.furnish(&root, &executable)?;
            let mut command = Command::new(executable);
            command.args(std::env::args_os().skip(1)).arg("--inside").arg(&root);
            command
                .env("BULLSWARM_HOME", root.join("home"))
                .env("BULLSWARM_NO_PACKAGED_PROVIDERS", "1");
            Err(command.env(control::NAME_HOME, "1").env_remove("BULLSWARM_DEPTH").exec())
        };
        enter().unwrap_or_else(|error| error)
    }

    fn furnish(&self, root: &Path, executable: &Path) -> io::Result<()> {
        let (project, connectors) = (root.join("durations"), root.join("home/connectors"));
        fs::create_dir(&project)?;
        fs::create_dir_all(&connectors)?;
        PROJECT.iter().try_for_each(|(name, text)| fs::write(project.join(name), text))?;
        let mut connector: Value = serde_json::from_str(include_str!("connector.json"))?;
        for pool in POOLS {
            (connector["name"], connector["bin"]) = (json!(pool), json!(executable));
            let pace = self.pace.as_secs_f64().to_string();
            connector["spawn"] = json!({ "cmd": [executable, "demo-agent", pool, pace] });
            fs::write(connectors.join(format!("{pool}.json")), connector.to_string())?;
        }
        Ok(())
    }
}

fn tour(cx: &Context, scratch: &Path, keep: bool) -> Outcome {
    let settings = Settings { checks: vec!["sh test.sh".into()], ..Settings::default() };
    let launch =
        Launch { goal: GOAL.into(), cwd: scratch.join("durations"), settings, ..Launch::default() };
    let (dir, lease) = launch.prepare(&cx.home)?.create(&cx.home)?;
    if tui::is_interactive() && !cx.out.is_json() {
        control::detach(&dir, lease)?;
        let outcome = tui::open(cx, &dir);
        return stop_every_run(cx).and(outcome);
    }
    cx.out.note(
        "A demo run on scripted agents: they follow a script, but really edit and test the files.",
    );
    let run = kernel::in_foreground(cx, &dir, lease)?;
    report(cx, &dir, &run, keep)
}

/// The scratch directory is about to go, so nothing may still be working in it.
fn stop_every_run(cx: &Context) -> Result<(), Error> {
    for row in catalog::rows(&cx.home, Scope::All) {
        let dir = cx.home.run_dir(&row.run_id);
        control::request(&dir, &Request::Cancel, Duration::from_secs(30))?;
        Lease::take_from_leaver(&dir)?;
    }
    Ok(())
}
