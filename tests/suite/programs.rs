//! `workflow plan`, and programs as people write and save them.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Ran, Sandbox, samples};
use crate::results::has;

fn validate(sandbox: &Sandbox, file: &str, flags: &[&str]) -> Ran {
    sandbox.run(
        &[&["workflow", "plan", "validate", "The goal", "--json", "--program", file], flags]
            .concat(),
    )
}

#[test]
fn the_contract_leads_to_a_valid_program() {
    let sandbox = Sandbox::new();
    let contract = sandbox
        .run(&["workflow", "plan", "contract", "1. it's parsed\n2. it's printed"])
        .exits(0)
        .json();
    has(&contract, "action schemaVersion goal cwd rules reasoning dryLoopExample");
    assert_eq!(contract["requirements"][1]["text"], "it's printed");
    assert_eq!(contract["program"]["steps"]["effort"], "low|medium|high");
    sandbox.write("plan.json", &contract["example"].to_string());
    sandbox.shell(contract["next"]["validate"].as_str().unwrap()).exits(0);
    assert_eq!(
        &sandbox.shell(contract["next"]["schema"].as_str().unwrap()).json(),
        bullswarm::program::json_schema()
    );
    assert!(!sandbox.home.join("workflows").exists());
}

#[test]
fn checks_are_tried_once_each_and_only_when_asked() {
    let sandbox = Sandbox::new();
    let step = |id| json!({"id": id, "prompt": "Work.", "evidence": [{"type": "command", "cmd": "echo x >> tried; false"}]});
    let plan = sandbox.plan(json!({"steps": [step("a"), step("b")]}));
    has(
        &validate(&sandbox, &plan, &[]).exits(0).json(),
        "action requirements program advisories checks next",
    );
    let checks = &validate(&sandbox, &plan, &["--try-checks"]).exits(0).json()["checks"];
    assert_eq!((&checks[0]["why"], sandbox.read("tried")), (&json!("exit 1"), "x\n".into()));
    validate(&sandbox, &plan, &["--cwd", "absent"]).exits(1);
}

#[test]
fn a_broken_schema_file_is_found_before_any_work() {
    let sandbox = Sandbox::new();
    let check = json!([{"type": "schema", "file": "$output", "schema": "my schéma.json"}]);
    let plan =
        sandbox.plan(json!({"steps": [{"id": "a", "prompt": "sh: echo []", "evidence": check}]}));
    sandbox.write("my schéma.json", "{\"type\": \"array\",}");
    let invalid = validate(&sandbox, &plan, &[]).exits(2).json();
    assert_eq!(invalid["issues"][0]["place"], "steps[0].evidence[0].schema");
    sandbox.write("my schéma.json", "\u{feff}\r\n{\"type\": \"array\"}\r\n\r\n");
    sandbox.run(&["workflow", "goal", "List", "--program", &plan, "--foreground"]).exits(0);
}

/// Writes each file that it owns, and finds nothing in a review.
const WILLING_AGENT: &str = r#"
for file in $(sed -n 's/^- Change only these files[^:]*: //p' "$1" | tr -d ,); do
    mkdir -p "$(dirname "$file")"; echo work >> "$file"
done
echo '{"findings": []}'"#;

#[test]
#[ignore = "reads the Node tool's samples, which lie beside the checkout"]
fn the_sample_programs_run_to_the_end() {
    let samples = samples();
    for sample in fs::read_dir(samples.join("programs")).unwrap() {
        let sandbox = Sandbox::without_agents();
        sandbox.agent("willing", WILLING_AGENT);
        sandbox.install("npm", "exit 0");
        let text = fs::read_to_string(sample.unwrap().path()).unwrap();
        let program =
            serde_json::from_str(&text.replace("{cwd}", sandbox.project.to_str().unwrap()));
        let plan = sandbox.plan(program.unwrap());
        validate(&sandbox, &plan, &[]).exits(0);
        let result =
            sandbox.json(&["workflow", "goal", "The goal", "--program", &plan, "--foreground"]);
        assert!(
            result["loops"].is_null() || result["loops"][0]["findings"]["dryIn"] == 3,
            "{result:#}"
        );
    }
}

#[test]
fn the_manuals_programs_run_to_the_end() {
    let blocks = include_str!("../../docs/programs.md").split("```json\n").skip(1);
    let examples: Vec<Value> =
        blocks.map(|it| serde_json::from_str(it.split("```").next().unwrap()).unwrap()).collect();
    let (programs, parts): (Vec<_>, Vec<_>) =
        examples.iter().partition(|it| it.get("schemaVersion").is_some());
    assert_eq!((programs.len(), parts.len()), (5, 1));
    let answers = r#"
        grep -q 'Requirements to judge' "$1" && echo '{"requirements": {"units": {"status": "passed", "evidence": ["ran it"], "concerns": []}}}' && exit
        grep -q '"modules"' "$1" && echo '{"modules": ["a", "b"]}' && exit"#;
    for (index, program) in programs.into_iter().enumerate() {
        let sandbox = Sandbox::without_agents();
        sandbox.agent("willing", &format!("{answers}{WILLING_AGENT}"));
        sandbox.install("cargo", "exit 0");
        let run = sandbox.finish(program.clone(), &[]);
        for gate in program["gates"].as_array().into_iter().flatten() {
            assert_eq!(sandbox.settle(&run), "waiting");
            sandbox.write("part.json", &parts[0].to_string());
            sandbox.json(&["workflow", "add", &run, "--steps", "part.json"]);
            sandbox.json(&["workflow", "continue", &run, gate["id"].as_str().unwrap()]);
        }
        assert_eq!(
            sandbox.settle(&run),
            "completed",
            "example {index}: {}",
            sandbox.statuses(&run)
        );
    }
}
