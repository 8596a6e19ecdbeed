//! What a person can do to a run, in which states, and to what effect.

use crate::run::{Run, RunKind, waiting_state};
use crate::{Outcome, State, Timestamp};

words! {
    Action as "action" {
        Restart = "restart",
        Cancel = "cancel",
        Park = "park",
        Unpark = "unpark",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    /// The run is already as the action would leave it. Asking is no error.
    Needless(&'static str),
    Refused(&'static str),
}

impl Action {
    /// As in "it was cancelled".
    pub fn done(self) -> &'static str {
        match self {
            Self::Restart => "restarted",
            Self::Cancel => "cancelled",
            Self::Park => "parked",
            Self::Unpark => "unparked",
        }
    }

    pub fn verdict(self, run: &Run) -> Verdict {
        use Verdict::{Allowed, Needless, Refused};
        match (self, run.state()) {
            (Self::Cancel, State::Ended(_)) => Needless("It has already ended."),
            _ if run.is_watched() => Refused("Another program runs this job and only reports to Runboard."),
            (Self::Cancel, _) if run.cancelled_by.is_some() => Needless("It is already being cancelled."),
            (Self::Restart, _) if run.kind == RunKind::Shard => {
                Refused("It is a shard. Restart the run that it is a part of.")
            }
            (Self::Restart, _) if run.kind == RunKind::Debug => Refused("It is a debug run. Debug the step again."),
            (Self::Unpark, _) if run.has_held_writes() => Refused("Its write is held. Resume its job's writing."),
            (Self::Cancel, _) | (Self::Restart, State::Ended(_)) => Allowed,
            (Self::Restart, _) => Refused("It has not ended. Cancel it first."),
            (Self::Park, State::Scheduled | State::Queued) | (Self::Unpark, State::Parked) => Allowed,
            (Self::Park, State::Parked) => Needless("It is already parked."),
            (Self::Park, State::Running) => Refused("It is in progress, so it can only be cancelled."),
            (Self::Park, State::Ended(_)) => Refused("It has already ended."),
            (Self::Unpark, _) => Needless("It is not parked."),
        }
    }

    /// Changes the run if the verdict allows. A restart leaves it alone: that makes a new run.
    pub fn apply(self, run: &mut Run, who: &str, now: Timestamp) -> Verdict {
        let verdict = self.verdict(run);
        if verdict != Verdict::Allowed {
            return verdict;
        }
        match self {
            Self::Restart => {}
            Self::Cancel => {
                run.cancelled_by = Some(who.to_owned());
                (run.parked_by, run.parked_with_job) = (None, false);
                // A running run reads cancelled only once its agent says that the processes are gone.
                if run.state().is_waiting() {
                    run.execution.end(Outcome::Cancelled, now, None);
                }
            }
            Self::Park => {
                run.execution.state = State::Parked;
                run.parked_by = Some(who.to_owned());
            }
            Self::Unpark => {
                run.execution.state = waiting_state(run.scheduled_at, now);
                (run.parked_by, run.parked_with_job) = (None, false);
            }
        }
        verdict
    }
}
