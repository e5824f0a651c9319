use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn whole(mut document: Value) -> Result<Program, Invalid> {
    document["schemaVersion"] = SCHEMA_VERSION.into();
    from_value(&document, &[])
}

fn findings() -> Value {
    json!({"type": "object", "required": ["findings"], "properties": {"findings": {
        "type": "array",
        "items": {"type": "object", "required": ["title", "inScope"],
                  "properties": {"title": {"type": "string"}, "inScope": {"type": "boolean"}}}}}})
}

/// Uses every part of the format.
fn rich() -> Value {
    json!({
        "$schema": "program.schema.json",
        "schemaVersion": SCHEMA_VERSION,
        "defaults": {"lane": "build", "effort": "high", "timeBox": 15},
        "requirements": [{"id": "works", "text": "It works"}],
        "steps": [
            {"id": "audit", "lane": "analyze", "prompt": "Audit", "answer": findings(),
             "areas": ["dates", "zones", "parsing"], "areasPerRound": 2, "blindTo": ["mend"]},
            {"id": "mend", "prompt": "Mend", "dependsOn": ["audit"], "affects": ["works"],
             "files": ["./src//a b.rs"], "deliverable": {"type": "data", "paths": ["src/a b.rs"]},
             "evidence": [{"type": "command", "cmd": "true"},
                          {"type": "schema", "file": "$output", "schema": "./s.json",
                           "format": "jsonl"}]},
            {"id": "each", "lane": "chore", "prompt": "Note it", "dependsOn": ["sweep"],
             "forEach": {"step": "audit", "field": "findings"}, "deliverable": "files",
             "route": {"pools": {"avoid": ["a"]}, "independentOf": ["mend"]},
             "allow": {"network": true}},
            {"id": "test", "run": "make test", "dependsOn": ["ok"], "evidenceFor": ["works"]}
        ],
        "gates": [{"id": "ok", "dependsOn": ["each"],
                   "when": {"step": "mend", "evidence": "passed"}}],
        "loops": [{"id": "sweep", "steps": ["audit", "mend"], "maxRounds": 4,
                   "until": {"step": "audit", "dry": 1, "yield": false}}]
    })
}

#[test]
fn applies_defaults_and_reads_its_own_output() {
    let program = from_value(&rich(), &[]).unwrap();
    let [audit, mend, each, test] = &program.steps[..] else { panic!() };
    assert_eq!((audit.lane, mend.lane), (Lane::Analyze, Lane::Build));
    assert_eq!((mend.effort(), each.effort()), (Effort::High, Effort::Low));
    assert_eq!((mend.time_box, test.time_box), (Some(15), None));
    assert_eq!(mend.files, ["src/a b.rs"]);
    assert_eq!(parse(&serde_json::to_string(&program).unwrap()).unwrap(), program);
    assert_eq!(Schema::compile(json_schema()).unwrap().errors(&rich()).next(), None);
}

#[test]
fn lists_every_problem_once_with_its_place() {
    let invalid = whole(json!({
        "steps": [
            {"id": "build", "promt": "x", "lane": "biuld", "files": ["../x", "src/"], "retry": 3},
            {"id": "test", "run": "make", "depends_on": ["biuld"], "model": "m"},
            {"id": "Bad Id", "prompt": 7, "evidence": [{"type": "comand", "cmd": "x"}, "make"]},
            {"id": "a", "prompt": "x", "dependsOn": ["b"], "answer": {"type": "bool"}},
            {"id": "b", "prompt": "x", "dependsOn": ["a"], "deliverable": "reprot"},
            {"id": "b", "prompt": " ", "answer": {"$ref": "other.json"}, "\u{1b}[2J": 1},
            "step"
        ],
        "gates": [{"id": "ok", "dependsOn": ["build"], "when": {"step": "test", "feild": "ok"}}],
        "loops": [{"id": "again", "steps": ["build"],
                   "until": {"step": "build", "evidence": "passed"}}]
    }));
    insta::assert_snapshot!(invalid.unwrap_err());
}

#[test]
fn points_at_what_json_does_not_allow() {
    let place = |text| parse_json(text).unwrap_err().to_string();
    assert!(
        place("{\r\n \"é\": [1,\r\n ]}").starts_with("line 2, column 9: JSON allows no trailing")
    );
    assert!(place("{\n  // why\n}").starts_with("line 2, column 3: JSON allows no comments"));
    assert!(place(r#"{"a":1,"a":2}"#).contains("\"a\" is repeated"));
    assert!(place(&"[".repeat(100_000)).contains("nested more than 64"));
    assert_eq!(parse_json("\u{feff}\r\n[]\r\n").unwrap(), json!([]));
}

#[test]
fn a_part_is_checked_with_the_run() {
    let base = from_value(&rich(), &[]).unwrap();
    let part = |value, author| parse_part(&value, &base, author);
    let added = part(
        json!({"steps": [{"id": "more", "prompt": "x"}], "blocks": {"more": ["test"]}}),
        Author::Planner,
    );
    assert_eq!(added.unwrap().steps[0].lane, Lane::Build);

    let circular = json!({"steps": [{"id": "more", "prompt": "x", "dependsOn": ["test"]}],
                          "blocks": {"more": ["each"]}});
    assert!(part(circular, Author::Caller).unwrap_err().to_string().contains("makes a cycle"));
    let taken =
        json!({"steps": [{"id": "test", "prompt": "x"}, {"id": "audit-area-1", "prompt": "x"}]});
    assert_eq!(part(taken, Author::Caller).unwrap_err().issues.len(), 2);

    let bold = json!({"steps": [
        {"id": "a", "run": "true"},
        {"id": "b", "prompt": "x", "lane": "analyze", "deliverable": "outward", "model": "m",
         "allow": {"network": true}, "evidence": [{"type": "command", "cmd": "true"}]}]});
    let refusals = |author| part(bold.clone(), author).err().map_or(0, |it| it.issues.len());
    assert_eq!([Author::Caller, Author::Agent, Author::Planner].map(refusals), [0, 4, 5]);
}

#[test]
fn ancestors_are_found_along_a_long_chain() {
    let step = |n: usize| {
        let [id, previous, earlier] = [n, n - 1, n / 2].map(|n| format!("s{n}"));
        json!({"id": id, "prompt": "x", "dependsOn": [previous], "blindTo": [earlier]})
    };
    let mut steps: Vec<_> = (1..10_000).rev().map(step).collect();
    steps.push(json!({"id": "s0", "prompt": "x"}));
    assert!(whole(json!({"steps": steps})).is_ok());
    steps[5000]["blindTo"] = json!(["s7000"]);
    assert_eq!(whole(json!({"steps": steps})).unwrap_err().issues[0].place, "steps[5000].blindTo");
}

#[test]
fn reviewers_rotate_while_the_extra_area_keeps_its_own() {
    let program = from_value(&rich(), &[]).unwrap();
    let Condition::Dry(dry) = &program.loops[0].until else { panic!() };
    let mut review = program.steps[0].clone();
    let extra = all_areas(&review, dry).pop().unwrap();
    assert_eq!(round_areas(&review, dry, 2), ["zones", &extra]);
    assert_eq!(round_areas(&review, dry, 4), ["dates", &extra]);
    review.areas[2] = "Speed and test quality".into();
    assert_eq!(round_areas(&review, dry, 2), ["Speed and test quality", "dates"]);
    let codes: Vec<_> = advisories(&program).into_iter().map(|it| it.code).collect();
    assert_eq!(codes, ["review-no-severity", "review-area-added"]);
}

#[test]
fn numbered_items_become_requirements() {
    let texts = |goal| goal_requirements(goal).into_iter().map(|it| it.text).collect::<Vec<_>>();
    assert_eq!(
        texts("Do:\r\n1. parse\r\n   v2. too\r\n\r\n2) print"),
        ["parse\n   v2. too", "print"]
    );
    assert_eq!(texts("1. parse 2. print"), ["parse", "print"]);
    assert_eq!(texts("Move to version 1. Then test"), ["Move to version 1. Then test"]);
}

#[test]
fn the_contracts_examples_are_valid_and_draw_no_advice() {
    for example in [contract::example(), contract::dry_loop_example()] {
        assert_eq!(advisories(&from_value(&example, &[]).unwrap()), []);
    }
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/program.schema.json");
    let current = format!("{:#}\n", json_schema());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &current).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == current, "run the tests with UPDATE_DOCS=1");
}

fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(n, item)| pointers(item, format!("{at}/{n}"), all));
        }
        Value::Object(object) => {
            object.iter().for_each(|(key, item)| pointers(item, format!("{at}/{key}"), all));
        }
        _ => {}
    }
    all.push(at);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_damage_is_reported_at_a_place(spot: prop::sample::Index, junk in 0usize..9) {
        let mut document = rich();
        let mut all = Vec::new();
        pointers(&document, String::new(), &mut all);
        all.pop();
        let junk = json!([null, true, -1, 1e99, 2.5, "", "mend", [[]], {"type": 1}])[junk].clone();
        *document.pointer_mut(spot.get::<String>(&all)).unwrap() = junk;
        match from_value(&document, &[]) {
            Ok(program) => prop_assert_eq!(parse(&json!(program).to_string()), Ok(program)),
            Err(invalid) => prop_assert!(!invalid.to_string().contains("top level"), "{invalid}"),
        }
    }
}
