//! Upsolver does not number a task's attempts, and each export may hold only some, so they are told apart by their times.

use std::collections::BTreeMap;

use model::step::Step;
use model::{RunId, Timestamp};

pub(super) fn renumbered(steps: impl IntoIterator<Item = (RunId, Step)>) -> Vec<(RunId, Step)> {
    let mut by_time: BTreeMap<(RunId, String, Option<Timestamp>), Step> = BTreeMap::new();
    for (run, step) in steps {
        let at = step.execution.started_at.or(step.execution.finished_at);
        by_time.entry((run, step.name.clone(), at)).and_modify(|known| known.merge(&step)).or_insert(step);
    }
    let mut numbered: Vec<(RunId, Step)> = Vec::with_capacity(by_time.len());
    for ((run, ..), step) in by_time {
        let before = numbered.last().filter(|(other, last)| *other == run && last.name == step.name);
        numbered.push((run, Step { attempt: before.map_or(1, |(_, last)| last.attempt + 1), ..step }));
    }
    numbered
}
