//! Tests of the real binary. They are one executable, so they link once.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

pub mod harness;
mod usage;
