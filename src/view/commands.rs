use std::borrow::Cow;

use crate::run::Request;

/// Writes command lines that run as pasted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commands {
    /// How a shell starts this executable, already quoted.
    launcher: String,
}

impl Default for Commands {
    fn default() -> Self {
        Self::new("bullswarm")
    }
}

impl Commands {
    pub fn new(executable: &str) -> Self {
        Self { launcher: quote(executable).into_owned() }
    }

    /// For a home that the user's shell doesn't know of.
    pub fn in_home(self, home: &str) -> Self {
        Self { launcher: format!("BULLSWARM_HOME={} {}", quote(home), self.launcher) }
    }

    /// `bullswarm` and these arguments, each quoted where it needs to be.
    pub fn line(&self, args: &[&str]) -> String {
        args.iter().fold(self.launcher.clone(), |line, arg| line + " " + &quote(arg))
    }

    /// `bullswarm workflow` and these arguments.
    pub fn workflow(&self, args: &[&str]) -> String {
        self.line(&[&["workflow"], args].concat())
    }

    /// The command line that makes `request` of `run`.
    pub fn request(&self, run: &str, request: &Request) -> String {
        let args: &[&str] = match request {
            Request::Cancel => &["cancel", run],
            Request::Pause { now: false } => &["pause", run],
            Request::Pause { now: true } => &["pause", run, "--now"],
            Request::Resume { .. } => &["resume", run],
            Request::Continue { node, rounds: None } => &["continue", run, node],
            Request::Continue { node, rounds: Some(rounds) } => {
                &["continue", run, node, "--rounds", &rounds.to_string()]
            }
            Request::Add { .. } => &["add", run, "--steps", "part.json"],
            Request::AddFromAnswer { step, .. } => &["add", run, "--from-answer", step],
            Request::Revise { .. } => &["plan", "revise", run, "--program", "plan.json"],
            Request::Rerun { step, avoid } if avoid.is_empty() => &["step", "rerun", run, step],
            Request::Rerun { step, avoid } => {
                &["step", "rerun", run, step, "--avoid", &avoid.join(",")]
            }
            Request::Accept { step, reason, requirements } => {
                let named: Vec<_> =
                    requirements.iter().flat_map(|id| ["--requirement", id]).collect();
                &[&["step", "accept", run, step], &named[..], &["--reason", reason]].concat()
            }
            Request::Restart { step, .. } => &["step", "restart", run, step],
            Request::Revalidate { step, reason } => {
                &["step", "revalidate", run, step, "--apply", "--reason", reason]
            }
            Request::Redrive { reason } => &["redrive", run, "--apply", "--reason", reason],
            Request::Steer { message } => &["steer", run, "--message", message],
            Request::Replan { message } => &["steer", run, "--replan", "--message", message],
        };
        self.workflow(args)
    }
}

/// One shell word. Control characters are spelt out, so the line is also safe to print.
fn quote(word: &str) -> Cow<'_, str> {
    if !word.contains(|c: char| c.is_control() && c != '\n') {
        return shlex::try_quote(word).unwrap_or_default();
    }
    let octal: String = word.bytes().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"$(printf '{octal}')\"").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_back_each_argument() {
        let words = ["a b", "$(touch x); 'q' \"r\"", "\x1b[31mred", "两\n行"];
        let line = Commands::new("printf").line(&[&["%s|"], &words[..]].concat());
        assert!(!line.contains('\x1b'));
        let echoed = std::process::Command::new("/bin/sh").args(["-c", &line]).output().unwrap();
        assert_eq!(String::from_utf8(echoed.stdout).unwrap(), words.join("|") + "|");
    }
}
