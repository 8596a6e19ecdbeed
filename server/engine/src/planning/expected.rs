//! When a watched job should next run. It is worked out from the job's latest run, so storing a report costs nothing more.

use model::definition::{Schedule, Timing};
use model::job::Job;
use model::time::MINUTE;
use model::watch::Expected;
use model::{Outcome, State, Timestamp};

use crate::calendar::Slots;

/// Clocks differ, so a run that comes this much before a slot still fills it.
const EARLY_MS: i64 = 5 * MINUTE;
pub const MOST_COUNTED: usize = 10_000;

/// The slots of an interval count from `since`.
pub fn slots(expected: &Expected, since: Timestamp) -> Option<Slots> {
    let timing = Timing { zone: expected.zone.clone(), schedule: Some(expected.schedule.clone()), windows: None };
    Slots::of(&timing, since).ok()?
}

fn due_after_run(expected: &Expected, ran_at: Timestamp) -> Option<Timestamp> {
    let slots = slots(expected, ran_at)?;
    let next = slots.after(ran_at)?;
    let early = slots.latest_by(ran_at).map_or(EARLY_MS, |last| EARLY_MS.min(next.since(last) / 4));
    if matches!(expected.schedule, Schedule::Cron(_)) && next.since(ran_at) <= early {
        slots.after(next)
    } else {
        Some(next)
    }
}

/// Moves what the job expects past the slots that its runs have filled.
pub fn catch_up(job: &mut Job) {
    let latest = job.summary.activity.recent.iter().rfind(|run| run.state != State::Ended(Outcome::Missed));
    if let Some((expected, latest)) = job.watch.expected.as_mut().zip(latest) {
        let due_at = due_after_run(expected, latest.scheduled_at);
        if due_at > expected.due_at {
            (expected.due_at, expected.gap) = (due_at, None);
        }
    }
}

/// Moves it past the slots whose grace time is over, which are added to its gap. Says whether there were any.
pub fn miss(expected: &mut Expected, now: Timestamp) -> bool {
    let last_late = now - expected.grace_ms;
    let Some(first) = expected.due_at.filter(|due| *due <= last_late) else { return false };
    let slots = slots(expected, first);
    let late =
        std::iter::successors(Some(first), |slot| slots.as_ref()?.after(*slot)).take_while(|slot| *slot <= last_late);
    let (since, before) = expected.gap.unwrap_or((first, 0));
    expected.gap = Some((since, before + late.take(MOST_COUNTED).count() as i64));
    expected.due_at = slots.and_then(|slots| slots.after(last_late));
    true
}
