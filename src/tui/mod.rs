pub mod input;
pub mod keys;
pub mod terminal;
pub mod text;
pub mod theme;
