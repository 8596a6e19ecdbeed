//! A run that is split into shards. No agent holds it: it begins by making them, and ends when they have.

use model::action::Action;
use model::execution::{Counts, Execution};
use model::run::{Run, RunKind, Trigger};
use model::{Outcome, Result, RunId, State, Status};
use store::{runs, snapshots};

use super::{SYSTEM, new_run};
use crate::writer::Ledger;

/// Begins `run` as `taken`, split, and says so, unless an agent is to execute it whole.
pub(crate) async fn split(ledger: &mut Ledger, run: &Run, taken: &Run, parallelism: i64) -> Result<bool> {
    if run.kind == RunKind::Shard || run.debug_step.is_some() {
        return Ok(false);
    }
    // A retry that was cancelled before it began hands on what it was given.
    let (mut resumed, mut link) = (None, run.restart_of.filter(|_| run.resumes));
    while let Some(id) = link.take()
        && let Some(earlier) = ledger.run(id).await?
    {
        if earlier.attempt > 0 {
            resumed = Some(earlier)
        } else {
            link = earlier.restart_of.filter(|_| earlier.resumes)
        }
    }
    // What was begun with one number of shards is finished with that number.
    let begun = Some(run).filter(|run| run.attempt > 0).or(resumed.as_ref());
    let total = begun.map_or(parallelism, |begun| begun.total_shards.unwrap_or(1));
    if total == 1 {
        return Ok(false);
    }
    let mut counts = run.execution.counts;
    if run.attempt > 0 {
        let held = runs::shards_of(ledger.tx(), run.id).await?.into_iter().filter(Run::has_held_writes);
        held.for_each(|shard| ledger.change(shard, Run::release_writes));
    } else if let Some(resumed) = resumed {
        let earlier = runs::shards_of(ledger.tx(), resumed.id).await?;
        let again: Vec<&Run> = earlier.iter().filter(|shard| needs_another_try(shard, &resumed)).collect();
        let recounted = again.iter().filter(|shard| !shard.state().has_failed());
        counts = recounted.fold(resumed.execution.counts, |counts, shard| counts.minus(shard.execution.counts));
        for shard in again {
            add_shard(ledger, run, shard.shard.unwrap_or(0), total, Some(shard.id)).await?;
        }
    } else {
        for index in 0..total {
            add_shard(ledger, run, index, total, None).await?;
        }
    }
    let execution = Execution { counts, ..taken.execution.clone() };
    ledger.put(Some(run.clone()), Run { execution, total_shards: Some(total), ..taken.clone() });
    ledger.look_again_at(run.id);
    Ok(true)
}

fn needs_another_try(shard: &Run, whole: &Run) -> bool {
    shard.state().has_failed() || (shard.state() == State::Ended(Outcome::WithErrors) && !whole.state().has_failed())
}

async fn add_shard(ledger: &mut Ledger, whole: &Run, index: i64, total: i64, resumes: Option<RunId>) -> Result<()> {
    let mut shard = Run {
        kind: RunKind::Shard,
        parent_id: Some(whole.id),
        restart_of: resumes,
        resumes: resumes.is_some(),
        retry: whole.retry,
        window: whole.window,
        lane: whole.lane,
        shard: Some(index),
        total_shards: Some(total),
        ..new_run(ledger, whole.job_id, Trigger::Parent, whole.scheduled_at).await?
    };
    shard.execution.state = State::Queued;
    if let Some(input) = snapshots::get(ledger.tx(), whole.id, None).await? {
        ledger.add_input(shard.id, input);
    }
    ledger.put(None, shard);
    Ok(())
}

/// Ends a split run, or holds it, if none of its shards has more to do. Only finished shards add to its counts.
pub(super) async fn settle(ledger: &mut Ledger, id: RunId) -> Result<()> {
    let Some(whole) = ledger.run(id).await?.filter(|run| run.state() == State::Running) else { return Ok(()) };
    let (shards, now) = (runs::shards_of(ledger.tx(), id).await?, ledger.now);
    let (ended, open): (Vec<Run>, Vec<Run>) = shards.into_iter().partition(|shard| shard.state().has_ended());
    if !open.iter().all(Run::has_held_writes) {
        return Ok(());
    }
    let failed = ended
        .iter()
        .filter(|shard| shard.state().has_failed())
        .min_by_key(|shard| (shard.cancelled_by.is_some(), !shard.was_lost()));
    if failed.is_none() && !open.is_empty() {
        ledger.change(whole, |whole| whole.hold_writes(now));
        return Ok(());
    }
    open.into_iter().for_each(|held| ledger.change(held, |held| _ = Action::Cancel.apply(held, SYSTEM, now)));
    let finished = || ended.iter().filter(|shard| shard.state().status() == Status::Finished);
    let counts = finished().map(|shard| shard.execution.counts).fold(whole.execution.counts, Counts::plus);
    let is = |outcome| move |shard: &Run| shard.state() == State::Ended(outcome);
    let outcome = match failed.and_then(|shard| shard.state().outcome()) {
        Some(outcome) => outcome,
        None if finished().any(is(Outcome::WithErrors)) => Outcome::WithErrors,
        None if finished().all(is(Outcome::NoData)) && counts.items.unwrap_or(0) == 0 => Outcome::NoData,
        None => Outcome::Success,
    };
    ledger.change(whole, |whole| {
        whole.execution.end(outcome, now, failed.and_then(|shard| shard.execution.error.clone()));
        whole.execution.counts = counts;
        whole.empty_is_fine = ended.iter().all(|shard| shard.empty_is_fine);
        whole.cancelled_by = whole.cancelled_by.take().or(failed.and_then(|shard| shard.cancelled_by.clone()));
    });
    Ok(())
}
