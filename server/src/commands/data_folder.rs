//! The folder in which a server or an agent keeps its own files.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result};

/// Held for one process until this is dropped.
pub struct DataFolder {
    /// Stays the same for as long as the folder does.
    pub agent_name: String,
    _lock: File,
}

/// `None` if another process has the lock.
pub fn lock(path: &Path) -> std::io::Result<Option<File>> {
    let file = File::options().read(true).append(true).create(true).open(path)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        locked => Ok(locked.map(|()| Some(file))?),
    }
}

impl DataFolder {
    pub fn claim(folder: &Path) -> Result<Self> {
        let unusable = || format!("could not use the data folder {}", folder.display());
        runner::make_private_folder(folder).with_context(unusable)?;
        let taken = || format!("another Runboard is using {}. Stop it, or pass another --data.", folder.display());
        let mut file = lock(&folder.join("agent-name")).with_context(unusable)?.with_context(taken)?;
        let mut name = String::new();
        file.read_to_string(&mut name)?;
        if name.is_empty() {
            // Machines may share a host name.
            name = format!("{}-{:06x}", super::host_name(), fastrand::u32(..1 << 24));
            file.write_all(name.as_bytes()).and_then(|()| file.sync_all()).with_context(unusable)?;
        }
        Ok(Self { agent_name: name.trim().to_owned(), _lock: file })
    }
}
