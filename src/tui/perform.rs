//! Carries out what the user confirmed, through the same `control` as the command line.

use std::time::Duration;

use super::app::{Deed, Report};
use crate::control::{self, ControlError, Launch, Rewind, Rewound};
use crate::run::{Request, Text};
use crate::store::{Home, short_id};
use crate::view::some_names;
use crate::view::units::count;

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
            let rewound = control::rewind(
                &home.run_dir(&run),
                &Rewind::Before(step.clone()),
                &reason,
                apply,
            )?;
            match &rewound.undo {
                _ if !apply => Report::Confirm(
                    Deed::Rewind { run, step, reason, apply: true },
                    preview(&rewound),
                ),
                Some(undo) => {
                    Report::Done(format!("Rewound. To get the files back: {undo}").into())
                }
                None => Report::Done("Rewound.".into()),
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
    let files = &rewound.restore.files;
    let lines = [
        (
            "Your own edits would be reverted in".into(),
            some_names(rewound.own_edits.iter().map(|it| &**it)),
        ),
        (
            "These acted outside, which stays done".into(),
            some_names(rewound.outward.iter().map(|it| &**it)),
        ),
        (
            format!("{} would change", count(files.len(), "file")),
            some_names(files.iter().map(|it| &*it.path)),
        ),
        ("These steps would be aborted".into(), some_names(rewound.aborted.iter().map(|it| &**it))),
    ];
    let said = lines.into_iter().filter(|(_, names): &(String, _)| !names.is_empty());
    said.map(|(what, names)| format!("{what}: {names}").into()).collect()
}
