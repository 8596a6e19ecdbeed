//! All that an agent is told about a run that it takes.

use std::collections::HashSet;
use std::sync::Arc;

use model::agent::{Assignment, CheckIn, Earlier};
use model::definition::JobDefinition;
use model::execution::Execution;
use model::hold::HoldKind;
use model::run::{Lane, Run, Writes};
use model::step::{Step, latest_attempts};
use model::{Outcome, Result, State};
use store::dispatch::Dispatched;
use store::{Conn, definitions, logs, runs, snapshots, steps};

use crate::planning::shards;
use crate::writer::Ledger;

/// `None` if the run was split into shards, which agents then take.
pub(super) async fn begin(
    ledger: &mut Ledger,
    check_in: &CheckIn,
    run: &Run,
    job: &Dispatched,
    definition: Arc<JobDefinition>,
) -> Result<Option<Assignment>> {
    let taken = Run {
        execution: Execution::started(ledger.now),
        attempt: run.attempt + 1,
        halted_by: None,
        job_version: Some(job.version),
        queue: Some(job.queue.clone()),
        cluster: Some(job.cluster.clone()),
        ..run.clone()
    };
    if shards::split(ledger, run, &taken, definition.parallelism).await? {
        return Ok(None);
    }
    let started = Run {
        agent: Some(check_in.presence.agent.to_string()),
        claimed_in: Some(check_in.turn),
        lease_until: Some(ledger.now + ledger.lease.0),
        ..taken
    };
    ledger.put(Some(run.clone()), started.clone());
    Ok(Some(Assignment {
        run: started,
        job: job.name.clone(),
        input: snapshots::get(ledger.tx(), run.id, None).await?.map(|input| input.unpack()).transpose()?,
        earlier: earlier(ledger.tx(), run, &definition).await?,
        definition,
    }))
}

/// Writes wait while they are paused, and afterwards for the writes that were held before them.
pub(super) fn must_hold_writes(run: &Run, job: &Dispatched) -> bool {
    let behind_others = match run.window.filter(|_| run.lane == Some(Lane::Live)) {
        Some(window) => job.windows_done_to.is_some_and(|done_to| done_to < window.start),
        None => job.holding && run.writes != Some(Writes::Released),
    };
    run.debug_step.is_none() && (behind_others || job.holds.iter().any(|hold| hold.kind == HoldKind::PauseWriting))
}

async fn earlier(conn: &mut Conn, run: &Run, definition: &JobDefinition) -> Result<Earlier> {
    let (mut earlier, mut source) = (Earlier::default(), run.clone());
    // A retry that was lost or cancelled before its first step has nothing to hand on but what it was given.
    let stored = loop {
        let stored = if source.attempt > 0 { steps::of_run(conn, source.id).await? } else { Vec::new() };
        match source.restart_of.filter(|_| source.resumes && stored.is_empty()) {
            Some(id) => match runs::get(conn, id).await? {
                Some(resumed) => source = resumed,
                None => break stored,
            },
            None => break latest_attempts(stored),
        }
    };
    if run.attempt > 0 {
        earlier.log_end = logs::end(conn, run.id).await?;
    }
    if source.id == run.id {
        earlier.attempts = stored.iter().map(|step| (step.name.clone(), step.attempt)).collect();
    }
    let Some(version) = source.job_version.filter(|_| !stored.is_empty()) else { return Ok(earlier) };
    let Some(then) = definitions::version(conn, run.job_id, version).await? else { return Ok(earlier) };
    let mut covered = HashSet::new();
    // In order of name, so a group comes before what is within it.
    for step in stored {
        if step.parent.as_ref().is_some_and(|parent| covered.contains(parent)) {
            covered.insert(step.name);
        } else if is_done(&step, &source) && model::plan::is_unchanged(&then.steps, &definition.steps, &step.name) {
            let output = snapshots::output(conn, source.id, &step).await?.map(|output| output.unpack()).transpose()?;
            if step.why_not_whole().is_none() && output.is_some() == step.has_snapshot() {
                covered.extend(step.execution.state.has_ended().then(|| step.name.clone()));
                let reused_from = step.reused_from.or(Some(source.id));
                earlier.reusable.insert(step.name.clone(), (Step { reused_from, ..step }, output));
            }
        }
    }
    Ok(earlier)
}

/// A failure that was tolerated is tried again only if nothing worse happened to the run.
fn is_done(step: &Step, run: &Run) -> bool {
    let has_errors = step.tolerated || step.execution.state == State::Ended(Outcome::WithErrors);
    if has_errors {
        run.state() != State::Ended(Outcome::WithErrors)
    } else {
        step.execution.state.status() == model::Status::Finished
    }
}
