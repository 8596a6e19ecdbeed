//! Reports on their way to a server. Each is a file until the server has it, and any later `exec` sends what
//! earlier ones left. Sending one twice does no harm.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Result, bail};
use model::report::Report;
use parking_lot::Mutex;
use reqwest::StatusCode;
use reqwest::blocking::Client;
use sha2::{Digest, Sha256};

use super::Destination;
use crate::commands::client::Server;

/// Past this, reports are spooled without their logs.
const SPOOL_BYTES: u64 = 1 << 30;
const BATCH_BYTES: usize = 4 << 20;
const BATCH_REPORTS: usize = 1000;

/// Unlike a server that is down, this will not pass by itself.
#[derive(Debug, thiserror::Error)]
#[error("RUNBOARD_TOKEN {0}. Make one on the server with `runboard token create cron --scope report`")]
pub struct BadToken(&'static str);

pub struct Spool {
    server: Server,
    folder: Option<PathBuf>,
    client: OnceLock<reqwest::Result<Client>>,
    /// Reports that could not be written to the folder.
    unsaved: Mutex<Vec<Vec<u8>>>,
}

impl Spool {
    pub(super) fn new(Destination { server, spool }: Destination) -> Self {
        // One folder for each server, so that one server's reports never go to another.
        let usual = || {
            Some(
                dirs::state_dir()
                    .or_else(dirs::data_local_dir)?
                    .join("runboard/spool")
                    .join(hex::encode(&Sha256::digest(&server.url)[..8])),
            )
        };
        Self { folder: spool.or_else(usual), server, client: OnceLock::new(), unsaved: Mutex::default() }
    }

    pub fn put(&self, mut report: Report) {
        let has_log = report.captured.as_ref().is_some_and(|log| !log.chunks.is_empty());
        if has_log
            && self.files().iter().filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum::<u64>()
                > SPOOL_BYTES
        {
            report.captured = None;
        }
        let json = serde_json::to_vec(&report).expect("a report is plain data");
        if self.save(&json, report.finished_at.is_some()).is_err() {
            self.unsaved.lock().push(json);
        }
    }

    fn save(&self, json: &[u8], durably: bool) -> io::Result<()> {
        let folder = self.folder.as_ref().ok_or(io::ErrorKind::NotFound)?;
        runner::make_private_folder(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(json)?;
        durably.then(|| file.as_file().sync_data()).transpose()?;
        // These names sort by time.
        Ok(file.persist(folder.join(format!("{}.report", uuid::Uuid::now_v7()))).map(drop)?)
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = self.folder.iter().flat_map(fs::read_dir).flatten().flatten();
        let mut files: Vec<_> = entries
            .map(|entry| entry.path())
            .filter(|file| file.extension().is_some_and(|found| found == "report"))
            .collect();
        files.sort();
        files
    }

    /// Sends all that waits, oldest first, and says how many reports that was.
    pub fn send(&self) -> Result<usize> {
        let (mut files, mut sent) = (self.files().into_iter().peekable(), 0);
        while files.peek().is_some() {
            let (mut batch, mut reports, mut bytes) = (Vec::new(), Vec::new(), 0);
            while let Some(file) = files.next_if(|_| bytes < BATCH_BYTES && batch.len() < BATCH_REPORTS) {
                // Gone if another `exec` has sent it; damaged if the power failed as it was written.
                match fs::read(&file) {
                    Ok(json) if serde_json::from_slice::<serde::de::IgnoredAny>(&json).is_ok() => {
                        bytes += json.len();
                        reports.push(json);
                        batch.push(file);
                    }
                    _ => _ = fs::rename(&file, file.with_extension("refused")),
                }
            }
            let refused = self.post(&reports)?;
            for (index, file) in batch.iter().enumerate() {
                _ = if refused.contains(&index) {
                    fs::rename(file, file.with_extension("refused"))
                } else {
                    fs::remove_file(file)
                };
            }
            sent += batch.len() - refused.len();
        }
        while let Some(report) = { self.unsaved.lock().first().cloned() } {
            sent += 1 - self.post(&[report])?.len();
            self.unsaved.lock().remove(0);
        }
        Ok(sent)
    }

    /// Gives the positions of the reports that the server will never take.
    fn post(&self, reports: &[Vec<u8>]) -> Result<Vec<usize>> {
        let token = self.server.token.as_deref().ok_or(BadToken("is not set"))?;
        let client =
            self.client.get_or_init(|| self.server.connect()).as_ref().map_err(|error| anyhow::anyhow!("{error}"))?;
        let request = client
            .post(format!("{}/api/v1/reports", self.server.url))
            .bearer_auth(token.trim())
            .header("Content-Type", "application/json");
        let response = request.body([b"[", &reports.join(&b',')[..], b"]"].concat()).send()?;
        let (status, answer) = (response.status(), response.bytes()?);
        // Only Runboard's own receipt counts, not a proxy's "200 OK" with a sign-in page.
        match serde_json::from_slice::<crate::api::Receipt>(&answer) {
            Ok(receipt) => Ok(receipt.rejected.into_iter().map(|rejection| rejection.index).collect()),
            Err(_) if status == StatusCode::UNAUTHORIZED => bail!(BadToken("is not accepted")),
            Err(_) if status == StatusCode::FORBIDDEN => bail!(BadToken("may not report")),
            Err(_) => bail!("{} answered {status}", self.server.url),
        }
    }
}
