//! One line of the journal.

use jiff::Timestamp;
use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use strum::VariantNames;

use super::event::{Event, NamedEvent};
use crate::program::Id;

pub const JOURNAL_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// Counts from 1, without gaps.
    pub sequence: u64,
    pub committed_at: Timestamp,
    /// The operator's request that this event answers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<Id>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    sequence: u64,
    committed_at: Timestamp,
    request_id: Option<Id>,
    #[serde(rename = "type")]
    name: &'a str,
    payload: Option<&'a RawValue>,
}

impl Record {
    pub fn new(sequence: u64, committed_at: Timestamp, event: Event) -> Self {
        Self { sequence, committed_at, request_id: None, event }
    }

    /// An event type from a later version becomes [`Event::Unknown`].
    pub fn parse(line: &[u8]) -> serde_json::Result<Self> {
        let Line { sequence, committed_at, request_id, name, payload } =
            serde_json::from_slice(line)?;
        let event = if Event::VARIANTS.contains(&name) {
            let named =
                MapDeserializer::new([(name, payload.unwrap_or(RawValue::NULL))].into_iter());
            NamedEvent::deserialize(MapAccessDeserializer::new(named))?
        } else {
            Event::Unknown {}
        };
        Ok(Self { sequence, committed_at, request_id, event })
    }
}
