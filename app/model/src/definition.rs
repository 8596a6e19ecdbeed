//! A job as its file defines it, checked and with defaults filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Timestamp;
use crate::log::Level;
use crate::plan::{Schema, StepDefinition};
use crate::time::MINUTE;

pub const DEFAULT_QUEUE: &str = "default";
pub const LOCAL_CLUSTER: &str = "local";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobDefinition {
    pub description: Option<String>,
    /// The reason, perhaps empty, for which it arrives paused.
    pub paused: Option<String>,
    pub timing: Timing,
    pub catch_up: CatchUp,
    /// The jobs whose finishing starts this one.
    pub after: Vec<String>,
    pub webhook: Option<Webhook>,
    pub sqs: Option<Sqs>,
    pub queue: String,
    pub cluster: String,
    pub priority: i64,
    pub max_running: i64,
    /// How many shards each run is split into.
    pub parallelism: i64,
    pub timeout_ms: Option<i64>,
    /// How long processes get between SIGTERM and SIGKILL.
    pub grace_ms: i64,
    /// Of whole runs. A window is retried until it succeeds, whatever the count.
    pub retries: Retries,
    /// Whether a run whose agent vanished is retried too.
    pub retry_lost: bool,
    pub secrets: BTreeMap<String, SecretSource>,
    pub input_schema: Option<Schema>,
    pub log_level: Level,
    pub source: Option<Endpoint>,
    pub target: Option<Endpoint>,
    /// The folder of the job file; empty for one that was sent. Steps run there if the agent's machine has it.
    pub directory: PathBuf,
    pub steps: Vec<StepDefinition>,
}

/// All that decides when the scheduler makes runs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timing {
    pub zone: String,
    pub schedule: Option<Schedule>,
    pub windows: Option<Windows>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    Cron(String),
    /// In milliseconds, counted from when the job got this schedule.
    Every(i64),
    At(Timestamp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Windows {
    /// `None` for windows that go from one slot of the schedule to the next.
    pub length_ms: Option<i64>,
    pub start_from: Option<Timestamp>,
    pub end_at: Option<Timestamp>,
}

words! {
    /// What becomes of the slots that passed while no server ran.
    CatchUp as "catch-up policy" {
        Skip = "skip",
        Latest = "latest",
        All = "all",
    }
}

words! {
    Method as "method" {
        Get = "GET",
        Post = "POST",
        Put = "PUT",
        Patch = "PATCH",
        Delete = "DELETE",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    pub methods: Vec<Method>,
    /// The name of the secret with which senders sign the body.
    pub signed_with: Option<String>,
    pub signature_header: String,
}

/// The keys are names of the job's secrets. Without them, the server's `AWS_*` variables are used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sqs {
    pub url: String,
    pub region: String,
    pub access_key: Option<String>,
    pub secret_key: Option<String>,
    pub session_token: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retries {
    pub count: i64,
    pub delay_ms: i64,
}

impl Retries {
    const LONGEST_MS: i64 = 10 * MINUTE;

    /// The wait before retry `number`, from 1. It doubles each time, up to ten minutes.
    pub fn delay_before(self, number: i64) -> i64 {
        self.delay_ms.saturating_mul(1 << (number - 1).clamp(0, 30)).min(Self::LONGEST_MS.max(self.delay_ms))
    }
}

/// What a job reads or writes, for display.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub kind: String,
    pub name: String,
}
