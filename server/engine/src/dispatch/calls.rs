//! A step that runs another job and waits for it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Duration;

use async_trait::async_trait;
use model::action::Action;
use model::agent::{Call, Called};
use model::hold::HoldKind;
use model::run::{Run, RunKind, Trigger};
use model::snapshot::Json;
use model::{Error, Result, RunId};
use store::{Conn, definitions, jobs, runs, snapshots, steps};

use crate::Engine;
use crate::cases::triggers::{checked_input, runnable_job};
use crate::planning::{enter, new_run};
use crate::writer::{Ledger, Write};

const MAX_DEPTH: usize = 10;
const POLL: Duration = Duration::from_secs(2);

#[async_trait]
impl Write for Call {
    type Output = RunId;

    async fn apply(&self, ledger: &mut Ledger) -> Result<RunId> {
        ledger.check_space()?;
        let caller = ledger.run(self.caller.run).await?.filter(|run| run.is_held_by(self.caller.number));
        let caller = caller.ok_or_else(|| Error::Conflict("The calling run is no longer in progress.".into()))?;
        let job = runnable_job(ledger, &self.job).await?;
        let key = format!("call {} {} {}", caller.id, self.step_attempt, self.step);
        if let Some(made) = runs::by_key(ledger.flushed().await?, job.id, &key).await? {
            return Ok(made.id);
        }
        let (mut above, mut depth) = (Some(caller.clone()), 0);
        while let Some(run) = above {
            depth += usize::from(!run.is_split());
            if run.job_id == job.id {
                return Err(Error::Conflict(format!(
                    "\"{}\" would wait for itself: it is among this run's callers.",
                    job.name
                )));
            } else if depth > MAX_DEPTH {
                return Err(Error::Conflict(format!("Jobs may call each other at most {MAX_DEPTH} deep.")));
            }
            above = match run.parent_id.filter(|_| run.kind != RunKind::Main) {
                Some(parent) => ledger.run(parent).await?,
                None => None,
            };
        }
        if job.progress.is_some() && caller.window.is_none() {
            return Err(Error::Conflict(format!("\"{}\" needs a window, and this run has none to give it.", job.name)));
        }
        let input = checked_input(self.input.as_ref())?;
        let failed_before = failed_before(ledger.tx(), self, &caller).await?.filter(|earlier| earlier.job_id == job.id);
        if let Some(lost) =
            failed_before.as_ref().filter(|earlier| earlier.was_lost() && (self.step_attempt > 1 || caller.retry > 0))
            && !definitions::current(ledger.tx(), job.id).await?.is_some_and(|defined| defined.definition.retry_lost)
        {
            return Err(Error::Conflict(format!(
                "Run {} was lost, and \"{}\" does not set retry_lost.",
                lost.id, job.name
            )));
        }
        let (calling, mut job) = (jobs::get(ledger.tx(), caller.job_id).await?, job);
        // A run that goes on although its job is parked would otherwise hang on its calls.
        if calling.as_ref().is_some_and(|calling| calling.hold(HoldKind::Park).is_some()) {
            job.holds.retain(|hold| hold.kind != HoldKind::Park);
        }
        let run = Run {
            restart_of: failed_before.as_ref().map(|earlier| earlier.id),
            resumes: failed_before.is_some(),
            kind: if caller.kind == RunKind::Debug { RunKind::Debug } else { RunKind::Child },
            actor: calling.map(|job| job.name),
            parent_id: Some(caller.id),
            idempotency_key: Some(key),
            window: caller.window,
            ..new_run(ledger, job.id, Trigger::Parent, ledger.now).await?
        };
        Ok(enter(ledger, &job, run, input).id)
    }
}

/// The run that this step called last time, if it failed with the same input. The new one goes on from its failed step.
async fn failed_before(conn: &mut Conn, call: &Call, caller: &Run) -> Result<Option<Run>> {
    let resumed = caller.restart_of.filter(|_| caller.resumes);
    let mut called = None;
    for run in [(call.step_attempt > 1).then_some(caller.id), resumed].into_iter().flatten() {
        called = called.or(steps::last_called(conn, run, &call.step).await?);
    }
    let Some(id) = called else { return Ok(None) };
    let input = snapshots::get(conn, id, None).await?.map(|input| input.unpack()).transpose()?;
    let is_same = input.as_ref().map(|input| input.get()) == call.input.as_ref().map(|input| input.get());
    Ok(runs::get(conn, id).await?.filter(|run| is_same && run.state().has_failed()))
}

pub(super) async fn await_ending(engine: &Engine, id: RunId, give_up: bool) -> Result<Option<Called>> {
    let mut endings = engine.0.signals.parts_ended.subscribe();
    if give_up {
        let conn = &mut engine.0.db.read().await?;
        let caller = runs::get(conn, id).await?.and_then(|run| run.parent_id).unwrap_or_default();
        let who = runs::get(conn, caller).await?.and_then(|caller| caller.cancelled_by);
        engine.local_session(who.as_deref().unwrap_or("its caller")).act(Action::Cancel, id, Trigger::Parent).await?;
    }
    {
        let conn = &mut engine.0.db.read().await?;
        let run = runs::get(conn, id).await?.ok_or_else(|| Error::no_run(id))?;
        if run.state().has_ended() {
            return Ok(Some(Called { output: output_of(conn, &run).await?, execution: run.execution }));
        }
    }
    _ = tokio::time::timeout(POLL, endings.changed()).await;
    Ok(None)
}

/// For a split run, a list of its shards' outputs. Some of those may have finished in a run that this one resumed.
async fn output_of(conn: &mut Conn, run: &Run) -> Result<Result<Option<Json>>> {
    let Some(total) = run.total_shards else { return last_output(conn, run).await };
    let (mut outputs, mut whole) = (BTreeMap::new(), Some(run.clone()));
    while let Some(run) = whole.take().filter(|_| outputs.len() < total as usize) {
        for shard in runs::shards_of(conn, run.id).await? {
            if let Entry::Vacant(place) = outputs.entry(shard.shard) {
                place.insert(last_output(conn, &shard).await?);
            }
        }
        if let Some(resumed) = run.restart_of.filter(|_| run.resumes) {
            whole = runs::get(conn, resumed).await?;
        }
    }
    Ok(outputs.into_values().collect::<Result<Vec<_>>>().map(|outputs| {
        let list = serde_json::value::to_raw_value(&outputs).expect("the parts are JSON");
        outputs.iter().any(Option::is_some).then(|| list.into())
    }))
}

async fn last_output(conn: &mut Conn, run: &Run) -> Result<Result<Option<Json>>> {
    let planned = definitions::version(conn, run.job_id, run.job_version.unwrap_or(0)).await?.map(|job| job.steps);
    let steps = model::step::latest_attempts(steps::of_run(conn, run.id).await?);
    let mut last_first = planned.iter().flatten().rev().filter(|planned| !planned.always);
    let Some(step) =
        last_first.find_map(|planned| steps.iter().find(|step| step.name == planned.name && step.kept.is_some()))
    else {
        return Ok(Ok(None));
    };
    Ok(match step.why_not_whole() {
        Some(why) => Err(Error::Conflict(format!(
            "Run {} finished, but its last output {why}, so it cannot be handed back.",
            run.id
        ))),
        None => Ok(snapshots::output(conn, run.id, step).await?.map(|output| output.unpack()).transpose()?),
    })
}
