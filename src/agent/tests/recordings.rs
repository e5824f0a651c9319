//! Every recording of a real CLI in tests/agents/streams.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Output, Replay, connector};
use crate::agent::decode::read_meters;
use crate::agent::json::with_object;
use crate::route::Window;
use crate::run::FailureKind::{self, *};
use crate::run::Text;

fn streams() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents/streams")
}

/// What the scripted model did in each case, and so what the verdict must be.
fn expected(cli: &str, case: &str) -> Option<FailureKind> {
    match (cli, case) {
        // OpenCode compacts the conversation and goes on; after a refusal it stops.
        ("opencode", "context-overflow") => None,
        ("opencode", "denied") => Some(Provider),
        ("copilot", "sigterm") => Some(Interrupted),
        (_, "sigterm" | "429-long-wait") => Some(Process),
        (_, "401" | "bad-key") => Some(Auth),
        (_, "429" | "429-in-stream" | "503" | "529") => Some(Throttle),
        (_, "500" | "context-overflow" | "context-overflow-in-stream") => Some(Provider),
        (_, "no-credit") => Some(Quota),
        _ => case.starts_with("usage-limit").then_some(Quota),
    }
}

fn describe(replay: &Replay) -> String {
    let Replay { seen, actions, failure } = replay;
    let mut text = String::new();
    for action in actions {
        writeln!(
            text,
            "  {:?} {:?}: {}",
            action.kind,
            action.status,
            Text::line(&action.summary, 60)
        )
        .unwrap();
    }
    let t = seen.counted.tokens;
    let classes = [t.standard_read, t.cache_read, t.cache_write, t.output, t.reasoning];
    let classes =
        classes.map(|count| count.map_or("-".into(), |count| count.to_string())).join("/");
    let usd = seen.counted.cost_usd.map(|usd| format!(" ${usd:.5}")).unwrap_or_default();
    let model = seen.counted.model.as_deref().unwrap_or("no model");
    writeln!(text, "  {model} {classes}{usd}, reply {:?}", Text::line(&seen.reply, 40)).unwrap();
    let meters =
        seen.meters.iter().map(|meter| format!("meter {} {}%", meter.window, meter.used_pct));
    let denied = seen.denied.iter().map(|(_, what)| format!("denied {what}"));
    let notes = seen.notes.iter().map(|note| format!("note {}", Text::line(note, 70)));
    let failure = failure.iter().map(|failure| {
        let until = failure.retry_after.map(|at| format!(" until {at}")).unwrap_or_default();
        format!("{}{until}: {}", failure.kind, Text::line(&failure.message, 70))
    });
    meters
        .chain(denied)
        .chain(notes)
        .chain(failure)
        .fold(text, |text, line| format!("{text}  {line}\n"))
}

#[test]
fn every_recording_gets_its_verdict_however_it_is_cut_into_chunks() {
    for cli in
        fs::read_dir(streams()).unwrap().map(|dir| dir.unwrap().file_name().into_string().unwrap())
    {
        let (dir, connector) = (streams().join(&cli), connector(&cli));
        let names = fs::read_dir(&dir)
            .unwrap()
            .map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut cases: Vec<String> =
            names.filter_map(|name| Some(name.strip_suffix(".exit")?.into())).collect();
        cases.sort();
        let mut all = String::new();
        for case in cases.iter().filter(|case| *case != "meters") {
            let read = |suffix| fs::read_to_string(dir.join(format!("{case}.{suffix}"))).unwrap();
            let (stdout, stderr) = (read("stdout"), read("stderr"));
            let output = Output {
                stderr: &stderr,
                ..Output::of(&stdout, read("exit").trim().parse().unwrap())
            };
            let replay = output.replay(&connector);
            let kind = replay.failure.as_ref().map(|failure| failure.kind);
            assert_eq!(kind, expected(&cli, case), "{cli}/{case}: {:?}", replay.failure);
            assert_eq!(
                describe(&Output { chunk: 7, ..output }.replay(&connector)),
                describe(&replay)
            );
            // Every model reply is 1,050 tokens, in its API's own convention.
            if let Some(total) = replay.seen.counted.tokens.total().filter(|_| kind.is_none()) {
                assert_eq!(total % 1050, 0, "{cli}/{case}");
            }
            write!(all, "{case}\n{}", describe(&replay)).unwrap();
        }
        insta::assert_snapshot!(cli, all);
    }
}

#[test]
fn the_meter_commands_answers_are_read() {
    let read = |cli: &str| {
        let (spec, mut meters) = (connector(cli).meter, Vec::new());
        let answers = fs::read_to_string(streams().join(cli).join("meters.stdout")).unwrap();
        let last = answers.lines().position(|line| {
            let read = with_object(line, |event| {
                read_meters(&spec.windows, event, jiff::Timestamp::UNIX_EPOCH, &mut meters);
                event.matches(&spec.reply)
            });
            read.unwrap()
        });
        assert_eq!(last, Some(answers.lines().count() - 1));
        meters
            .iter()
            .map(|meter| (meter.window, meter.used_pct, meter.resets_at.is_some()))
            .collect::<Vec<_>>()
    };
    assert_eq!(read("codex"), [(Window::FiveHour, 42.0, true), (Window::Weekly, 17.0, true)]);
    assert_eq!(read("claude"), [], "a token from the environment has no meter");
}

#[test]
#[ignore = "reads the Node tool's samples, which lie beside the checkout"]
fn the_samples_of_grok_and_command_code_are_read() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples/streams");
    for (cli, file, tokens, tools, ending) in [
        ("grok", "grok.jsonl", 83_689, 1, "\n\nDONE"),
        ("command-code", "command-code-hello.jsonl", 21_105, 0, "ok"),
    ] {
        let stdout = fs::read_to_string(samples.join(file)).unwrap();
        let Replay { seen, failure, .. } = Output::of(&stdout, 0).replay(&connector(cli));
        assert_eq!(
            (failure, seen.counted.tokens.total(), seen.tool_calls),
            (None, Some(tokens), tools)
        );
        assert!(seen.reply.ends_with(ending) && seen.counted.model.is_some(), "{seen:?}");
    }
}
