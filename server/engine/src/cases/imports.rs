//! Importing a file: it is uploaded, read for a preview, and stored once someone says so. Until then it is only on this
//! server, and a restart forgets it; importing it again adds nothing twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures_util::{Stream, StreamExt};
use model::areas::Jobs;
use model::import::{Import, ImportFormat, ImportOptions, ImportStage, Preview};
use model::time::HOUR;
use model::traffic::Traffic;
use model::watched::WatchedUpdate;
use model::{Error, Result, Timestamp};
use parking_lot::Mutex;
use sources::import::{History, Upload, Zones};
use tempfile::TempPath;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use crate::access::Deed;
use crate::calendar::Zone;
use crate::crontab::Crontab;
use crate::{Engine, Session};
use model::access::Permission;

const MOST_BYTES: u64 = 4 << 30;
const MOST_OPEN: usize = 8;
const KEPT_MS: i64 = HOUR;
/// In runs and steps. Other writes wait for no more than one batch.
const BATCH_WEIGHT: usize = 4000;

pub(crate) struct Imports {
    folder: PathBuf,
    all: Mutex<HashMap<String, Entry>>,
}

struct Entry {
    import: Import,
    bytes_read: Arc<AtomicU64>,
    changed_at: Timestamp,
    ready: Option<Ready>,
}

enum Ready {
    History(Box<dyn History>, TempPath),
    Crontab(Crontab),
}

impl Imports {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, all: Mutex::default() }
    }

    pub fn get(&self, id: &str) -> Result<Import> {
        self.with(id, |entry| Import { bytes_done: entry.bytes_read.load(Ordering::Relaxed), ..entry.import.clone() })
    }

    fn with<T>(&self, id: &str, change: impl FnOnce(&mut Entry) -> T) -> Result<T> {
        let gone = || {
            Error::NotFound("This server has no such import. Upload the file again; nothing is imported twice.".into())
        };
        self.all.lock().get_mut(id).map(change).ok_or_else(gone)
    }

    /// With their files.
    pub fn forget_old(&self, now: Timestamp) {
        let is_at_work = |entry: &Entry| matches!(entry.import.stage, ImportStage::Reading | ImportStage::Importing);
        self.all.lock().retain(|_, entry| is_at_work(entry) || now.since(entry.changed_at) < KEPT_MS);
    }

    async fn receive(
        &self,
        mut pieces: impl Stream<Item = Result<impl AsRef<[u8]>>> + Unpin,
    ) -> Result<(TempPath, u64)> {
        let unsaved =
            |error: std::io::Error| Error::Unavailable(format!("The file could not be saved on the server: {error}."));
        let (file, path) = tempfile::NamedTempFile::new_in(&self.folder).map_err(unsaved)?.into_parts();
        let (mut file, mut bytes) = (tokio::fs::File::from_std(file), 0);
        while let Some(piece) = pieces.next().await {
            let piece = piece?;
            bytes += piece.as_ref().len() as u64;
            if bytes > MOST_BYTES {
                return Err(Error::invalid("A file may be at most 4 GiB. Import it in parts."));
            }
            file.write_all(piece.as_ref()).await.map_err(unsaved)?;
        }
        file.flush().await.map_err(unsaved).map(|()| (path, bytes))
    }
}

fn survey(
    format: ImportFormat,
    options: &ImportOptions,
    path: TempPath,
    bytes_read: &AtomicU64,
    job_folder: &str,
) -> Result<(Preview, Ready)> {
    let file = Upload { path: &path, bytes_read };
    if format == ImportFormat::Crontab {
        let crontab = Crontab::read(&file.text()?, options, Path::new(job_folder))?;
        return Ok((crontab.preview.clone(), Ready::Crontab(crontab)));
    }
    let usual =
        if options.zone.trim().is_empty() { Zone::UTC } else { Zone::named(&options.zone).map_err(Error::Invalid)? };
    let zones = Zones { usual: Arc::new(usual), named: |name| Some(Box::new(Zone::named(name).ok()?)) };
    sources::import::survey(format, &file, zones).map(|(preview, history)| (preview, Ready::History(history, path)))
}

async fn in_background<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let fault = |_| Err(Error::Conflict("Runboard hit a fault of its own; the server's log has the details.".into()));
    tokio::task::spawn_blocking(work).await.unwrap_or_else(fault)
}

impl Session {
    /// Returns once the file is here. Its preview is made in the background.
    pub async fn upload(
        &self,
        format: ImportFormat,
        options: ImportOptions,
        file: impl Stream<Item = Result<impl AsRef<[u8]>>> + Unpin,
    ) -> Result<Import> {
        self.need(Permission::Admin)?;
        let (engine, imports, job_folder) = (self.engine.clone(), &self.engine.0.imports, self.job_folder().path);
        {
            let mut all = imports.all.lock();
            // A preview that nobody went on with makes way.
            let open = all.iter().filter(|(_, entry)| entry.import.stage < ImportStage::Done);
            if open.clone().count() >= MOST_OPEN {
                let oldest = open
                    .filter(|(_, entry)| entry.ready.is_some())
                    .min_by_key(|(_, entry)| entry.changed_at)
                    .ok_or(Error::Busy)?
                    .0
                    .clone();
                all.remove(&oldest);
            }
        }
        let (path, bytes) = imports.receive(file).await?;
        let (id, bytes_read) = (uuid::Uuid::new_v4().to_string(), Arc::<AtomicU64>::default());
        let import = Import {
            id: id.clone(),
            format,
            stage: ImportStage::Reading,
            bytes,
            bytes_done: 0,
            preview: None,
            added: 0,
            error: None,
        };
        imports.all.lock().insert(
            id.clone(),
            Entry { import: import.clone(), bytes_read: bytes_read.clone(), changed_at: self.now(), ready: None },
        );
        tokio::spawn(async move {
            let surveyed = in_background(move || survey(format, &options, path, &bytes_read, &job_folder)).await;
            engine.end_stage(&id, surveyed, |entry, (preview, ready)| {
                (entry.import.stage, entry.import.preview, entry.ready) =
                    (ImportStage::Ready, Some(preview), Some(ready));
            });
        });
        Ok(import)
    }

    /// It goes on in the background. Asking again does nothing more.
    pub async fn begin_import(&self, id: &str) -> Result<Import> {
        let Import { format, preview, .. } = model::areas::Sources::import(self, id)?;
        let jobs = preview.map(|preview| preview.job_names.join(", ")).unwrap_or_default();
        self.begins(Deed::admin("import.begin", format).with(jobs)).await?;
        let (engine, imports, id_of_task) = (self.engine.clone(), &self.engine.0.imports, id.to_owned());
        let take = |entry: &mut Entry| match (entry.ready.take(), entry.import.stage) {
            (Some(ready), _) => {
                entry.import.stage = ImportStage::Importing;
                entry.bytes_read.store(0, Ordering::Relaxed);
                Ok(Some((ready, entry.bytes_read.clone())))
            }
            (_, ImportStage::Reading) => Err(Error::Conflict("Its preview is not ready yet.".into())),
            _ => Ok(None),
        };
        if let Some((ready, bytes_read)) = imports.with(id, take)?? {
            tokio::spawn(async move {
                let added = engine.store_import(ready, bytes_read).await;
                engine.end_stage(&id_of_task, added, |entry, added| {
                    (entry.import.stage, entry.import.added) = (ImportStage::Done, added as i64);
                    engine.note(
                        sources::import::KIND.guide.word,
                        "",
                        Traffic::events(
                            entry.import.preview.as_ref().map_or(0, |preview| preview.entries as usize),
                            engine.now(),
                        ),
                    );
                });
            });
        }
        imports.get(id)
    }
}

impl Engine {
    fn end_stage<T>(&self, id: &str, result: Result<T>, go_on: impl FnOnce(&mut Entry, T)) {
        _ = self.0.imports.with(id, |entry| {
            entry.changed_at = self.now();
            match result {
                Ok(result) => go_on(entry, result),
                Err(error) => {
                    (entry.import.stage, entry.import.error) = (ImportStage::Failed, Some(error.to_string()));
                    self.note(sources::import::KIND.guide.word, "", Traffic::refusal(&error.to_string(), self.now()));
                }
            }
        });
    }

    /// Says how many runs or files are new.
    async fn store_import(&self, ready: Ready, bytes_read: Arc<AtomicU64>) -> Result<usize> {
        let (history, path) = match ready {
            Ready::History(history, path) => (history, path),
            Ready::Crontab(crontab) => {
                return in_background(move || {
                    crontab
                        .write()
                        .map_err(|error| Error::Conflict(format!("The job folder cannot be written to: {error}.")))
                })
                .await;
            }
        };
        let (batches, mut waiting) = mpsc::channel::<Vec<WatchedUpdate>>(1);
        let read = in_background(move || {
            let (mut batch, mut weight, stopped) = (Vec::new(), 0, |_| Error::Busy);
            history.read(&Upload { path: &path, bytes_read: &bytes_read }, &mut |watched| {
                weight += 1 + watched.update.steps.len();
                batch.push(watched);
                if weight < BATCH_WEIGHT {
                    return Ok(());
                }
                weight = 0;
                batches.blocking_send(std::mem::take(&mut batch)).map_err(stopped)
            })?;
            batches.blocking_send(batch).map_err(stopped)
        });
        let store = async move {
            let mut added = 0;
            while let Some(batch) = waiting.recv().await {
                added +=
                    self.merge_patiently(batch).await?.into_iter().flatten().filter(|merged| merged.is_new).count();
            }
            Ok(added)
        };
        let (added, read): (Result<usize>, _) = tokio::join!(store, read);
        added.and_then(|added| read.map(|()| added))
    }
}
