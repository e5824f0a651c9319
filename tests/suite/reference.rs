//! The generated parts of the manual are current. `UPDATE_DOCS=1 cargo test` rewrites them.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use crate::harness::Sandbox;

/// Every visible verb, parents first, as the words that call it.
fn verbs(command: &Command, path: &[String], all: &mut Vec<(Vec<String>, Command)>) {
    for verb in
        command.get_subcommands().filter(|verb| !verb.is_hide_set() && verb.get_name() != "help")
    {
        let path = [path, &[verb.get_name().to_owned()]].concat();
        all.push((path.clone(), verb.clone()));
        verbs(verb, &path, all);
    }
}

fn all_verbs() -> Vec<(Vec<String>, Command)> {
    let (mut root, mut all) = (bullswarm::cli::Cli::command(), Vec::new());
    root.build();
    verbs(&root, &[], &mut all);
    all
}

fn row(arg: &clap::Arg) -> String {
    let choices: Vec<_> =
        arg.get_possible_values().iter().map(|value| format!("`{}`", value.get_name())).collect();
    let default = arg.get_default_values().first().filter(|_| arg.get_action().takes_values());
    let help = arg.get_help().map(ToString::to_string).unwrap_or_default();
    let choices = (!choices.is_empty()).then(|| format!("One of {}", choices.join(", ")));
    let default = default.map(|value| format!("Default: `{}`", value.display()));
    let parts: Vec<_> =
        Some(help).filter(|it| !it.is_empty()).into_iter().chain(choices).chain(default).collect();
    format!("| `{arg}` | {} |\n", parts.join(". ").replace('|', "\\|"))
}

fn reference() -> String {
    let mut page = String::from(
        "# Command reference\n\n<!-- Generated from the command line's definition: UPDATE_DOCS=1 cargo test -->\n\n\
         Every command takes `--help` and `--json`. `<RUN>` is a run's id or short id, in any letter case.\n\
         `bullswarm` alone opens the dashboard. [JSON for agents](json.md) has the exit codes.\n",
    );
    let mut seen = Vec::new();
    for (path, mut verb) in all_verbs() {
        let (name, about) = (path.join(" "), verb.get_about().unwrap().to_string());
        write!(page, "\n## {name}\n\n").unwrap();
        if let Some((first, _)) = seen.iter().find(|(_, other)| *other == about) {
            writeln!(page, "The same as `{first}`.").unwrap();
            continue;
        }
        let usage =
            verb.render_usage().to_string().replace("Usage: ", "").replace("\n       ", "\n");
        write!(page, "{about}.\n\n```\n{usage}\n```\n").unwrap();
        let own = |arg: &&clap::Arg| {
            !arg.is_hide_set() && !["help", "json"].contains(&arg.get_id().as_str())
        };
        let rows: String = verb
            .get_arguments()
            .filter(own)
            .map(row)
            .filter(|row| !row.ends_with("|  |\n"))
            .collect();
        if !rows.is_empty() {
            write!(page, "\n| Argument | Meaning |\n|---|---|\n{rows}").unwrap();
        }
        seen.push((name, about));
    }
    page
}

#[test]
fn the_command_reference_is_current() {
    crate::harness::assert_current("docs/cli.md", &reference());
}

#[test]
fn every_verbs_help_has_an_example_that_parses_and_touches_nothing() {
    let sandbox = Sandbox::without_agents();
    let mut without_example = Vec::new();
    for (path, verb) in all_verbs() {
        let args: Vec<_> = path.iter().map(String::as_str).chain(["--help"]).collect();
        let help = sandbox.run(&args).exits(0).stdout;
        if !verb.has_subcommands() && !help.contains("Example") {
            without_example.push(path.join(" "));
        }
        let examples = verb.get_after_help().map(ToString::to_string).unwrap_or_default();
        for example in examples.lines().filter(|line| line.starts_with("  bullswarm ")) {
            let words = shlex::split(example)
                .unwrap()
                .into_iter()
                .take_while(|word| !["|", ">"].contains(&word.as_str()));
            let parsed = bullswarm::cli::Cli::command().try_get_matches_from(words);
            assert!(parsed.is_ok(), "{example}: {}", parsed.unwrap_err());
        }
    }
    assert_eq!(without_example, Vec::<String>::new());
    assert!(!sandbox.home.exists());
}

#[test]
fn completions_and_the_manual_page_cover_the_verbs() {
    let sandbox = Sandbox::without_agents();
    let page = sandbox.run(&["man"]).exits(0).stdout;
    assert!(
        page.contains(".SH \"BULLSWARM WORKFLOW STEP RERUN\"")
            && page.contains("max\\-usd")
            && !page.contains("DEMO-AGENT")
    );
    sandbox.write("completions", &sandbox.run(&["completions", "bash"]).exits(0).stdout);
    let complete = "COMP_WORDS=(bullswarm workflow rew); COMP_CWORD=2; _bullswarm bullswarm rew workflow; echo $COMPREPLY";
    assert_eq!(sandbox.shell(&format!("bash -c '. ./completions; {complete}'")).stdout, "rewind\n");
}
