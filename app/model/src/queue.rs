//! Queues, and why a run waits.

use std::fmt;

use crate::text::counted;
use crate::{RunId, Timestamp};

pub const DEFAULT_LIMIT: i64 = 16;
pub const MAX_LIMIT: i64 = 100_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queue {
    pub name: String,
    /// How many of its runs execute at once.
    pub limit: i64,
    pub paused_by: Option<String>,
}

impl Queue {
    /// A queue exists as soon as a job names it.
    pub fn unconfigured(name: &str) -> Self {
        Self { name: name.to_owned(), limit: DEFAULT_LIMIT, paused_by: None }
    }

    /// No run overtakes another, whatever their priorities or clusters.
    pub fn is_strict(&self) -> bool {
        self.limit == 1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueLoad {
    pub queue: Queue,
    pub running: i64,
    pub queued: i64,
    pub oldest_queued: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    NotDue,
    WindowOpen,
    Backoff {
        retry: i64,
    },
    Parked {
        by: String,
    },
    JobParked {
        by: String,
    },
    FileRemoved,
    WritingPaused,
    EarlierWrites,
    QueuePaused {
        queue: String,
        by: String,
    },
    NoAgent {
        cluster: String,
    },
    ClusterStopped {
        cluster: String,
        by: String,
    },
    JobBusy {
        limit: i64,
        first: RunId,
    },
    QueueFull {
        queue: String,
        held: i64,
        limit: i64,
        first: RunId,
    },
    InLine {
        queue: String,
    },
    AgentsBusy {
        cluster: String,
    },
    /// It is a watched run.
    Elsewhere,
}

impl Wait {
    /// The run that is in the way.
    pub fn blocker(&self) -> Option<RunId> {
        match self {
            Self::JobBusy { first, .. } | Self::QueueFull { first, .. } => Some(*first),
            _ => None,
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotDue => write!(f, "Its time has not come."),
            Self::WindowOpen => write!(f, "Its window is not due yet."),
            Self::Backoff { retry } => write!(f, "Backing off before retry {retry}."),
            Self::Parked { by } => write!(f, "Parked by {by}. It waits until someone unparks it."),
            Self::JobParked { by } => {
                write!(f, "{by} paused or parked its job. It waits until that ends, or this run is unparked.")
            }
            Self::FileRemoved => write!(f, "Its job's file was removed. It goes on if the file comes back."),
            Self::WritingPaused => {
                write!(f, "Writing is paused. It goes on from its first write when that is resumed.")
            }
            Self::EarlierWrites => write!(f, "Its write waits for those of earlier runs."),
            Self::QueuePaused { queue, by } => write!(f, "{by} paused the queue “{queue}”."),
            Self::NoAgent { cluster } => write!(f, "The cluster “{cluster}” has no live agent."),
            Self::ClusterStopped { cluster, by } => write!(f, "{by} stopped the cluster “{cluster}”."),
            Self::JobBusy { limit: 1, .. } => write!(f, "Its job runs one at a time, and a run is in progress."),
            Self::JobBusy { limit, .. } => write!(f, "Its job has {limit} runs in progress, which is its limit."),
            Self::QueueFull { queue, held, limit, .. } => {
                write!(f, "The queue “{queue}” is full: {held} of {} held.", counted(*limit, "slot"))
            }
            Self::InLine { queue } => write!(f, "Earlier runs are ahead of it in the queue “{queue}”."),
            Self::AgentsBusy { cluster } => {
                write!(f, "It waits for a free slot on an agent of the cluster “{cluster}”.")
            }
            Self::Elsewhere => write!(f, "It waits in the system that reports it."),
        }
    }
}
