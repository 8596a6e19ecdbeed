//! Reports that wait on disk for a server, in order for each attempt. They outlive the agent's process.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::path::PathBuf;

use model::RunId;
use model::agent::Attempt;
use parking_lot::Mutex;

/// Past this, steps wait for their logs to be taken.
const MOST_BYTES: u64 = 1 << 30;

pub(super) struct Spool {
    folder: PathBuf,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// The number and size of each file.
    waiting: BTreeMap<Attempt, VecDeque<(i64, u64)>>,
    bytes: u64,
    last_number: i64,
}

impl Index {
    fn add(&mut self, attempt: Attempt, number: i64, bytes: u64) {
        self.waiting.entry(attempt).or_default().push_back((number, bytes));
        self.bytes += bytes;
        self.last_number = self.last_number.max(number);
    }
}

impl Spool {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        crate::make_private_folder(&folder)?;
        let (mut found, mut index) = (Vec::new(), Index::default());
        for entry in std::fs::read_dir(&folder)? {
            let (entry, numbers) =
                (entry?, |name: &str| name.split('-').map(|part| part.parse().ok()).collect::<Option<Vec<i64>>>());
            if let Some(&[number, run, attempt]) =
                entry.file_name().to_str().and_then(|name| numbers(name.strip_suffix(".json")?)).as_deref()
            {
                found.push((number, Attempt { run: RunId(run), number: attempt }, entry.metadata()?.len()));
            }
        }
        found.sort();
        found.into_iter().for_each(|(number, attempt, bytes)| index.add(attempt, number, bytes));
        Ok(Self { folder, index: Mutex::new(index) })
    }

    fn path(&self, attempt: Attempt, number: i64) -> PathBuf {
        self.folder.join(format!("{number}-{}-{}.json", attempt.run, attempt.number))
    }

    pub fn holds(&self, attempt: Attempt) -> bool {
        self.index.lock().waiting.contains_key(&attempt)
    }

    pub fn attempts(&self) -> Vec<Attempt> {
        self.index.lock().waiting.keys().copied().collect()
    }

    /// Returns once it is on disk.
    pub fn push(&self, attempt: Attempt, report: &[u8]) -> io::Result<()> {
        let number = {
            let mut index = self.index.lock();
            if index.bytes > MOST_BYTES {
                return Err(io::Error::other("the spool is over 1 GiB"));
            }
            index.last_number += 1;
            index.last_number
        };
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(report)?;
        file.as_file().sync_data()?;
        file.persist(self.path(attempt, number))?;
        std::fs::File::open(&self.folder)?.sync_all()?;
        self.index.lock().add(attempt, number, report.len() as u64);
        Ok(())
    }

    pub fn oldest(&self, attempt: Attempt) -> Option<PathBuf> {
        Some(self.path(attempt, self.index.lock().waiting.get(&attempt)?.front()?.0))
    }

    pub fn remove_oldest(&self, attempt: Attempt) {
        let mut index = self.index.lock();
        if let Some((number, bytes)) = index.waiting.get_mut(&attempt).and_then(VecDeque::pop_front) {
            index.bytes -= bytes;
            // One that stays is sent again at the next start, which does no harm.
            _ = std::fs::remove_file(self.path(attempt, number));
        }
        index.waiting.retain(|_, files| !files.is_empty());
    }
}
