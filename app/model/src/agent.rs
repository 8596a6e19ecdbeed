//! The protocol between an agent and the server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::definition::JobDefinition;
use crate::execution::Execution;
use crate::log::LogPlace;
use crate::report::RunUpdate;
use crate::run::Run;
use crate::snapshot::Json;
use crate::step::Step;
use crate::{Result, RunId, Timestamp};

/// Where a server answers agents. The number changes when an older agent would misread what it is sent.
pub const PROTOCOL_PATH: &str = "/agent/v1";

/// How long an agent may be silent before its runs count as lost. The protocol's other times follow from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease(pub i64);

impl Default for Lease {
    fn default() -> Self {
        Self(30_000)
    }
}

impl Lease {
    /// An agent that was seen after this is live.
    pub fn live_since(self, now: Timestamp) -> Timestamp {
        now - self.0
    }

    pub fn part(self, divisor: i64) -> Duration {
        Duration::from_millis((self.0 / divisor) as u64)
    }

    /// How often an agent with runs checks in.
    pub fn poll(self) -> Duration {
        self.part(15)
    }

    /// How long a wait for orders lasts, and so how often an idle agent is heard from.
    pub fn wait(self) -> Duration {
        self.part(3)
    }

    /// What is left of it, at the least, after a check-in.
    pub fn assured(self) -> Duration {
        self.part(10) * 9
    }

    /// Not at every check-in, so that a busy agent's runs are seldom written.
    pub fn renew(self, run: &mut Run, now: Timestamp) {
        if run.lease_until < Some(now + self.assured().as_millis() as i64) {
            run.lease_until = Some(now + self.0);
        }
    }
}

/// One agent's turn at a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Attempt {
    pub run: RunId,
    pub number: i64,
}

words! {
    AgentState as "agent state" {
        Working = "working",
        /// It finishes what it has, and then exits.
        Draining = "draining",
        Gone = "gone",
    }
}

/// What an agent says of itself each time it is heard from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Presence {
    pub agent: AgentName,
    pub version: String,
    pub state: AgentState,
    pub slots: usize,
    pub free_slots: usize,
    /// Its machine's load average over a minute, in hundredths.
    pub load: i64,
}

/// Names a check-in. The upper half is drawn when the agent's process starts, and the lower half counts up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Turn(pub i64);

impl Turn {
    pub fn first_of_life(life: u32) -> Self {
        Self(i64::from(life >> 1) << 32)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn shares_life_with(self, other: Self) -> bool {
        self.0 >> 32 == other.0 >> 32
    }
}

/// A heartbeat and a request for work in one. An agent makes one at a time.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckIn {
    pub presence: Presence,
    pub turn: Turn,
    pub held: Vec<Attempt>,
    /// What it has let go of since its last check-in that was answered.
    pub ended: Vec<Attempt>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Orders {
    pub start: Vec<Assignment>,
    pub stop: Vec<(Attempt, StopReason)>,
    /// To be handed back, should they come to a step that writes.
    pub hold: Vec<Attempt>,
    pub lease: Lease,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StopReason {
    Cancelled,
    /// It counts as lost, or someone would not wait for it to stop.
    GivenUp,
    ClusterStopped {
        by: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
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
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Earlier {
    /// The steps that need not run again, by path, with their outputs.
    pub reusable: HashMap<String, (Step, Option<Json>)>,
    /// The last attempt at each step of this run.
    pub attempts: HashMap<String, i64>,
    pub log_end: LogPlace,
}

/// A step's request to run another job. Sent twice, it makes one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub caller: Attempt,
    pub step: String,
    pub step_attempt: i64,
    pub job: String,
    pub input: Option<Json>,
}

/// How a called run ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Called {
    pub execution: Execution,
    /// Of its last step that wrote one; an error if that was not kept whole.
    pub output: Result<Option<Json>>,
}

/// The server, as an agent sees it.
#[async_trait::async_trait]
pub trait Dispatcher: Send + Sync {
    /// Whether some server could take the agent's runs for lost while it lives.
    fn can_be_cut_off(&self) -> bool {
        true
    }

    async fn check_in(&self, check_in: CheckIn) -> Result<Orders>;

    /// Returns once the update is on a disk: the server's, or that of an agent which will send it later.
    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()>;

    /// Waits until a check-in may bring new orders, which gives true, or for [`Lease::wait`] at most.
    async fn await_orders(&self, presence: Presence) -> Result<bool>;

    async fn call(&self, call: Call) -> Result<RunId>;

    /// Waits a few seconds at most for a called run to end, cancelling it first if `give_up`.
    async fn called(&self, run: RunId, give_up: bool) -> Result<Option<Called>>;
}
