//! Keeps each schedule's next run as a row, and queues runs when their time comes.

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use model::run::{Run, Trigger};
use model::text::counted;
use model::{JobId, Outcome, Result, State, Timestamp};
use store::{dispatch, jobs, runs};

use crate::Engine;
use crate::calendar::Timetable;
use crate::writer::{Ledger, Write};

/// The longest sleep, so that a change of the system's clock is noticed.
const POLL_MS: i64 = 1000;
const RUNS_PER_WRITE: usize = 100;
const MOST_SLOTS_COUNTED: usize = 100_000;

impl Engine {
    pub async fn run_scheduler(self) {
        loop {
            let next = self.tick_scheduler().await.inspect_err(|error| tracing::warn!("The scheduler failed. {error}"));
            let sleep = next.ok().flatten().map_or(POLL_MS, |next| next.since(self.now()).min(POLL_MS));
            _ = tokio::time::timeout(Duration::from_millis(sleep as u64), self.0.signals.scheduler.notified()).await;
        }
    }

    /// Queues every run that is due, and says when the next one is.
    pub async fn tick_scheduler(&self) -> Result<Option<Timestamp>> {
        loop {
            let next = dispatch::next_due(&mut self.0.db.read().await?).await?;
            if next.is_none_or(|next| next > self.now()) {
                return Ok(next);
            }
            self.write(QueueDue).await?;
        }
    }
}

struct QueueDue;

#[async_trait]
impl Write for QueueDue {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (now, mut scheduled_jobs) = (ledger.now, BTreeSet::new());
        for run in dispatch::due(ledger.flushed().await?, now, RUNS_PER_WRITE).await? {
            let first_of_its_job = run.slot.is_some() && scheduled_jobs.insert(run.job_id);
            let timetable = if first_of_its_job { timetable(ledger, run.job_id).await? } else { None };
            match timetable.filter(|timetable| timetable.after(run.scheduled_at).is_some_and(|next| next <= now)) {
                Some(timetable) => catch_up(ledger, run, &timetable).await?,
                None => ledger.change(run, |run| run.execution.state = State::Queued),
            }
        }
        plan(ledger, &Vec::from_iter(scheduled_jobs)).await
    }
}

/// Several slots have passed since `oldest` was planned. The latest runs, and `oldest` stands for the rest as missed.
async fn catch_up(ledger: &mut Ledger, oldest: Run, timetable: &Timetable) -> Result<()> {
    let (now, job) = (ledger.now, oldest.job_id);
    let latest = timetable.latest_by(now).unwrap_or(now);
    let slots = std::iter::successors(Some(oldest.scheduled_at), |slot| timetable.after(*slot));
    let missed = slots.take_while(|slot| *slot < latest).take(MOST_SLOTS_COUNTED).count();
    let at_least = if missed == MOST_SLOTS_COUNTED { "At least " } else { "" };
    let why = format!("{at_least}{} passed while Runboard was not running.", counted(missed as i64, "slot"));
    ledger.change(oldest, |run| run.execution.end(Outcome::Missed, now, Some(why)));
    fill_slot(ledger, job, latest).await.map(drop)
}

/// Gives each of these jobs a coming run, if it has a schedule and none.
pub(crate) async fn plan(ledger: &mut Ledger, jobs: &[JobId]) -> Result<()> {
    let now = ledger.now;
    ledger.flushed().await?;
    for &job in jobs {
        let Some(timetable) = timetable(ledger, job).await? else { continue };
        if runs::coming_slots(ledger.tx(), job, now).await?.iter().any(|run| run.state() == State::Scheduled) {
            continue;
        }
        // A slot is taken if its run was parked or cancelled ahead of time.
        let mut next = timetable.after(now);
        while let Some(slot) = next
            && !fill_slot(ledger, job, slot).await?
        {
            next = timetable.after(slot);
        }
    }
    Ok(())
}

/// False if the slot has its run already.
async fn fill_slot(ledger: &mut Ledger, job: JobId, slot: Timestamp) -> Result<bool> {
    let free = !runs::slot_is_taken(ledger.tx(), job, slot).await?;
    if free {
        let waiting = Run::waiting(ledger.new_run_id().await?, job, Trigger::Scheduled, slot, ledger.now);
        ledger.put(None, Run { slot: Some(slot), ..waiting });
    }
    Ok(free)
}

async fn timetable(ledger: &mut Ledger, job: JobId) -> Result<Option<Timetable>> {
    let Some(job) = jobs::defined(ledger.tx(), job).await?.filter(|job| !job.retired) else { return Ok(None) };
    let unusable = |why: &String| tracing::error!("The stored schedule of {} cannot be used: {why}", job.name);
    Ok(job.definition.schedule.as_ref().and_then(|schedule| Timetable::of(schedule).inspect_err(unusable).ok()))
}
