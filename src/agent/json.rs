//! One line of an agent's stream, parsed without copying, and a connector's paths into it.

use std::borrow::Cow;
use std::fmt;

use jiff::Timestamp;
use regex::{Captures, regex};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::config::{Expect, JsonPath, Matcher};

/// Arrays are cut here, so that a line of tiny items can't take much more memory than its bytes.
const MAX_ITEMS: usize = 1024;

/// Several times quicker to build and to search than [`Value`], which copies and hashes each key.
#[derive(Debug)]
pub enum Json<'a> {
    Null,
    Bool(bool),
    Number(f64),
    String(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<(Json<'a>, Json<'a>)>),
}

/// Calls `read` with the line's JSON object, if it is one.
pub fn with_object<T>(line: &str, read: impl FnOnce(&Json) -> T) -> Option<T> {
    if !line.trim_start().starts_with('{') {
        return None;
    }
    if let Ok(object) = serde_json::from_str(line) {
        return Some(read(&object));
    }
    // JavaScript leaves half a surrogate pair where it cuts a string inside a character.
    let whole = |escape: &Captures| escape.get(1).map_or(&escape[0], |_| "\u{fffd}").to_owned();
    let escapes = regex!(r"(?i-u)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)");
    let mended = escapes.replace_all(line, whole);
    serde_json::from_str(&mended).ok().map(|object| read(&object))
}

impl<'a> Json<'a> {
    /// `*` names an object's first key.
    fn child(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Object(fields) if name == "*" => fields.first().map(|(key, _)| key),
            Self::Object(fields) => {
                fields.iter().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
            }
            Self::Array(items) => items.get(name.parse::<usize>().ok()?),
            _ => None,
        }
    }

    pub fn get(&self, path: &JsonPath) -> Option<&Self> {
        path.0.iter().try_fold(self, |json, name| json.child(name))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The items of the array at `path`, or this value itself without a path.
    pub fn each(&self, path: Option<&JsonPath>) -> &[Self] {
        match path.map(|path| self.get(path)) {
            None => std::slice::from_ref(self),
            Some(Some(Self::Array(items))) => items,
            Some(_) => &[],
        }
    }

    /// The string or number at `path`, unless it is empty.
    pub fn text(&self, path: &JsonPath) -> Option<Cow<'_, str>> {
        match self.get(path)? {
            Self::String(text) if !text.is_empty() => Some(Cow::Borrowed(text)),
            Self::Number(number) => Some(number.to_string().into()),
            _ => None,
        }
    }

    pub fn first_text(&self, paths: &[JsonPath]) -> Option<Cow<'_, str>> {
        paths.iter().find_map(|path| self.text(path))
    }

    /// The number at `path`. A `*` adds up over an object's values.
    pub fn number(&self, path: &[String]) -> Option<f64> {
        match (self, path) {
            (Self::Number(number), []) => Some(*number),
            (Self::Object(fields), [name, rest @ ..]) if name == "*" => {
                fields.iter().filter_map(|(_, value)| value.number(rest)).reduce(|a, b| a + b)
            }
            (_, [name, rest @ ..]) => self.child(name)?.number(rest),
            _ => None,
        }
    }

    /// An ISO time, or seconds or milliseconds since 1970.
    pub fn time(&self, path: &JsonPath) -> Option<Timestamp> {
        match *self.get(path)? {
            Self::Number(millis @ 1e11..) => Timestamp::from_millisecond(millis as i64).ok(),
            Self::Number(seconds @ 1.0..) => Timestamp::from_second(seconds as i64).ok(),
            ref other => other.as_str()?.parse().ok(),
        }
    }

    pub fn matches(&self, matcher: &Matcher) -> bool {
        matcher.0.iter().all(|(path, expect)| self.get(path).unwrap_or(&Self::Null).is(expect))
    }

    fn is(&self, expect: &Expect) -> bool {
        match expect {
            Expect::Not(inner) => !self.is(inner),
            Expect::Contains(part) => self.as_str().is_some_and(|text| text.contains(part)),
            Expect::OneOf(values) => values.iter().any(|value| match (self, value) {
                (Self::Null, Value::Null) => true,
                (Self::Bool(own), Value::Bool(other)) => own == other,
                (Self::Number(own), Value::Number(other)) => other.as_f64() == Some(*own),
                (Self::String(own), Value::String(other)) => own == other,
                _ => false,
            }),
        }
    }
}

impl<'de> Deserialize<'de> for Json<'de> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Builder)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Json<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Json::Number(value as f64))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(Json::Number(value as f64))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(Json::Number(value))
    }

    fn visit_borrowed_str<E>(self, value: &'de str) -> Result<Self::Value, E> {
        Ok(Json::String(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Self::Value, E> {
        Ok(Json::String(value.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = input.next_element()? {
            items.push(item);
            if items.len() == MAX_ITEMS {
                while input.next_element::<IgnoredAny>()?.is_some() {}
                break;
            }
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Self::Value, A::Error> {
        let mut fields = Vec::with_capacity(8);
        while let Some(field) = input.next_entry()? {
            fields.push(field);
        }
        Ok(Json::Object(fields))
    }
}
