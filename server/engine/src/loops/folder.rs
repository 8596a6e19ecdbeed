//! Keeps the stored definitions in step with a folder of job files.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use model::Result;
use model::job::{FileProblem, JobFolder};
use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::Engine;
use crate::job_file::{self, is_job_file};

/// Catches what file events miss: network drives, and folders swapped by a link.
const POLL: Duration = Duration::from_secs(15);
/// Editors save in several steps, and the file may be missing between them.
const SETTLE: Duration = Duration::from_millis(250);

pub struct Folder {
    engine: Engine,
    path: PathBuf,
    /// Each file with its inode, size and time of change, as last applied.
    applied: Option<Vec<(PathBuf, Option<[i64; 4]>)>>,
}

impl Folder {
    /// `path` is absolute: it is the origin of the jobs, and where their steps run.
    pub fn new(engine: Engine, path: PathBuf) -> Self {
        Self { engine, path, applied: None }
    }

    pub fn path(&self) -> &std::path::Path {
        &self.path
    }

    /// Applies the folder if its files have changed.
    pub async fn load(&mut self) -> Result<()> {
        let (path, applied) = (self.path.clone(), self.applied.clone());
        let read_if_changed = move || -> std::io::Result<_> {
            let paths = job_file::list(&path)?;
            let stamp = |path: &PathBuf| {
                path.metadata()
                    .ok()
                    .map(|file| [file.ino() as i64, file.size() as i64, file.ctime(), file.ctime_nsec()])
            };
            let stamps = Some(paths.iter().map(|path| (path.clone(), stamp(path))).collect());
            Ok((stamps != applied).then(|| (job_file::read_all(&paths), stamps)))
        };
        let origin = self.path.display().to_string();
        let problems = match runner::sized_work(usize::MAX, read_if_changed).await {
            Ok(None) => return Ok(()),
            Ok(Some((files, stamps))) => {
                let problems = files.iter().filter_map(|file| file.definition.clone().err()).flatten().collect();
                self.engine.apply_definitions(&origin, files).await?;
                self.applied = stamps;
                problems
            }
            // An unreadable folder is not an empty one: its jobs go on.
            Err(error) => {
                self.applied = None;
                vec![FileProblem {
                    file: origin.clone(),
                    place: None,
                    message: format!("the folder cannot be read: {error}"),
                }]
            }
        };
        let folder = JobFolder { path: origin, problems };
        let mut shown = self.engine.0.job_folder.lock();
        if *shown != folder {
            folder
                .problems
                .iter()
                .filter(|problem| !shown.problems.contains(problem))
                .for_each(|problem| tracing::warn!("{problem}"));
            *shown = folder;
            self.engine.0.signals.viewers.send_modify(|changes| changes.pages += 1);
        }
        Ok(())
    }

    pub async fn watch(mut self) {
        let changed = Arc::new(Notify::new());
        let wake = changed.clone();
        let on_event = move |event: notify::Result<notify::Event>| {
            if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(|path| is_job_file(path))) {
                wake.notify_one();
            }
        };
        let _watcher = notify::recommended_watcher(on_event)
            .and_then(|mut watcher| watcher.watch(&self.path, RecursiveMode::NonRecursive).map(|()| watcher))
            .inspect_err(|error| tracing::warn!("Changes to job files will take up to {POLL:?} to apply: {error}"));
        loop {
            if let Err(error) = self.load().await {
                tracing::warn!("The job files could not be applied. {error}");
            }
            _ = tokio::time::timeout(POLL, changed.notified()).await;
            while tokio::time::timeout(SETTLE, changed.notified()).await.is_ok() {}
        }
    }
}
