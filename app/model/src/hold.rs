//! The ways in which a person holds back a whole job.

use serde::{Deserialize, Serialize};

use crate::Timestamp;

words! {
    HoldKind as "hold" {
        /// No new run is made.
        Pause = "pause",
        /// Runs are made, and parked when they fall due.
        Park = "park",
        /// Runs go as far as their first write.
        PauseWriting = "pause-writing",
    }
}

impl HoldKind {
    /// As in "Paused by admin".
    pub fn label(self) -> &'static str {
        match self {
            Self::Pause => "Paused",
            Self::Park => "Parked",
            Self::PauseWriting => "Writing paused",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hold {
    pub kind: HoldKind,
    pub by: String,
    pub reason: Option<String>,
    pub since: Timestamp,
    /// When it ends by itself.
    pub until: Option<Timestamp>,
}
