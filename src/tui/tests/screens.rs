//! What is drawn.

use crossterm::event::MouseEventKind::{Down, Moved, ScrollDown, ScrollUp};
use crossterm::event::{Event, KeyModifiers, MouseButton, MouseEvent};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ratatui::layout::Rect;
use serde_json::json;
use unicode_width::UnicodeWidthChar;

use super::fixture::{FINISHED, Fixture, LIVE, WAITING};
use super::{Screen, look};
use crate::catalog::{Loaded, Scope, rows};
use crate::run::Run;
use crate::tui::keys::bindings;
use crate::tui::ui::Look;
use crate::view::{Commands, Glyphs, RunDocument};

/// Each screen, with the run that it opens on and the keys that lead to it.
const TOUR: [(&str, Option<&str>, &str); 14] = [
    ("runs", None, "G k k"),
    ("run", Some(LIVE), ""),
    ("toggled", Some(LIVE), "t"),
    ("waiting", Some(WAITING), ""),
    ("activity", Some(LIVE), "s G enter"),
    ("outcome", Some(LIVE), "s j enter"),
    ("changes", Some(LIVE), "s j enter d enter"),
    ("planner", Some(LIVE), "o"),
    ("schedule", Some(WAITING), "s"),
    ("decision", Some(WAITING), "! !"),
    ("cancel", Some(LIVE), "c"),
    ("palette", Some(LIVE), ": r e r u n"),
    ("replay", Some(LIVE), "<"),
    ("spend", None, "$"),
];

#[test]
fn every_screen_at_every_width_in_both_glyph_sets() {
    let fixture = Fixture::new();
    for (set, glyphs) in [("unicode", Glyphs::Unicode), ("ascii", Glyphs::Ascii)] {
        for width in [55, 80, 120, 200] {
            // The widths between and beyond the two designs differ only on the main screens.
            let tour = &TOUR[..if matches!(width, 55 | 120) { TOUR.len() } else { 4 }];
            let frame = |(name, run, keys): &(&str, Option<&str>, &str)| {
                let text = Screen::with(Look { glyphs, ..look() }, &fixture, *run, width)
                    .press(keys)
                    .text();
                assert!(glyphs == Glyphs::Unicode || text.is_ascii(), "{text}");
                format!("# {name}\n{text}")
            };
            insta::assert_snapshot!(
                format!("{set}_{width}"),
                tour.iter().map(frame).collect::<Vec<_>>().join("\n")
            );
        }
    }
}

#[test]
fn forty_by_twelve_is_usable() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 40);
    screen.area.height = 12;
    screen.shows("fix-format").shows("npm test").shows("q detach");
    screen.press("c").shows("Cancel run k6zkba?").shows("y yes");
    screen.press("esc ! !").shows("bump failed").shows("retry here");
}

#[test]
fn the_frame_and_the_json_agree() {
    let fixture = Fixture::new();
    for run in [LIVE, WAITING] {
        let seen = Loaded::open(fixture.home.run_dir(run)).seen;
        let json = serde_json::to_value(RunDocument::new(&seen, &Commands::default())).unwrap();
        let mut screen = Screen::open(&fixture, Some(run), 200);
        screen.area.height = 50;
        screen.shows(&format!("{}/{} steps", json["stepsOk"], json["stepsTotal"]));
        for key in ["/shortId", "/goal", "/status", "/planner/status"] {
            screen.shows(json.pointer(key).unwrap().as_str().unwrap());
        }
        let shown = [
            ("phases", "name"),
            ("timeline", "headline"),
            ("timeline", "note"),
            ("live", "actionId"),
            ("next", "actionId"),
            ("needsYou", "cause"),
        ];
        for (list, key) in shown {
            for item in json[list].as_array().unwrap() {
                screen.shows(item[key].as_str().unwrap());
            }
        }
    }
}

#[test]
fn replay_at_every_sequence_is_the_fold_of_that_prefix() {
    let fixture = Fixture::new();
    for run in [LIVE, WAITING] {
        let seen = Loaded::open(fixture.home.run_dir(run)).seen;
        let (records, mut screen) = (seen.story.records(), Screen::open(&fixture, Some(run), 120));
        for sequence in 1..=records.len() {
            assert_eq!(*seen.at(sequence as u64).run(), Run::fold(&records[..sequence]));
            screen.press(".").shows(&format!("{sequence}/{}", records.len()));
        }
        screen.press(".").hides("Replay");
    }
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    screen.press("< <").shows("turn 1").hides("rejected").hides("Repair  ");
    screen.press("esc").shows("turn 2").shows("rejected");
}

#[test]
fn planner_turns_are_neither_workers_nor_phases() {
    let fixture = Fixture::new();
    let turn = json!({ "part": { "steps": [{ "id": "planner.3" }] }, "role": "planner" });
    fixture.script(LIVE).event("program.revised", turn).start("planner.3", 1, "north");
    let seen = Loaded::open(fixture.home.run_dir(LIVE)).seen;
    let view = RunDocument::new(&seen, &Commands::default()).view;
    assert_eq!((view.row.steps_total, seen.story.nodes().count(), view.phases.len()), (4, 4, 4));
    assert_eq!(view.row.active_agents.len(), 1);
    Screen::open(&fixture, Some(LIVE), 120)
        .shows("Workflow Planner · north")
        .shows("planning · turn 3")
        .hides("planner.3");
}

#[test]
fn technical_views_hold_what_the_overviews_leave_out() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 160);
    screen.area.height = 70;
    screen.press("v").shows("pid 4242").shows("attempt.started").press("v").hides("pid 4242");
    screen.press("o").hides("s-41").press("v");
    for fact in [
        "Turn 1",
        "Turn 2",
        "s-41",
        "18.2k in",
        "Plan the next part.",
        "task-planner.2-attempt-1.md",
    ] {
        screen.shows(fact);
    }
    screen.press("esc g k v").shows("Turn 2");
    screen.press("esc enter").shows("Decision    Repair, then re-check");
}

#[test]
fn an_agent_shows_its_task_and_every_attempt() {
    let fixture = Fixture::new();
    Screen::open(&fixture, Some(LIVE), 120)
        .press("g enter enter tab")
        .shows("Accept decimals in parse.");
    let mut screen = Screen::open(&fixture, Some(WAITING), 120);
    screen.area.height = 60;
    screen.press("g enter j enter");
    for fact in [
        "Attempt 1",
        "Attempt 2",
        "south-large",
        "high · set by effort",
        "most quota to spare",
        "spare: it is on hold",
        "$0.3000",
    ] {
        screen.press("shift-tab shift-tab").shows(fact).press("tab tab");
    }
    screen.shows("not ok 3").shows("attempt 2 of 2").press("a").shows("attempt 1 of 2");
}

#[test]
fn a_dead_kernel_reads_as_interrupted_with_its_last_errors() {
    let mut fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    let log = fixture.home.run_dir(LIVE).stderr_log();
    std::fs::create_dir_all(log.parent().unwrap()).unwrap();
    std::fs::write(log, (1..=25).map(|n| format!("error {n}.\n")).collect::<String>()).unwrap();
    fixture.lease = None;
    screen.reread().shows("✗ interrupted").shows("error 25.").hides("Live");
    screen.area.height = 50;
    screen.press("!").shows("error 6.").hides("error 5.").shows("resume");
}

#[test]
fn silence_is_a_label_and_a_need() {
    let fixture = Fixture::new();
    fixture
        .script(LIVE)
        .event("attempt.stalled", json!({ "actionId": "fix-format", "restart": false }));
    Screen::open(&fixture, Some(LIVE), 120)
        .shows("44s · suspected_stalled")
        .shows("running")
        .press("!")
        .shows("restart it");
}

#[test]
fn an_empty_home_says_how_to_start_and_a_damaged_run_is_one_row() {
    Screen::open(&Fixture::empty(), None, 55).shows("No runs yet").shows("bullswarm demo");
    let fixture = Fixture::new();
    fixture.script("wf-d-000004").write("events.jsonl", "not json\n{}\n");
    Screen::open(&fixture, None, 120)
        .shows("damaged")
        .shows("k6zkba")
        .press("/ d a m a g e d enter enter")
        .shows("line 1");
}

#[test]
fn the_index_gives_the_same_rows_as_the_journals_and_notices_changes() {
    let fixture = Fixture::new();
    let ids = |scope| {
        rows(&fixture.home, scope).into_iter().map(|it| it.run_id.to_string()).collect::<Vec<_>>()
    };
    let (cold, warm) = (rows(&fixture.home, Scope::All), rows(&fixture.home, Scope::All));
    assert_eq!(cold, warm);
    assert!(!warm[2].spent.is_empty());
    assert_eq!(ids(Scope::Current), [LIVE, WAITING]);

    crate::catalog::expect_change(&fixture.home.run_dir(FINISHED)).unwrap();
    fixture.script(FINISHED).event("action.reset", json!({ "cause": "rerun", "ids": ["task"] }));
    std::fs::remove_dir_all(fixture.home.run_dir(WAITING).path).unwrap();
    assert_eq!(ids(Scope::Current), [LIVE, FINISHED]);
    let index = std::fs::read_to_string(fixture.home.index().join("rows")).unwrap();
    assert_eq!(index.lines().count(), 1);
}

#[test]
fn no_text_shifts_a_border_or_reaches_the_terminal_as_a_sequence() {
    let fixture = Fixture::new();
    let nasty =
        "日本語 e\u{301} 👩\u{200d}👩\u{200d}👧 ❤\u{fe0f} 👍🏽 \x1b[0;36mX\x1b]0;title\x07\u{202e}\t"
            .repeat(9);
    fixture.finished("wf-e-000005", "nasty2", &nasty, 0);
    fixture
        .script(LIVE)
        .stream("fix-format", &[("edit", &nasty, &nasty), ("response", &nasty, &nasty)]);
    for width in [120, 121] {
        for (run, keys) in [
            (None, "/ n a s t y enter"),
            (Some(LIVE), ""),
            (Some(LIVE), "c"),
            (Some(LIVE), "enter enter"),
        ] {
            let text =
                Screen::open(&fixture, run, width).press(keys).shows("日本語 e\u{301}").text();
            assert!(!text.contains(['\x1b', '\x07', '\u{202e}']) && !text.contains("[0;36m"));
            for line in text.lines().filter(|line| line.starts_with(['│', '╭'])) {
                // Counted as a terminal that joins nothing would.
                assert_eq!(
                    line.chars().filter_map(|c| c.width()).sum::<usize>(),
                    usize::from(width),
                    "{line}"
                );
            }
        }
    }
}

#[test]
fn neither_many_failures_nor_a_phase_of_its_name_hide_a_gate_or_a_step() {
    let (fixture, ids) = (Fixture::empty(), (0..30).map(|number| format!("s{number}")));
    let steps: Vec<_> = ids.clone().map(|id| json!({ "id": id, "phase": "Gate go" })).collect();
    let program = json!({ "steps": steps, "gates": [{ "id": "go", "note": "Carry on?" }] });
    let mut script = fixture.begin(WAITING, 0, json!({ "shortId": "p4gate", "program": program }));
    for id in ids {
        let failure = json!({ "kind": "process", "message": "exit 1" });
        script.event(
            "action.finished",
            json!({ "actionId": id, "status": "failed", "failure": failure }),
        );
    }
    script.event("gate.waiting", json!({ "id": "go" })).event("workflow.waiting", json!({}));
    Screen::open(&fixture, Some(WAITING), 120).shows("0/30 │").press("C").shows("Continue past go");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_size_no_keys_and_no_clicks_make_it_panic(
        moves in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..8u16, 0..130u16], prop_oneof![0..6u16, 0..30u16]), 30),
    ) {
        let (fixture, keymap) = (Fixture::new(), look().keymap);
        let keys: Vec<_> = bindings().flat_map(|it| keymap.keys(it.action)).chain(["enter"; 12]).chain(["esc"; 6]).collect();
        let mut screen = Screen::open(&fixture, Some(LIVE), 120);
        for (key, width, height) in moves {
            screen.area = Rect::new(0, 0, width, height);
            let kind = [Down(MouseButton::Left), ScrollDown, ScrollUp, Moved][key.index(4)];
            let (column, row) = (key.index(97) as u16 % width.max(1), key.index(89) as u16 % height.max(1));
            screen.send(&[Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })]);
            prop_assert_eq!(screen.press(keys[key.index(keys.len())]).frame().area, screen.area);
        }
    }
}

#[test]
fn every_screen_survives_every_small_size() {
    let fixture = Fixture::new();
    for (_, run, keys) in
        TOUR.into_iter().chain([("", None, "?"), ("", None, "+"), ("", Some(LIVE), "v")])
    {
        let mut screen = Screen::open(&fixture, run, 120);
        screen.press(keys);
        for (width, height) in
            [0, 1, 2, 3, 5, 9, 100].into_iter().flat_map(|width| (0..7).map(move |it| (width, it)))
        {
            screen.area = Rect::new(0, 0, width, height);
            assert!(screen.text().lines().count() <= height.into());
        }
    }
}
