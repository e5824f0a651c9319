//! `workflow plan export` and `workflow plan revise`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::request::Target;
use crate::catalog;
use crate::cli::{Context, Error, Exit, Outcome, flags};
use crate::control::Following;
use crate::kernel::request::{EXPORT_VERSION, exportable};
use crate::program::SCHEMA_VERSION;
use crate::run::{Request, Text};
use crate::store::cannot;
use crate::view::receipt::{document, merged};

/// Print a run's program as it stands, to edit for `plan revise`
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bullswarm workflow plan export k6zkba --out plan.json")]
pub struct Export {
    run: String,
    /// Write it to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Export {
    pub fn run(self, cx: &Context) -> Outcome {
        let run = Following::drivable(&catalog::find(&cx.home, &self.run)?)?.run;
        let steering =
            run.unread_steering().map(|it| json!({ "id": it.id, "message": it.message }));
        let export = json!({
            "schemaVersion": EXPORT_VERSION,
            "runId": run.start.run_id,
            "revision": run.revision,
            "steering": Value::from_iter(steering),
            "program": merged(json!({ "schemaVersion": SCHEMA_VERSION }), json!(exportable(&run))),
        });
        let Some(path) = self.out else {
            return Ok(cx.out.document(&export).map(|()| Exit::Success)?);
        };
        std::fs::write(&path, format!("{export:#}\n")).map_err(cannot("write", &path))?;
        let next = cx.commands().workflow(&[
            "plan",
            "revise",
            &run.start.short_id,
            "--program",
            &path.to_string_lossy(),
        ]);
        let written = document(
            "plan-export",
            &run,
            json!({ "revision": run.revision, "file": path, "next": next }),
        );
        cx.out.either(&written, || {
            format!("✓ revision {} is in {}\nedit it, then: {next}", run.revision, path.display())
        })?;
        Ok(Exit::Success)
    }
}

/// Amend, add, remove or rerun the steps of a live or finished run
#[derive(Debug, clap::Args)]
#[command(
    after_help = "An amended step runs again; if only its evidence changed, its work is only checked again.

Example:
  bullswarm workflow plan revise k6zkba --program plan.json --rerun docs"
)]
pub struct Revise {
    #[command(flatten)]
    target: Target,
    /// The edited export, or - for stdin
    #[arg(long, value_name = "FILE")]
    program: PathBuf,
    /// Run these steps again, changed or not
    #[arg(long, value_name = "STEPS", value_delimiter = ',')]
    rerun: Vec<String>,
    /// What the revision is for
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
}

impl Revise {
    pub fn run(self, cx: &Context) -> Outcome {
        let dir = catalog::find(&cx.home, &self.target.run)?;
        let mut export = flags::read_json(&self.program)?;
        let is_ours = export["schemaVersion"] == EXPORT_VERSION && export["runId"] == *dir.id;
        let Some(revision) =
            export["revision"].as_u64().and_then(|it| u32::try_from(it).ok()).filter(|_| is_ours)
        else {
            Following::drivable(&dir)?;
            let export =
                cx.commands().workflow(&["plan", "export", &self.target.run, "--out", "plan.json"]);
            return Err(Error::usage(format!(
                "{} is not an export of this run; make one: {export}",
                self.program.display()
            )));
        };
        let request = Request::Revise {
            program: export["program"].take(),
            revision,
            steering: export["steering"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|it| Some(it["id"].as_str()?.into()))
                .collect(),
            rerun: self.rerun.into_iter().map(Into::into).collect(),
            summary: self.summary.map(|summary| Text::line(&summary, 500)),
        };
        self.target.ask(cx, &request)
    }
}
