//! The protocol between an agent and the server.

use std::collections::HashMap;
use std::sync::Arc;

use crate::definition::JobDefinition;
use crate::execution::Execution;
use crate::log::LogPlace;
use crate::report::RunUpdate;
use crate::run::Run;
use crate::snapshot::Json;
use crate::step::Step;
use crate::{Result, RunId};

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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
    /// To be handed back, should they come to a step that writes.
    pub hold: Vec<Attempt>,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub run: Run,
    pub job: String,
    pub definition: Arc<JobDefinition>,
    /// For a debug run, the whole document that its step reads.
    pub input: Option<Json>,
    pub earlier: Earlier,
}

impl Assignment {
    pub fn attempt(&self) -> Attempt {
        self.run.current_attempt()
    }
}

/// What was done before this attempt: by the run that it resumes, or by this run before its write was held.
#[derive(Clone, Debug, Default)]
pub struct Earlier {
    /// The steps that need not run again, by path, with their outputs.
    pub reusable: HashMap<String, (Step, Option<Json>)>,
    /// The last attempt at each step of this run.
    pub attempts: HashMap<String, i64>,
    pub log_end: LogPlace,
}

/// A step's request to run another job. Sent twice, it makes one run.
#[derive(Clone, Debug)]
pub struct Call {
    pub caller: Attempt,
    pub step: String,
    pub step_attempt: i64,
    pub job: String,
    pub input: Option<Json>,
}

/// How a called run ended.
#[derive(Clone, Debug)]
pub struct Called {
    pub execution: Execution,
    /// Of its last step that wrote one; an error if that was not kept whole.
    pub output: Result<Option<Json>>,
}

/// The server, as an agent sees it.
#[async_trait::async_trait]
pub trait Dispatcher: Send + Sync {
    async fn check_in(&self, check_in: CheckIn) -> Result<Orders>;

    /// Returns once the update is on disk.
    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()>;

    /// Returns when a check-in may bring new orders. Only a hint: agents also check in on a timer.
    async fn orders_may_wait(&self);

    async fn call(&self, call: Call) -> Result<RunId>;

    /// Waits a few seconds at most for a called run to end, cancelling it first if `give_up`.
    async fn called(&self, run: RunId, give_up: bool) -> Result<Option<Called>>;
}
