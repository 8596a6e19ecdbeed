//! A file that is being imported.

use serde::{Deserialize, Serialize};

use crate::Timestamp;

words! {
    ImportFormat as "format" {
        Crontab = "crontab",
        Upsolver = "upsolver",
        Matillion = "matillion",
    }
}

words! {
    ImportStage as "stage" {
        /// The file is being read for its preview.
        Reading = "reading",
        /// The preview is there, and nothing is stored yet.
        Ready = "ready",
        Importing = "importing",
        Done = "done",
        Failed = "failed",
    }
}

/// How to read a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(default, deny_unknown_fields)]
pub struct ImportOptions {
    /// Of a crontab's schedules, and of times that name no zone. Default: UTC.
    pub zone: String,
    /// Whose crontab it is. Leave it out for a system crontab, in which each line names its user.
    pub user: String,
}

/// What a file holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Preview {
    pub rows: i64,
    /// Runs or, for a crontab, job files.
    pub entries: i64,
    pub jobs: i64,
    /// The first few.
    pub job_names: Vec<String>,
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// How many rows cannot be read, and are left out.
    pub bad_rows: i64,
    /// The first few of those, each with its line and the cause.
    pub problems: Vec<String>,
    /// What will not work as it did.
    pub notes: Vec<String>,
}

impl Preview {
    pub const LISTED: usize = 50;

    pub fn refuse(&mut self, place: impl std::fmt::Display, why: impl std::fmt::Display) {
        self.bad_rows += 1;
        self.problems.extend((self.problems.len() < Self::LISTED).then(|| format!("{place}: {why}")));
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Import {
    pub id: String,
    pub format: ImportFormat,
    pub stage: ImportStage,
    pub bytes: u64,
    /// How far through the file the present stage has come.
    pub bytes_done: u64,
    pub preview: Option<Preview>,
    /// The entries that were not there before.
    pub added: i64,
    pub error: Option<String>,
}
