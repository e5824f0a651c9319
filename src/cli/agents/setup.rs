//! `setup`: a commented config.toml to start from.

use std::fs::File;
use std::io::{ErrorKind, Write};

use serde_json::json;

use crate::cli::{Context, Outcome, commands};
use crate::config::{edit, settings_file};
use crate::store::{Home, cannot};

pub fn run(cx: &Context) -> Outcome {
    Home::create_dir(cx.home.path())?;
    let file = settings_file(cx.home.path());
    let created =
        match File::create_new(&file).and_then(|mut it| it.write_all(edit::TEMPLATE.as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
            written => written.map(|()| true).map_err(cannot("write", &file))?,
        };
    let quota = super::open(cx)?;
    let enabled = quota.config().accounts.iter().filter(|account| !account.pool.disabled);
    let pools: Vec<&str> = enabled.map(|account| account.name.as_str()).collect();
    let next = commands().line(&["doctor"]);
    let document = json!({
        "ok": true, "file": file, "created": created, "enabledPools": pools, "next": next,
    });
    cx.out.reply(&document, || {
        let did = if created { "wrote" } else { "kept your" };
        let pools = match pools.as_slice() {
            [] => format!("none yet: {}", quota.config().no_agent_advice()),
            names => names.join(", "),
        };
        format!("✓ {did} {}\npools: {pools}\nnext: {next}", file.display())
    })
}
