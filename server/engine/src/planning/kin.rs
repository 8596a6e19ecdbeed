//! Joins watched runs with their parents, whichever of the two was reported first.

use std::collections::{BTreeSet, HashMap};

use model::watched::Handle;
use model::{Outcome, Result, RunId, State};
use store::watched;

use crate::writer::Ledger;

pub(super) async fn join(ledger: &mut Ledger) -> Result<()> {
    let mut runs = Vec::new();
    for id in BTreeSet::from_iter(std::mem::take(&mut ledger.kin)) {
        runs.extend(ledger.run(id).await?);
    }
    if runs.is_empty() {
        return Ok(());
    }
    let parents: HashMap<&str, RunId> =
        runs.iter().filter_map(|run| Some((run.external_id.as_deref()?, run.id))).collect();
    for orphan in watched::awaiting(ledger.flushed().await?, &Vec::from_iter(parents.keys().copied())).await? {
        let parent = parents[orphan.outside.awaited_parent.as_deref().unwrap_or_default()];
        ledger.change(orphan, |orphan| orphan.adopt(sources::openlineage::SOURCE, parent));
    }
    let applications = runs.iter().filter(|run| run.outside.handle == Some(Handle::SparkApplication)).map(|run| run.id);
    let with_failed_part = runs.iter().filter(|run| run.state().has_failed()).filter_map(|run| run.parent_id);
    for id in applications.chain(with_failed_part).collect::<BTreeSet<_>>() {
        mark_errors(ledger, id).await?;
    }
    Ok(())
}

async fn mark_errors(ledger: &mut Ledger, id: RunId) -> Result<()> {
    let seems_fine = |run: &model::run::Run| {
        run.outside.handle == Some(Handle::SparkApplication)
            && matches!(run.state(), State::Ended(Outcome::Success | Outcome::NoData))
    };
    let Some(application) = ledger.run(id).await?.filter(seems_fine) else { return Ok(()) };
    if watched::children(ledger.flushed().await?, id, 1).await?.iter().any(|worst| worst.run.state().has_failed()) {
        ledger.change(application, |run| run.execution.state = State::Ended(Outcome::WithErrors));
    }
    Ok(())
}
