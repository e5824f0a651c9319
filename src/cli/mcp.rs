//! `bullswarm mcp`: the same requests and the same documents, as tools for a calling agent.

use std::path::PathBuf;
use std::time::Duration;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Context, Error, Exit, Outcome, commands, flags, tui, workflow};
use crate::agent::process;
use crate::catalog::Loaded;
use crate::control::{self, Launch, Prepared, WaitStatus};
use crate::program::{Effort, Lane, Step};
use crate::run::{Caps, Request, Settings};
use crate::store::RunDir;
use crate::view::receipt::{self, merged};
use crate::view::{Observed, RunDocument};

pub fn serve(cx: &Context) -> Outcome {
    control::block_on(async {
        let server = Server(cx.clone()).serve(rmcp::transport::stdio()).await;
        let ended = server.map_err(|error| Error::failed("mcp", error))?.waiting().await;
        ended.map(|_| Exit::Success).map_err(|error| Error::failed("mcp", error))
    })?
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Task {
    /// What to do. It must stand alone.
    task: String,
    lane: Lane,
    /// The directory to work in. By default, the server's.
    #[serde(alias = "addDir")]
    cwd: Option<PathBuf>,
    effort: Option<Effort>,
    /// A JSON Schema that the answer must pass.
    answer_schema: Option<Map<String, Value>>,
    /// After this long the task goes on, and you get its id to wait on. 50 by default.
    wait_sec: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Goal {
    /// Numbered items become separate requirements.
    goal: String,
    /// The directory to work in. By default, the server's.
    cwd: Option<PathBuf>,
    /// Shell commands that must pass on the finished work.
    #[serde(default)]
    checks: Vec<String>,
    /// A bullswarm.workflow.program.v3 document. Without it, a planner writes the steps.
    program: Option<Map<String, Value>>,
    /// Work on this new git branch, in a worktree, and leave the checkout alone.
    branch: Option<String>,
    /// Wait out usage limits, and restart a stalled step once.
    #[serde(default)]
    unattended: bool,
    /// Start no agent once the run has cost this much at API rates.
    max_usd: Option<f64>,
    /// Start even if an ongoing run has the same goal and directory.
    #[serde(default)]
    again: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Finished runs too.
    #[serde(default)]
    all: bool,
    /// With `all`: the newest this many. 20 by default.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Inspect {
    /// The run's id or short id.
    run: String,
    /// One step with all its attempts, instead of the run.
    step: Option<String>,
    /// Everything that the dashboard shows. It is large.
    #[serde(default)]
    full: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Wait {
    run: String,
    /// Steps, gates or loops. Without any, the whole run.
    #[serde(default)]
    ids: Vec<String>,
    /// 50 by default.
    timeout_sec: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Continue {
    run: String,
    /// The gate or the loop.
    node: String,
    /// For a loop: 1 to 5 more rounds. Without this, its dependents go ahead.
    rounds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steer {
    run: String,
    message: String,
    /// Also turn down the plan that waits for approval, so that the planner makes another.
    #[serde(default)]
    replan: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cancel {
    run: String,
}

/// Under the minute after which common clients give up on a call.
fn patience(seconds: Option<u32>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(50).into())
}

/// A worker's CLI starts its MCP servers outside its sandbox, so through one it could act unconfined.
fn refuse_workers() -> Result<(), Error> {
    let why = "a worker of a Bullswarm run may only read runs through MCP";
    if process::depth() == 0 { Ok(()) } else { Err(Error::failed("depth", why)) }
}

/// The kernel is detached, so the run outlives this server.
fn start(cx: &Context, launch: Launch) -> Result<(RunDir, Prepared, Value), Error> {
    refuse_workers()?;
    let mut prepared = launch.prepare(&cx.home)?.needing_agents()?;
    let (dir, lease) = prepared.create(&cx.home)?;
    let (run, pid) = (prepared.imagine(), control::detach(&dir, lease)?);
    let launched = receipt::launched("goal-launched", &run, &dir, Some(pid), commands());
    let launched = merged(launched, json!({ "warnings": prepared.warnings }));
    Ok((dir, prepared, launched))
}

fn with_summary(document: Value, seen: Option<Observed>) -> Value {
    let finished = seen.filter(|seen| seen.standing().is_finished());
    merged(document, json!({ "summary": finished.as_ref().map(workflow::summary) }))
}

#[derive(Clone)]
struct Server(Context);

impl Server {
    /// Each call has a thread of its own, so that a long wait holds up no other.
    async fn reply(
        &self,
        answer: impl FnOnce(&Context) -> Result<Value, Error> + Send + 'static,
    ) -> CallToolResult {
        let cx = self.0.clone();
        let answered = tokio::task::spawn_blocking(move || answer(&cx)).await;
        match answered.unwrap_or_else(|error| Err(Error::failed("mcp", error))) {
            Ok(document) => CallToolResult::structured(document),
            Err(error) => CallToolResult::structured_error(json!(error)),
        }
    }

    async fn ask(&self, run: String, request: Request) -> CallToolResult {
        let ask = move |cx: &Context| {
            refuse_workers()?;
            Ok(workflow::ask(&cx.find(&run)?, &request, patience(None))?.document)
        };
        self.reply(ask).await
    }
}

#[tool_router]
impl Server {
    /// Give one task to the coding agent with quota to spare, and get a verdict judged by facts.
    /// Lane `analyze` reads and runs tests; `build` and `chore` edit. Trust `ok`, then read `outFile`.
    #[tool]
    async fn bullswarm_run(&self, Parameters(it): Parameters<Task>) -> CallToolResult {
        let Task { task, lane, cwd, effort, answer_schema, wait_sec } = it;
        let answer = answer_schema.map(Value::Object);
        let step = Step { prompt: Some(task), lane, effort, answer, ..Step::default() };
        let launch = Launch::of_task(step, cwd.unwrap_or(".".into()), Settings::default());
        self.reply(move |cx| {
            let (dir, prepared, launched) = start(cx, launch)?;
            Ok(match control::wait(&dir, &[], patience(wait_sec))?.status {
                WaitStatus::Timeout => launched,
                _ => control::verdict(&dir, &prepared.config),
            })
        })
        .await
    }

    /// Start a run towards a goal, and return its `shortId` at once. The run goes on by itself.
    #[tool]
    async fn bullswarm_goal(&self, Parameters(it): Parameters<Goal>) -> CallToolResult {
        let Goal { goal, cwd, checks, program, branch, unattended, max_usd, again } = it;
        let caps = Caps { max_usd, ..Caps::default() };
        let settings = Settings { checks, branch, caps, ..flags::attendance(unattended) };
        let (cwd, program) = (cwd.unwrap_or(".".into()), program.map(Value::Object));
        let launch = Launch { goal, cwd, program, settings, again };
        self.reply(|cx| Ok(start(cx, launch)?.2)).await
    }

    /// List the ongoing runs, newest first, with what each needs from you.
    #[tool(annotations(read_only_hint = true))]
    async fn bullswarm_list(&self, Parameters(it): Parameters<List>) -> CallToolResult {
        let limit = if it.all { it.limit.unwrap_or(20) } else { usize::MAX };
        self.reply(move |cx| Ok(json!(tui::list(cx, it.all, limit)))).await
    }

    /// Read one run: its state and what it needs and, once it has finished, its summary.
    #[tool(annotations(read_only_hint = true))]
    async fn bullswarm_inspect(&self, Parameters(it): Parameters<Inspect>) -> CallToolResult {
        self.reply(move |cx| {
            let loaded = cx.load(&it.run)?;
            match it.step {
                Some(step) => workflow::action(&loaded.seen, &step),
                None if it.full => Ok(json!(RunDocument::new(&loaded.seen, commands()))),
                None => {
                    let row = loaded.row().with_commands(commands());
                    Ok(with_summary(json!(row), Some(loaded.seen)))
                }
            }
        })
        .await
    }

    /// Wait until a run finishes or needs you. On `status: "timeout"`, call it again.
    #[tool(annotations(read_only_hint = true))]
    async fn bullswarm_wait(&self, Parameters(it): Parameters<Wait>) -> CallToolResult {
        self.reply(move |cx| {
            let dir = cx.find(&it.run)?;
            let waited = control::wait(&dir, &it.ids, patience(it.timeout_sec))?;
            let seen = waited.run.status.is_finished().then(|| Loaded::brief(dir).seen);
            Ok(with_summary(waited.document, seen))
        })
        .await
    }

    /// Pass a waiting gate, or grant rounds to a loop that ran out, or release it.
    #[tool]
    async fn bullswarm_continue(&self, Parameters(it): Parameters<Continue>) -> CallToolResult {
        self.ask(it.run, Request::Continue { node: it.node.into(), rounds: it.rounds }).await
    }

    /// Leave guidance for the planner's next turn. No worker is interrupted.
    #[tool(annotations(destructive_hint = false))]
    async fn bullswarm_steer(&self, Parameters(it): Parameters<Steer>) -> CallToolResult {
        let message = it.message.into();
        let request =
            if it.replan { Request::Replan { message } } else { Request::Steer { message } };
        self.ask(it.run, request).await
    }

    /// Stop a run and its workers. What they changed stays.
    #[tool(annotations(idempotent_hint = true))]
    async fn bullswarm_cancel(&self, Parameters(it): Parameters<Cancel>) -> CallToolResult {
        self.ask(it.run, Request::Cancel).await
    }
}

#[tool_handler(
    name = "bullswarm",
    instructions = "Runs other coding agents. Call bullswarm_goal, give the user the shortId, and use bullswarm_wait \
                    if you need the outcome. Only `verified: true` means that the goal was checked and met."
)]
impl ServerHandler for Server {}
