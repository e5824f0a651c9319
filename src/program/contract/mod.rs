//! What an agent is told before it writes a program.

use serde_json::{Map, Value, json};

use super::shape::{choices, forms, types};
use super::{SCHEMA_VERSION, json_schema};

/// The keys of each part of a program, with the allowed words where there are few.
pub fn keys() -> Value {
    let top = &json_schema()["properties"];
    let of = |schema: &Value| {
        let properties = schema["properties"].as_object().into_iter().flatten();
        properties.map(|(key, property)| (key.clone(), outline(property))).collect::<Map<_, _>>()
    };
    json!({
        "schemaVersion": SCHEMA_VERSION,
        "steps": of(&top["steps"]["items"]),
        "gates": of(&top["gates"]["items"]),
        "loops": of(&top["loops"]["items"]),
        "requirements": of(&top["requirements"]["items"]),
        "defaults": of(&top["defaults"]),
    })
}

/// `low|medium|high`, `[string]` or `{step,field}`.
fn outline(schema: &Value) -> Value {
    let mut words: Vec<String> = Vec::new();
    for form in forms(schema) {
        let choices: Vec<_> = choices(form).filter_map(Value::as_str).collect();
        words.push(match form["properties"].as_object() {
            _ if !choices.is_empty() => choices.join("|"),
            Some(keys) => format!("{{{}}}", keys.keys().cloned().collect::<Vec<_>>().join(",")),
            None if form["items"].is_object() => {
                format!("[{}]", outline(&form["items"]).as_str().unwrap_or_default())
            }
            None => types(form).next().unwrap_or("JSON Schema").to_owned(),
        });
    }
    words.retain(|word| word != "null");
    words.join("|").into()
}

pub fn rules() -> Vec<&'static str> {
    include_str!("rules.txt").lines().collect()
}

pub fn example() -> Value {
    serde_json::from_str(include_str!("example.json")).unwrap_or_default()
}

pub fn dry_loop_example() -> Value {
    serde_json::from_str(include_str!("dry-loop.json")).unwrap_or_default()
}
