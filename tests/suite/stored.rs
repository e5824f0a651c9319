//! Journals of each format version, which every later release must open whole.

use bullswarm::run::Record;
use serde_json::Value;

use crate::harness::{Sandbox, write};

const PLANNED: &str = include_str!("journals/v1-planned.jsonl");
const WAITING: &str = include_str!("journals/v1-waiting.jsonl");

/// Puts the journal into the sandbox's home, and returns its run's id.
fn install(sandbox: &Sandbox, journal: &str) -> String {
    let start: Value = serde_json::from_str(journal.lines().next().unwrap()).unwrap();
    let id = start["payload"]["runId"].as_str().unwrap();
    let journal = journal.replace("/srv/project", sandbox.project.to_str().unwrap());
    write(&sandbox.home.join("workflows").join(id).join("events.jsonl"), &journal);
    id.to_owned()
}

/// Whatever `stored` says, `read` says too.
fn keeps(read: &Value, stored: &Value) -> bool {
    match stored {
        Value::Object(fields) => fields.iter().all(|(key, value)| keeps(&read[key], value)),
        Value::Array(items) => items.iter().enumerate().all(|(at, item)| keeps(&read[at], item)),
        _ => read == stored,
    }
}

#[test]
fn no_stored_field_is_lost_in_reading() {
    for line in PLANNED.lines().chain(WAITING.lines()) {
        let read = serde_json::to_value(Record::parse(line.as_bytes()).unwrap()).unwrap();
        assert!(keeps(&read, &serde_json::from_str(line).unwrap()), "{line}\n{read}");
    }
}

#[test]
fn a_stored_run_keeps_its_outcome() {
    let sandbox = Sandbox::new();
    let result = sandbox.json(&["runs", "result", &install(&sandbox, PLANNED)]);
    assert_eq!((&result["status"], &result["verified"]), (&"completed".into(), &true.into()));
    assert!(result["requirements"].as_array().unwrap().iter().all(|it| it["status"] == "passed"));
}

#[test]
fn a_stored_run_that_waits_goes_on() {
    let sandbox = Sandbox::new();
    let run = install(&sandbox, WAITING);
    let statuses = "list:succeeded each:succeeded lint:succeeded ship:pending go:waiting again:passed each.1:succeeded";
    assert_eq!(sandbox.statuses(&run), statuses);
    sandbox.json(&["workflow", "continue", &run, "go"]);
    assert_eq!((sandbox.settle(&run).as_str(), sandbox.state(&run).dispatches), ("completed", 4));
}
