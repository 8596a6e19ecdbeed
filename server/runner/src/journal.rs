//! What a run has yet to report, and the loop that reports it. A quick run makes a single report.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use model::State;
use model::agent::{Attempt, Dispatcher};
use model::execution::Execution;
use model::log::LogPlace;
use model::report::RunUpdate;
use model::snapshot::StepOutput;
use model::step::Step;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::capture::LogBuffer;

const GATHER: Duration = Duration::from_millis(100);
/// Past the head of a log, most of a flood is dropped anyway.
const GATHER_IN_FLOOD: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(crate) struct Journal {
    pending: Mutex<Pending>,
    /// There is something to report.
    changed: Notify,
    /// It should not wait.
    urgent: Notify,
    /// The log has been taken.
    emptied: Notify,
}

#[derive(Default)]
struct Pending {
    log: LogBuffer,
    steps: HashMap<(String, i64), Step>,
    outputs: Vec<StepOutput>,
    last: Option<RunUpdate>,
}

impl Journal {
    pub fn going_on_from(log_end: LogPlace) -> Self {
        Self {
            pending: Mutex::new(Pending { log: LogBuffer::going_on_from(log_end), ..Pending::default() }),
            ..Self::default()
        }
    }

    fn change(&self, change: impl FnOnce(&mut Pending)) {
        change(&mut self.pending.lock());
        self.changed.notify_one();
    }

    pub fn note_step(&self, step: &Step) {
        self.change(|pending| _ = pending.steps.insert((step.name.clone(), step.attempt), step.clone()));
    }

    pub fn note_output(&self, output: StepOutput) {
        self.change(|pending| pending.outputs.push(output));
    }

    pub fn with_log(&self, write: impl FnOnce(&mut LogBuffer)) {
        self.change(|pending| write(&mut pending.log));
    }

    pub fn close(&self, last: RunUpdate) {
        self.change(|pending| pending.last = Some(last));
        self.urgent.notify_one();
    }

    /// Waits while the log is too far ahead of the database. The step then blocks on its pipe.
    pub async fn room(&self) {
        loop {
            let emptied = self.emptied.notified();
            if !self.pending.lock().log.is_full() {
                return;
            }
            self.urgent.notify_one();
            emptied.await;
        }
    }

    /// Reports until the run's ending is stored.
    pub async fn deliver(&self, dispatcher: &dyn Dispatcher, attempt: Attempt) {
        loop {
            self.changed.notified().await;
            let gather = if self.pending.lock().log.is_past_head() { GATHER_IN_FLOOD } else { GATHER };
            _ = tokio::time::timeout(gather, self.urgent.notified()).await;
            let mut update = Arc::new(self.take());
            self.emptied.notify_waiters();
            let mut has_warned = false;
            while let Err(error) = dispatcher.report(attempt, update.clone()).await {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("Run {} could not be reported: {error}", attempt.run);
                }
                if !error.may_pass() {
                    break;
                }
                tokio::time::sleep(RETRY).await;
                // An ending may be spooled where the rest would not be.
                if self.pending.lock().last.is_some() {
                    update = Arc::new(Arc::unwrap_or_clone(update).followed_by(self.take()));
                }
            }
            if update.is_last() {
                return;
            }
        }
    }

    fn take(&self) -> RunUpdate {
        let mut pending = self.pending.lock();
        let running = || RunUpdate {
            execution: Execution { state: State::Running, ..Execution::default() },
            ..RunUpdate::default()
        };
        RunUpdate {
            steps: pending.steps.drain().map(|(_, step)| step).collect(),
            outputs: std::mem::take(&mut pending.outputs),
            log: pending.log.take(),
            ..pending.last.take().unwrap_or_else(running)
        }
    }
}
