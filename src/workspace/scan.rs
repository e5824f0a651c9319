//! Walks a tree and stores what the store doesn't have yet.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::objects::Hash;
use super::rules::{Care, Rules, Visit};
use super::stamps::{Known, Stamps, has_settled, stamp, version};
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
        }
    }

    /// Returns the root's tree, and notes on what it left out.
    pub fn scan(&mut self) -> Result<(Hash, Vec<Text>)> {
        self.rules.begin_scan();
        let mut root = self.root.clone();
        let mut scan = Scan {
            seen: Known::with_capacity(self.stamps.known.len()),
            scanner: self,
            started: SystemTime::now(),
            entries: 0,
            ignored_entries: 0,
            ignored_limit: None,
            new_bytes: 0,
            notes: Vec::new(),
        };
        let listing = list(&root).map_err(cannot("read", &root))?;
        let tree = scan.tree(&mut root, listing, Care::Save)?;
        let Scan { seen, mut notes, .. } = scan;
        self.stamps.replace(seen);
        if notes.len() > MAX_NOTES {
            let more = notes.split_off(MAX_NOTES).len();
            notes.push(format!("and {more} more").into());
        }
        Ok((tree, notes))
    }
}

type Listing = Vec<(OsString, DirEntry)>;

fn list(dir: &Path) -> io::Result<Listing> {
    let named = fs::read_dir(dir)?.map(|entry| entry.map(|entry| (entry.file_name(), entry)));
    let mut listing = named.collect::<io::Result<Listing>>()?;
    listing.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(listing)
}

struct Scan<'a> {
    scanner: &'a mut Scanner,
    started: SystemTime,
    seen: Known,
    entries: usize,
    ignored_entries: usize,
    /// Inside an ignored folder: the count of `ignored_entries` at which the walk gives it up.
    ignored_limit: Option<usize>,
    new_bytes: u64,
    notes: Vec<Text>,
}

impl Scan<'_> {
    fn tree(&mut self, path: &mut PathBuf, listing: Listing, inherited: Care) -> Result<Hash> {
        self.entries += listing.len();
        let has_rules = inherited == Care::Save
            && listing.iter().any(|(name, it)| {
                name == ".gitignore" && it.file_type().is_ok_and(|it| it.is_file())
            });
        if has_rules {
            self.scanner.rules.enter(path);
        }
        let mut object = Vec::with_capacity(listing.len() * 40);
        for (name, found) in listing {
            path.push(&name);
            let is_dir = found.file_type().is_ok_and(|kind| kind.is_dir());
            let visit = Visit { path, name: &name, is_dir, inherited };
            let rules = &mut self.scanner.rules;
            let care = rules.care(&visit);
            let tracked = care != Care::Save && rules.is_tracked(&visit);
            let watched = care != Care::Save && rules.is_watched(&visit);
            let entry = match (care, is_dir) {
                (Care::Skip, _) if !tracked && !watched => Some(Entry::UNSEEN),
                (Care::Notice, true) if inherited == Care::Save => {
                    self.ignored_folder(path, &found, tracked || watched)?
                }
                (_, true) => self.folder(path, &found, care)?,
                (_, false) => self.file(path, &found, care == Care::Save || tracked)?,
            };
            path.pop();
            if let Some(entry) = entry {
                entry.encode(&name, &mut object);
            }
        }
        if has_rules {
            self.scanner.rules.leave();
        }
        let hash = Hash::of(&object);
        if !self.scanner.stored_trees.contains(&hash) {
            self.scanner.store.put_as(hash, &object)?;
            self.scanner.stored_trees.insert(hash);
        }
        Ok(hash)
    }

    fn folder(
        &mut self,
        path: &mut PathBuf,
        found: &DirEntry,
        care: Care,
    ) -> Result<Option<Entry>> {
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
        let (mode, listing) = match found.metadata().and_then(|it| Ok((mode(&it), list(path)?))) {
            Ok(read) => read,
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
    fn ignored_folder(
        &mut self,
        path: &mut PathBuf,
        found: &DirEntry,
        named: bool,
    ) -> Result<Option<Entry>> {
        if !self.scanner.crowded.contains(path) {
            let before = self.ignored_entries;
            self.ignored_limit = Some(MAX_IGNORED.min(before + MAX_IGNORED_FOLDER));
            let entry = self.folder(path, found, Care::Notice)?;
            let fits = !self.is_past_ignored_limit();
            self.ignored_limit = None;
            if fits {
                return Ok(entry);
            }
            self.ignored_entries = before;
            self.scanner.crowded.insert(path.clone());
        }
        self.note(path, "not looked at: it is ignored and has too many files");
        if named { self.folder(path, found, Care::Skip) } else { Ok(Some(Entry::UNSEEN)) }
    }

    fn is_past_ignored_limit(&self) -> bool {
        self.ignored_limit.is_some_and(|limit| self.ignored_entries > limit)
    }

    fn file(&mut self, path: &Path, found: &DirEntry, save: bool) -> Result<Option<Entry>> {
        let file = match found.metadata() {
            Ok(file) => file,
            Err(error) => return Ok(self.unreadable(path, &error).then_some(Entry::UNSEEN)),
        };
        // A real file by a placeholder's name has content, and counts.
        if file.len() == 0 && self.scanner.transient.contains(self.scanner.rules.relative(path)) {
            return Ok(None);
        }
        if !file.is_file() && !file.is_symlink() {
            return Ok(Some(Entry::UNSEEN));
        }
        let content = if save { self.content(path, &file)? } else { None };
        Ok(Some(match content {
            Some(hash) if file.is_symlink() => Entry { kind: Kind::Link, mode: 0, hash },
            Some(hash) => Entry { kind: Kind::File, mode: mode(&file), hash },
            None if !save => Entry { kind: Kind::Ignored, mode: mode(&file), hash: version(&file) },
            None => Entry { kind: Kind::Unsaved, mode: mode(&file), hash: version(&file) },
        }))
    }

    fn content(&mut self, path: &Path, file: &Metadata) -> Result<Option<Hash>> {
        if file.len() > MAX_FILE_BYTES {
            self.note(path, &format!("not saved: it is larger than {} MiB", MAX_FILE_BYTES >> 20));
            return Ok(None);
        }
        let stamp = stamp(file);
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
