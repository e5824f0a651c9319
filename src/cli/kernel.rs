//! Being a run's kernel: detached, which nobody types, or in the foreground.

use std::io::{self, Write};

use super::{Context, Error, Exit, Outcome};
use crate::control;
use crate::run::{Record, Run};
use crate::store::{Lease, Reader, RunDir};
use crate::view::Story;

pub fn detached(dir: &RunDir) -> Outcome {
    let _ = rustix::process::setsid();
    let lease = Lease::from_stdin(dir)?;
    // The launcher may be gone already, which changes nothing for the run.
    let _ = io::stdout().write_all(b"\n");
    control::host(dir, lease, &mut |_, _| ())?;
    Ok(Exit::Success)
}

/// Runs the kernel here, and tells a person what happens on stderr.
pub fn in_foreground(cx: &Context, dir: &RunDir, lease: Lease) -> Result<Run, Error> {
    if cx.out.is_json() {
        return Ok(control::host(dir, lease, &mut |_, _| ())?);
    }
    let mut story: Story = Reader::new(dir).read()?.into_iter().collect();
    let mut tell = |_: &Run, record: &Record| {
        story.push(record.clone());
        let moments = story.moments_after(record.sequence - 1).iter();
        let told = moments.filter(|it| it.action_id.is_some() && it.is_on_timeline());
        told.for_each(|it| cx.out.note(it.line()));
    };
    Ok(control::host(dir, lease, &mut tell)?)
}
