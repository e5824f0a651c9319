//! Walks a tree and stores what the store doesn't have yet.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::listing::{Found, Lister, Listing};
use super::objects::Hash;
use super::rules::{Care, Rules, Visit};
use super::stamps::{Known, Stamps, has_settled, version};
use super::tree::{Entry, Kind};
use super::{Result, SavePoints, cannot};
use crate::run::Text;

const MAX_FILE_BYTES: u64 = 16 << 20;
/// The most new content in one save point.
const MAX_NEW_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: usize = 1_000_000;
/// The most entries in one ignored folder, and in all of them.
const MAX_IGNORED_FOLDER: usize = 5_000;
const MAX_IGNORED: usize = 20_000;
/// Walking and comparing recurse.
const MAX_DEPTH: usize = 100;
/// In a tree with fewer entries, starting threads costs more than it saves.
const WORTH_THREADS: usize = 1_000;
const MAX_NOTES: usize = 10;

/// What one scan leaves for the next.
pub(super) struct Scanner {
    pub rules: Rules,
    root: PathBuf,
    store: SavePoints,
    transient: HashSet<Vec<u8>>,
    stamps: Stamps,
    stored_trees: HashSet<Hash>,
    /// Ignored folders that proved too large to walk.
    crowded: HashSet<PathBuf>,
    /// The folders in which the last scan looked at most entries.
    read_ahead: Vec<PathBuf>,
}

impl Scanner {
    pub fn new(root: &Path, store: &SavePoints, rules: Rules, transient: &[String]) -> Self {
        Self {
            rules,
            root: root.to_owned(),
            store: store.clone(),
            transient: transient.iter().map(|path| path.as_bytes().to_vec()).collect(),
            stamps: Stamps::load(store, root),
            stored_trees: HashSet::new(),
            crowded: HashSet::new(),
            read_ahead: Vec::new(),
        }
    }

    /// Returns the root's tree, and notes on what it left out.
    pub fn scan(&mut self) -> Result<(Hash, Vec<Text>)> {
        self.rules.begin_scan();
        let (started, mut root) = (SystemTime::now(), self.root.clone());
        let expected = std::mem::take(&mut self.read_ahead);
        let (tree, seen, mut notes) = std::thread::scope(|scope| {
            let mut scan = Scan {
                seen: Known::with_capacity(self.stamps.known.len()),
                scanner: self,
                lister: Lister::new(scope, &expected),
                started,
                entries: 0,
                ignored_entries: 0,
                ignored_limit: None,
                new_bytes: 0,
                notes: Vec::new(),
            };
            let listing = scan.lister.list(&root).map_err(cannot("read", &root))?;
            let tree = scan.tree(&mut root, listing, Care::Save)?;
            if scan.entries < WORTH_THREADS {
                scan.scanner.read_ahead.clear();
            }
            Result::Ok((tree, scan.seen, scan.notes))
        })?;
        // Each folder was noted after those in it, but is read before them.
        self.read_ahead.sort();
        self.stamps.replace(seen);
        if notes.len() > MAX_NOTES {
            let more = notes.split_off(MAX_NOTES).len();
            notes.push(format!("and {more} more").into());
        }
        Ok((tree, notes))
    }
}

/// `None` for what is gone, or is a sandbox's placeholder.
type Scanned = Result<Option<Entry>>;

struct Scan<'a, 'b> {
    scanner: &'a mut Scanner,
    lister: Lister<'b>,
    started: SystemTime,
    seen: Known,
    entries: usize,
    ignored_entries: usize,
    /// Inside an ignored folder: the count of `ignored_entries` at which the walk gives it up.
    ignored_limit: Option<usize>,
    new_bytes: u64,
    notes: Vec<Text>,
}

impl Scan<'_, '_> {
    fn tree(&mut self, path: &mut PathBuf, listing: Listing, inherited: Care) -> Result<Hash> {
        self.entries += listing.len();
        let is_rules =
            |it: &Found| it.name == ".gitignore" && it.kind.is_some_and(|it| it.is_file());
        let has_rules = inherited == Care::Save && listing.iter().any(is_rules);
        if has_rules {
            self.scanner.rules.enter(path);
        }
        let mut object = Vec::with_capacity(listing.len() * 40);
        let (total, mut unseen) = (listing.len(), 0);
        for Found { name, kind, stat } in listing {
            path.push(&name);
            let is_dir = kind.is_some_and(|kind| kind.is_dir());
            let visit = Visit { path, name: &name, is_dir, inherited };
            let rules = &mut self.scanner.rules;
            let care = rules.care(&visit);
            let tracked = care != Care::Save && rules.is_tracked(&visit);
            let watched = care != Care::Save && rules.is_watched(&visit);
            let is_seen = care != Care::Skip || tracked || watched;
            let entry = match is_seen.then(|| stat.get()) {
                None => Some(Entry::UNSEEN),
                Some(Err(error)) => self.unreadable(path, &error).then_some(Entry::UNSEEN),
                Some(Ok((dir, _))) if is_dir && care == Care::Notice && inherited == Care::Save => {
                    self.ignored_folder(path, mode(&dir), tracked || watched)?
                }
                Some(Ok((dir, _))) if is_dir => self.folder(path, mode(&dir), care)?,
                Some(Ok((file, stamp))) => {
                    self.file(path, &file, stamp, care == Care::Save || tracked)?
                }
            };
            path.pop();
            unseen += usize::from(entry == Some(Entry::UNSEEN));
            if let Some(entry) = entry {
                entry.encode(&name, &mut object);
            }
        }
        if has_rules {
            self.scanner.rules.leave();
        }
        if unseen <= total / 2 {
            self.scanner.read_ahead.push(path.clone());
        }
        let hash = Hash::of(&object);
        if !self.scanner.stored_trees.contains(&hash) {
            self.scanner.store.put_as(hash, &object)?;
            self.scanner.stored_trees.insert(hash);
        }
        Ok(hash)
    }

    fn folder(&mut self, path: &mut PathBuf, mode: u16, care: Care) -> Scanned {
        if self.is_past_ignored_limit() {
            return Ok(Some(Entry::UNSEEN));
        }
        if memchr::memchr_iter(b'/', self.scanner.rules.relative(path)).count() >= MAX_DEPTH {
            self.note(path, &format!("not looked at: it is over {MAX_DEPTH} folders deep"));
            return Ok(Some(Entry::UNSEEN));
        }
        if self.entries > MAX_ENTRIES {
            self.note(path, &format!("not looked at: the tree has over {MAX_ENTRIES} entries"));
            return Ok(Some(Entry::UNSEEN));
        }
        let listing = match self.lister.list(path) {
            Ok(listing) => listing,
            Err(error) => return Ok(self.unreadable(path, &error).then_some(Entry::UNSEEN)),
        };
        if self.ignored_limit.is_some() {
            self.ignored_entries += listing.len();
            if self.is_past_ignored_limit() {
                return Ok(Some(Entry::UNSEEN));
            }
        }
        Ok(Some(Entry { kind: Kind::Dir, mode, hash: self.tree(path, listing, care)? }))
    }

    /// Walks an ignored folder if it is small. In a large one only the `named` files are seen.
    fn ignored_folder(&mut self, path: &mut PathBuf, mode: u16, named: bool) -> Scanned {
        if !self.scanner.crowded.contains(path) {
            let before = self.ignored_entries;
            self.ignored_limit = Some(MAX_IGNORED.min(before + MAX_IGNORED_FOLDER));
            let entry = self.folder(path, mode, Care::Notice)?;
            let fits = !self.is_past_ignored_limit();
            self.ignored_limit = None;
            if fits {
                return Ok(entry);
            }
            self.ignored_entries = before;
            self.scanner.crowded.insert(path.clone());
        }
        self.note(path, "not looked at: it is ignored and has too many files");
        if named { self.folder(path, mode, Care::Skip) } else { Ok(Some(Entry::UNSEEN)) }
    }

    fn is_past_ignored_limit(&self) -> bool {
        self.ignored_limit.is_some_and(|limit| self.ignored_entries > limit)
    }

    fn file(&mut self, path: &Path, file: &Metadata, stamp: Hash, save: bool) -> Scanned {
        // A real file by a placeholder's name has content, and counts.
        if file.len() == 0 && self.scanner.transient.contains(self.scanner.rules.relative(path)) {
            return Ok(None);
        }
        if !file.is_file() && !file.is_symlink() {
            return Ok(Some(Entry::UNSEEN));
        }
        let content = if save { self.content(path, file, stamp)? } else { None };
        Ok(Some(match content {
            Some(hash) if file.is_symlink() => Entry { kind: Kind::Link, mode: 0, hash },
            Some(hash) => Entry { kind: Kind::File, mode: mode(file), hash },
            None if !save => Entry { kind: Kind::Ignored, mode: mode(file), hash: version(file) },
            None => Entry { kind: Kind::Unsaved, mode: mode(file), hash: version(file) },
        }))
    }

    fn content(&mut self, path: &Path, file: &Metadata, stamp: Hash) -> Result<Option<Hash>> {
        if file.len() > MAX_FILE_BYTES {
            self.note(path, &format!("not saved: it is larger than {} MiB", MAX_FILE_BYTES >> 20));
            return Ok(None);
        }
        let content = match self.scanner.stamps.known.get(&stamp) {
            Some(known) => *known,
            None if self.new_bytes + file.len() > MAX_NEW_BYTES => None,
            None => {
                let bytes = match read(path, file) {
                    Ok(bytes) => bytes,
                    Err(error) => {
                        self.unreadable(path, &error);
                        return Ok(None);
                    }
                };
                self.new_bytes += file.len();
                let hash = self.scanner.store.put(&bytes)?;
                if !has_settled(file, self.started) {
                    return Ok(Some(hash));
                }
                self.scanner.stamps.note_read(file.len());
                Some(hash)
            }
        };
        if content.is_none() {
            self.note(path, &format!("not saved: a save point takes {} GiB", MAX_NEW_BYTES >> 30));
        }
        self.seen.insert(stamp, content);
        Ok(content)
    }

    /// Notes the error, unless the file has merely gone meanwhile. Returns whether it is there.
    fn unreadable(&mut self, path: &Path, error: &io::Error) -> bool {
        let exists = error.kind() != ErrorKind::NotFound;
        if exists {
            self.note(path, &format!("not saved: {error}"));
        }
        exists
    }

    fn note(&mut self, path: &Path, why: &str) {
        let path = String::from_utf8_lossy(self.scanner.rules.relative(path));
        self.notes.push(format!("{} {why}", Text::line(&path, 200)).into());
    }
}

fn mode(file: &Metadata) -> u16 {
    (file.mode() & 0o7777) as u16
}

/// A file's bytes, or where a link points.
pub(super) fn read(path: &Path, file: &Metadata) -> io::Result<Vec<u8>> {
    if file.is_symlink() {
        Ok(fs::read_link(path)?.into_os_string().into_vec())
    } else {
        fs::read(path)
    }
}
