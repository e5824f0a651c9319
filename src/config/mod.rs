//! Settings and connector files, loaded into typed values.

mod file;

pub use file::{MAX_FILE_MIB, ReadError, read_text, read_text_from};
