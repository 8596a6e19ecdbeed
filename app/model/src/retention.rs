//! How long things are kept, and what that costs in disk.

use serde::{Deserialize, Serialize};

use crate::text::{byte_size, counted, interval};
use crate::time::DAY;
use crate::{Error, Result, Timestamp};

const LOW_BYTES: i64 = 1_000_000_000;
const SOON_DAYS: i64 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    For(i64),
    Forever,
}

impl std::str::FromStr for Keep {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let expected = || Error::invalid("Keep things for a day or more, such as 30d, or write forever.");
        match text.trim().to_lowercase().as_str() {
            "forever" | "for ever" => Ok(Self::Forever),
            // A bare number could be days or seconds, and 0 could be nothing or all.
            text if text.parse::<f64>().is_ok() => Err(expected()),
            text => crate::typed::parse_duration(text)
                .ok()
                .filter(|length| *length >= DAY)
                .map(Self::For)
                .ok_or_else(expected),
        }
    }
}

impl std::fmt::Display for Keep {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Forever => f.write_str("forever"),
            Self::For(length) => f.write_str(&interval(*length).replace(',', "")),
        }
    }
}

impl Serialize for Keep {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Keep {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

words! {
    Part as "part" {
        Runs = "runs",
        Logs = "logs",
        Snapshots = "snapshots",
    }
}

/// What is not set is kept for ever or, for a job, as for all jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Retention {
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, example = "30d"))]
    pub runs: Option<Keep>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, example = "30d"))]
    pub logs: Option<Keep>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, example = "30d"))]
    pub snapshots: Option<Keep>,
    /// Not for one job.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, example = "30d"))]
    pub audit: Option<Keep>,
}

impl Keep {
    pub fn cutoff(keep: Option<Self>, now: Timestamp) -> Option<Timestamp> {
        if let Some(Self::For(length)) = keep { Some(now - length) } else { None }
    }
}

impl Retention {
    pub const KEYS: [&str; 4] = ["runs", "logs", "snapshots", "audit"];

    pub fn read(get: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let [runs, logs, snapshots, audit] = Self::KEYS.map(|key| {
            let typed = get(key).filter(|text| !text.trim().is_empty());
            typed.map(|text| text.parse()).transpose().map_err(|why| Error::Invalid(format!("{key}: {why}")))
        });
        Ok(Self { runs: runs?, logs: logs?, snapshots: snapshots?, audit: audit? })
    }

    /// In the order of [`Self::KEYS`].
    pub fn all(&self) -> [Option<Keep>; 4] {
        [self.runs, self.logs, self.snapshots, self.audit]
    }

    pub fn of(&self, part: Part) -> Option<Keep> {
        self.all()[part as usize]
    }

    pub fn check(&self) -> Result<()> {
        match self.runs.zip(self.logs.max(self.snapshots)).filter(|(runs, output)| runs < output) {
            Some((runs, output)) => Err(Error::Invalid(format!(
                "Logs and snapshots go with their runs, so they cannot be kept longer ({output}) than those ({runs})."
            ))),
            None => Ok(()),
        }
    }

    /// A job that keeps its output for longer than runs are kept keeps its runs for as long.
    pub fn beside(self, all: Self) -> Self {
        let output = self.logs.max(self.snapshots).filter(|output| all.runs.is_some_and(|runs| runs < *output));
        Self { runs: self.runs.or(output), ..self }
    }
}

impl std::fmt::Display for Retention {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let set = Vec::from_iter(
            Self::KEYS.iter().zip(self.all()).filter_map(|(key, keep)| Some(format!("{key} {}", keep?))),
        );
        f.write_str(&if set.is_empty() { "nothing set".into() } else { set.join(", ") })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Policies {
    pub all: Retention,
    pub jobs: Vec<JobPolicy>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobPolicy {
    pub job_id: crate::JobId,
    pub job: String,
    pub retention: Retention,
}

/// What is past its time. Logs and snapshots are counted by their runs, leaving out those that go altogether.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Expired {
    pub runs: i64,
    pub logs: i64,
    pub snapshots: i64,
    pub audit: i64,
}

impl std::fmt::Display for Expired {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let parts = [
            (
                self.runs,
                format!("{}, with all that they hold and the incidents that had only those", counted(self.runs, "run")),
            ),
            (self.logs, format!("the logs of {}", counted(self.logs, "run"))),
            (self.snapshots, format!("the snapshots of {}", counted(self.snapshots, "run"))),
            (self.audit, format!("{} of the audit log", counted(self.audit, "line"))),
        ];
        let parts = Vec::from_iter(parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| words));
        f.write_str(&if parts.is_empty() { "nothing".into() } else { parts.join("; ") })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Disk {
    pub used_bytes: i64,
    /// With what the database has freed and will use again. Null for PostgreSQL, whose disk is out of sight.
    pub free_bytes: Option<i64>,
    /// Over the last week; null during the first hour.
    pub bytes_per_day: Option<i64>,
}

impl Disk {
    pub fn days_left(&self) -> Option<i64> {
        Some(self.free_bytes? / self.bytes_per_day.filter(|growth| *growth > 0)?)
    }

    pub fn warning(&self) -> Option<String> {
        let free = self.free_bytes?;
        match self.days_left().filter(|days| *days < SOON_DAYS) {
            Some(days) => Some(format!(
                "At its present growth the database fills its disk within {}: {} is left.",
                counted(days + 1, "day"),
                byte_size(free)
            )),
            None => (free < LOW_BYTES).then(|| format!("Only {} is left on the database's disk.", byte_size(free))),
        }
    }
}
