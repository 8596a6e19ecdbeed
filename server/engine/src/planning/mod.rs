//! Which runs should exist. All of it happens inside a write, so a run's ending and what follows from it are one change.

pub mod clock;
pub mod expected;
pub mod holds;
pub mod shards;
pub mod slots;
pub mod windows;

mod follow_up;
mod kin;

pub(crate) use follow_up::follow_up;
use model::action::Action;
use model::hold::HoldKind;
use model::job::Job;
use model::run::{Lane, Run, RunKind, Trigger, Writes};
use model::{JobId, Result, State, Timestamp};
use store::definitions::{self, Defined};
use store::{planned, snapshots};

use crate::writer::Ledger;

/// Who acts when nobody does.
const SYSTEM: &str = "Runboard";

/// Gives each of these jobs its next run, if it should have one and has none.
pub(crate) async fn plan(ledger: &mut Ledger, jobs: &[JobId]) -> Result<()> {
    clock::note(ledger).await?;
    ledger.flushed().await?;
    for &job in jobs {
        let Some(defined) = definitions::current(ledger.tx(), job).await? else { continue };
        if defined.definition.timing.windows.is_some() {
            windows::plan(ledger, &defined).await?;
        } else if defined.job.why_not_runnable().is_none() {
            slots::plan(ledger, &defined).await?;
        }
    }
    Ok(())
}

/// Takes back the runs that were planned for later than `after`. One that someone parked stays until they decide on it.
pub(crate) async fn unplan(ledger: &mut Ledger, job: JobId, after: Timestamp) -> Result<()> {
    for run in planned::waiting(ledger.tx(), job, State::Scheduled).await? {
        let first_try_at_window = run.lane == Some(Lane::Live) && run.restart_of.is_none();
        if first_try_at_window || run.slot.is_some_and(|slot| slot > after) {
            ledger.remove(run);
        }
    }
    Ok(())
}

/// Who keeps the job's runs from starting as they fall due: it is parked or paused, or its file is gone.
fn parked_by(job: &Job) -> Option<&str> {
    let hold = job.hold(HoldKind::Park).or(job.hold(HoldKind::Pause));
    hold.map(|hold| hold.by.as_str()).or(job.why_not_own().map(|_| SYSTEM))
}

pub(crate) fn park_with(job: &Job, run: &mut Run, now: Timestamp) {
    if let Some(who) = parked_by(job)
        && run.state() == State::Queued
        && ![RunKind::Debug, RunKind::Shard].contains(&run.kind)
    {
        Action::Park.apply(run, who, now);
        run.parked_with_job = true;
    }
}

pub(crate) async fn new_run(ledger: &mut Ledger, job: JobId, trigger: Trigger, at: Timestamp) -> Result<Run> {
    Ok(Run::waiting(ledger.new_run_id().await?, job, trigger, at, ledger.now))
}

pub(crate) fn enter(ledger: &mut Ledger, job: &Job, mut run: Run, input: Option<snapshots::Packed>) -> Run {
    park_with(job, &mut run, ledger.now);
    input.into_iter().for_each(|input| ledger.add_input(run.id, input));
    ledger.put(None, run.clone());
    run
}

/// Enters the run that takes over from a failed one, at its failed step, once the back-off has passed.
async fn retry(ledger: &mut Ledger, Defined { job, definition, .. }: &Defined, failed: &Run) -> Result<()> {
    let failed_at = failed.execution.finished_at.map_or(ledger.now, |at| at.min(ledger.now));
    let at = (failed_at + definition.retries.delay_before(failed.retry + 1)).max(ledger.now);
    let run = Run {
        actor: failed.actor.clone(),
        method: failed.method,
        restart_of: Some(failed.id),
        resumes: true,
        retry: failed.retry + 1,
        window: failed.window,
        lane: failed.lane,
        // The writes that were held after this one go on waiting for it.
        writes: failed.writes.filter(|writes| *writes == Writes::Released),
        ..new_run(ledger, job.id, failed.trigger, at).await?
    };
    let input = snapshots::get(ledger.tx(), failed.id, None).await?;
    enter(ledger, job, run, input);
    Ok(())
}

/// A definition was checked when it was stored, so this is for one whose zone or syntax a later release dropped.
fn usable<T>(job: &Job, timing: Result<Option<T>, String>) -> Option<T> {
    timing.inspect_err(|why| tracing::error!("The stored schedule of {} cannot be used: {why}", job.name)).ok()?
}
