//! A schedule's next run is kept as a row. Slots that passed unseen are caught up by the job's policy.

use model::definition::CatchUp;
use model::run::{Run, Trigger};
use model::text::counted;
use model::time::MINUTE;
use model::{Outcome, Result, State, Timestamp};
use store::definitions::Defined;
use store::planned;

use super::{enter, new_run, park_with, usable};
use crate::calendar::Slots;
use crate::writer::Ledger;

/// A slot that is no later than this is on time, even under `skip`.
const ON_TIME_MS: i64 = MINUTE;
const MOST_CAUGHT_UP: usize = 1000;
const MOST_COUNTED: usize = 10_000;

fn slots_of(defined: &Defined) -> Option<Slots> {
    usable(&defined.job, Slots::of(&defined.definition.timing, defined.timed_since))
}

pub(super) async fn plan(ledger: &mut Ledger, defined: &Defined) -> Result<()> {
    let (Some(slots), now) = (slots_of(defined), ledger.now) else { return Ok(()) };
    if planned::has_coming_slot(ledger.tx(), defined.job.id, now).await? {
        return Ok(());
    }
    // A slot is taken if its run was parked or cancelled ahead of time.
    let mut next = slots.after(now);
    while let Some(slot) = next
        && !fill(ledger, defined, slot).await?
    {
        next = slots.after(slot);
    }
    Ok(())
}

/// False if the slot has its run already.
async fn fill(ledger: &mut Ledger, Defined { job, .. }: &Defined, slot: Timestamp) -> Result<bool> {
    let free = !planned::slot_is_taken(ledger.tx(), job.id, slot).await?;
    if free {
        let run = Run { slot: Some(slot), ..new_run(ledger, job.id, Trigger::Scheduled, slot).await? };
        enter(ledger, job, run, None);
    }
    Ok(free)
}

/// `oldest` was the job's next run, and is due. If it is not to run, it stands for all the slots that are not.
pub(crate) async fn catch_up(ledger: &mut Ledger, defined: &Defined, oldest: Run) -> Result<()> {
    let (now, first, slots) = (ledger.now, oldest.scheduled_at, slots_of(defined));
    let later = std::iter::successors(slots.as_ref().and_then(|slots| slots.latest_by(now)), |slot| {
        slots.as_ref()?.latest_by(*slot - 1)
    });
    let mut newest_first = later.take_while(|slot| *slot > first).chain([first]);
    let to_run: Vec<Timestamp> = match defined.definition.catch_up {
        CatchUp::Skip => newest_first.next().filter(|slot| now.since(*slot) <= ON_TIME_MS).into_iter().collect(),
        CatchUp::Latest => newest_first.take(1).collect(),
        CatchUp::All => newest_first.take(MOST_CAUGHT_UP).collect(),
    };
    if to_run.last() == Some(&first) {
        ledger.change(oldest, |run| {
            run.execution.state = State::Queued;
            park_with(&defined.job, run, now);
        });
    } else {
        let gap_end = to_run.last().copied().unwrap_or(now + 1);
        let passed = std::iter::successors(Some(first), |slot| slots.as_ref()?.after(*slot));
        let missed = passed.take_while(|slot| *slot < gap_end).take(MOST_COUNTED).count();
        let at_least = if missed == MOST_COUNTED { "At least " } else { "" };
        let why = format!(
            "{at_least}{} passed while Runboard was not running, or its clock jumped.",
            counted(missed as i64, "slot")
        );
        ledger.change(oldest, |run| {
            run.slot = None;
            run.execution.end(Outcome::Missed, now, Some(why));
        });
    }
    for slot in to_run.into_iter().rev().filter(|slot| *slot != first) {
        fill(ledger, defined, slot).await?;
    }
    Ok(())
}
