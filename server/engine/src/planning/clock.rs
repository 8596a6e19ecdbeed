//! A clock that is set back. A short step needs no repair, since slots that had their runs keep them. After a long
//! one, the next runs lie far ahead and must be planned afresh.

use std::collections::BTreeMap;

use model::run::Lane;
use model::time::{HOUR, MINUTE};
use model::{Result, Timestamp};
use store::clock::Reading;
use store::{definitions, planned};

use super::{plan, unplan, windows};
use crate::writer::Ledger;

/// Servers that share a database may disagree by this much.
const SKEW_MS: i64 = MINUTE;
/// Where Debian's cron, too, stops treating a change as an adjustment.
const LEAP_MS: i64 = 3 * HOUR;

pub(crate) fn was_set_back(latest: Timestamp, now: Timestamp) -> bool {
    latest.since(now) > SKEW_MS
}

pub(super) async fn note(ledger: &mut Ledger) -> Result<()> {
    let (now, tx) = (ledger.now, ledger.tx());
    let latest = Reading::Latest.get(tx).await?;
    if now.since(latest) > LEAP_MS {
        Reading::BeforeLeap.set(tx, if latest == Timestamp::MIN { now } else { latest }).await?;
    }
    if now > latest { Reading::Latest.set(tx, now).await } else { Ok(()) }
}

pub(crate) async fn repair(ledger: &mut Ledger) -> Result<()> {
    let (now, tx) = (ledger.now, ledger.flushed().await?);
    let latest = Reading::Latest.get(tx).await?;
    if !was_set_back(latest, now) {
        return Ok(());
    }
    tracing::warn!("The clock was set back from {latest} to {now}.");
    for (reading, at) in [(Reading::SetBackFrom, latest), (Reading::SetBackTo, now), (Reading::Latest, now)] {
        reading.set(tx, at).await?;
    }
    ledger.jobs_changed();
    if latest.since(now) < LEAP_MS {
        return Ok(());
    }
    // Only a return to where the clock stood before it leapt shows that the leap was the fault. Otherwise the fault
    // may be this reading, as on a machine that booted in 1970, and history is left alone.
    if Reading::BeforeLeap.get(ledger.tx()).await? <= now + SKEW_MS {
        undo_leap(ledger).await?;
    }
    let jobs: Vec<_> = definitions::all(ledger.flushed().await?).await?.iter().map(|defined| defined.job.id).collect();
    for &job in &jobs {
        unplan(ledger, job, now).await?;
    }
    plan(ledger, &jobs).await
}

/// Runs from the false future give up their slots and windows, which get real runs when their time comes.
async fn undo_leap(ledger: &mut Ledger) -> Result<()> {
    let (now, lease, mut first_early_window) = (ledger.now, ledger.lease, BTreeMap::new());
    for run in planned::begun_after(ledger.tx(), now).await? {
        let early = run.window.filter(|window| run.lane == Some(Lane::Live) && window.end > now);
        if let Some(window) = early {
            let first = first_early_window.entry(run.job_id).or_insert(window.start);
            *first = window.start.min(*first);
        }
        ledger.change(run, |run| {
            (run.scheduled_at, run.slot) = (now, None);
            run.lane.take_if(|_| early.is_some());
            run.lease_until = run.lease_until.map(|_| now + lease.0);
        });
    }
    for (job, start) in first_early_window {
        windows::go_on_from(ledger, job, Some(start)).await?;
    }
    Ok(())
}
