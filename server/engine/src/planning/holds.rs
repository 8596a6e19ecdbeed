//! What a hold on a job does to its runs, as it begins and as it ends.

use model::action::Action;
use model::bulk::Backlog;
use model::hold::{Hold, HoldKind};
use model::job::Job;
use model::run::{Run, RunKind};
use model::{JobId, Result, State};
use store::{jobs, planned};

use super::{SYSTEM, park_with, parked_by, plan, unplan};
use crate::writer::Ledger;

pub(crate) async fn begin(ledger: &mut Ledger, job: &mut Job, hold: Hold) -> Result<()> {
    let (kind, now) = (hold.kind, ledger.now);
    job.holds.retain(|other| other.kind != kind);
    job.holds.push(hold);
    jobs::set_holds(ledger.flushed().await?, job.id, &job.holds).await?;
    ledger.jobs_changed();
    match kind {
        HoldKind::Pause => unplan(ledger, job.id, model::Timestamp::MIN).await?,
        HoldKind::Park => {
            let queued = planned::waiting(ledger.tx(), job.id, State::Queued).await?;
            queued.into_iter().for_each(|run| ledger.change(run, |run| park_with(job, run, now)));
        }
        HoldKind::PauseWriting => {}
    }
    Ok(())
}

/// Cancels those of the runs that were parked with the job which are not to go on.
pub(crate) async fn thin_out(ledger: &mut Ledger, job: JobId, backlog: Backlog, who: &str) -> Result<()> {
    if backlog == Backlog::All {
        return Ok(());
    }
    let (mut parked, now) = (planned::waiting(ledger.flushed().await?, job, State::Parked).await?, ledger.now);
    parked.retain(|run| run.parked_with_job);
    let places =
        parked.iter().map(|run| (job, run.scheduled_at, run.id, run.window.is_some() || run.kind != RunKind::Main));
    let dropped = crate::bulk::dropped_by(backlog, now, places);
    for run in parked.into_iter().filter(|run| dropped.contains(&run.id)) {
        ledger.change(run, |run| _ = Action::Cancel.apply(run, who, now));
    }
    Ok(())
}

pub(crate) async fn end(ledger: &mut Ledger, job: &mut Job, ends: impl Fn(&Hold) -> bool) -> Result<()> {
    job.holds.retain(|hold| !ends(hold));
    jobs::set_holds(ledger.flushed().await?, job.id, &job.holds).await?;
    ledger.jobs_changed();
    if parked_by(job).is_none() {
        let (parked, now) = (planned::waiting(ledger.tx(), job.id, State::Parked).await?, ledger.now);
        for run in parked.into_iter().filter(|run| run.parked_with_job) {
            ledger.change(run, |run| _ = Action::Unpark.apply(run, SYSTEM, now));
        }
    }
    release_next_write(ledger, job.id).await?;
    plan(ledger, &[job.id]).await
}

/// Held writes go through one at a time, oldest first. Those of live windows are released as progress reaches them.
pub(super) async fn release_next_write(ledger: &mut Ledger, job: JobId) -> Result<()> {
    let paused =
        jobs::get(ledger.flushed().await?, job).await?.is_none_or(|job| job.hold(HoldKind::PauseWriting).is_some());
    if let Some(run) = planned::next_held(ledger.tx(), job).await?.filter(|_| !paused) {
        ledger.change(run, Run::release_writes);
    }
    Ok(())
}
