//! Lets the writers of different runs notice that they shared a directory.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::{Home, file};

/// One writer at work. Each holds a shared lock on its directory's file, and adds a byte to it.
pub struct Presence {
    lock: file::Locked,
    earlier_arrivals: u64,
    found_company: bool,
}

impl Presence {
    pub fn announce(home: &Home, workdir: &Path) -> io::Result<Self> {
        let dir = home.path().join("inflight/writers");
        file::create_private_dir(&dir)?;
        let name = blake3::hash(workdir.as_os_str().as_encoded_bytes()).to_hex();
        let mut file = File::options().append(true).create(true).open(dir.join(&name[..16]))?;
        let (earlier_arrivals, found_company) = (file.metadata()?.len(), file.try_lock().is_err());
        file.lock_shared()?;
        file.write_all(b".")?;
        Ok(Self { lock: file::Locked(file), earlier_arrivals, found_company })
    }

    pub fn had_company(&self) -> bool {
        let has_grown = |file: std::fs::Metadata| file.len() > self.earlier_arrivals + 1;
        self.found_company || self.lock.0.metadata().is_ok_and(has_grown)
    }
}
