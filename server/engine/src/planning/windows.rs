//! Windows go in order: a job's progress moves past one only when a run of it has finished.

use model::hold::HoldKind;
use model::job::Progress;
use model::run::{Lane, Run, Trigger, Window};
use model::{Outcome, Result, State, Status, Timestamp};
use store::definitions::Defined;
use store::{jobs, planned, snapshots};

use super::{enter, new_run, retry, usable};
use crate::calendar::Grid;
use crate::writer::Ledger;

pub(crate) fn grid_of(defined: &Defined) -> Option<Grid> {
    usable(&defined.job, Grid::of(&defined.definition.timing, defined.timed_since))
}

/// Sets where the job goes on from. [`plan`] then works out the rest of its progress.
pub(crate) async fn go_on_from(ledger: &mut Ledger, job: model::JobId, done_to: Option<Timestamp>) -> Result<()> {
    let progress = done_to.map(|done_to| Progress { done_to, due_at: None, stopped_by: None });
    jobs::set_progress(ledger.tx(), job, progress).await
}

/// After a change of timing. Once a window has had a run, the job never goes back by itself: that is a backfill.
pub(crate) async fn retime(ledger: &mut Ledger, defined: &Defined) -> Result<()> {
    let Some(grid) = grid_of(defined) else { return go_on_from(ledger, defined.job.id, None).await };
    let last = planned::last_window(ledger.flushed().await?, defined.job.id).await?.and_then(|run| run.window);
    let reached = last.map(|last| defined.job.progress.map_or(last.start, |progress| progress.done_to));
    let done_to = reached.map_or(grid.first_start(ledger.now), |reached| reached.max(grid.not_before()));
    go_on_from(ledger, defined.job.id, Some(done_to)).await
}

/// Looks only at how things stand, so it may be called at any time and any number of times.
pub(super) async fn plan(ledger: &mut Ledger, defined: &Defined) -> Result<()> {
    let (job, Some(grid), Some(before)) = (&defined.job, grid_of(defined), defined.job.progress) else { return Ok(()) };
    let mut done_to = before.done_to;
    let current = loop {
        match planned::at_window(ledger.tx(), job.id, done_to).await? {
            Some(Run { window: Some(window), execution, .. }) if execution.state.status() == Status::Finished => {
                done_to = window.end
            }
            run => break run,
        }
    };
    let window = grid.window_from(done_to);
    let stopped_by = current.as_ref().filter(|run| window.is_some() && awaits_a_person(run, defined)).map(|run| run.id);
    let progress = Progress { done_to, due_at: window.map(|window| grid.due(window)), stopped_by };
    if progress != before {
        jobs::set_progress(ledger.tx(), job.id, Some(progress)).await?;
        ledger.jobs_changed();
    }
    let (next, last_try) = match current {
        Some(run) if run.has_held_writes() && job.hold(HoldKind::PauseWriting).is_none() => {
            ledger.change(run, Run::release_writes);
            return Ok(());
        }
        // Reading goes on ahead of the writes that are held.
        Some(run) if run.has_held_writes() => match planned::last_window(ledger.tx(), job.id).await? {
            Some(last) if last.has_held_writes() => (last.window.and_then(|held| grid.window_from(held.end)), None),
            last => (window, last),
        },
        current => (window, current),
    };
    match (next.filter(|_| job.why_not_runnable().is_none()), last_try) {
        (Some(window), None) => {
            let run = new_run(ledger, job.id, Trigger::Scheduled, grid.due(window).max(ledger.now)).await?;
            enter(ledger, job, Run { window: Some(window), lane: Some(Lane::Live), ..run }, None);
            Ok(())
        }
        (Some(_), Some(run)) if run.state().has_failed() && !awaits_a_person(&run, defined) => {
            retry(ledger, defined, &run).await
        }
        _ => Ok(()),
    }
}

/// It was cancelled, or it was lost and its job does not say that it is safe to repeat.
pub(super) fn awaits_a_person(run: &Run, defined: &Defined) -> bool {
    run.state() == State::Ended(Outcome::Cancelled)
        || (run.state().has_failed() && run.cancelled_by.is_some())
        || (run.was_lost() && !defined.definition.retry_lost)
}

/// A backfill is one run at a time, so it is as long as it needs to be and never crowds out the live windows.
pub(super) async fn continue_backfill(
    ledger: &mut Ledger,
    defined: &Defined,
    ended: &Run,
    until: Timestamp,
) -> Result<()> {
    if ended.cancelled_by.is_some() || awaits_a_person(ended, defined) {
        return Ok(());
    }
    if ended.state().has_failed() {
        return retry(ledger, defined, ended).await;
    }
    let next = ended.window.zip(grid_of(defined)).and_then(|(done, grid)| grid.window_from(done.end));
    if let Some(Window { start, end }) = next.filter(|next| next.start < until) {
        let run = new_run(ledger, ended.job_id, ended.trigger, ledger.now).await?;
        let window = Some(Window { start, end: end.min(until) });
        let input = snapshots::get(ledger.tx(), ended.id, None).await?;
        enter(ledger, &defined.job, Run { actor: ended.actor.clone(), window, lane: ended.lane, ..run }, input);
    }
    Ok(())
}
