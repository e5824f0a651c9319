//! Keeps a CLI out of a workspace whose files it would run unconfined: hooks, plugins and servers
//! that it has no switch for.
//!
//! The user trusts such a file by its content, since a worker can rewrite it for a later step.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use regex::bytes::Regex;

use super::{applies, project};
use crate::agent::Job;
use crate::config::{Account, Config};
use crate::route::Demand;
use crate::run::{Permissions, Run};

const DIGEST_CHARS: usize = 16;

/// The demand, barring the pools that the run's workspace would let out of their bounds.
pub fn in_workspace<'a>(config: &Config, run: &Run, demand: &'a Demand) -> Cow<'a, Demand> {
    let job = Job {
        lane: demand.lane,
        cwd: run.workdir().into(),
        project: run.start.cwd.clone(),
        bypass: run.settings().permissions == Permissions::Bypass,
        ..Job::default()
    };
    let mut demand = Cow::Borrowed(demand);
    for account in &config.accounts {
        if let Some(why) = objection(config, account, &job) {
            demand.to_mut().barred_pools.insert(account.name.clone(), why);
        }
    }
    demand
}

/// Why the pool must not take the job, in words that follow its name.
pub fn objection(config: &Config, account: &Account, job: &Job) -> Option<String> {
    let grants = account.connector.permissions.iter();
    let listed: Vec<_> =
        grants.flat_map(|it| it.unconfined.iter().map(move |file| (it, file))).collect();
    if listed.is_empty() {
        return None;
    }
    // A repository of dotfiles may enclose the workspace, but those settings are the user's own.
    let mut folders = project::folders(&job.cwd);
    folders.retain(|&folder| Some(folder) != config.machine.user_home.as_deref());
    let (mut files, mut marks) = (Vec::new(), Vec::new());
    for (grant, (name, pattern)) in listed {
        for path in folders.iter().map(|folder| folder.join(name)) {
            let Some(digest) = digest_if_it_runs(&path, pattern) else { continue };
            let mark = format!("{name}@{digest}");
            if applies(grant, config, account, job)
                && !config.project(&job.project).trust.contains(&mark)
            {
                files.push(path.strip_prefix(&job.cwd).unwrap_or(&path).display().to_string());
                marks.push(format!("{mark:?}"));
            }
        }
    }
    let (files, marks) = (files.join(", "), marks.join(", "));
    (!files.is_empty()).then(|| {
        format!(
            "would load {files} unconfined (to allow that: `trust = [{marks}]` in config.toml \
             under [projects], or --permissions bypass)"
        )
    })
}

/// Of a file, or of all in a directory. `None` unless one of them holds something that would run.
fn digest_if_it_runs(path: &Path, pattern: &str) -> Option<String> {
    let (mut digest, mut runs) = (blake3::Hasher::new(), false);
    for file in project::files_at(path, true) {
        let bytes = fs::read(&file).unwrap_or_default();
        // An escape or a wide encoding can spell a key that the pattern would miss.
        let matches = |it: Regex| it.is_match(&bytes);
        runs |= !bytes.is_empty()
            && Regex::new(&format!(r"(?-u){pattern}|\\u|\x00")).map_or(true, matches);
        digest.update(file.strip_prefix(path).ok()?.as_os_str().as_encoded_bytes());
        digest.update(b"\0").update(blake3::hash(&bytes).as_bytes());
    }
    runs.then(|| digest.finalize().to_hex()[..DIGEST_CHARS].to_owned())
}
