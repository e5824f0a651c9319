//! Finds a worker's answer and checks it against its schema.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::config::read_text;
use crate::program::{Schema, parse_json};
use crate::run::{Answer, Text};

/// An answer is kept in the journal. Anything larger belongs in a file.
const MAX_ANSWER_BYTES: usize = 1 << 20;
pub(super) const MAX_ERRORS: usize = 20;

pub(super) fn read(schema: &Value, file: &Path, reply: &str) -> Answer {
    let value = find(file, reply);
    let errors = match (&value, Schema::compile(schema)) {
        (Err(why), _) => vec![why.clone()],
        (_, Err(why)) => vec![format!("its schema is not usable: {why}")],
        (Ok(value), Ok(schema)) => schema.errors(value).take(MAX_ERRORS).collect(),
    };
    Answer { value: value.ok(), errors: errors.iter().map(|why| Text::line(why, 300)).collect() }
}

fn find(file: &Path, reply: &str) -> Result<Value, String> {
    if fs::metadata(file).is_ok_and(|found| found.is_file() && found.len() > 0) {
        let text = read_text(file).map_err(|error| error.to_string())?;
        return parse(unfence(&text)).map_err(|why| format!("the answer file: {why}"));
    }
    let body = reply.trim_end().trim_end_matches('`').trim_end();
    let missing = "there is no answer file, and the reply does not end with JSON";
    match opening_bracket(body) {
        Some(start) => parse(&body[start..]).map_err(|why| format!("the reply's JSON: {why}")),
        None => parse(body.lines().last().unwrap_or_default()).map_err(|_| missing.to_owned()),
    }
}

fn parse(text: &str) -> Result<Value, String> {
    if text.len() > MAX_ANSWER_BYTES {
        return Err(format!("larger than the limit of {} MiB", MAX_ANSWER_BYTES >> 20));
    }
    parse_json(text).map_err(|invalid| invalid.to_string())
}

/// The inside of a text that is one code fence, or else the text.
pub(super) fn unfence(text: &str) -> &str {
    let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    let inside = fenced.and_then(|fenced| fenced.split_once('\n'));
    inside.map_or(text, |(_language, inside)| inside.trim_end_matches('`'))
}

/// Where the bracket that ends `text` was opened. Prose before it may hold any brackets at all.
fn opening_bracket(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut depth, mut in_string) = (0usize, false);
    for (at, byte) in bytes.iter().enumerate().rev() {
        match byte {
            b'}' | b']' if !in_string => depth += 1,
            _ if depth == 0 => return None,
            b'{' | b'[' if !in_string && depth == 1 => return Some(at),
            b'{' | b'[' if !in_string => depth -= 1,
            b'"' => {
                let backslashes = bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\');
                in_string ^= backslashes.count() % 2 == 0;
            }
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn from_reply(reply: &str) -> Result<Value, String> {
        find(Path::new(""), reply)
    }

    #[test]
    fn only_the_end_of_a_reply_counts() {
        assert_eq!(from_reply("I counted:\r\n42\r\n"), Ok(json!(42)));
        assert!(from_reply("{\"ok\": true} but I am unsure").is_err());
        assert!(from_reply("{\"ok\": true,}").unwrap_err().contains("trailing comma"));
    }

    #[test]
    fn the_file_wins_and_is_kept_when_it_breaks_the_schema() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "\u{feff}```json\r\n[{\"date\": 20260901}]\r\n```\r\n").unwrap();
        let schema = json!({"items": {"properties": {"date": {"type": "string"}}}});
        let answer = read(&schema, file.path(), "[]");
        assert_eq!(answer.value, Some(json!([{"date": 20260901}])));
        assert_eq!(answer.errors, ["$[0].date must be string (got integer)".into()]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn finds_the_value_after_any_prose(
            prose in "[a\"{}\\[\\]\\\\\n ]{0,20}",
            text in "[é\"{}\\[\\]\\\\`]{0,12}",
            fenced: bool,
        ) {
            let value = json!({&text: [text, {}]});
            let reply = match fenced {
                true => format!("{prose}\n```json\n{value:#}\n```\n"),
                false => format!("{prose} {value}"),
            };
            prop_assert_eq!(from_reply(&reply), Ok(value));
        }
    }
}
