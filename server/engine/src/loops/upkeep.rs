//! Notes heartbeats and runs that lack a slot, measures the disk, and clears out what has expired.

use std::time::Duration;

use async_trait::async_trait;
use model::retention::Disk;
use model::time::{HOUR, MINUTE, SECOND};
use model::{Result, Timestamp};
use store::tasks::{self, Chore, Note};

use crate::Engine;
use crate::dispatch::Waits;
use crate::writer::{Ledger, Write};

const POLL: Duration = Duration::from_secs(3);
/// A shorter wait is only a queue at work.
const STARVED_MS: i64 = 5 * SECOND;
const RUNS_PER_TICK: usize = 500;

impl Engine {
    pub async fn run_upkeep(self) {
        let (mut hour, mut minute) = (Timestamp::MIN, Timestamp::MIN);
        loop {
            self.0.imports.forget_old(self.now());
            let is_new_hour = std::mem::replace(&mut hour, self.now().floor(HOUR)) != hour;
            let is_new_minute = std::mem::replace(&mut minute, self.now().floor(MINUTE)) != minute;
            let disk = if is_new_minute { self.measure_disk().await.ok() } else { None };
            let expired = if is_new_hour { self.write(Expire(disk.map(|disk| disk.used_bytes))).await } else { Ok(()) };
            if let Err(error) = expired.and(self.tick_notes().await) {
                tracing::warn!("Upkeep failed. {error}");
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub(crate) async fn measure_disk(&self) -> Result<Disk> {
        let disk = store::retention::disk(&self.0.db, self.now()).await?;
        let before = std::mem::replace(&mut *self.0.disk.lock(), disk.clone());
        if let (None, Some(warning)) = (before.warning(), disk.warning()) {
            tracing::warn!("{warning}");
        }
        Ok(disk)
    }

    pub async fn tick_notes(&self) -> Result<()> {
        let (mut conn, now) = (self.0.db.read().await?, self.now());
        let mut notes = tasks::heartbeats_due(&mut conn, now).await?;
        let starved = tasks::starved(&mut conn, now - STARVED_MS, RUNS_PER_TICK).await?;
        if !starved.is_empty() {
            let waits = Waits::read(&mut conn, self).await?;
            let starved = crate::cases::monitor::load(&mut conn, &waits, &starved).await?;
            notes.extend(
                starved
                    .into_iter()
                    .filter_map(|active| Some(Note::no_resources(active.run.id, active.wait?.to_string()))),
            );
        }
        drop(conn);
        if notes.is_empty() { Ok(()) } else { self.write(Notes(notes)).await }
    }
}

struct Notes(Vec<Note>);

#[async_trait]
impl Write for Notes {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.check_space()?;
        let now = ledger.now;
        tasks::note(ledger.tx(), &self.0, now).await
    }
}

/// It also notes the database's size.
struct Expire(Option<i64>);

#[async_trait]
impl Write for Expire {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let now = ledger.now;
        if let Some(bytes) = self.0 {
            store::retention::note_disk_use(ledger.tx(), bytes, now).await?;
        }
        store::clusters::forget_agents(ledger.tx(), now - model::time::DAY).await?;
        let count = store::credentials::delete_expired(ledger.tx(), now).await?;
        ledger.did(Chore::EXPIRE, Some(count)).await
    }
}
