//! Strict JSON, as people and agents write it by hand.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::Invalid;
use super::issue::excerpt;

const MAX_BYTES: usize = 32 << 20;
/// Half of what the journal's reader accepts, so a document still fits inside an event.
const MAX_DEPTH: usize = 64;

/// Parses one JSON value. A repeated key is an error, since one of its values would be lost.
pub fn parse_json(text: &str) -> Result<Value, Invalid> {
    if text.len() > MAX_BYTES {
        return Err(Invalid::at("top level", format!("is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Err(Invalid::at("top level", "is empty; expected JSON"));
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let parsed = Strict { depth: 0 }.deserialize(&mut reader);
    parsed.and_then(|value| reader.end().map(|()| value)).map_err(|error| explain(text, &error))
}

fn explain(text: &str, error: &serde_json::Error) -> Invalid {
    let full = error.to_string();
    let cause = full.rsplit_once(" at line ").map_or(&*full, |(cause, _)| cause);
    let line_start: usize =
        text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let mut offset = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
    let rest = &text[offset..];
    let message = if cause == "trailing comma" {
        // The parser stops at the bracket, which may be lines below the comma.
        offset = text[..offset].rfind(',').unwrap_or(offset);
        "JSON allows no trailing comma; remove it".to_owned()
    } else if error.is_syntax() && ["//", "/*", "#"].iter().any(|mark| rest.starts_with(mark)) {
        "JSON allows no comments; remove this one".to_owned()
    } else if error.is_syntax() && rest.starts_with(['\'', '“', '”']) {
        "JSON strings need straight double quotes".to_owned()
    } else if error.is_syntax() && rest.starts_with("```") {
        "a Markdown code fence is not JSON; remove it".to_owned()
    } else if error.is_data() {
        cause.to_owned()
    } else {
        format!("not valid JSON: {}", cause.replace("EOF", "it ends"))
    };
    let before = &text[..offset];
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    Invalid::at(format!("line {}, column {column}", before.matches('\n').count() + 1), message)
}

#[derive(Clone, Copy)]
struct Strict {
    depth: usize,
}

impl Strict {
    fn deeper<E: Error>(self) -> Result<Self, E> {
        if self.depth == MAX_DEPTH {
            return Err(E::custom(format!("nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(Self { depth: self.depth + 1 })
    }
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Value, D::Error> {
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut reader: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut items = Vec::new();
        while let Some(item) = reader.next_element_seed(inner)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut reader: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut object = Map::new();
        while let Some(key) = reader.next_key::<String>()? {
            if object.contains_key(&key) {
                return Err(A::Error::custom(format!("the key \"{}\" is repeated", excerpt(&key))));
            }
            object.insert(key, reader.next_value_seed(inner)?);
        }
        Ok(object.into())
    }
}
