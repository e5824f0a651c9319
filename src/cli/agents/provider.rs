//! `provider`: the connectors, and help with writing one.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Subcommand;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::agent::{self, Job, Stop};
use crate::cli::{Context, Error, Exit, Outcome, block_on};
use crate::config::{BUILT_IN, Config, Connector, is_name};
use crate::kernel::Signals;
use crate::program::Effort;
use crate::route::{self, Demand, Pool};
use crate::run::Text;
use crate::store::Home;
use crate::view::units;

const PROBE_TASK: &str = "Reply with the single word PONG. Use no tool.\n";

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, Subcommand)]
enum Verb {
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
        #[arg(long, value_name = "SECONDS", default_value_t = 300)]
        timeout: u64,
    },
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        match self.verb {
            Verb::List => list(cx),
            Verb::Validate { connector } => validate(cx, connector.as_deref()),
            Verb::Scaffold { name, from, dir } => scaffold(cx, &name, from.as_deref(), dir),
            Verb::Probe { pool, timeout } => probe(cx, &pool, Duration::from_secs(timeout)),
        }
    }
}

fn list(cx: &Context) -> Outcome {
    let quota = super::open(cx)?;
    let config = quota.config();
    let (mut documents, mut rows) = (Vec::new(), Vec::new());
    for connector in &config.connectors {
        let accounts = config.accounts.iter().filter(|one| one.connector.name == connector.name);
        let pools: Vec<&str> = accounts.map(|account| account.name.as_str()).collect();
        let program = config.machine.find(connector.bin());
        let source = connector.file.as_ref().map_or("built-in".into(), |f| f.display().to_string());
        rows.push(match &program {
            Some(program) => {
                [format!("✓ {}", connector.name), program.display().to_string(), source.clone()]
            }
            None => [
                format!("○ {}", connector.name),
                format!("`{}` is not on PATH", connector.bin()),
                source.clone(),
            ],
        });
        documents.push(json!({
            "name": connector.name, "source": source, "bin": connector.bin(),
            "installed": program.is_some(), "program": program, "lanes": connector.lanes,
            "pools": pools,
        }));
    }
    let problems: Vec<String> = config.problems.iter().map(ToString::to_string).collect();
    let document = json!({ "providers": documents, "problems": problems });
    cx.out.either(&document, || super::columns(rows))?;
    Ok(Exit::Success)
}

fn validate(cx: &Context, target: Option<&str>) -> Outcome {
    let own = |name| cx.home.path().join(format!("connectors/{name}.json"));
    let file = target.and_then(|name| [name.into(), own(name)].into_iter().find(|f| f.is_file()));
    let (valid, errors): (Vec<String>, Vec<String>) = match (file, target) {
        (Some(file), _) => match Connector::load(&file) {
            Ok(connector) => (vec![connector.name], Vec::new()),
            Err(error) => (Vec::new(), vec![error.to_string()]),
        },
        (None, Some(name)) => match Config::load(cx.home.path())?.connector(name) {
            Some(_) => (vec![name.into()], Vec::new()),
            None => return Err(Error::usage(format!("no connector or file is named {name}"))),
        },
        (None, None) => {
            let config = Config::load(cx.home.path())?;
            let names = config.connectors.iter().map(|connector| connector.name.clone());
            (names.collect(), config.problems.iter().map(ToString::to_string).collect())
        }
    };
    let document = json!({ "ok": errors.is_empty(), "valid": valid, "errors": errors });
    let passed = valid.iter().map(|name| format!("✓ {name}\n"));
    let failed = errors.iter().map(|error| format!("✗ {error}\n"));
    cx.out.either(&document, || passed.chain(failed).collect::<String>())?;
    Ok(if errors.is_empty() { Exit::Success } else { Exit::Usage })
}

fn scaffold(cx: &Context, name: &str, from: Option<&str>, dir: Option<PathBuf>) -> Outcome {
    if !is_name(name) {
        return Err(Error::usage("a connector's name has only letters, digits, `-`, `_` and `.`"));
    }
    let text = match from {
        Some(from) => copy_of(cx, from, name)?,
        None => format!(
            "{:#}\n",
            json!({
                "name": name, "bin": name, "spawn": { "cmd": [name, "{taskFile}"] },
                "lanes": ["analyze", "build", "chore"],
                "outputExtraction": { "strategy": "stdout" },
            })
        ),
    };
    let dir = dir.unwrap_or_else(|| cx.home.path().join("connectors"));
    Home::create_dir(&dir)?;
    let file = dir.join(format!("{name}.json"));
    let written = File::create_new(&file).and_then(|mut new| new.write_all(text.as_bytes()));
    written.map_err(|error| {
        Error::failed("io", format!("cannot create {}: {error}", file.display()))
    })?;
    let next = cx.commands().line(&["provider", "probe", name]);
    let document = json!({ "ok": true, "file": file, "next": next });
    cx.out
        .either(&document, || format!("✓ wrote {}\nedit it, then try: {next}", file.display()))?;
    Ok(Exit::Success)
}

fn copy_of(cx: &Context, from: &str, name: &str) -> Result<String, Error> {
    let config = Config::load(cx.home.path())?;
    let own = config.connector(from).and_then(|connector| connector.file.as_deref());
    let text = match (own, BUILT_IN.iter().find(|(built_in, _)| *built_in == from)) {
        (Some(file), _) => crate::config::read_text(file)?,
        (None, Some((_, text))) => (*text).to_owned(),
        (None, None) => return Err(Error::usage(format!("no connector is named {from}"))),
    };
    let mut connector: Value = serde_json::from_str(&text).map_err(Error::usage)?;
    connector["name"] = name.into();
    Ok(format!("{connector:#}\n"))
}

/// Goes to the pool whatever its rest or hold: this is how a user finds out that it is back.
fn probe(cx: &Context, pool: &str, timeout: Duration) -> Outcome {
    let quota = super::open(cx)?;
    let config = quota.config();
    let known = super::account(config, pool)?.pool.clone();
    let lane = known.lanes.iter().copied().min().unwrap_or_default();
    let open = Pool { disabled: false, hold: None, ..known };
    let demand = Demand { lane, effort: Effort::Low, ..Demand::default() };
    let pick = route::pick(&[open], &demand, Timestamp::now());
    let pick = pick.map_err(|none| Error::failed("unavailable", none.failure.message))?;

    let scratch = tempfile::tempdir()?;
    let job =
        Job { pick: pick.clone(), lane, timeout: Some(timeout), ..probe_job(scratch.path())? };
    let mut outcome = block_on(async {
        let (stop, mut signals) = (Stop::default(), Signals::start()?);
        let on_signal = stop.clone();
        tokio::spawn(async move {
            signals.next().await;
            on_signal.request();
        });
        Ok(agent::work(config, job, stop).await)
    })?;
    let ok = outcome.worked.failure.is_none() && outcome.reply.to_uppercase().contains("PONG");
    if ok {
        quota.wake(pool)?;
    }
    quota.report(&pick, &mut outcome.worked, &outcome.meters, Timestamp::now());

    let (worked, reply) = (&outcome.worked, Text::line(&outcome.reply, 200));
    let document = json!({ "ok": ok, "pool": pool, "reply": reply, "attempt": worked });
    cx.out.either(&document, || match &worked.failure {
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
