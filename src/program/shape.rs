//! The program's JSON Schema, and the check of a document's keys, types and ranges against it.
//!
//! A general validator stops at "is not valid under any of the given schemas". This one picks the
//! form that the author meant, suggests names, and mends each fault so that the rules about meaning
//! can still run and every problem is reported at once.

use std::sync::LazyLock;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::{Map, Value, json};

use super::issue::{Issues, Place, excerpt, nearest};
use super::{Program, SCHEMA_VERSION};

/// The JSON Schema of a program, generated from its types.
pub fn json_schema() -> &'static Value {
    static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
        let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
        let generator = settings.with_transform(RecursiveTransform(tighten)).into_generator();
        let mut schema = generator.into_root_schema_for::<Program>().to_value();
        schema["required"] = json!(["schemaVersion", "steps"]);
        schema["properties"]["$schema"] = json!({"type": "string"});
        schema["properties"]["schemaVersion"] = json!({"type": "string", "const": SCHEMA_VERSION});
        schema
    });
    &SCHEMA
}

/// Refuses unknown keys, and drops what describes the Rust types rather than the format.
fn tighten(schema: &mut schemars::Schema) {
    if schema.get("properties").is_some() {
        schema.insert("additionalProperties".into(), false.into());
    }
    schema.remove("format");
    if schema.get("default").is_some_and(|default| default == "") {
        schema.remove("default");
    }
}

/// Reports every misshapen value in `document`, and leaves it readable as a [`Program`].
pub(super) fn mend(document: &mut Value, issues: &mut Issues) {
    check(document, json_schema(), Place::Top, issues);
    issues.close_shape();
}

fn check(value: &mut Value, schema: &Value, place: Place, issues: &mut Issues) {
    let forms = forms(schema);
    if forms.iter().any(|form| form.get("type").is_none()) {
        return;
    }
    let fitting = forms.iter().copied().filter(|form| types(form).any(|kind| is(value, kind)));
    // Of equally likely forms the first wins.
    let Some(form) = fitting.rev().max_by_key(|form| likeness(value, form)) else {
        let mut wanted: Vec<_> = forms.iter().flat_map(|form| types(form)).map(noun).collect();
        wanted.retain(|&noun| noun != "null");
        wanted.dedup();
        issues.add(place, format!("must be {}, not {}", wanted.join(" or "), describe(value)));
        *value = stand_in(schema);
        return;
    };
    match value {
        Value::Object(object) => {
            if let Some(tag) = object.get_mut("type") {
                let tags = forms.iter().flat_map(|form| choices(&form["properties"]["type"]));
                if mend_choice(tag, &tags.collect::<Vec<_>>(), place.key("type"), issues) {
                    return check(value, schema, place, issues);
                }
            }
            check_object(object, form, place, issues);
        }
        Value::Array(items) => {
            check_bounds(items.len() as f64, form, ["minItems", "maxItems"], place, issues);
            for (index, item) in items.iter_mut().enumerate() {
                check(item, &form["items"], place.index(index), issues);
            }
        }
        Value::Number(number) => {
            let number = number.as_f64().unwrap_or_default();
            let fits = check_bounds(number, form, ["minimum", "maximum"], place, issues);
            *value = if fits { (number as u64).into() } else { stand_in(form) };
        }
        Value::Null => {}
        Value::String(_) | Value::Bool(_) => {
            if let Some(text) = value.as_str() {
                let length = text.chars().count() as f64;
                check_bounds(length, form, ["minLength", "maxLength"], place, issues);
            }
            let allowed: Vec<_> = forms.iter().flat_map(|form| choices(form)).collect();
            mend_choice(value, &allowed, place, issues);
        }
    }
}

fn check_object(object: &mut Map<String, Value>, form: &Value, place: Place, issues: &mut Issues) {
    let Some(known) = form["properties"].as_object() else {
        for (key, value) in object {
            check(value, &form["additionalProperties"], place.key(key), issues);
        }
        return;
    };
    let strangers: Vec<_> =
        object.keys().filter(|key| !known.contains_key(*key)).cloned().collect();
    let mut renamed = Vec::new();
    for key in strangers {
        let value = object.swap_remove(&key).unwrap_or_default();
        let names = known.keys().map(String::as_str);
        let hint = match nearest(&key, names.clone()) {
            Some(meant) => {
                renamed.push((meant, value));
                format!("did you mean \"{meant}\"?")
            }
            None => format!("the keys here are {}", names.collect::<Vec<_>>().join(", ")),
        };
        issues.add(place.key(&key), format!("unknown key; {hint}"));
    }
    for (key, value) in object.iter_mut() {
        check(value, &known[key], place.key(key), issues);
    }
    for (meant, mut value) in renamed {
        check(&mut value, &known[meant], Place::Top, &mut Issues::default());
        object.entry(meant).or_insert(value);
    }
    for key in required(form) {
        if !object.contains_key(key) {
            let allowed: Vec<_> = choices(&known[key]).collect();
            let hint =
                if let [only] = allowed[..] { format!("; set it to {only}") } else { "".into() };
            issues.add(place.key(key), format!("is missing{hint}"));
            object.insert(key.into(), stand_in(&known[key]));
        }
    }
}

/// Replaces a value that isn't among `allowed` by the nearest one, and says whether it did.
fn mend_choice(value: &mut Value, allowed: &[&Value], place: Place, issues: &mut Issues) -> bool {
    if allowed.is_empty() || allowed.contains(&&*value) {
        return false;
    }
    let names = allowed.iter().filter_map(|choice| choice.as_str());
    let meant = value.as_str().and_then(|name| nearest(name, names));
    let hint =
        meant.filter(|_| allowed.len() > 1).map(|name| format!("; did you mean \"{name}\"?"));
    let list = allowed.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let among = if allowed.len() > 1 { "one of " } else { "" };
    let got = describe(value);
    issues.add(place, format!("must be {among}{list}, not {got}{}", hint.unwrap_or_default()));
    *value = meant.map_or_else(|| allowed[0].clone(), Value::from);
    true
}

fn check_bounds(size: f64, form: &Value, keys: [&str; 2], at: Place, issues: &mut Issues) -> bool {
    let [least, most] = keys.map(|key| form[key].as_f64());
    if least.is_none_or(|least| size >= least) && most.is_none_or(|most| size <= most) {
        return true;
    }
    let range = match (least, most) {
        (Some(least), Some(most)) => format!("{least} to {most}"),
        (Some(least), None) => format!("at least {least}"),
        (None, most) => format!("at most {}", most.unwrap_or_default()),
    };
    let message = match keys[0] {
        "minimum" => format!("must be {range}, not {size}"),
        _ if size == 0.0 => "must not be empty".to_owned(),
        "minItems" => format!("must have {range} items, not {size}"),
        _ => format!("must have {range} characters, not {size}"),
    };
    issues.add(at, message);
    false
}

/// The alternatives that a schema allows.
pub(super) fn forms(schema: &Value) -> Vec<&Value> {
    match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        Some(alternatives) => alternatives.iter().flat_map(forms).collect(),
        None => vec![schema],
    }
}

/// How much an object resembles a form: a matching `type` counts most, then shared keys.
fn likeness(value: &Value, form: &Value) -> (bool, usize) {
    let known = &form["properties"];
    let keys = value.as_object().into_iter().flat_map(Map::keys);
    let tagged = value.get("type").is_some_and(|tag| *tag == known["type"]["const"]);
    (tagged, keys.filter(|key| known.get(key).is_some()).count())
}

/// The least value that has the schema's shape.
fn stand_in(schema: &Value) -> Value {
    let forms = forms(schema);
    let form = forms[0];
    // Optional text stays present, so that it isn't then reported as missing.
    let is_text = types(form).next() == Some("string");
    if !is_text && forms.iter().any(|form| types(form).any(|kind| kind == "null")) {
        return Value::Null;
    }
    forms.iter().flat_map(|form| choices(form)).next().cloned().unwrap_or_else(|| {
        match types(form).next() {
            Some("object") => {
                required(form).map(|key| (key, stand_in(&form["properties"][key]))).collect()
            }
            Some("array") => json!([]),
            Some("integer") => form["minimum"].as_u64().unwrap_or_default().into(),
            Some("boolean") => true.into(),
            _ => "".into(),
        }
    })
}

fn one_or_many(value: &Value) -> impl Iterator<Item = &Value> {
    let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    all.iter().filter(|item| !item.is_null())
}

pub(super) fn types(form: &Value) -> impl Iterator<Item = &str> {
    one_or_many(&form["type"]).filter_map(Value::as_str)
}

fn required(form: &Value) -> impl Iterator<Item = &str> {
    one_or_many(&form["required"]).filter_map(Value::as_str)
}

pub(super) fn choices(form: &Value) -> impl Iterator<Item = &Value> {
    one_or_many(&form["enum"]).chain(form.get("const"))
}

fn is(value: &Value, kind: &str) -> bool {
    super::answer::type_of(value) == kind
}

fn noun(kind: &str) -> &'static str {
    match kind {
        "object" => "an object",
        "array" => "an array",
        "string" => "a string",
        "integer" => "a whole number",
        "boolean" => "true or false",
        _ => "null",
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::String(text) => format!("\"{}\"", excerpt(text)),
        Value::Array(_) | Value::Object(_) => noun(super::answer::type_of(value)).into(),
        plain => plain.to_string(),
    }
}
