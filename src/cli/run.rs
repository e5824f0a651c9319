//! `bullswarm run`: one task, in the foreground.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::flags::{self, WorkerFlags, one_of};
use super::time::seconds;
use super::{Context, Error, Exit, Outcome, Output};
use crate::catalog::Loaded;
use crate::control::{self, Launch};
use crate::program::{Effort, Filter, Lane, Reasoning, Route, Step};
use crate::run::{RunStatus, Settings};
use crate::store::file;
use crate::view::report;
use crate::view::units::{dotted, duration};

const MAX_REPLY_BYTES: u64 = 64 << 10;

#[derive(clap::Args)]
#[command(after_help = "Exits 0 only when the task passed by its facts.

Examples:
  bullswarm run --lane analyze --add-dir . \"List every TODO in src/ with file:line\"
  bullswarm run --lane build --task-file task.md --use-provider codex --json")]
#[command(group = clap::ArgGroup::new("task").required(true))]
pub struct Args {
    /// The task
    #[arg(group = "task")]
    words: Vec<String>,
    /// The task, as one argument
    #[arg(long, group = "task", value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    /// A file with the task, or - for stdin
    #[arg(long, group = "task", value_name = "FILE")]
    task_file: Option<PathBuf>,
    /// `analyze` reads and runs tests; `build` and `chore` must change a file
    #[arg(long, value_parser = one_of::<Lane>())]
    lane: Lane,
    /// The directory to work in
    #[arg(long, alias = "cwd", value_name = "DIR", default_value = ".")]
    add_dir: PathBuf,
    /// A JSON Schema that the agent's answer must pass
    #[arg(long, value_name = "FILE")]
    answer_schema: Option<PathBuf>,
    /// Don't try again after a failure
    #[arg(long)]
    no_retry: bool,
    /// Say on stderr, this often, what the agent is doing
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    heartbeat: Option<Duration>,
    /// Show where the task would go, and start nothing
    #[arg(long)]
    dry_run: bool,

    /// Selects each pool's model and reasoning level [default: by lane]
    #[arg(long, value_parser = one_of::<Effort>(), help_heading = "Routing")]
    effort: Option<Effort>,
    /// The reasoning level, lowered to what the CLI supports
    #[arg(long, value_name = "LEVEL", value_parser = one_of::<Reasoning>(), help_heading = "Routing")]
    reasoning: Option<Reasoning>,
    /// An exact model id
    #[arg(long, help_heading = "Routing")]
    model: Option<String>,
    /// Only these CLIs, such as claude-code,codex
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Routing")]
    use_provider: Vec<String>,
    /// None of these CLIs
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Routing")]
    avoid_provider: Vec<String>,
    /// Only these pools
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Routing")]
    use_pool: Vec<String>,
    /// None of these pools
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Routing")]
    avoid_pool: Vec<String>,
    #[command(flatten)]
    workers: WorkerFlags,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let (dry_run, heartbeat) = (self.dry_run, self.heartbeat);
        let mut prepared = self.launch()?.prepare(&cx.home)?;
        cx.out.warn(&prepared.warnings);
        if dry_run {
            let forecast = prepared.dry_run(&cx.home);
            cx.out.reply(&forecast, || dry_run_text(&forecast))?;
            return Ok(Exit::success_if(forecast["ok"] == true));
        }
        let (dir, lease) = prepared.create(&cx.home)?;
        if let Some(every) = heartbeat {
            let (out, loaded) = (cx.out, Loaded::open(dir.clone()));
            std::thread::spawn(move || beat(out, loaded, every));
        }
        let run = control::host(&dir, lease, &mut |_, _| ())?;
        let verdict = control::verdict(&dir, &prepared.config);
        cx.out
            .reply(&verdict, || reply_for_a_person(&verdict) + &report::verdict_text(&verdict))?;
        Ok(match run.status {
            RunStatus::Interrupted => Exit::Interrupted,
            status => Exit::success_if(status == RunStatus::Completed),
        })
    }

    fn launch(self) -> Result<Launch, Error> {
        let task = match &self.task_file {
            Some(path) => flags::read_text(path)?,
            None => self.prompt.unwrap_or_else(|| self.words.join(" ")),
        };
        if task.trim().is_empty() {
            return Err(Error::usage("the task is empty; say what should be done"));
        }
        let step = Step {
            prompt: Some(task),
            lane: self.lane,
            effort: self.effort,
            reasoning: self.reasoning,
            model: self.model,
            route: Route {
                pools: Filter { only: self.use_pool, avoid: self.avoid_pool },
                providers: Filter { only: self.use_provider, avoid: self.avoid_provider },
                ..Route::default()
            },
            answer: self.answer_schema.as_deref().map(flags::read_json).transpose()?,
            retry: self.no_retry.then_some(0),
            ..Step::default()
        };
        Ok(Launch::of_task(step, self.add_dir, Settings::from(self.workers)))
    }
}

/// At a terminal the agent's reply comes first, since it is what was asked for.
fn reply_for_a_person(verdict: &Value) -> String {
    let file = verdict["outFile"].as_str().filter(|_| io::stdout().is_terminal());
    let reply = file.and_then(|file| file::read_end(file.as_ref(), MAX_REPLY_BYTES).ok());
    reply
        .filter(|it| !it.trim().is_empty())
        .map(|it| it.trim_end().to_owned() + "\n\n")
        .unwrap_or_default()
}

fn beat(out: Output, mut loaded: Loaded, every: Duration) {
    let started = Instant::now();
    loop {
        std::thread::sleep(every.max(Duration::from_millis(100)));
        loaded.refresh();
        let seen = &loaded.seen;
        if !seen.has_kernel() {
            return;
        }
        let pool = seen.run().active().find_map(|it| it.2.pool()).map_or("waiting", |pool| pool);
        let action = seen.activity.values().find_map(|activity| activity.actions.last());
        let doing = action.map_or("", |action| &action.summary);
        let took = duration(started.elapsed().as_secs_f64());
        out.note(format_args!("▶ {}", dotted([&took, pool, doing])));
    }
}

fn dry_run_text(forecast: &Value) -> String {
    let why = forecast["why"].as_str().unwrap_or_default();
    let Some(argv) = forecast["pick"]["command"].as_array() else {
        return format!("FAIL · dry run · {why}");
    };
    let command = shlex::try_join(argv.iter().filter_map(Value::as_str)).unwrap_or_default();
    let figures = forecast["forecast"].as_object().into_iter().flatten();
    let figures = figures.map(|(name, value)| match value {
        Value::Null => String::new(),
        Value::String(words) => format!("{name} {words}"),
        value => format!("{name} {value}"),
    });
    format!("OK · dry run · {why}\ncommand: {command}\nforecast: {}", dotted(figures))
}
