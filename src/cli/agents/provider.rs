//! `provider`: the connectors, and help with writing one.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::agent::{self, Job};
use crate::cli::output::columns;
use crate::cli::{Context, Error, Exit, Outcome, commands, time};
use crate::config::{self, BUILT_IN, Connector, is_name};
use crate::control;
use crate::program::Effort;
use crate::route::{self, Demand, Pool};
use crate::run::Text;
use crate::store::{Home, cannot};
use crate::view::receipt::merged;
use crate::view::units;

const PROBE_TASK: &str = "Reply with the single word PONG. Use no tool.\n";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Show every connector, and whether its CLI is installed
    #[command(after_help = "Example:\n  bullswarm provider list")]
    List,
    /// Check one connector, or all of them and config.toml; exits 2 on an error
    #[command(after_help = "Example:\n  bullswarm provider validate mine")]
    Validate {
        /// A connector's name or file
        connector: Option<String>,
    },
    /// Write a connector file to edit
    #[command(after_help = "Example:\n  bullswarm provider scaffold mine --from codex")]
    Scaffold {
        name: String,
        /// Start from a copy of this connector
        #[arg(long, value_name = "CONNECTOR")]
        from: Option<String>,
        /// Write it here instead of the home's connectors/
        #[arg(long)]
        dir: Option<PathBuf>,
    },
    /// Ask a pool for one word, which spends a little quota; exits 1 without it
    #[command(after_help = "Example:\n  bullswarm provider probe mine")]
    Probe {
        pool: String,
        /// End its agent after this many seconds
        #[arg(long, value_name = "SECONDS", value_parser = time::seconds, default_value = "300")]
        timeout: Duration,
    },
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::List => list(cx),
            Self::Validate { connector } => validate(cx, connector),
            Self::Scaffold { name, from, dir } => scaffold(cx, &name, from.as_deref(), dir),
            Self::Probe { pool, timeout } => probe(cx, &pool, timeout),
        }
    }
}

fn list(cx: &Context) -> Outcome {
    let quota = super::open(cx)?;
    let config = quota.config();
    let (mut documents, mut rows) = (Vec::new(), Vec::new());
    for connector in &config.connectors {
        let (name, bin) = (&connector.name, connector.bin());
        let accounts = config.accounts.iter().filter(|account| account.connector.name == *name);
        let pools: Vec<&str> = accounts.map(|account| account.name.as_str()).collect();
        let program = config.machine.find(bin);
        let source = connector.file.as_ref().map_or("built-in".into(), |f| f.display().to_string());
        documents.push(json!({
            "name": name, "source": source, "bin": bin, "installed": program.is_some(),
            "program": program, "lanes": connector.lanes, "pools": pools,
        }));
        rows.push(match program {
            Some(program) => [format!("✓ {name}"), program.display().to_string(), source],
            None => [format!("○ {name}"), format!("`{bin}` is not on PATH"), source],
        });
    }
    let document = json!({ "providers": documents, "problems": super::problems(config) });
    cx.out.reply(&document, || columns(rows))
}

fn validate(cx: &Context, target: Option<String>) -> Outcome {
    let own = |name| cx.home.path().join(format!("connectors/{name}.json"));
    let file = target.iter().flat_map(|name| [name.into(), own(name)]).find(|it| it.is_file());
    let (valid, errors) = match (file.map(|file| Connector::load(&file)), target) {
        (Some(Ok(connector)), _) => (vec![connector.name], Vec::new()),
        (Some(Err(error)), _) => (Vec::new(), vec![error.to_string()]),
        (None, Some(name)) if cx.config()?.connector(&name).is_some() => (vec![name], Vec::new()),
        (None, Some(name)) => {
            return Err(Error::usage(format!("no connector or file is named {name}")));
        }
        (None, None) => {
            let config = cx.config()?;
            (config.connectors.iter().map(|it| it.name.clone()).collect(), super::problems(&config))
        }
    };
    let document = json!({ "ok": errors.is_empty(), "valid": valid, "errors": errors });
    let passed = valid.iter().map(|name| format!("✓ {name}\n"));
    let failed = errors.iter().map(|error| format!("✗ {error}\n"));
    cx.out.reply(&document, || passed.chain(failed).collect::<String>())?;
    Ok(if errors.is_empty() { Exit::Success } else { Exit::Usage })
}

fn scaffold(cx: &Context, name: &str, from: Option<&str>, dir: Option<PathBuf>) -> Outcome {
    if !is_name(name) {
        return Err(Error::usage("a connector's name has only letters, digits, `-`, `_` and `.`"));
    }
    let connector = match from {
        Some(from) => merged(definition(cx, from)?, json!({ "name": name })),
        None => json!({
            "name": name, "bin": name, "spawn": { "cmd": [name, "{taskFile}"] },
            "lanes": ["analyze", "build", "chore"],
            "outputExtraction": { "strategy": "stdout" },
        }),
    };
    let dir = dir.unwrap_or_else(|| cx.home.path().join("connectors"));
    Home::create_dir(&dir)?;
    let file = dir.join(format!("{name}.json"));
    let written = File::create_new(&file).and_then(|mut new| writeln!(new, "{connector:#}"));
    written.map_err(cannot("create", &file))?;
    let (file, next) = (file.to_string_lossy(), commands().line(&["provider", "probe", name]));
    let document = json!({ "ok": true, "file": file, "next": next });
    cx.out.reply(&document, || format!("✓ wrote {file}\nedit it, then try: {next}"))
}

/// A connector as its file has it.
fn definition(cx: &Context, name: &str) -> Result<Value, Error> {
    let own = cx.config()?.connector(name).and_then(|connector| connector.file.clone());
    let text = match (own, BUILT_IN.iter().find(|(built_in, _)| *built_in == name)) {
        (Some(file), _) => config::read_text(&file)?,
        (None, Some((_, text))) => (*text).to_owned(),
        (None, None) => return Err(Error::usage(format!("no connector is named {name}"))),
    };
    serde_json::from_str(&text).map_err(Error::usage)
}

/// Goes to the pool whatever its rest or hold: this is how a user finds out that it is back.
fn probe(cx: &Context, pool: &str, timeout: Duration) -> Outcome {
    let quota = super::open(cx)?;
    let config = quota.config();
    let known = control::account(config, pool)?.pool.clone();
    let lane = known.lanes.iter().copied().min().unwrap_or_default();
    let open = Pool { disabled: false, hold: None, ..known };
    let demand = Demand { lane, effort: Effort::Low, ..Demand::default() };
    let pick = route::pick(&[open], &demand, Timestamp::now());
    let pick = pick.map_err(|none| Error::failed("unavailable", none.failure.message))?;

    let scratch = tempfile::tempdir()?;
    let job =
        Job { pick: pick.clone(), lane, timeout: Some(timeout), ..probe_job(scratch.path())? };
    let mut outcome = control::until_signal(async |stop| agent::work(config, job, stop).await)?;
    let ok = outcome.worked.failure.is_none() && outcome.reply.to_uppercase().contains("PONG");
    if ok {
        quota.wake(pool)?;
    }
    quota.report(&pick, &mut outcome.worked, &outcome.meters, Timestamp::now());

    let (worked, reply) = (&outcome.worked, Text::line(&outcome.reply, 200));
    let document = json!({ "ok": ok, "pool": pool, "reply": reply, "attempt": worked });
    cx.out.reply(&document, || match &worked.failure {
        Some(failure) => format!("✗ {pool} · {} · {}", failure.kind, failure.message),
        None if !ok => format!("✗ {pool} did not say PONG, but: {reply}"),
        None => {
            let (model, time) = (worked.model.as_deref(), units::duration(worked.wall_sec));
            units::dotted([&format!("✓ {pool} answered"), model.unwrap_or_default(), &time])
        }
    })?;
    Ok(Exit::success_if(ok))
}

fn probe_job(scratch: &Path) -> std::io::Result<Job> {
    let (cwd, run) = (scratch.join("workspace"), scratch.join("run"));
    fs::create_dir(&cwd).and_then(|()| fs::create_dir(&run))?;
    fs::write(run.join("task.md"), PROBE_TASK)?;
    Ok(Job {
        cwd,
        task: PROBE_TASK.into(),
        task_file: run.join("task.md"),
        out_file: run.join("out.md"),
        stream_file: run.join("stream.jsonl"),
        readable: run,
        tag: format!("probe-{:016x}", fastrand::u64(..)),
        ..Job::default()
    })
}
