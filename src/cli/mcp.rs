//! `bullswarm mcp`: the same requests and the same documents, as tools for a calling agent.

use std::path::PathBuf;
use std::time::Duration;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::workflow::PATIENCE;
use super::{Context, Error, Exit, Outcome, block_on};
use crate::agent::process;
use crate::catalog::{self, Loaded, Scope};
use crate::control::{self, Launch, Prepared, WaitStatus};
use crate::program::{Effort, Lane, Step};
use crate::run::{Caps, OnQuota, Request, Settings};
use crate::store::{self, Home, RunDir};
use crate::view::{RunDocument, RunList, receipt, report};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  claude mcp add bullswarm -- bullswarm mcp")]
pub struct Args {}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        block_on(async {
            let server = Server { home: cx.home.clone() }.serve(rmcp::transport::stdio()).await;
            let ended = server.map_err(|error| Error::failed("mcp", error))?.waiting().await;
            ended.map(|_| Exit::Success).map_err(|error| Error::failed("mcp", error))
        })
    }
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

async fn reply(answer: impl Future<Output = Result<impl Serialize, Error>>) -> CallToolResult {
    match answer.await {
        Ok(document) => CallToolResult::structured(json!(document)),
        Err(error) => CallToolResult::structured_error(json!(error)),
    }
}

/// A worker's CLI starts its MCP servers outside its sandbox, so through one it could act unconfined.
fn refuse_workers() -> Result<(), Error> {
    match process::depth() {
        0 => Ok(()),
        _ => Err(Error::failed(
            "depth",
            "a worker of a Bullswarm run may only read runs through MCP",
        )),
    }
}

#[derive(Clone)]
struct Server {
    home: Home,
}

impl Server {
    fn find(&self, run: &str) -> Result<RunDir, Error> {
        Ok(catalog::find(&self.home, run)?)
    }

    /// The kernel is detached, so the run outlives this server.
    fn start(&self, launch: Launch) -> Result<(RunDir, Prepared, Value), Error> {
        refuse_workers()?;
        let mut prepared = launch.prepare(&self.home)?.needing_agents()?;
        let (dir, lease) = prepared.create(&self.home)?;
        let pid = control::detach(&dir, lease)?;
        let launched = receipt::launched(
            "goal-launched",
            &prepared.imagine(),
            &dir,
            Some(pid),
            &control::commands(),
        );
        let launched = receipt::merged(launched, json!({ "warnings": prepared.warnings }));
        Ok((dir, prepared, launched))
    }

    async fn ask(&self, run: &str, request: Request) -> Result<Value, Error> {
        refuse_workers()?;
        Ok(control::submit(&self.find(run)?, &request, PATIENCE).await?.describe(&request).1)
    }
}

fn summary(dir: RunDir) -> Value {
    let (seen, commands) = (Loaded::open(dir).seen, control::commands());
    report::summary(&seen, None, &commands)
}

#[tool_router]
impl Server {
    /// Give one task to the coding agent with quota to spare, and get a verdict judged by facts.
    /// Lane `analyze` reads and runs tests; `build` and `chore` edit. Trust `ok`, then read `outFile`.
    #[tool]
    async fn bullswarm_run(&self, Parameters(task): Parameters<Task>) -> CallToolResult {
        let Task { task, lane, cwd, effort, answer_schema, wait_sec } = task;
        let step = Step {
            prompt: Some(task),
            lane,
            effort,
            answer: answer_schema.map(Value::Object),
            ..Step::default()
        };
        reply(async {
            let launch = Launch::of_task(step, cwd.unwrap_or(".".into()), Settings::default());
            let (dir, prepared, launched) = self.start(launch)?;
            let is_late =
                control::wait(&dir, &[], patience(wait_sec)).await?.status == WaitStatus::Timeout;
            Ok(if is_late { launched } else { control::verdict(&dir, &prepared.config) })
        })
        .await
    }

    /// Start a run towards a goal, and return its `shortId` at once. The run goes on by itself.
    #[tool]
    async fn bullswarm_goal(&self, Parameters(goal): Parameters<Goal>) -> CallToolResult {
        let Goal { goal, cwd, checks, program, branch, unattended, max_usd, again } = goal;
        let on_quota = if unattended { OnQuota::Wait } else { OnQuota::default() };
        let caps = Caps { max_usd, ..Caps::default() };
        let settings =
            Settings { checks, branch, unattended, on_quota, caps, ..Settings::default() };
        let launch = Launch {
            goal,
            cwd: cwd.unwrap_or(".".into()),
            program: program.map(Value::Object),
            settings,
            again,
        };
        reply(async { Ok(self.start(launch)?.2) }).await
    }

    /// List the ongoing runs, newest first, with what each needs from you.
    #[tool(annotations(read_only_hint = true))]
    async fn bullswarm_list(
        &self,
        Parameters(List { all, limit }): Parameters<List>,
    ) -> CallToolResult {
        let mut rows = catalog::rows(&self.home, if all { Scope::All } else { Scope::Current });
        rows.truncate(if all { limit.unwrap_or(20) } else { usize::MAX });
        CallToolResult::structured(json!(RunList::new(
            rows,
            all,
            &control::commands(),
            store::now()
        )))
    }

    /// Read one run: its state and what it needs and, once it has finished, its summary.
    #[tool(annotations(read_only_hint = true))]
    async fn bullswarm_inspect(
        &self,
        Parameters(Inspect { run, step, full }): Parameters<Inspect>,
    ) -> CallToolResult {
        reply(async {
            let (loaded, commands) = (Loaded::open(self.find(&run)?), control::commands());
            let row = loaded.row().with_commands(&commands);
            Ok(match step {
                Some(step) => {
                    let node = crate::kernel::request::find(loaded.seen.run(), &step)
                        .map_err(control::ControlError::from)?;
                    report::action(&loaded.seen, node)
                }
                None if full => json!(RunDocument::new(&loaded.seen, &commands)),
                None => receipt::merged(
                    json!(row),
                    json!({
                        "summary": row.status.is_finished().then(|| summary(loaded.seen.dir)),
                    }),
                ),
            })
        })
        .await
    }

    /// Wait until a run finishes or needs you. On `status: "timeout"`, call it again.
    #[tool(annotations(read_only_hint = true))]
    async fn bullswarm_wait(
        &self,
        Parameters(Wait { run, ids, timeout_sec }): Parameters<Wait>,
    ) -> CallToolResult {
        reply(async {
            let dir = self.find(&run)?;
            let waited = control::wait(&dir, &ids, patience(timeout_sec)).await?;
            let summary = waited.run.status.is_finished().then(|| summary(dir));
            Ok(receipt::merged(waited.document, json!({ "summary": summary })))
        })
        .await
    }

    /// Pass a waiting gate, or grant rounds to a loop that ran out, or release it.
    #[tool]
    async fn bullswarm_continue(&self, Parameters(it): Parameters<Continue>) -> CallToolResult {
        reply(self.ask(&it.run, Request::Continue { node: it.node.into(), rounds: it.rounds }))
            .await
    }

    /// Leave guidance for the planner's next turn. No worker is interrupted.
    #[tool(annotations(destructive_hint = false))]
    async fn bullswarm_steer(&self, Parameters(it): Parameters<Steer>) -> CallToolResult {
        reply(self.ask(&it.run, Request::Steer { message: it.message.into() })).await
    }

    /// Stop a run and its workers. What they changed stays.
    #[tool(annotations(idempotent_hint = true))]
    async fn bullswarm_cancel(
        &self,
        Parameters(Cancel { run }): Parameters<Cancel>,
    ) -> CallToolResult {
        reply(async {
            refuse_workers()?;
            let (run, already_finished) = control::cancel(&self.find(&run)?, PATIENCE).await?;
            Ok(control::cancelled(&run, already_finished))
        })
        .await
    }
}

#[tool_handler(
    name = "bullswarm",
    instructions = "Runs other coding agents. Call bullswarm_goal, give the user the shortId, and use bullswarm_wait \
                    if you need the outcome. Only `verified: true` means that the goal was checked and met."
)]
impl ServerHandler for Server {}
