//! `setup`: a commented config.toml to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};

use serde_json::json;

use crate::cli::{Context, Exit, Outcome};
use crate::config::{edit, settings_file};
use crate::store::Home;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bullswarm setup")]
pub struct Args {
    /// Accepted for scripts; setup never asks
    #[arg(long, short)]
    yes: bool,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        Home::create_dir(cx.home.path())?;
        let file = settings_file(cx.home.path());
        let created = match File::create_new(&file) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            new => new?.write_all(edit::TEMPLATE.as_bytes()).map(|()| true)?,
        };
        let quota = super::open(cx)?;
        let config = quota.config();
        let enabled = config.accounts.iter().filter(|account| !account.pool.disabled);
        let pools: Vec<&str> = enabled.map(|account| account.name.as_str()).collect();
        let next = cx.commands().line(&["doctor"]);
        let document = json!({
            "ok": true, "file": file, "created": created, "enabledPools": pools, "next": next,
        });
        cx.out.either(&document, || {
            let did = if created { "wrote" } else { "kept your" };
            let pools = match pools.as_slice() {
                [] => format!("none yet: {}", config.no_agent_advice()),
                names => names.join(", "),
            };
            format!("✓ {did} {}\npools: {pools}\nnext: {next}", file.display())
        })?;
        Ok(Exit::Success)
    }
}
