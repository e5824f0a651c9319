//! Carries out what the user confirmed, through the same `control` as the command line.

use std::time::Duration;

use super::app::{Deed, Report};
use crate::control::{self, ControlError, Launch, Rewind, Rewound};
use crate::run::{Request, Text};
use crate::store::{Home, short_id};
use crate::view::some_names;
use crate::view::units::{Words, count};

/// A request that gets no answer in this time stays queued.
const PATIENCE: Duration = Duration::from_secs(10);

pub fn perform(home: &Home, deed: Deed) -> Report {
    attempt(home, deed).unwrap_or_else(|error| Report::Failed(error.to_string().into()))
}

fn attempt(home: &Home, deed: Deed) -> Result<Report, ControlError> {
    Ok(match deed {
        Deed::Ask { run, request } => {
            let receipt = control::request(&home.run_dir(&run), &request, PATIENCE)?;
            let command = control::commands().request(&short_id(&run).unwrap_or(run), &request);
            Report::Done(Text::from(match receipt.is_applied {
                _ if request == Request::Cancel => receipt.words,
                true => format!("Done: {command}"),
                false => format!("Queued: {command}"),
            }))
        }
        Deed::Rewind { run, step, reason, apply } => {
            let target = Rewind::Before(step.clone());
            let rewound = control::rewind(&home.run_dir(&run), &target, &reason, apply)?;
            let undo = rewound.undo.iter().map(|undo| format!(" To get the files back: {undo}"));
            match apply {
                true => Report::Done(format!("Rewound.{}", undo.collect::<String>()).into()),
                false => Report::Confirm(
                    Deed::Rewind { run, step, reason, apply: true },
                    preview(&rewound),
                ),
            }
        }
        Deed::Launch { goal, cwd } => {
            let cwd = match cwd.strip_prefix("~").ok().zip(dirs::home_dir()) {
                Some((below, user)) => user.join(below),
                None => cwd,
            };
            let mut prepared =
                Launch { goal, cwd, ..Launch::default() }.prepare(home)?.needing_agents()?;
            let (dir, lease) = prepared.create(home)?;
            control::detach(&dir, lease)?;
            Report::Launched(dir.id)
        }
    })
}

/// What the user stands to lose comes first: a short screen must never hide that.
fn preview(rewound: &Rewound) -> Vec<Text> {
    fn line(what: &str, names: impl IntoIterator<Item: Words>) -> Option<Text> {
        let names = some_names(names);
        (!names.is_empty()).then(|| format!("{what}: {names}").into())
    }
    let files: Vec<_> = rewound.restore.files.iter().map(|file| &file.path).collect();
    let lines = [
        line("Your own edits would be reverted in", &rewound.own_edits),
        line("These acted outside, which stays done", &rewound.outward),
        line(&format!("{} would change", count(files.len(), "file")), &files),
        line("These steps would be aborted", &rewound.aborted),
    ];
    lines.into_iter().flatten().collect()
}
