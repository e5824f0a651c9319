//! Work in flight. Each kernel lists its own in one file, which counts while the kernel locks it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::route::Flight;
use crate::store::file::create_private_dir;

pub struct Ledger {
    dir: PathBuf,
    own_file: PathBuf,
    own: Mutex<Own>,
}

#[derive(Default)]
struct Own {
    file: Option<File>,
    length: usize,
    flights: BTreeMap<u64, Flight>,
    claims: u64,
}

/// One attempt's place in the ledger.
pub struct Claim {
    ledger: Arc<Ledger>,
    key: u64,
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut own = self.ledger.own();
        own.flights.remove(&self.key);
        let _ = self.ledger.publish(&mut own);
    }
}

impl Ledger {
    pub fn new(dir: PathBuf) -> Self {
        let own_file = dir.join(format!("{}-{:08x}.json", std::process::id(), fastrand::u32(..)));
        Self { dir, own_file, own: Mutex::default() }
    }

    fn own(&self) -> MutexGuard<'_, Own> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn claim(self: &Arc<Self>, flight: Flight) -> Claim {
        let mut own = self.own();
        own.claims += 1;
        let key = own.claims;
        own.flights.insert(key, flight);
        let _ = self.publish(&mut own);
        Claim { ledger: self.clone(), key }
    }

    fn publish(&self, own: &mut Own) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(&own.flights.values().collect::<Vec<_>>())?;
        // Padding covers a longer list, so that one write does it all.
        own.length = own.length.max(bytes.len());
        bytes.resize(own.length, b' ');
        let file = match &own.file {
            Some(file) => file,
            None => own.file.insert(self.create()?),
        };
        file.write_all_at(&bytes, 0)
    }

    /// The file gets its name once it is locked, so that nobody takes it for a dead kernel's.
    fn create(&self) -> io::Result<File> {
        create_private_dir(&self.dir)?;
        let file = tempfile::NamedTempFile::new_in(&self.dir)?;
        file.as_file().lock()?;
        Ok(file.persist(&self.own_file)?)
    }

    pub fn flights(&self) -> Vec<Flight> {
        let mut flights: Vec<Flight> = self.own().flights.values().cloned().collect();
        for path in fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|e| e.path()) {
            if path != self.own_file && path.extension().is_some_and(|end| end == "json") {
                flights.extend(read_living(&path).unwrap_or_default());
            }
        }
        flights
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        if self.own().file.is_some() {
            let _ = fs::remove_file(&self.own_file);
        }
    }
}

fn read_living(path: &Path) -> Option<Vec<Flight>> {
    let mut file = File::open(path).ok()?;
    if file.try_lock_shared().is_ok() {
        let _ = fs::remove_file(path);
        return None;
    }
    // A read can cross a write.
    (0..3).find_map(|_| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).ok()?;
        serde_json::from_slice(&bytes).ok()
    })
}
