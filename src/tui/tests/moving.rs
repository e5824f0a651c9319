//! Getting around, by keys and by mouse, while the data changes.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use crossterm::event::MouseButton::Left;
use crossterm::event::MouseEventKind::{Down, ScrollDown};
use serde_json::json;

use super::fixture::{self, FINISHED, FIX_FORMAT, Fixture, LIVE, WAITING};
use super::{Screen, look};
use crate::tui::app::Effect;
use crate::tui::data::Data;
use crate::tui::keys::Action;
use crate::tui::ui::{Gesture, List, Rect, Same, Scene, Ui};

#[test]
fn enter_drills_from_phase_to_agent_to_activity_and_esc_climbs_back() {
    let fixture = Fixture::new();
    for (width, to_phases) in [(120, ""), (55, "t")] {
        let mut screen = Screen::open(&fixture, Some(LIVE), width);
        screen
            .press(to_phases)
            .shows("Phases")
            .press("k up j down enter")
            .shows("k6zkba › Repair")
            .shows("Agents");
        screen
            .press("enter")
            .shows("Repair › fix-format")
            .shows("[Activity]")
            .shows("I will look first.");
        screen
            .press("esc")
            .shows("Agents")
            .press("esc")
            .shows("Phases")
            .press("esc")
            .shows("Ongoing");
    }
}

#[test]
fn below_a_hundred_columns_it_opens_on_the_timeline() {
    let fixture = Fixture::new();
    Screen::open(&fixture, Some(LIVE), 100).shows("Timeline").shows("Phases");
    let mut screen = Screen::open(&fixture, Some(LIVE), 99);
    screen
        .shows("Timeline")
        .hides("Phases")
        .press("t")
        .shows("Phases")
        .hides("Timeline")
        .press("t")
        .shows("Timeline");
}

#[test]
fn the_selection_follows_its_run_while_rows_move() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 120);
    screen.press("G").shows("▸✓ d0neaa").shows("all 1 step succeeded");
    fixture.finished("wf-e-000005", "newer2", "A newer one", 0);
    screen.reread().shows("newer2").shows("▸✓ d0neaa");
}

#[test]
fn a_filter_narrows_the_list_until_esc() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 55);
    screen
        .press("/")
        .burst("CONFIG")
        .shows("d0neaa")
        .hides("k6zkba")
        .press("enter esc")
        .shows("k6zkba")
        .shows("▸✓ d0neaa");
}

#[test]
fn a_run_deleted_on_screen_returns_to_the_list() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(FINISHED), 120);
    screen.press("enter enter");
    std::fs::remove_dir_all(fixture.home.run_dir(FINISHED).path).unwrap();
    screen.reread().shows("That run was deleted").shows("Ongoing").hides("d0neaa");
}

#[test]
fn a_transcript_follows_until_scrolled_and_can_be_searched() {
    let fixture = Fixture::new();
    let names: Vec<_> = (1..=80).map(|n| format!("file-{n}.js")).collect();
    let actions: Vec<_> =
        FIX_FORMAT.into_iter().chain(names.iter().map(|name| ("read_file", &**name, ""))).collect();
    let write = |count: usize| fixture.script(LIVE).stream("fix-format", &actions[..5 + count]);
    write(40);
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    screen.shows("last 3 of 45").press("enter enter").shows("file-40.js");
    write(60);
    screen.reread().shows("file-60.js").press("k");
    write(80);
    screen.reread().hides("file-80.js").shows("↓ 20 new");

    screen
        .press("g /")
        .burst("FILE-7")
        .shows("match 1 of 11")
        .press("enter n")
        .shows("match 2 of 11")
        .shows("file-70.js");
    screen.press("N N").shows("match 11 of 11").press("esc G").shows("file-80.js");
    screen.press("g").hides("│ one").press("enter").shows("│ one");
}

#[test]
fn rows_hints_tabs_and_crumbs_can_be_clicked_and_text_scrolled() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 120);
    screen
        .mouse(Down(Left), "k6zkba")
        .shows("fix-parser")
        .mouse(Down(Left), "Repair the duration parser   ")
        .shows("Phases");
    screen.mouse(Down(Left), "fix-format · south").mouse(Down(Left), "Attempts").shows("Why here");
    screen.mouse(Down(Left), "k6zkba ›").mouse(ScrollDown, "Implement  ").shows("▸○ Re-check");
    screen
        .mouse(Down(Left), "? help")
        .shows("Move up")
        .mouse(ScrollDown, "Move up")
        .hides("Move down   ")
        .shows("Go to the top");
    screen.mouse(Down(Left), "q detach");
    assert_eq!(screen.effects(), [Effect::Quit]);
}

#[test]
fn the_palette_finds_commands_and_runs_and_says_why_not() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(FINISHED), 120);
    screen
        .press(":")
        .burst("cancel")
        .shows("Cancel the run")
        .shows("finished")
        .press("enter")
        .shows("Not now");
    screen.press(":").burst("schdl\n").shows("Where the time went");
    screen.press(":").burst("release 2\n").shows("Runs › p4gate");
}

#[test]
fn it_asks_for_a_new_frame_soon_only_while_something_moves() {
    let (fixture, now) = (Fixture::new(), fixture::at(0));
    assert!(
        Screen::open(&fixture, Some(LIVE), 120).app.shelf_life(now) <= Duration::from_millis(333)
    );
    assert_eq!(
        Screen::open(&fixture, Some(WAITING), 120).app.shelf_life(now),
        Duration::from_secs(60)
    );
}

#[test]
fn each_need_and_each_ending_alerts_once() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 120);
    assert_eq!(
        (screen.reread().effects(), &*screen.app.title()),
        (vec![], "Bullswarm: 3 need you")
    );
    let mut script = fixture.script(LIVE);
    script.event("attempt.stalled", json!({ "actionId": "fix-format", "restart": false }));
    assert_eq!(
        screen.reread().reread().effects(),
        [Effect::Alert("k6zkba needs you: fix-format is silent".into())]
    );
    script.event(
        "workflow.finished",
        json!({ "status": "cancelled", "verified": false, "reason": "" }),
    );
    assert_eq!(
        screen.reread().reread().effects(),
        [Effect::Alert("k6zkba cancelled: Repair the duration parser".into())]
    );
}

#[test]
fn copy_edit_and_refresh_name_what_is_in_focus() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    assert_eq!(
        screen.press("y r").effects(),
        [Effect::Copy("k6zkba".into()), Effect::Refresh, Effect::Repaint]
    );
    assert_eq!(
        screen.press("g enter d e").effects(),
        [Effect::Edit("/code/durations/src/duration.js".into())]
    );
    let command = "bullswarm workflow continue p4gate ship";
    assert_eq!(screen.press("! y").effects(), [Effect::Copy(command.into())]);
}

#[test]
fn the_planner_is_one_key_away_from_pages_that_belong_to_no_run() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    for aside in ["?", "$"] {
        screen
            .press(aside)
            .shows("Runs › k6zkba › ")
            .press("o")
            .shows("Runs › k6zkba › Planner")
            .press("esc");
    }
}

#[test]
fn a_key_that_belongs_to_another_page_says_so() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 120);
    screen.press("t").shows("Not now: it works on a run's own screen");
    screen.press("a").shows("Not now: open a step first");
}

#[test]
fn a_replay_leaves_the_decision_of_the_present() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, None, 120);
    screen.press("!").shows("Your call").press(",").shows("Replay").hides("Your call");
}

#[test]
fn ctrl_l_repaints_even_under_a_question() {
    let fixture = Fixture::new();
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    let effects = screen.press("ctrl-l c ctrl-l").shows("Cancel run").effects();
    assert_eq!(effects, [Effect::Repaint, Effect::Repaint]);
}

#[test]
fn d_on_a_decision_shows_that_steps_changes_and_a_goes_on_to_the_whole_run() {
    let fixture = Fixture::new();
    let diff = "diff --git a/VERSION b/VERSION\n@@ -1 +1 @@\n-1.0\n+2.0\n";
    fixture.script(WAITING).write("diff-bump-attempt-2.txt", diff);
    let mut screen = Screen::open(&fixture, Some(WAITING), 120);
    screen.press("! ! d").shows("bump, attempt 2").shows("+ 2.0");
    screen.press("a").shows("bump, attempt 1").shows("No change").press("a").shows("Whole run");
    screen.press("esc ! ! d").shows("gate ship").shows("Whole run");
}

#[test]
fn a_run_that_has_ended_says_when_it_leaves_the_queue_and_can_be_decided_later() {
    let fixture = Fixture::new();
    let end = json!({ "status": "partial", "verified": false, "reason": "bump failed" });
    fixture.script(WAITING).event("workflow.finished", end);
    // The feed goes by the real clock, by which the fixture's day is long past.
    Screen::open(&fixture, None, 120).hides("Needs you").shows("partial");
    let mut screen = Screen::open(&fixture, Some(WAITING), 120);
    screen.press("! !").shows("retry here").shows("leaves the queue Wed 10:19");
}

#[test]
fn a_long_run_shows_its_latest_events_and_replays_from_its_first() {
    let fixture = Fixture::new();
    let mut script = fixture.script(LIVE);
    let mut screen = Screen::open(&fixture, Some(LIVE), 120);
    for number in 1..=500 {
        script.event("request.rejected", json!({ "why": format!("no. {number}"), "issues": [] }));
    }
    screen.reread().press("v").shows("no. 500").press("G").shows("no. 301").hides("no. 300");
    screen.press("esc . .").shows("  2/523").shows("Preflight").press("esc ,").shows("no. 499");
    script.event("request.rejected", json!({ "why": "one more", "issues": [] }));
    screen.reread().press(". .").shows("524/524").shows("one more");
}

#[test]
fn a_list_touches_as_many_items_at_any_length() {
    thread_local!(static TOUCHED: Cell<usize> = const { Cell::new(0) });
    fn touch(item: &usize) -> String {
        TOUCHED.set(TOUCHED.get() + 1);
        item.to_string()
    }
    let scene = Scene { look: look(), data: Data::default(), now: fixture::at(0), is_wide: true };
    let touched = [1000, 100_000].map(|length| {
        let (items, source, mut list) = (Vec::from_iter(0..length), Arc::new(()), List::new(touch));
        for action in [Action::Down, Action::Bottom, Action::PageUp, Action::Top] {
            let mut ui = Ui::new(&scene, "", Rect::new(0, 0, 40, 12));
            ui.gesture = Some(Gesture::Key(action));
            let pane = ui.pane(ui.cells.area, "", true);
            list.filter("", Same::of(&source), &items, touch);
            list.show(&mut ui, pane, &items, |sheet, item, _| sheet.say(touch(item)));
        }
        TOUCHED.take()
    });
    assert_eq!(touched[0], touched[1]);
}
