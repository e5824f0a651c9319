//! Everything that a command prints goes through here.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;

use crate::run::Text;
use crate::view::Glyphs;

#[derive(Clone, Copy, Debug)]
pub struct Output {
    /// The user passed `--json`, so stdout may hold nothing else.
    pub json: bool,
    pub glyphs: Glyphs,
}

impl Output {
    /// Lines for a person, cleaned and in the terminal's glyphs.
    pub fn text(self, text: impl Display) -> io::Result<()> {
        writeln!(io::stdout().lock(), "{}", self.plain(text))
    }

    /// Like [`Output::text`], on stderr: progress and warnings, which are never the result.
    pub fn note(self, text: impl Display) {
        let _ = writeln!(io::stderr().lock(), "{}", self.plain(text));
    }

    fn plain(self, text: impl Display) -> String {
        self.glyphs.apply(Text::from(text.to_string()).trim_end_matches('\n')).into_owned()
    }

    pub fn document(self, document: &impl Serialize) -> io::Result<()> {
        write_json(|out| serde_json::to_writer_pretty(out, document))
    }

    /// A document on one line.
    pub fn json_line(self, document: &impl Serialize) -> io::Result<()> {
        write_json(|out| serde_json::to_writer(out, document))
    }

    /// The document with `--json`, else the text.
    pub fn either<T: Display>(
        self,
        document: &impl Serialize,
        text: impl FnOnce() -> T,
    ) -> io::Result<()> {
        if self.json { self.document(document) } else { self.text(text()) }
    }
}

fn write_json(
    write: impl FnOnce(&mut BufWriter<Inert<io::StdoutLock>>) -> serde_json::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 << 10, Inert(io::stdout().lock()));
    write(&mut out)?;
    out.write_all(b"\n")?;
    out.flush()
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
