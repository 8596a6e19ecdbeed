//! What follows when a run ends, is held or is cancelled.

use std::collections::{BTreeSet, HashMap};

use model::action::Action;
use model::run::{Lane, Run, RunKind, Trigger};
use model::{JobId, Outcome, Result, RunId, Status};
use store::{definitions, jobs, runs, snapshots};

use super::{SYSTEM, enter, holds, new_run, plan, retry, shards, windows};
use crate::writer::Ledger;

/// Goes on until nothing more follows. The ledger is left flushed.
pub(crate) async fn follow_up(ledger: &mut Ledger) -> Result<()> {
    super::kin::join(ledger).await?;
    loop {
        let turned = ledger.take_turned().await?;
        if turned.is_empty() {
            return Ok(());
        }
        let own: Vec<&Run> = turned.iter().filter(|run| !run.is_watched()).collect();
        cancel_parts(ledger, &own).await?;
        let split: BTreeSet<RunId> = own
            .iter()
            .filter(|run| run.total_shards.is_some() && run.debug_step.is_none())
            .filter_map(|run| run.shard.map_or(Some(run.id), |_| run.parent_id))
            .collect();
        for id in split {
            ledger.flushed().await?;
            shards::settle(ledger, id).await?;
        }
        for run in own.iter().filter(|run| run.kind == RunKind::Main && run.state().has_ended()) {
            go_on_after(ledger, run).await?;
        }
        let jobs_with = |applies: fn(&Run) -> bool| {
            BTreeSet::from_iter(own.iter().filter(|run| applies(run)).map(|run| run.job_id))
        };
        for job in jobs_with(|run| run.writes.is_some()) {
            holds::release_next_write(ledger, job).await?;
        }
        let windowed = Vec::from_iter(jobs_with(|run| run.lane == Some(Lane::Live)));
        if !windowed.is_empty() {
            plan(ledger, &windowed).await?;
        }
        start_followers(ledger, &turned).await?;
    }
}

/// Shards and called runs do not outlive the run that they are a part of. While a caller lives, its agent cancels its
/// calls, since only that knows which are for clean-up.
async fn cancel_parts(ledger: &mut Ledger, runs: &[&Run]) -> Result<()> {
    let over = runs
        .iter()
        .filter(|run| run.attempt > 0 && (run.state().has_failed() || (run.cancelled_by.is_some() && run.is_split())));
    let who: HashMap<RunId, &str> = over.map(|run| (run.id, run.cancelled_by.as_deref().unwrap_or(SYSTEM))).collect();
    let now = ledger.now;
    for part in runs::open_parts_of(ledger.tx(), &Vec::from_iter(who.keys().copied())).await? {
        let who = part.parent_id.and_then(|parent| who.get(&parent)).unwrap_or(&SYSTEM);
        ledger.change(part, |part| _ = Action::Cancel.apply(part, who, now));
    }
    Ok(())
}

/// The next window of a backfill, or a retry.
async fn go_on_after(ledger: &mut Ledger, run: &Run) -> Result<()> {
    let hopeless = matches!(run.state().outcome(), Some(Outcome::Input | Outcome::Missed));
    let may_retry = run.lane.is_none() && run.state().has_failed() && !hopeless;
    if !may_retry && !matches!(run.lane, Some(Lane::Backfill { .. })) {
        return Ok(());
    }
    let Some(defined) = definitions::current(ledger.tx(), run.job_id).await? else { return Ok(()) };
    match run.lane {
        Some(Lane::Backfill { until }) => windows::continue_backfill(ledger, &defined, run, until).await,
        _ if windows::awaits_a_person(run, &defined) => Ok(()),
        _ if run.retry < defined.definition.retries.count => retry(ledger, &defined, run).await,
        _ => Ok(()),
    }
}

async fn start_followers(ledger: &mut Ledger, turned: &[Run]) -> Result<()> {
    let finished =
        || turned.iter().filter(|run| RunKind::WHOLE.contains(&run.kind) && run.state().status() == Status::Finished);
    let leaders: BTreeSet<JobId> = finished().map(|run| run.job_id).collect();
    for follower in definitions::followers(ledger.tx(), &Vec::from_iter(leaders)).await? {
        let Some(job) = jobs::get(ledger.tx(), follower.job).await?.filter(|job| job.why_not_runnable().is_none())
        else {
            continue;
        };
        // History that is reported late starts nothing.
        for leader in
            finished().filter(|run| run.job_id == follower.leader && run.execution.finished_at >= Some(follower.since))
        {
            if descends_from(ledger, leader, job.id).await? {
                continue;
            }
            let input = serde_json::json!({ "job": follower.leader_name, "run": leader.id, "items": leader.execution.counts.items });
            let input = serde_json::value::to_raw_value(&input).expect("it is plain data").into();
            let run = Run {
                actor: Some(follower.leader_name.clone()),
                parent_id: Some(leader.id),
                window: leader.window,
                ..new_run(ledger, job.id, Trigger::Parent, ledger.now).await?
            };
            enter(ledger, &job, run, Some(snapshots::Packed::input(&input)));
        }
    }
    Ok(())
}

/// A job does not follow a run that it brought about itself, by calls or through other followers: that would never end.
async fn descends_from(ledger: &mut Ledger, run: &Run, job: JobId) -> Result<bool> {
    const MOST_GENERATIONS: usize = 100;
    let mut above = Some(run.clone());
    for _ in 0..MOST_GENERATIONS {
        above = match above {
            Some(run) if run.job_id == job => return Ok(true),
            Some(Run { parent_id: Some(parent), .. }) => ledger.run(parent).await?,
            _ => break,
        };
    }
    Ok(false)
}
