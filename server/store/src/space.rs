//! Whether the database's disk is full. Beside a SQLite file some space is kept in reserve, and given up when the rest
//! runs out, so that runs can still be cancelled and settled.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use model::Error;
use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};

const RESERVE_BYTES: u64 = 16 << 20;
const LEAST_FREE_BYTES: u64 = 2 << 20;
const LEAST_FREE_INODES: u64 = 16;
const AFTER_FAILURE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Space {
    reserve: Option<File>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    has_reserve: bool,
    /// When the database last said that it had no space.
    failed_at: Option<Instant>,
}

impl Space {
    pub fn with_reserve(file: &Path) -> io::Result<Self> {
        Ok(Self { reserve: Some(File::create(file)?), state: Mutex::default() })
    }

    pub fn note(&self, error: &Error) {
        let says_so = ["No space left on device", "disk is full"].iter().any(|words| error.to_string().contains(words));
        if says_so {
            self.state.lock().failed_at = Some(Instant::now());
        }
    }

    /// Also gives up the reserve, or takes it back.
    pub fn is_short(&self) -> bool {
        let mut state = self.state.lock();
        let has_failed = state.failed_at.is_some_and(|at| at.elapsed() < AFTER_FAILURE);
        // Some file systems give no figures.
        let Some((file, disk)) =
            self.reserve.as_ref().and_then(|file| Some((file, fstatvfs(file).ok().filter(|disk| disk.f_blocks > 0)?)))
        else {
            return has_failed;
        };
        let (free, size) = (disk.f_bavail * disk.f_frsize, RESERVE_BYTES.min(disk.f_blocks * disk.f_frsize / 8));
        if free < LEAST_FREE_BYTES || (disk.f_files > 0 && disk.f_favail < LEAST_FREE_INODES) {
            if std::mem::take(&mut state.has_reserve) {
                tracing::warn!("The disk is full. No new work is taken until there is space again.");
                _ = file.set_len(0);
            }
        } else if !state.has_reserve && free > size + 2 * LEAST_FREE_BYTES {
            // One that cannot set space aside goes without.
            _ = fallocate(file, FallocateFlags::empty(), 0, size);
            state.has_reserve = true;
        }
        has_failed || !state.has_reserve
    }
}
