use std::borrow::Cow;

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
