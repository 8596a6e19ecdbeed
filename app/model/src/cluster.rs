//! Clusters: named groups of agents.

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::agent::AgentState;

words! {
    ClusterAction as "action on a cluster" {
        Start = "start",
        /// No run starts, and those in progress are ended.
        Stop = "stop",
        /// No run starts, and those in progress finish.
        Drain = "drain",
    }
}

words! {
    ClusterState as "cluster state" {
        Running = "running",
        NoAgent = "no_agent",
        Draining = "draining",
        Stopped = "stopped",
    }
}

/// Someone has stopped or drained a cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Halt {
    pub action: ClusterAction,
    pub by: String,
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Agent {
    pub name: String,
    pub version: String,
    /// As it last said.
    pub state: AgentState,
    /// It was heard from within the lease, and has not exited.
    pub live: bool,
    pub slots: i64,
    pub running: i64,
    /// Its machine's load average over a minute.
    pub load: f64,
    pub seen_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Cluster {
    pub name: String,
    /// Its agents are another system's workers, which Runboard cannot stop.
    pub watched: bool,
    pub state: ClusterState,
    pub halt: Option<Halt>,
    pub jobs: i64,
    pub running: i64,
    pub queued: i64,
    /// Those heard from within a day.
    pub agents: Vec<Agent>,
}

impl ClusterState {
    pub fn of(halt: Option<&Halt>, agents: &[Agent], running: i64) -> Self {
        match halt.map(|halt| halt.action) {
            Some(ClusterAction::Drain) if running > 0 => Self::Draining,
            Some(_) => Self::Stopped,
            None if agents.iter().any(|agent| agent.live && agent.state == AgentState::Working) => Self::Running,
            None => Self::NoAgent,
        }
    }
}
