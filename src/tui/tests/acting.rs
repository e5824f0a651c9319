//! Nothing happens to a run unless the user meant it.

use crossterm::event::{Event, MouseButton, MouseEventKind};
use serde_json::json;

use super::fixture::{Fixture, LIVE, WAITING};
use super::{Screen, look};
use crate::run::Request;
use crate::tui::app::{Deed, Effect, Report};
use crate::tui::keys::bindings;
use crate::tui::ui::Look;

fn asks(run: &str, request: Request) -> [Effect; 1] {
    [Effect::Perform(Deed::Ask { run: run.into(), request })]
}

#[test]
fn cancelling_names_its_target_and_needs_a_yes() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    assert_eq!(screen.press("c enter n c esc").hides("Cancel run").effects(), []);
    screen.press("c").shows("Cancel run k6zkba?").shows("bullswarm workflow cancel k6zkba");
    assert_eq!(screen.press("y").effects(), asks(LIVE, Request::Cancel));
}

#[test]
fn pasted_text_confirms_nothing() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    screen.send(&[Event::Paste("cy\n".into())]).hides("Cancel run");
    screen.burst("cy\n").shows("Cancel run").send(&[Event::Paste("y".into())]).burst("yes\n");
    assert_eq!(screen.effects(), []);

    screen.press("S").send(&[Event::Paste("one\r\x1b[31mtwo\r".into())]).burst("three\nfour");
    assert_eq!(screen.effects(), []);
    assert_eq!(
        screen.press("enter").effects(),
        asks(LIVE, Request::Steer { message: "one two three four".into() })
    );
}

#[test]
fn a_dialog_keeps_its_target_while_rows_move() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 120);
    screen.press("C").shows("Continue past ship in p4gate?");
    fixture.script(WAITING).event("gate.passed", json!({ "id": "ship", "why": "by someone else" }));
    let effects = screen.reread().press("y").effects();
    assert_eq!(
        effects.last(),
        asks(WAITING, Request::Continue { node: "ship".into(), rounds: None }).last()
    );
}

#[test]
fn one_key_walks_the_queue_and_each_choice_becomes_its_request() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 55);
    screen.press("!").shows("Read the notes first").shows("returned early");
    screen.press("!").shows("bump failed").shows("not ok 3 - version matches");
    let elsewhere = Request::Rerun { step: "bump".into(), avoid: vec!["south".into()] };
    assert_eq!(screen.press("j enter y").effects(), asks(WAITING, elsewhere));

    assert_eq!(screen.press("A enter").shows("Accept bump in p4gate?").effects(), []);
    screen.burst("known flake").shows("'known flake'");
    let accept =
        Request::Accept { step: "bump".into(), reason: "known flake".into(), requirements: vec![] };
    assert_eq!(screen.press("enter").effects(), asks(WAITING, accept));

    assert_eq!(screen.press("!").shows("out of rounds").press("enter x enter").effects(), []);
    let grant = Request::Continue { node: "tidy".into(), rounds: Some(3) };
    assert_eq!(screen.press("backspace 3 enter").effects(), asks(WAITING, grant));
    screen.press("!").shows("Read the notes first");
}

#[test]
fn a_new_goal_starts_in_the_selected_runs_directory() {
    let fixture = Fixture::new();
    let effects = Screen::open(&fixture, None, 120).press("+ enter").burst("Add docs\n").effects();
    assert_eq!(
        effects,
        [Effect::Perform(Deed::Launch { goal: "Add docs".into(), cwd: "/code/durations".into() })]
    );
}

#[test]
fn read_only_and_replay_turn_every_action_off() {
    let (fixture, keymap) = (Fixture::new(), look().keymap);
    let mut read_only =
        Screen::with(Look { read_only: true, ..look() }, &fixture, Some(WAITING), 120);
    let mut replay = Screen::open(&fixture, Some(WAITING), 120);
    replay.press(",");
    for binding in bindings().filter(|it| it.action.acts()) {
        read_only.press(keymap.hint(binding.action)).shows("Not now: the dashboard is read-only");
        replay.press(keymap.hint(binding.action)).shows("Not now: this is a replay");
    }
    read_only.hides("c cancel").press("! enter").shows("read-only");
    assert_eq!([read_only.effects(), replay.effects()].concat(), []);
}

fn previewed_rewind(lines: &[&str]) -> Report {
    let deed =
        Deed::Rewind { run: WAITING.into(), step: "bump".into(), reason: "no".into(), apply: true };
    Report::Confirm(deed, lines.iter().map(|&line| line.into()).collect())
}

#[test]
fn a_late_preview_never_takes_the_yes_of_another_question() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    screen.press("p").app.report(previewed_rewind(&[]));
    assert_eq!(
        screen.shows("Not rewound").press("y").effects(),
        asks(LIVE, Request::Pause { now: false })
    );
}

#[test]
fn a_short_screen_shows_a_whole_dialog_or_says_that_it_is_cut() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(WAITING), 40);
    screen.area.height = 12;
    screen.press("A").shows("--reason ...").press("esc");
    screen.app.report(previewed_rewind(&["a file"; 9]));
    screen.shows("a file…").shows("y yes");
}

#[test]
fn a_goal_that_could_not_start_need_not_be_typed_again() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 120);
    screen.press("+").burst("Add docs\n").app.report(Report::Failed("no agent".into()));
    screen.shows("no agent").press("+").shows("Goal    Add docs").press("enter");
    screen.app.report(Report::Launched(LIVE.into()));
    screen.press("+").shows("Start a new goal").hides("Add docs");
}

#[test]
fn a_plan_can_be_read_before_it_is_approved() {
    let fixture = Fixture::empty();
    let mut script =
        fixture.begin(WAITING, 0, json!({ "shortId": "p4gate", "settings": { "planning": {} } }));
    let steps = json!([
        { "id": "write", "lane": "build", "prompt": "Write the notes.", "dependsOn": ["approve.1"] },
        { "id": "review", "prompt": "Check **every** date.", "dependsOn": ["write"] },
    ]);
    let part = json!({ "steps": steps, "gates": [{ "id": "approve.1" }] });
    script.event("planner.finished", json!({ "actionId": "planner.1", "part": part }));
    script.event("gate.waiting", json!({ "id": "approve.1" })).event("workflow.waiting", json!({}));

    let mut screen = Screen::open(&fixture, None, 120);
    screen.press("!").shows("Write the notes.").shows("review · analyze · after write");
    screen.press("enter").shows("Approve the plan of p4gate?").press("esc");
    screen.press("j j j enter G enter G").shows("Check every date.");
}

#[test]
fn a_question_takes_only_the_clicks_on_its_own_answers() {
    let (fixture, click) = (Fixture::new(), MouseEventKind::Down(MouseButton::Left));
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    screen.press(":").mouse(click, "q detach").mouse(click, "Show what was spent").shows("By pool");
    screen.press("esc").mouse(click, "c cancel").mouse(click, "q detach").mouse(click, "Runs ›");
    assert_eq!(screen.shows("Cancel run").mouse(click, "n no").hides("Cancel run").effects(), []);
    assert_eq!(screen.press("c").mouse(click, "y yes").effects(), asks(LIVE, Request::Cancel));

    screen.press("! !").mouse(click, "accept anyway").hides("Accept bump");
    screen.mouse(click, "accept anyway").shows("Accept bump in p4gate?");
}
