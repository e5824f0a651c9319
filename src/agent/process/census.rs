//! Finds the living members of a process tree.
//!
//! Linux hands out pids in order, so after a short while only the few new pids need a look.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, getpgid, getpid};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::TAG_VARIABLE;

/// Too short for the pids to have come full circle.
const RECENT: Duration = Duration::from_secs(2);
/// Past this many new pids, listing every process is cheaper than trying each.
const MAX_NEW_PIDS: i32 = 512;

pub struct Census {
    tag: String,
    group: Option<Pid>,
    members: Vec<Pid>,
    /// Processes whose environment could not be read yet.
    unsure: Vec<Pid>,
    /// The newest pid that was looked at, and when.
    seen: Option<(i32, Instant)>,
}

struct Process {
    pid: Pid,
    parent: Option<Pid>,
    group: Option<Pid>,
    /// `None` in the middle of an `exec`.
    tagged: Option<bool>,
}

impl Census {
    pub fn of_tag(tag: &str) -> Self {
        let tag = tag.trim_end_matches('/').to_owned();
        Self { tag, group: None, members: Vec::new(), unsure: Vec::new(), seen: None }
    }

    pub fn of_tree(tag: &str, leader: Pid) -> Self {
        let seen = Some((leader.as_raw_pid() - 1, Instant::now()));
        Self { group: Some(leader), seen, ..Self::of_tag(tag) }
    }

    pub fn members(&self) -> &[Pid] {
        &self.members
    }

    /// Looks again, and says whether any member may be left.
    pub async fn take(&mut self) -> bool {
        self.look().await;
        if self.members.is_empty() && self.seen.map(|(pid, _)| pid) != newest_pid() {
            // A member may have forked and left while we looked.
            self.look().await;
        }
        !(self.members.is_empty() && self.unsure.is_empty())
    }

    async fn look(&mut self) {
        let newest = newest_pid();
        let new_pids = self.seen.zip(newest).and_then(|((seen, at), newest)| {
            let few = at.elapsed() < RECENT && (0..MAX_NEW_PIDS).contains(&(newest - seen));
            few.then(|| (seen + 1..=newest).filter_map(Pid::from_raw))
        });
        self.seen = newest.map(|pid| (pid, Instant::now()));
        let mut others: Vec<Process> = match new_pids {
            Some(new) => {
                let known = self.members.iter().chain(&self.unsure).copied();
                known.chain(new).filter_map(|pid| from_proc(pid, &self.tag)).collect()
            }
            None => {
                let tag = self.tag.clone();
                tokio::task::spawn_blocking(move || everyone(&tag)).await.unwrap_or_default()
            }
        };
        others.retain(|process| process.pid != getpid());

        let known = std::mem::take(&mut self.members);
        loop {
            // A member's child is a member, even with a cleared environment and its own group.
            let belongs = |process: &mut Process| {
                process.tagged == Some(true)
                    || known.contains(&process.pid)
                    || (self.group.is_some() && process.group == self.group)
                    || process.parent.is_some_and(|parent| self.members.contains(&parent))
            };
            let found: Vec<Pid> = others.extract_if(.., belongs).map(|found| found.pid).collect();
            if found.is_empty() {
                break;
            }
            self.members.extend(found);
        }
        // Our own children lead other trees.
        others.retain(|process| process.tagged.is_none() && process.parent != Some(getpid()));
        self.unsure = others.iter().map(|process| process.pid).collect();
    }
}

fn newest_pid() -> Option<i32> {
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_whitespace().nth(4)?.parse().ok().filter(|&pid| pid > 0)
}

fn carries(variable: &[u8], tag: &str) -> bool {
    let value = variable.strip_prefix(TAG_VARIABLE.as_bytes()).and_then(|v| v.strip_prefix(b"="));
    let Some(tags) = value.filter(|_| !tag.is_empty()) else { return false };
    tags.split(|&byte| byte == b' ')
        .any(|own| matches!(own.strip_prefix(tag.as_bytes()), Some([] | [b'/', ..])))
}

/// A living process, as Linux shows it. Zombies, threads and the kernel's own tasks are not.
fn from_proc(pid: Pid, tag: &str) -> Option<Process> {
    let read = |file: &str| fs::read(format!("/proc/{}/{file}", pid.as_raw_pid())).ok();
    let stat = read("stat")?;
    // proc_pid_stat(5) numbers the fields; the third follows the name, which may hold any byte.
    let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields: Vec<&str> = rest.split_whitespace().collect();
    let field = |number: usize| fields.get(number - 3).copied().unwrap_or_default();
    let pid_in = |number| field(number).parse().ok().filter(|&id| id > 0).and_then(Pid::from_raw);
    let (state, memory, exit_signal) = (field(3), field(23), field(38));
    if matches!(state, "Z" | "X") || memory == "0" || exit_signal == "-1" {
        return None;
    }
    let (environment_start, environment_end) = (field(50), field(51));
    let tagged = match read("environ") {
        None => Some(false),
        Some(all) if !all.is_empty() => Some(all.split(|&b| b == 0).any(|one| carries(one, tag))),
        Some(_) => {
            (environment_start == environment_end && environment_end != "0").then_some(false)
        }
    };
    Some(Process { pid, parent: pid_in(4), group: pid_in(5), tagged })
}

fn everyone(tag: &str) -> Vec<Process> {
    if !cfg!(target_os = "linux") {
        return from_sysinfo(tag);
    }
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter_map(|pid| from_proc(pid, tag)).collect()
}

fn from_sysinfo(tag: &str) -> Vec<Process> {
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    let to_pid = |pid: sysinfo::Pid| Pid::from_raw(pid.as_u32().cast_signed());
    let living = system.processes().values().filter(|one| one.status() != ProcessStatus::Zombie);
    let describe = |one: &sysinfo::Process| {
        let pid = to_pid(one.pid())?;
        let tagged = one.environ().iter().any(|variable| carries(variable.as_encoded_bytes(), tag));
        let parent = one.parent().and_then(to_pid);
        // On Linux, getpgid gives 0 for a group outside this pid namespace, which `Pid` can't hold.
        let group = cfg!(not(target_os = "linux")).then(|| getpgid(Some(pid)).ok()).flatten();
        Some(Process { pid, parent, group, tagged: Some(tagged) })
    };
    living.filter_map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_matches_whole_segments_of_any_enclosing_run() {
        let variable = b"BULLSWARM_TAG=outer/plan/1 wf-a/fix/10";
        for tag in ["outer", "wf-a", "wf-a/fix", "wf-a/fix/10"] {
            assert!(carries(variable, tag), "{tag}");
        }
        for tag in ["", "wf", "wf-a/fix/1", "fix"] {
            assert!(!carries(variable, tag), "{tag}");
        }
    }

    #[test]
    fn both_listings_find_a_tagged_process_and_no_other() {
        use std::io::Read;
        use std::process::{Command, Stdio};

        let tag = format!("census-{}", std::process::id());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "echo; read line"]).env(TAG_VARIABLE, &tag);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        for listing in [everyone(&tag), from_sysinfo(&tag)] {
            let tagged = listing.iter().filter(|process| process.tagged == Some(true));
            assert_eq!(tagged.map(|one| one.pid).collect::<Vec<_>>(), [Pid::from_child(&child)]);
        }
        child.wait().unwrap();
    }
}
