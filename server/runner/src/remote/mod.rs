//! The server as an agent on another machine sees it. Reports that cannot be sent are spooled, and go ahead of the next
//! check-in, so that a run which ended meanwhile is not taken for lost.

mod link;
mod spool;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use model::agent::{AgentName, Attempt, Call, Called, CheckIn, Dispatcher, Orders, Presence};
use model::log::{HEAD_BYTES, LogUpdate};
use model::report::RunUpdate;
use model::{Error, Result, RunId};
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::link::Link;
use self::spool::Spool;

/// A part then stays under the 1 MiB that proxies allow by default, unless it is one large output.
const LOG_BYTES_PER_PART: i64 = 512 << 10;
const STEPS_PER_PART: usize = 500;
const ATTEMPTS_SENT_AT_ONCE: usize = 16;
/// Between spooled reports of a run, so that the spool empties faster than it fills.
const SPOOL_PACE: Duration = Duration::from_millis(500);
const WAIT_FOR_CALLED: Duration = Duration::from_secs(3);

pub struct Remote {
    link: Link,
    spool: Arc<Spool>,
    is_cut_off: AtomicBool,
    /// Attempts that had ended, but were still spooled, at the last check-in that was answered.
    unsent: Mutex<Vec<Attempt>>,
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the protocol is plain data")
}

impl Remote {
    pub fn new(servers: &[String], token: String, agent: &AgentName, spool: PathBuf) -> Result<Self> {
        let unusable = |error| Error::Invalid(format!("could not use {}: {error}", spool.display()));
        let spool = Arc::new(Spool::open(spool.clone()).map_err(unusable)?);
        Ok(Self {
            link: Link::new(servers, token, agent)?,
            spool,
            is_cut_off: AtomicBool::new(false),
            unsent: Mutex::default(),
        })
    }

    /// Fails with `Error::Forbidden` if the server will not have this agent.
    pub async fn greet(&self) -> Result<()> {
        self.post("hello", Vec::new()).await.map(|lease| self.link.learn(lease))
    }

    async fn post<T: DeserializeOwned>(&self, call: &str, body: Vec<u8>) -> Result<T> {
        let answer = self.link.post(call, body, Duration::ZERO).await;
        self.is_cut_off.store(answer.as_ref().is_err_and(Error::may_pass), Ordering::Relaxed);
        answer
    }

    /// Fails only if it is worth sending again.
    async fn send(&self, attempt: Attempt, part: Vec<u8>) -> Result<()> {
        match self.post("report", part).await {
            Err(error) if !error.may_pass() => tracing::warn!("A report on run {} was refused. {error}", attempt.run),
            sent => sent?,
        }
        Ok(())
    }

    async fn send_spooled(&self, attempt: Attempt) -> Result<()> {
        while let Some(file) = self.spool.oldest(attempt) {
            match tokio::fs::read(&file).await {
                Ok(part) => self.send(attempt, part).await?,
                Err(error) => tracing::warn!("{} cannot be read, and is left out: {error}", file.display()),
            }
            self.spool.remove_oldest(attempt);
        }
        Ok(())
    }

    async fn keep(&self, attempt: Attempt, parts: Vec<Vec<u8>>) -> Result<()> {
        let spool = self.spool.clone();
        let kept = crate::sized_work(usize::MAX, move || parts.iter().try_for_each(|part| spool.push(attempt, part)));
        kept.await
            .map_err(|error| Error::Unavailable(format!("The server is out of reach, and the spool failed: {error}")))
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

#[async_trait]
impl Dispatcher for Remote {
    async fn check_in(&self, mut check_in: CheckIn) -> Result<Orders> {
        let spooled = futures_util::stream::iter(self.spool.attempts()).map(|attempt| self.send_spooled(attempt));
        let mut sending = spooled.buffer_unordered(ATTEMPTS_SENT_AT_ONCE);
        while let Some(sent) = sending.next().await {
            match sent {
                // Other runs' reports, and orders to stop, still get through.
                Err(Error::DiskFull) => {}
                sent => sent?,
            }
        }
        // What is still spooled keeps its run from counting as lost.
        let unsent: Vec<_> =
            self.spool.attempts().into_iter().filter(|attempt| !check_in.held.contains(attempt)).collect();
        check_in.held.extend(&unsent);
        check_in.ended.extend(crate::locked(&self.unsent).iter());
        let orders: Orders = self.post("check-in", json(&check_in)).await?;
        self.link.learn(orders.lease);
        *crate::locked(&self.unsent) = unsent;
        Ok(orders)
    }

    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()> {
        let (is_last, is_flood) = (
            update.is_last(),
            update.log.chunks.iter().any(|chunk| chunk.place.is_some_and(|place| place.bytes > HEAD_BYTES)),
        );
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
        self.keep(attempt, parts).await?;
        tokio::time::sleep(if is_last { Duration::ZERO } else { SPOOL_PACE }).await;
        Ok(())
    }

    async fn await_orders(&self, presence: Presence) -> Result<bool> {
        if !self.spool.attempts().is_empty() {
            tokio::time::sleep(SPOOL_PACE).await;
            return Ok(true);
        }
        self.link.post("wait", json(&presence), self.link.lease().wait()).await
    }

    async fn call(&self, call: Call) -> Result<RunId> {
        self.post("call", json(&call)).await
    }

    async fn called(&self, run: RunId, give_up: bool) -> Result<Option<Called>> {
        self.link.post("called", json(&(run, give_up)), WAIT_FOR_CALLED).await
    }
}
