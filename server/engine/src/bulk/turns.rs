//! One step of a bulk action: results are taken in, and as many runs as there is room for have their turn.

use std::collections::BTreeSet;

use async_trait::async_trait;
use model::action::Action;
use model::bulk::{Bulk, BulkState, Flight};
use model::job::Job;
use model::run::{Run, Trigger};
use model::summary::RecentRun;
use model::time::MINUTE;
use model::{Error, Outcome, Result, RunId, State};
use store::{bulks, history, jobs};

use super::choice::{Choice, RECOVERED, mends};
use crate::cases::restart::Again;
use crate::writer::{Ledger, Write};
use crate::{Engine, planning};

/// How long another system may take to answer, and then to report a run that it did not name.
const PATIENCE_MS: i64 = MINUTE;
/// They are stored again at each step.
const MOST_RETRIED: usize = 200;

/// Gives the watched runs whose turn it is. Their systems are asked after the commit, so none is asked twice.
pub(crate) struct Advance {
    pub bulk: i64,
    pub engine: Engine,
}

#[async_trait]
impl Write for Advance {
    type Output = Vec<(Job, Vec<Run>)>;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Self::Output> {
        let Some(before) = bulks::get(ledger.flushed().await?, self.bulk).await? else { return Ok(Vec::new()) };
        let mut bulk = before.clone();
        pair_with_new_runs(ledger, &mut bulk.flying).await?;
        for flight in std::mem::take(&mut bulk.flying) {
            let is_over = land(ledger, &mut bulk, &flight).await?;
            bulk.flying.extend((!is_over).then_some(flight));
        }
        let must_wait = bulk.room() == 0 || (ledger.is_short_of_space && bulk.order.action == Action::Restart);
        let watched = if must_wait { Vec::new() } else { take_turns(ledger, &self.engine, &mut bulk).await? };
        if bulk.state == BulkState::Running && bulk.begun == bulk.total && bulk.flying.is_empty() {
            bulk.state = BulkState::Done;
        }
        if bulk != before {
            bulks::save(ledger.tx(), &bulk).await?;
            ledger.pages_changed();
        }
        Ok(watched)
    }
}

/// Each new run of a job stands for one of the restarts that its system did not name.
async fn pair_with_new_runs(ledger: &mut Ledger, flying: &mut [Flight]) -> Result<()> {
    for index in 0..flying.len() {
        let Flight { job_id, awaits_after: Some(after), .. } = flying[index] else { continue };
        let Some(next) = bulks::next_of_job(ledger.tx(), job_id, after).await? else { continue };
        (flying[index].restarted_as, flying[index].awaits_after) = (Some(next), None);
        for other in flying.iter_mut().filter(|other| other.job_id == job_id) {
            other.awaits_after = other.awaits_after.map(|after| after.max(next));
        }
    }
    Ok(())
}

/// Counts its result, if that is known.
async fn land(ledger: &mut Ledger, bulk: &mut Bulk, flight: &Flight) -> Result<bool> {
    let is_late = ledger.now.since(flight.since) > PATIENCE_MS;
    if !is_late && flight.restarted_as.is_none() {
        return Ok(false);
    }
    let Some(job) = jobs::get(ledger.tx(), flight.job_id).await? else {
        bulk.leave_out(flight.run, "Its job was deleted.");
        return Ok(true);
    };
    let activity = &job.summary.activity;
    let again = match (flight.restarted_as, flight.awaits_after) {
        (Some(id), _) => ledger.run(id).await?,
        (_, Some(_)) => {
            bulk.unconfirmed += 1;
            bulk.judge(true);
            return Ok(true);
        }
        _ => {
            bulk.leave_out(flight.run, "The server stopped while it asked, so this may or may not have been done.");
            return Ok(true);
        }
    };
    let original = ledger.run(flight.run).await?.map_or(State::Ended(Outcome::Error), |run| run.state());
    match again.filter(|again| again.state() != State::Ended(Outcome::Cancelled)) {
        None => bulk.leave_out(flight.run, "Its restart was cancelled."),
        Some(again) if !again.state().has_ended() => return Ok(false),
        Some(again) => {
            let shortfall = activity.shortfall(&RecentRun::of(&again)).filter(|_| !original.has_failed());
            let went_well = mends(original, again.state()) && shortfall.is_none();
            if went_well {
                bulk.done += 1;
            } else {
                bulk.failed_again += 1;
                bulk.to_retry.extend((!bulk.retried.contains(&flight.run)).then_some(again.id));
                bulk.to_retry.drain(..bulk.to_retry.len().saturating_sub(MOST_RETRIED));
                let why = again.execution.error.clone().or(shortfall.map(|shortfall| shortfall.to_string()));
                bulk.note(again.id, why.as_deref().unwrap_or("It ended no better than before."));
            }
            bulk.judge(went_well);
        }
    }
    Ok(true)
}

async fn take_turns(ledger: &mut Ledger, engine: &Engine, bulk: &mut Bulk) -> Result<Vec<(Job, Vec<Run>)>> {
    let (action, now, who) = (bulk.order.action, ledger.now, bulk.by.clone());
    let ids = bulks::next_runs(ledger.tx(), bulk, bulk.room()).await?;
    let dropped = BTreeSet::from_iter(ids.iter().copied().take((bulk.dropped - bulk.begun).max(0) as usize));
    bulk.begun += ids.len() as i64;
    // Things may have changed since the preview.
    let candidates = bulks::candidates(ledger.tx(), ids.iter().copied()).await?;
    bulk.left_out += (ids.len() - candidates.len()) as i64;
    let Choice { chosen, left_out, jobs, .. } = Choice::make(ledger.tx(), engine, action, candidates, true).await?;
    for (run, why) in left_out {
        if why == RECOVERED { bulk.left_out += 1 } else { bulk.leave_out(run, why) }
    }
    let order: Vec<RunId> = chosen.iter().map(|run| run.id).collect();
    let mut runs: Vec<Run> = history::with_ids(ledger.tx(), &order).await?.into_iter().map(|named| named.run).collect();
    runs.sort_by_key(|run| order.iter().position(|id| *id == run.id));

    let (mut watched, mut to_plan) = (Vec::<(Job, Vec<Run>)>::new(), BTreeSet::new());
    for run in runs {
        let flight = Flight { run: run.id, job_id: run.job_id, since: now, restarted_as: None, awaits_after: None };
        if run.is_watched() {
            bulk.flying.push(flight);
            if action == Action::Restart {
                store::watched::note_restart_asked(ledger.tx(), run.id).await?;
            }
            match watched.iter_mut().find(|(job, _)| job.id == run.job_id) {
                Some((_, runs)) => runs.push(run),
                None => watched.push((jobs[&run.job_id].clone(), vec![run])),
            }
        } else if action == Action::Restart {
            let resumes = !bulk.order.whole && run.state().has_failed();
            let again =
                Again { run: run.id, resumes, input: None, via: Trigger::Manual, who: who.clone(), despite_park: true };
            match again.apply(ledger).await {
                Ok(again) => bulk.flying.push(Flight { restarted_as: Some(again.run.id), ..flight }),
                Err(error @ Error::Storage(_)) => return Err(error),
                Err(refusal) => bulk.leave_out(run.id, &refusal.to_string()),
            }
        } else {
            let action = if dropped.contains(&run.id) { Action::Cancel } else { action };
            to_plan.extend(run.slot.map(|_| run.job_id));
            ledger.change(run, |run| _ = action.apply(run, &who, now));
            bulk.done += 1;
        }
    }
    planning::plan(ledger, &Vec::from_iter(to_plan)).await.map(|()| watched)
}
