//! A child's three pipes, served together so that none can block another, and cut into lines.

use std::future::pending;
use std::os::fd::AsFd;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};

const CHUNK_BYTES: usize = 64 << 10;
/// The most that a pipe can hold, in chunks. A stranger that keeps writing is not waited for.
const DRAIN_CHUNKS: usize = 32;
pub const MAX_LINE_MIB: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Out,
    Err,
}

pub struct Pipes<'a> {
    stdin: Option<ChildStdin>,
    input: &'a [u8],
    keep_stdin: bool,
    out: Reader<ChildStdout>,
    err: Reader<ChildStderr>,
}

struct Reader<R> {
    pipe: Option<R>,
    chunk: Vec<u8>,
}

impl<'a> Pipes<'a> {
    /// `input` goes to stdin, which is then closed unless `keep_stdin`.
    pub fn of(child: &mut Child, input: &'a [u8], keep_stdin: bool) -> Self {
        let (out, err) = (Reader::new(child.stdout.take()), Reader::new(child.stderr.take()));
        Self { stdin: child.stdin.take(), input, keep_stdin, out, err }
    }

    /// The next output. Never ready once both pipes are closed, and safe to cancel.
    pub async fn next(&mut self) -> (Channel, &[u8]) {
        loop {
            if self.input.is_empty() && !self.keep_stdin {
                self.stdin = None;
            }
            let write = async {
                match self.stdin.as_mut().filter(|_| !self.input.is_empty()) {
                    Some(stdin) => stdin.write(self.input).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                // A child may close its stdin without reading it.
                written = write => self.input = &self.input[written.unwrap_or(self.input.len())..],
                () = self.out.fill() => return (Channel::Out, &self.out.chunk),
                () = self.err.fill() => return (Channel::Err, &self.err.chunk),
            }
        }
    }

    /// Hands over what the pipes still hold, without waiting for them to close.
    pub fn drain(&mut self, mut take: impl FnMut(Channel, &[u8])) {
        self.out.drain(|chunk| take(Channel::Out, chunk));
        self.err.drain(|chunk| take(Channel::Err, chunk));
    }
}

impl<R: AsyncRead + AsFd + Unpin> Reader<R> {
    fn new(pipe: Option<R>) -> Self {
        Self { pipe, chunk: Vec::with_capacity(CHUNK_BYTES) }
    }

    async fn fill(&mut self) {
        self.chunk.clear();
        if let Some(pipe) = &mut self.pipe
            && pipe.read_buf(&mut self.chunk).await.is_ok_and(|read| read > 0)
        {
            return;
        }
        self.pipe = None;
        pending().await
    }

    fn drain(&mut self, mut take: impl FnMut(&[u8])) {
        let Some(pipe) = self.pipe.take() else { return };
        for _ in 0..DRAIN_CHUNKS {
            self.chunk.clear();
            // tokio made the pipe non-blocking, so an empty one is an error here.
            match rustix::io::read(&pipe, rustix::buffer::spare_capacity(&mut self.chunk)) {
                Ok(1..) => take(&self.chunk),
                _ => return,
            }
        }
    }
}

/// Joins chunks into lines, in bounded memory: a line over the limit is skipped.
#[derive(Default)]
pub struct Lines {
    partial: Vec<u8>,
    overlong: bool,
    pub skipped: u64,
}

impl Lines {
    pub fn push(&mut self, mut chunk: &[u8], mut take: impl FnMut(&str)) {
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            if self.partial.is_empty() && !self.overlong {
                as_text(&chunk[..end], &mut take);
            } else {
                self.extend(&chunk[..end]);
                self.finish(&mut take);
            }
            chunk = &chunk[end + 1..];
        }
        self.extend(chunk);
    }

    /// Ends the current line, as the end of the output does.
    pub fn finish(&mut self, take: impl FnMut(&str)) {
        self.skipped += u64::from(std::mem::take(&mut self.overlong));
        as_text(&self.partial, take);
        self.partial.clear();
    }

    fn extend(&mut self, part: &[u8]) {
        self.overlong |= self.partial.len() + part.len() > MAX_LINE_MIB << 20;
        if self.overlong { self.partial.clear() } else { self.partial.extend_from_slice(part) }
    }
}

fn as_text(line: &[u8], mut take: impl FnMut(&str)) {
    if !line.trim_ascii().is_empty() {
        take(&encoding_rs::UTF_8.decode_with_bom_removal(line.trim_ascii_end()).0);
    }
}
