//! The JSON Schemas that authors give for answers and data files.

use std::fmt::Write;

use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::paths::LocationSegment;
use jsonschema::{ReferencingError, ValidationError, Validator};
use serde_json::Value;

/// A compiled JSON Schema. A reference to another document is an error, never a download.
pub struct Schema(Validator);

impl Schema {
    pub fn compile(schema: &Value) -> Result<Self, String> {
        jsonschema::validator_for(schema).map(Self).map_err(|error| match error.kind() {
            ValidationErrorKind::Referencing(ReferencingError::Unretrievable { uri, .. }) => {
                format!("it refers to {uri}, and other documents are never fetched")
            }
            // Of the forms that a keyword may take, the first is the usual one.
            ValidationErrorKind::AnyOf { context } => {
                describe(context.iter().flatten().next().unwrap_or(&error))
            }
            _ => describe(&error),
        })
    }

    /// How `value` breaks the schema, such as `$[0].date must be string (got integer)`.
    pub fn errors<'a>(&'a self, value: &'a Value) -> impl Iterator<Item = String> + 'a {
        self.0.iter_errors(value).map(|error| describe(&error))
    }
}

fn describe(error: &ValidationError) -> String {
    let mut path = String::from("$");
    for segment in error.instance_path().segments() {
        let _ = match segment {
            LocationSegment::Property(key) => write!(path, ".{key}"),
            LocationSegment::Index(index) => write!(path, "[{index}]"),
        };
    }
    match error.kind() {
        ValidationErrorKind::Type { kind } => {
            let wanted = match kind {
                TypeKind::Single(kind) => kind.to_string(),
                TypeKind::Multiple(kinds) => {
                    kinds.iter().map(|kind| kind.to_string()).collect::<Vec<_>>().join(" or ")
                }
            };
            format!("{path} must be {wanted} (got {})", type_of(error.instance()))
        }
        ValidationErrorKind::Required { property } => format!("{path} must have {property}"),
        _ => {
            // The path stands in for the value, which may be huge. Not every message names it.
            let message = error.masked_with(path.as_str()).to_string();
            if message.starts_with(&path) { message } else { format!("{path}: {message}") }
        }
    }
}

/// A value's type as JSON Schema names it.
pub(super) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|n| n.fract() == 0.0) => "integer",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

/// The schema of a property that `object` requires to have the type `kind`.
pub(super) fn required_field<'a>(
    root: &'a Value,
    object: &'a Value,
    name: &str,
    kind: &str,
) -> Option<&'a Value> {
    let object = resolve(root, object);
    let field = resolve(root, &object["properties"][name]);
    let required = object["required"].as_array()?.iter().any(|key| key == name);
    (required && field["type"] == kind).then_some(field)
}

/// Follows a local `$ref`.
pub(super) fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
    pointer.and_then(|pointer| root.pointer(pointer)).unwrap_or(schema)
}
