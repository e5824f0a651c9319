//! Everything that a command prints goes through here.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

use super::{Exit, Outcome};
use crate::run::Text;
use crate::view::Glyphs;

/// What stdout holds, errors included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Words,
    Json,
    /// Each document on one line.
    JsonLines,
}

#[derive(Clone, Copy, Debug)]
pub struct Output {
    pub form: Form,
    pub glyphs: Glyphs,
}

impl Output {
    pub fn is_json(self) -> bool {
        self.form != Form::Words
    }

    /// Prints the document, or the words: cleaned, and in the terminal's glyphs.
    pub fn print<T: Display>(
        self,
        document: &impl Serialize,
        words: impl FnOnce() -> T,
    ) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(64 << 10, Inert(io::stdout().lock()));
        match self.form {
            Form::Words => out.write_all(self.plain(words()).as_bytes())?,
            Form::Json => serde_json::to_writer_pretty(&mut out, document)?,
            Form::JsonLines => serde_json::to_writer(&mut out, document)?,
        }
        out.write_all(b"\n")?;
        out.flush()
    }

    /// Prints a command's whole answer. A reader that has left changes nothing about the exit code.
    pub fn reply<T: Display>(
        self,
        document: &impl Serialize,
        words: impl FnOnce() -> T,
    ) -> Outcome {
        match self.print(document, words) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(Exit::Success),
        }
    }

    /// For an answer that is always JSON.
    pub fn document(self, document: &impl Serialize) -> Outcome {
        let form = if self.is_json() { self.form } else { Form::Json };
        Self { form, ..self }.reply(document, || "")
    }

    /// For an answer that is never asked for as JSON.
    pub fn words(self, words: impl Display) -> Outcome {
        Self { form: Form::Words, ..self }.reply(&(), || words)
    }

    /// On stderr: progress, which is never the result.
    pub fn note(self, words: impl Display) {
        let _ = writeln!(io::stderr().lock(), "{}", self.plain(words));
    }

    pub fn warn(self, warnings: impl IntoIterator<Item: Display>) {
        warnings.into_iter().for_each(|warning| self.note(format_args!("⚠ {warning}")));
    }

    fn plain(self, words: impl Display) -> String {
        self.glyphs.apply(Text::from(words.to_string()).trim_end_matches('\n')).into_owned()
    }
}

/// Rows as lines, with each column as wide as its widest cell.
pub fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

/// Escapes the C1 controls, which JSON allows as they are and some terminals obey.
struct Inert<W>(W);

impl<W: Write> Write for Inert<W> {
    // serde_json writes whole characters and the buffer splits no write,
    // so a control's two bytes always arrive together.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut rest = bytes;
        let is_control = |rest: &[u8], at: usize| matches!(rest.get(at + 1), Some(0x80..=0x9f));
        while let Some(at) = memchr::memchr_iter(0xc2, rest).find(|&at| is_control(rest, at)) {
            self.0.write_all(&rest[..at])?;
            write!(self.0, "\\u{:04x}", rest[at + 1])?;
            rest = &rest[at + 2..];
        }
        self.0.write_all(rest).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_value_and_holds_no_control() {
        let value = serde_json::json!({ "goal": "a\u{9b}31m\u{1b}[0m £" });
        let mut out = Inert(Vec::new());
        serde_json::to_writer(&mut out, &value).unwrap();
        let text = String::from_utf8(out.0).unwrap();
        assert!(!text.contains(char::is_control));
        assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), value);
    }
}
