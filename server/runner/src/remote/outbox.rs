//! Gets reports to the server: at once if it can, and otherwise by way of the spool.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use model::agent::Attempt;
use model::log::{HEAD_BYTES, LogUpdate};
use model::report::RunUpdate;
use model::{Error, Result};
use parking_lot::Mutex;

use super::json;
use super::link::Link;
use super::spool::Spool;

/// A part then stays under the 1 MiB that proxies allow by default, unless it is one large output.
const LOG_BYTES_PER_PART: i64 = 512 << 10;
const STEPS_PER_PART: usize = 500;
/// Between spooled reports of a run, so that the spool empties faster than it fills.
pub(super) const SPOOL_PACE: Duration = Duration::from_millis(500);

pub(super) struct Outbox {
    pub link: Link,
    pub spool: Spool,
    /// Reports then go straight to the spool.
    pub is_cut_off: AtomicBool,
    /// The attempts whose spooled reports are on their way.
    sending: Mutex<HashSet<Attempt>>,
}

impl Outbox {
    pub fn new(link: Link, spool: Spool) -> Arc<Self> {
        Arc::new(Self { link, spool, is_cut_off: AtomicBool::new(false), sending: Mutex::default() })
    }

    pub async fn put(self: &Arc<Self>, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()> {
        let is_last = update.is_last();
        let is_flood = update.log.chunks.iter().any(|chunk| chunk.place.is_some_and(|place| place.bytes > HEAD_BYTES));
        let size = if update.outputs.is_empty() && update.log.chunks.len() < 2 { 0 } else { usize::MAX };
        let mut parts = crate::sized_work(size, move || parts_of(attempt, &update)).await;
        while !self.spool.holds(attempt)
            && !self.is_cut_off.load(Ordering::Relaxed)
            && self.send(attempt, parts[0].clone()).await.is_ok()
        {
            parts.remove(0);
            if parts.is_empty() {
                return Ok(());
            }
        }
        if is_flood && !is_last {
            // Only its tail will be kept, and the run holds on to that.
            return Err(Error::Unavailable("The server is out of reach.".into()));
        }
        let outbox = self.clone();
        let kept =
            crate::sized_work(usize::MAX, move || parts.iter().try_for_each(|part| outbox.spool.push(attempt, part)));
        kept.await.map_err(|error| {
            Error::Unavailable(format!("The server is out of reach, and the spool failed: {error}"))
        })?;
        tokio::time::sleep(if is_last { Duration::ZERO } else { SPOOL_PACE }).await;
        Ok(())
    }

    /// In the background, and each attempt by itself: a large upload must hold up no heartbeat and no other run.
    pub fn send_spooled(self: &Arc<Self>) {
        for attempt in self.spool.attempts().into_iter().filter(|attempt| self.sending.lock().insert(*attempt)) {
            let outbox = self.clone();
            tokio::spawn(async move {
                // After a failure, the next check-in that is answered starts it again.
                _ = outbox.send_in_order(attempt).await;
                outbox.sending.lock().remove(&attempt);
            });
        }
    }

    async fn send_in_order(&self, attempt: Attempt) -> Result<()> {
        while let Some(file) = self.spool.oldest(attempt) {
            match tokio::fs::read(&file).await {
                Ok(part) => self.send(attempt, part).await?,
                Err(error) => tracing::warn!("{} cannot be read, and is left out: {error}", file.display()),
            }
            self.spool.remove_oldest(attempt);
        }
        Ok(())
    }

    /// Fails only if it is worth sending again.
    async fn send(&self, attempt: Attempt, part: Vec<u8>) -> Result<()> {
        match self.link.post("report", part, Duration::ZERO).await {
            Err(error) if !error.may_pass() => tracing::warn!("A report on run {} was refused. {error}", attempt.run),
            sent => sent?,
        }
        Ok(())
    }
}

/// The run's own state comes last, so that an ending finds all else stored.
fn parts_of(attempt: Attempt, update: &RunUpdate) -> Vec<Vec<u8>> {
    let (mut last, mut parts) = (update.clone(), Vec::new());
    let mut add = |part: RunUpdate| parts.push(json(&(attempt, part)));
    if last.outputs.iter().map(|output| output.json.get().len()).sum::<usize>() > 64 << 10 {
        last.outputs.drain(..).for_each(|output| add(RunUpdate { outputs: vec![output], ..RunUpdate::default() }));
    }
    let fitting = |log: &LogUpdate| {
        let mut bytes = 0;
        log.chunks.iter().position(|chunk| {
            bytes += chunk.byte_count() + 100 * chunk.bursts.len() as i64;
            bytes > LOG_BYTES_PER_PART
        })
    };
    while let Some(count) = fitting(&last.log) {
        let log = LogUpdate { chunks: last.log.chunks.drain(..count.max(1)).collect(), unfinished: None };
        add(RunUpdate { log, ..RunUpdate::default() });
    }
    while last.steps.len() > STEPS_PER_PART {
        add(RunUpdate { steps: last.steps.split_off(last.steps.len() - STEPS_PER_PART), ..RunUpdate::default() });
    }
    add(last);
    parts
}
