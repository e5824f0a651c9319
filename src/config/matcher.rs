//! How a connector points into a JSON event.

use serde::Deserialize;
use serde_json::{Map, Value};

/// Keys and array indexes, joined by dots.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct JsonPath(pub Vec<String>);

impl From<String> for JsonPath {
    fn from(dotted: String) -> Self {
        Self(dotted.split('.').filter(|part| !part.is_empty()).map(String::from).collect())
    }
}

/// Tests that must all hold. Without any, it matches everything.
///
/// Written as `{"type": "result", "is_error": true}`, or as `{"path": "type", "equals": "result"}`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Matcher(pub Vec<(JsonPath, Expect)>);

#[derive(Clone, Debug, PartialEq)]
pub enum Expect {
    /// `null` also matches a missing value.
    OneOf(Vec<Value>),
    Contains(String),
    Not(Box<Expect>),
}

impl TryFrom<Value> for Expect {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Array(values) => Ok(Self::OneOf(values)),
            Value::Object(mut test) => match (test.remove("not"), test.remove("contains")) {
                (Some(inner), None) if test.is_empty() => {
                    Ok(Self::Not(Box::new(inner.try_into()?)))
                }
                (None, Some(Value::String(part))) if test.is_empty() => Ok(Self::Contains(part)),
                _ => Err("a test is a value, a list, or has one of `not` and `contains`".into()),
            },
            scalar => Ok(Self::OneOf(vec![scalar])),
        }
    }
}

impl TryFrom<Map<String, Value>> for Matcher {
    type Error = String;

    fn try_from(mut tests: Map<String, Value>) -> Result<Self, String> {
        if let Some(Value::String(path)) = tests.get("path").cloned() {
            let expect = match tests.remove("equals").or_else(|| tests.remove("values")) {
                Some(value) => value.try_into()?,
                None => Expect::Not(Box::new(Expect::OneOf(vec![Value::Null]))),
            };
            return Ok(Self(vec![(path.into(), expect)]));
        }
        let each = tests.into_iter().map(|(path, value)| Ok((path.into(), value.try_into()?)));
        each.collect::<Result<_, _>>().map(Self)
    }
}
