//! What a person can do to a run, in which states, and to what effect.

use crate::job::Job;
use crate::run::{Run, RunKind, waiting_state};
use crate::watched::Handle;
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

/// How an action reaches a run that another program executes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way<'a> {
    Webhook(&'a str),
    /// Its reporter asks whether it was cancelled.
    Reporter,
    Connection,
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

    /// A webhook that someone has named comes before what the source can do by itself.
    pub fn way<'a>(self, run: &Run, job: &'a Job) -> Result<Way<'a>, &'static str> {
        let (url, no_way) = match self {
            Self::Restart => (
                &job.watch.restart_url,
                "Another program runs this job. Give the job a restart webhook to restart it from here.",
            ),
            Self::Cancel => (
                &job.watch.cancel_url,
                "Another program runs this job. Give the job a cancel webhook to cancel it from here.",
            ),
            Self::Park | Self::Unpark => return Err("Another program decides when this run starts."),
        };
        let has_connection = job.source.has_workers || run.in_airflow().is_some();
        match url {
            _ if job.removal.is_some() => Err("Its job is being deleted."),
            Some(url) => Ok(Way::Webhook(url)),
            None if self == Self::Cancel && run.outside.handle == Some(Handle::Cancellable) => Ok(Way::Reporter),
            None if has_connection && job.is_connected => Ok(Way::Connection),
            None if has_connection => {
                Err("This server is not connected to the system that runs it. The Sources page says how.")
            }
            None => Err(no_way),
        }
    }

    /// For a run of any job, own or watched.
    pub fn verdict_in(self, run: &Run, job: &Job) -> Verdict {
        match (self, self.way(run, job)) {
            _ if !run.is_watched() => self.verdict(run),
            (Self::Cancel, _) if run.state().has_ended() => self.verdict(run),
            (_, Err(why)) => Verdict::Refused(why),
            (Self::Restart, _) if run.state().has_ended() => Verdict::Allowed,
            _ => self.verdict(run),
        }
    }

    /// As far as the run's own state decides.
    pub fn verdict(self, run: &Run) -> Verdict {
        use Verdict::{Allowed, Needless, Refused};
        match (self, run.state()) {
            (Self::Cancel, State::Ended(_)) => Needless("It has already ended."),

            (Self::Cancel, _) if run.cancelled_by.is_some() => Needless("It is already being cancelled."),
            (Self::Restart, _) if run.kind == RunKind::Shard => {
                Refused("It is a shard. Restart the run that it is a part of.")
            }
            (Self::Restart, _) if run.kind == RunKind::Debug => {
                Refused("It is a debug run. To repeat it, use Debug on the step in the original run.")
            }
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
