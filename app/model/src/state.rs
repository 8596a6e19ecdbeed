use serde::{Deserialize, Serialize};

use crate::{Error, Result};

words! {
    Status as "status" {
        Scheduled = "scheduled",
        Queued = "queued",
        Parked = "parked",
        Running = "running",
        Finished = "finished",
        Failed = "failed",
    }
}

words! {
    /// How a run or step ended. Of two reported endings the later variant wins, so failure beats success and a
    /// named cause beats a plain `error`.
    Outcome as "outcome" {
        Success = "success",
        NoData = "no_data",
        WithErrors = "with_errors",
        Missed = "missed",
        Error = "error",
        Connector = "connector",
        Input = "input",
        Output = "output",
        Timeout = "timeout",
        Cancelled = "cancelled",
        AgentKilled = "agent_killed",
        Agent = "agent",
        Runtime = "runtime",
    }
}

impl Outcome {
    pub fn status(self) -> Status {
        if self <= Self::WithErrors { Status::Finished } else { Status::Failed }
    }
}

/// A status with its outcome, so that the two cannot disagree. Ordered by how far the run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Scheduled,
    Queued,
    Parked,
    Running,
    Ended(Outcome),
}

impl State {
    pub fn label(self) -> &'static str {
        match self {
            Self::Scheduled => "Scheduled",
            Self::Queued => "Queued",
            Self::Parked => "Parked",
            Self::Running => "In progress",
            Self::Ended(outcome) => match outcome {
                Outcome::Success => "Success",
                Outcome::NoData => "No data",
                Outcome::WithErrors => "With errors",
                Outcome::Cancelled => "Cancelled",
                Outcome::Missed => "Missed",
                Outcome::Error => "Failed: Error",
                Outcome::Connector => "Failed: Connector",
                Outcome::Input => "Failed: Input",
                Outcome::Output => "Failed: Output",
                Outcome::Timeout => "Failed: Timeout",
                Outcome::AgentKilled => "Failed: Agent killed",
                Outcome::Agent => "Failed: Agent",
                Outcome::Runtime => "Failed: Runtime",
            },
        }
    }

    pub const OPEN: [Self; 4] = [Self::Scheduled, Self::Queued, Self::Parked, Self::Running];

    pub fn all() -> impl Iterator<Item = Self> {
        Self::OPEN.into_iter().chain(Outcome::ALL.iter().copied().map(Self::Ended))
    }

    /// An ending without an outcome is a plain `success` or `error`.
    pub fn new(status: Status, outcome: Option<Outcome>) -> Result<Self> {
        match (status, outcome) {
            (_, Some(outcome)) if outcome.status() == status => Ok(Self::Ended(outcome)),
            (_, Some(outcome)) => Err(Error::Invalid(format!(
                "the outcome \"{outcome}\" goes with the status \"{}\", not \"{status}\"",
                outcome.status()
            ))),
            (Status::Scheduled, None) => Ok(Self::Scheduled),
            (Status::Queued, None) => Ok(Self::Queued),
            (Status::Parked, None) => Ok(Self::Parked),
            (Status::Running, None) => Ok(Self::Running),
            (Status::Finished, None) => Ok(Self::Ended(Outcome::Success)),
            (Status::Failed, None) => Ok(Self::Ended(Outcome::Error)),
        }
    }

    pub fn status(self) -> Status {
        match self {
            Self::Scheduled => Status::Scheduled,
            Self::Queued => Status::Queued,
            Self::Parked => Status::Parked,
            Self::Running => Status::Running,
            Self::Ended(outcome) => outcome.status(),
        }
    }

    pub fn outcome(self) -> Option<Outcome> {
        match self {
            Self::Ended(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn has_ended(self) -> bool {
        self.outcome().is_some()
    }

    pub fn has_failed(self) -> bool {
        self.status() == Status::Failed
    }

    pub fn is_waiting(self) -> bool {
        self < Self::Running
    }
}
