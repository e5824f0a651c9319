use serde_json::json;

use crate::program;
use crate::run::{Settings, Start};

/// A random program with every kind of node: loops, gates, fan-outs, shell and outward steps.
pub fn generate(seed: u64) -> Start {
    let mut rng = fastrand::Rng::with_seed(seed);
    let answer = json!({ "type": "object", "required": ["ok", "items"], "properties": {
        "ok": { "type": "boolean" }, "items": { "type": "array" } } });
    let (mut steps, mut gates, mut loops) = (Vec::new(), Vec::new(), Vec::new());
    let (mut earlier, mut answering) = (Vec::<String>::new(), Vec::<String>::new());
    for number in 0..rng.usize(2..8) {
        let id = format!("n{number}");
        let needs: Vec<_> = earlier.iter().filter(|_| rng.u8(..3) == 0).cloned().collect();
        let source = needs.iter().find(|need| answering.contains(need));
        let mut step = json!({ "id": id, "prompt": "Work.", "dependsOn": needs });
        match (rng.u8(..9), source) {
            (0, None) => gates.push(json!({ "id": id, "dependsOn": needs })),
            (0, Some(source)) => gates.push(
                json!({ "id": id, "dependsOn": needs, "when": { "step": source, "field": "ok" } }),
            ),
            (1, _) => {
                let (fix, test) = (format!("{id}-fix"), format!("{id}-test"));
                steps.push(
                    json!({ "id": fix, "prompt": "Fix.", "lane": "build", "dependsOn": needs }),
                );
                steps.push(
                    json!({ "id": test, "prompt": "Test.", "dependsOn": [fix], "answer": answer }),
                );
                let mut members = vec![fix, test.clone()];
                if rng.bool() {
                    let (each, items) =
                        (format!("{id}-each"), json!({ "step": test, "field": "items" }));
                    steps.push(json!({ "id": each, "prompt": "Look.", "dependsOn": [test], "forEach": items }));
                    members.push(each);
                }
                loops.push(json!({
                    "id": id,
                    "steps": members,
                    "until": { "step": test, "field": "ok" },
                    "maxRounds": 2,
                }));
            }
            (2, _) => steps.push(json!({ "id": id, "run": "true", "dependsOn": needs })),
            (kind, source) => {
                match (kind, source) {
                    (3, _) => step["deliverable"] = json!("outward"),
                    (4, _) => {
                        (step["lane"], step["files"]) =
                            (json!("build"), json!([format!("f{}", rng.u8(..2))]))
                    }
                    (5 | 6, Some(source)) => {
                        step["forEach"] = json!({ "step": source, "field": "items" });
                        step["deliverable"] = json!(if kind == 5 { "outward" } else { "report" });
                    }
                    _ => {
                        step["answer"] = answer.clone();
                        answering.push(id.clone());
                    }
                }
                steps.push(step);
            }
        }
        earlier.push(id);
    }
    steps.push(json!({ "id": "last", "prompt": "End.", "dependsOn": [earlier.last()] }));
    let document = json!({
        "schemaVersion": program::SCHEMA_VERSION, "steps": steps, "gates": gates, "loops": loops,
    });
    let settings = Settings { concurrency: rng.usize(1..4), ..Settings::default() };
    Start { program: program::from_value(&document, &[]).unwrap(), settings, ..Start::default() }
}
