//! `workflow plan export` and `workflow plan revise`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::request::{Target, ask_and_reply};
use crate::cli::{Context, Error, Outcome, commands, flags};
use crate::control::Following;
use crate::kernel::request::{EXPORT_VERSION, exportable};
use crate::program::{Id, SCHEMA_VERSION};
use crate::run::{Request, Text};
use crate::store::cannot;
use crate::view::receipt::{document, merged};

pub fn export(cx: &Context, run: &str, out: Option<PathBuf>) -> Outcome {
    let run = Following::open(&cx.find(run)?)?.run;
    let (id, revision) = (&run.start.short_id, run.revision);
    let steering = run.unread_steering().map(|it| json!({ "id": it.id, "message": it.message }));
    let export = json!({
        "schemaVersion": EXPORT_VERSION,
        "runId": run.start.run_id,
        "revision": revision,
        "steering": Value::from_iter(steering),
        "program": merged(json!({ "schemaVersion": SCHEMA_VERSION }), json!(exportable(&run))),
    });
    let Some(path) = out else { return cx.out.document(&export) };
    std::fs::write(&path, format!("{export:#}\n")).map_err(cannot("write", &path))?;
    let file = path.to_string_lossy();
    let next = commands().workflow(&["plan", "revise", id, "--program", &file]);
    let keys = json!({ "revision": revision, "file": file, "next": next });
    cx.out.reply(&document("plan-export", &run, keys), || {
        format!("✓ revision {revision} is in {file}\nedit it, then: {next}")
    })
}

#[derive(clap::Args)]
#[command(
    after_help = "An amended step runs again; if only its evidence changed, its work is only checked again.

Example:
  bullswarm workflow plan revise k6zkba --program revision.json --rerun docs"
)]
pub struct Revise {
    #[command(flatten)]
    target: Target,
    /// The edited export, or - for stdin
    #[arg(long, value_name = "FILE")]
    program: PathBuf,
    /// Run these steps again, changed or not
    #[arg(long, value_name = "STEPS", value_delimiter = ',')]
    rerun: Vec<Id>,
    /// What the revision is for
    #[arg(long, value_name = "TEXT", value_parser = flags::summary)]
    summary: Option<Text>,
}

impl Revise {
    pub fn run(self, cx: &Context) -> Outcome {
        let Self { target, program: file, rerun, summary } = self;
        let (dir, mut export) = (cx.find(&target.run)?, flags::read_json(&file)?);
        let is_ours = export["schemaVersion"] == EXPORT_VERSION && export["runId"] == *dir.id;
        let revision = export["revision"].as_u64().and_then(|it| u32::try_from(it).ok());
        let Some(revision) = revision.filter(|_| is_ours) else {
            Following::open(&dir)?;
            let export =
                commands().workflow(&["plan", "export", &target.run, "--out", "revision.json"]);
            let why =
                format!("{} is not an export of this run; make one: {export}", file.display());
            return Err(Error::usage(why));
        };
        let read = export["steering"].as_array().into_iter().flatten();
        let steering = read.filter_map(|it| Some(it["id"].as_str()?.into())).collect();
        let program = export["program"].take();
        let request = Request::Revise { program, revision, steering, rerun, summary };
        ask_and_reply(cx, &dir, &request, target.wait)
    }
}
