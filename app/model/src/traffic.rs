//! How each source of watched runs is doing.

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::agent::AgentState;
use crate::cluster::{Agent, Cluster, ClusterState};
use crate::time::SECOND;

/// A connection says how it is every few seconds.
const UNATTENDED_MS: i64 = 45 * SECOND;

words! {
    SourceState as "source state" {
        /// Nothing has come from it yet.
        Unused = "unused",
        Receiving = "receiving",
        Connected = "connected",
        /// Runboard cannot reach it, and keeps trying.
        Down = "down",
        /// No running server has the connection any more.
        Unattended = "unattended",
    }
}

/// The totals so far, or what is to be added to them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Traffic {
    pub events: i64,
    pub refused: i64,
    pub last_event_at: Option<Timestamp>,
    pub last_error: Option<LastError>,
    /// For a source that Runboard connects to.
    pub link: Option<LinkCheck>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LastError {
    pub at: Timestamp,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LinkCheck {
    pub at: Timestamp,
    /// Without its password.
    pub address: String,
    pub problem: Option<String>,
    pub fleet: Option<Fleet>,
}

/// The workers and queues of a system that has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Fleet {
    pub workers: Vec<Agent>,
    pub queues: Vec<BrokerQueue>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct BrokerQueue {
    /// With its source's name in front, as runs have it.
    pub name: String,
    /// Tasks that no worker has taken.
    pub depth: i64,
    pub active: i64,
    /// Taken by a worker, and waiting for one of its processes.
    pub reserved: i64,
    /// Taken by a worker, and waiting for their time.
    pub scheduled: i64,
    pub workers: i64,
}

impl Traffic {
    pub fn events(count: usize, at: Timestamp) -> Self {
        Self { events: count as i64, last_event_at: (count > 0).then_some(at), ..Self::default() }
    }

    pub fn error(why: &str, at: Timestamp) -> Self {
        Self {
            last_error: Some(LastError { at, text: crate::text::shorten(why, 500).into_owned() }),
            ..Self::default()
        }
    }

    pub fn refusal(why: &str, at: Timestamp) -> Self {
        Self { refused: 1, ..Self::error(why, at) }
    }

    pub fn add(&mut self, later: Self) {
        self.events += later.events;
        self.refused += later.refused;
        self.last_event_at = self.last_event_at.max(later.last_event_at);
        self.last_error = later.last_error.or(self.last_error.take());
        self.link = later.link.or(self.link.take());
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SourceStatus {
    /// Such as `celery` or `openlineage`.
    pub kind: String,
    /// Of a connection; otherwise empty.
    pub name: String,
    pub state: SourceState,
    #[serde(flatten)]
    pub traffic: Traffic,
}

impl SourceStatus {
    pub fn new(kind: String, name: String, mut traffic: Traffic, now: Timestamp) -> Self {
        let state = match &traffic.link {
            Some(link) if now.since(link.at) > UNATTENDED_MS => SourceState::Unattended,
            Some(LinkCheck { problem: Some(_), .. }) => SourceState::Down,
            Some(_) => SourceState::Connected,
            None if traffic.events > 0 => SourceState::Receiving,
            None => SourceState::Unused,
        };
        // What was last seen of its workers is no longer known to be so.
        traffic.link.iter_mut().filter(|_| state != SourceState::Connected).for_each(|link| link.fleet = None);
        Self { kind, name, state, traffic }
    }

    pub fn fleet(&self) -> Option<&Fleet> {
        self.traffic.link.as_ref()?.fleet.as_ref()
    }

    pub fn as_cluster(&self, jobs: i64) -> Option<Cluster> {
        let Fleet { workers, queues } = self.fleet()?;
        let is_working = workers.iter().any(|worker| worker.live && worker.state == AgentState::Working);
        Some(Cluster {
            name: self.name.clone(),
            watched: true,
            state: if is_working { ClusterState::Running } else { ClusterState::NoAgent },
            halt: None,
            jobs,
            running: workers.iter().map(|worker| worker.running).sum(),
            queued: queues.iter().map(|queue| queue.depth + queue.reserved).sum(),
            agents: workers.clone(),
        })
    }
}
