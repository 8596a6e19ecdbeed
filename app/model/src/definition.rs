//! A job as its file defines it, checked and with defaults filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub const DEFAULT_QUEUE: &str = "default";
pub const LOCAL_CLUSTER: &str = "local";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobDefinition {
    pub description: Option<String>,
    pub schedule: Option<Schedule>,
    pub queue: String,
    pub cluster: String,
    pub max_running: i64,
    pub timeout_ms: Option<i64>,
    /// How long processes get between SIGTERM and SIGKILL.
    pub grace_ms: i64,
    pub source: Option<Endpoint>,
    pub target: Option<Endpoint>,
    /// Where steps run: the folder of the job file.
    pub directory: PathBuf,
    pub steps: Vec<StepDefinition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub cron: String,
    pub zone: String,
}

/// What a job reads or writes, for display.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Endpoint {
    pub kind: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepDefinition {
    pub name: String,
    pub stage: Option<String>,
    /// Given to `sh -c` as it is: never a template.
    pub run: String,
    /// Variable names with templates for their values.
    pub env: BTreeMap<String, String>,
    pub timeout_ms: Option<i64>,
}
