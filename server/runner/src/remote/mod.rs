//! The server as an agent on another machine sees it.

mod link;
mod outbox;
mod spool;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use model::agent::{AgentName, AgentState, Attempt, Call, Called, CheckIn, Dispatcher, Orders, Presence};
use model::report::RunUpdate;
use model::{Error, Result, RunId};
use parking_lot::Mutex;
use serde::Serialize;

use self::link::Link;
use self::outbox::{Outbox, SPOOL_PACE};
use self::spool::Spool;

const WAIT_FOR_CALLED: Duration = Duration::from_secs(3);

pub struct Remote {
    outbox: Arc<Outbox>,
    /// Attempts that had ended, but were still spooled, at the last check-in that was answered.
    unsent: Mutex<Vec<Attempt>>,
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the protocol is plain data")
}

impl Remote {
    pub fn new(servers: &[String], token: String, agent: &AgentName, spool: PathBuf) -> Result<Self> {
        let unusable = |error| Error::Invalid(format!("could not use {}: {error}", spool.display()));
        let spool = Spool::open(spool.clone()).map_err(unusable)?;
        Ok(Self { outbox: Outbox::new(Link::new(servers, token, agent)?, spool), unsent: Mutex::default() })
    }

    /// Fails with `Error::Forbidden` if the server will not have this agent.
    pub async fn greet(&self) -> Result<()> {
        let link = &self.outbox.link;
        link.post("hello", Vec::new(), Duration::ZERO).await.map(|lease| link.learn(lease))
    }
}

#[async_trait]
impl Dispatcher for Remote {
    async fn check_in(&self, mut check_in: CheckIn) -> Result<Orders> {
        let Outbox { link, spool, is_cut_off, .. } = &*self.outbox;
        // A run whose ending is still spooled must not be taken for lost.
        let unsent: Vec<_> = spool.attempts().into_iter().filter(|attempt| !check_in.held.contains(attempt)).collect();
        check_in.held.extend(&unsent);
        check_in.ended.extend(self.unsent.lock().iter());
        let orders = link.post::<Orders>("check-in", json(&check_in), Duration::ZERO).await;
        is_cut_off.store(orders.is_err(), Ordering::Relaxed);
        let (orders, leaves_too_soon) = (orders?, check_in.presence.state == AgentState::Gone && !unsent.is_empty());
        link.learn(orders.lease);
        *self.unsent.lock() = unsent;
        self.outbox.send_spooled();
        if leaves_too_soon { Err(Error::Unavailable("Some reports are still spooled.".into())) } else { Ok(orders) }
    }

    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()> {
        self.outbox.put(attempt, update).await
    }

    async fn await_orders(&self, presence: Presence) -> Result<bool> {
        let Outbox { link, spool, .. } = &*self.outbox;
        let is_behind = || !spool.attempts().is_empty() || !self.unsent.lock().is_empty();
        let falls_behind = async {
            loop {
                tokio::time::sleep(SPOOL_PACE).await;
                if is_behind() {
                    return Ok(true);
                }
            }
        };
        tokio::select! {
            rang = link.post("wait", json(&presence), link.lease().wait()) => rang,
            behind = falls_behind => behind,
        }
    }

    async fn call(&self, call: Call) -> Result<RunId> {
        self.outbox.link.post("call", json(&call), Duration::ZERO).await
    }

    async fn called(&self, run: RunId, give_up: bool) -> Result<Option<Called>> {
        self.outbox.link.post("called", json(&(run, give_up)), WAIT_FOR_CALLED).await
    }
}
