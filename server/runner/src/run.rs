//! One attempt at a run, from its assignment to its last report.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use model::Outcome;
use model::agent::{Assignment, Dispatcher};
use model::log::Level;
use model::report::RunUpdate;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::Failure;
use crate::flow::{self, Data, Ended, Frame};
use crate::journal::Journal;
use crate::keeper::Keepers;
use crate::schema;
use crate::secrets::{Mask, Secrets};
use crate::stop::{Stop, time_limit};
use crate::template::Facts;

/// However its loops and groups multiply.
const MOST_STEPS_AT_ONCE: usize = 64;

/// What all runs of an agent share.
pub(crate) struct Workplace {
    pub dispatcher: Arc<dyn Dispatcher>,
    pub keepers: Keepers,
    pub work_dir: PathBuf,
    pub jobs_dir: PathBuf,
    pub slots: Arc<Semaphore>,
    /// From then on the server may take this agent's runs for lost.
    pub leased_until: Mutex<Instant>,
}

impl Workplace {
    /// A run that is repeated once it is lost must not go on beside its repeat.
    async fn cut_off(&self) -> Failure {
        while let Some(left) = { self.leased_until.lock().checked_duration_since(Instant::now()) } {
            tokio::time::sleep(left).await;
        }
        Failure::new(
            Outcome::AgentKilled,
            "Its agent was cut off from the server, and stopped it so that it could be repeated.",
        )
    }
}

/// How the agent steers a run while it executes.
#[derive(Default)]
pub(crate) struct Reins {
    pub stop: Stop,
    pub hold_writes: AtomicBool,
    /// How many of its steps wait for a job that they called.
    pub calls: AtomicUsize,
}

pub(crate) struct RunContext {
    pub assignment: Assignment,
    pub facts: Arc<Facts>,
    pub workplace: Arc<Workplace>,
    pub reins: Arc<Reins>,
    /// Also trips at the run's time limit.
    pub stop: Stop,
    pub journal: Journal,
    /// Holds the steps' input and output files.
    pub directory: PathBuf,
    pub room_for_steps: Semaphore,
    slot: tokio::sync::Mutex<Weak<OwnedSemaphorePermit>>,
    attempts: Mutex<HashMap<String, i64>>,
    steps_begun: AtomicUsize,
    files: AtomicUsize,
}

impl RunContext {
    pub fn mask(&self) -> &Mask {
        &self.facts.secrets.mask
    }

    pub fn directory_of_job(&self) -> &Path {
        &self.assignment.definition.directory
    }

    /// Adds a line to the log in Runboard's own voice.
    pub fn remark(&self, step: &str, level: Level, text: &str) {
        if level >= self.assignment.definition.log_level {
            self.journal.with_log(|log| log.remark(step, level, &self.mask().text(text)));
        }
    }

    /// The run's steps share one of the agent's slots. A run gives it up while it only waits for a job that it called,
    /// and so may have to wait for one afterwards.
    pub async fn slot(&self) -> Arc<OwnedSemaphorePermit> {
        let mut shared = self.slot.lock().await;
        let slot = match shared.upgrade() {
            Some(slot) => slot,
            None => Arc::new(self.workplace.slots.clone().acquire_owned().await.expect("it is never closed")),
        };
        *shared = Arc::downgrade(&slot);
        slot
    }

    pub fn holds_writes(&self) -> bool {
        self.reins.hold_writes.load(Ordering::Relaxed)
    }

    pub fn next_attempt_at(&self, path: &str) -> i64 {
        *self.attempts.lock().entry(path.to_owned()).and_modify(|last| *last += 1).or_insert(1)
    }

    pub fn count_step(&self) -> usize {
        self.steps_begun.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// Named by a number, and never by anything that a user wrote.
    pub fn new_file(&self, purpose: &str) -> PathBuf {
        self.directory.join(format!("{}-{purpose}.json", self.files.fetch_add(1, Ordering::Relaxed)))
    }
}

pub(crate) async fn execute(mut assignment: Assignment, workplace: Arc<Workplace>, reins: Arc<Reins>) {
    if !assignment.definition.directory.is_dir() {
        Arc::make_mut(&mut assignment.definition).directory.clone_from(&workplace.jobs_dir);
    }
    let (attempt, definition) = (assignment.attempt(), assignment.definition.clone());
    // Building the mask takes a while for long secrets.
    let secrets = crate::sized_work(definition.secrets.len() << 16, move || Secrets::of(&definition)).await;
    let context = RunContext {
        facts: Arc::new(Facts { run: assignment.run.clone(), job: assignment.job.clone(), secrets }),
        directory: workplace.work_dir.join(format!("{}-{}", attempt.run, attempt.number)),
        workplace,
        stop: reins.stop.inner(),
        reins,
        journal: Journal::going_on_from(assignment.earlier.log_end),
        room_for_steps: Semaphore::new(MOST_STEPS_AT_ONCE),
        slot: Default::default(),
        attempts: Mutex::new(assignment.earlier.attempts.clone()),
        steps_begun: AtomicUsize::new(0),
        files: AtomicUsize::new(0),
        assignment,
    };
    let steps = async {
        let Assignment { run, definition, .. } = &context.assignment;
        let would_be_repeated = definition.retry_lost && (run.window.is_some() || run.retry < definition.retries.count);
        let must_stay_in_touch = would_be_repeated && context.workplace.dispatcher.can_be_cut_off();
        let alarm = async {
            tokio::select! {
                why = time_limit(definition.timeout_ms, "run") => why,
                why = context.workplace.cut_off(), if must_stay_in_touch => why,

            }
        };
        let ended = context.stop.watch(alarm, run_steps(&context)).await;
        let mut last = RunUpdate { held: ended.held, empty_is_fine: ended.is_fine_if_empty(), ..RunUpdate::default() };
        ended.end(&mut last.execution);
        context.journal.close(last);
    };
    tokio::join!(steps, context.journal.deliver(&*context.workplace.dispatcher, attempt));
    remove_files(&context.directory);
}

async fn run_steps(context: &RunContext) -> Ended {
    let Assignment { run, definition, input, .. } = &context.assignment;
    let frame = Frame::top(context, Data::new(input.clone(), Vec::new()), context.stop.clone());
    if let Some(path) = &run.debug_step {
        return flow::only_step(frame, &definition.steps, path).await;
    }
    if let Some(schema) = &definition.input_schema
        && let Err(failure) = schema::enforce_input(schema, &definition.directory, input.as_ref()).await
    {
        return Ended::failed(failure);
    }
    flow::sequence(frame, &definition.steps).await.0
}

pub(crate) fn remove_files(directory: &Path) {
    if let Err(error) = std::fs::remove_dir_all(directory)
        && directory.exists()
    {
        tracing::warn!("Could not remove {}: {error}", directory.display());
    }
}
