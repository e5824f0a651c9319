//! One run on disk, and the state that runs share.

pub mod stream;
