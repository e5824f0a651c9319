//! Being a run's kernel: detached, which nobody types, or in the foreground.

use std::io::{self, Write};

use super::{Context, Error, Exit, Outcome, block_on};
use crate::control;
use crate::run::{Record, Run};
use crate::store::{Lease, Reader, RunDir};
use crate::view::Story;

#[derive(Debug, clap::Args)]
pub struct Args {
    run_id: String,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let _ = rustix::process::setsid();
        let dir = cx.home.run_dir(&self.run_id);
        let lease = Lease::from_stdin(&dir)?;
        // The launcher may be gone already, which changes nothing for the run.
        let _ = io::stdout().write_all(b"\n");
        block_on(async { Ok(control::host(&dir, lease, &mut |_, _| ()).await?) })?;
        Ok(Exit::Success)
    }
}

/// Runs the kernel here, and tells a person what happens on stderr.
pub async fn in_foreground(cx: &Context, dir: &RunDir, lease: Lease) -> Result<Run, Error> {
    if cx.out.json {
        return Ok(control::host(dir, lease, &mut |_, _| ()).await?);
    }
    let mut story: Story = Reader::new(dir).read()?.into_iter().collect();
    let mut tell = |_: &Run, record: &Record| {
        story.push(record.clone());
        let moments = story.moments_after(record.sequence - 1).iter();
        moments
            .filter(|it| it.action_id.is_some() && it.is_on_timeline())
            .for_each(|it| cx.out.note(it.line()));
    };
    Ok(control::host(dir, lease, &mut tell).await?)
}
