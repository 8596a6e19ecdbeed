//! The protocol between an agent and the server.

use std::sync::Arc;

use crate::definition::JobDefinition;
use crate::report::RunUpdate;
use crate::snapshot::Json;
use crate::{Result, RunId, Timestamp};

pub const LEASE_MS: i64 = 30_000;

/// One agent's turn at a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Attempt {
    pub run: RunId,
    pub number: i64,
}

/// A heartbeat and a request for work in one. What the server gave this agent and `held` leaves out is lost.
#[derive(Clone, Debug)]
pub struct CheckIn {
    pub agent: AgentName,
    pub held: Vec<Attempt>,
    pub free_slots: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentName {
    pub cluster: String,
    /// Stays the same across restarts, so that the agent's lost runs are settled as soon as it is back.
    pub name: String,
}

impl std::fmt::Display for AgentName {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} / {}", self.cluster, self.name)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Orders {
    pub start: Vec<Assignment>,
    /// Cancelled, or no longer this agent's.
    pub stop: Vec<Attempt>,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub attempt: Attempt,
    pub job: String,
    pub definition: Arc<JobDefinition>,
    pub input: Option<Json>,
    pub scheduled_at: Timestamp,
}

/// The server, as an agent sees it.
#[async_trait::async_trait]
pub trait Dispatcher: Send + Sync {
    async fn check_in(&self, check_in: CheckIn) -> Result<Orders>;

    /// Returns once the update is on disk.
    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()>;

    /// Returns when a check-in may bring new orders. Only a hint: agents also check in on a timer.
    async fn orders_may_wait(&self);
}
