//! How states look: always a colour, an icon and a word.

use leptos::prelude::*;
use model::job::JobStatus;
use model::run::Run;
use model::{Outcome, State, Status};

use crate::icon::Icon;

#[derive(Clone, Copy)]
pub struct Look {
    /// A CSS class.
    pub tone: &'static str,
    pub icon: Icon,
    pub label: &'static str,
}

impl Look {
    pub fn of(state: State) -> Self {
        let (tone, icon) = match state {
            State::Scheduled => ("idle", Icon::Scheduled),
            State::Queued => ("idle", Icon::Queued),
            State::Parked => ("idle", Icon::Pause),
            State::Running => ("busy", Icon::Busy),
            State::Ended(Outcome::Success) => ("good", Icon::Success),
            State::Ended(Outcome::NoData) => ("warn", Icon::Empty),
            State::Ended(Outcome::WithErrors) => ("warn", Icon::Warning),
            State::Ended(Outcome::Cancelled) => ("muted", Icon::Cancel),
            State::Ended(_) => ("bad", Icon::Failure),
        };
        Self { tone, icon, label: state.label() }
    }

    pub fn of_run(run: &Run) -> Self {
        let look = Self::of(run.state());
        if run.state() == State::Running && run.cancelled_by.is_some() {
            Self { label: "Cancelling", ..look }
        } else if run.has_held_writes() {
            Self { label: "Write held", ..look }
        } else if run.state() == State::Ended(Outcome::NoData) && run.empty_is_fine {
            Self { tone: "good", ..look }
        } else {
            look
        }
    }

    pub fn name_of(status: Status) -> &'static str {
        match status {
            Status::Finished => "Finished",
            Status::Failed => "Failed",
            open => State::new(open, None).map_or("", |state| Self::of(state).label),
        }
    }

    pub fn of_job(status: JobStatus) -> Self {
        let (tone, icon, label) = match status {
            JobStatus::Retrying => ("bad", Icon::Restart, "Failed (Retrying)"),
            JobStatus::Failed => ("bad", Icon::Failure, "Failed"),
            JobStatus::ClusterStopped => ("warn", Icon::Pause, "Paused (Cluster Stopped)"),
            JobStatus::WritingPaused => ("idle", Icon::Pause, "Writing Paused"),
            JobStatus::Parked => ("idle", Icon::Pause, "Parked"),
            JobStatus::Paused => ("idle", Icon::Pause, "Paused"),
            JobStatus::Completed => ("idle", Icon::Completed, "Completed"),
            JobStatus::Deleting => ("muted", Icon::Delete, "Deleting"),
            JobStatus::CleanUp => ("muted", Icon::Delete, "Clean up"),
            JobStatus::Warnings => ("warn", Icon::Warning, "Warnings"),
            JobStatus::Running => ("good", Icon::Success, "Running"),
        };
        Self { tone, icon, label }
    }

    pub fn badge(self) -> impl IntoView {
        view! { <span class=format!("badge {}", self.tone)>{self.icon.view()}{self.label}</span> }
    }
}
