//! The changes of one transaction. Every change to a run is entered here, and rollups, job summaries and wake-ups
//! are derived from each run's before and after, so they cannot drift from the rows.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem::take;
use std::sync::Arc;
use std::time::Instant;

use model::agent::Lease;
use model::definition::Endpoint;
use model::run::Run;
use model::step::Step;
use model::summary::Activity;
use model::{JobId, Result, RunId, State, Timestamp};
use store::ids::Counter;
use store::tasks::Chore;
use store::{Tx, logs, rollups, runs, snapshots, steps, summaries, watched};

use super::{Committer, Hints, Prepared, Signals, attempts};
use crate::incidents::Ending;

pub(crate) struct Ledger {
    pub now: Timestamp,
    pub lease: Lease,
    pub is_short_of_space: bool,
    pub public_url: Arc<str>,
    began: Instant,
    tx: Tx,
    run_ids: Counter,
    pending: Pending,
    wake: Hints,
    /// Own runs that this transaction has left queued.
    queued: BTreeSet<RunId>,
    /// Runs that have ended, been held or been cancelled, from which more may follow.
    turned: Vec<Run>,
    /// Watched runs that may have parts or a parent to be joined with.
    pub kin: Vec<RunId>,
    /// What may open or end an incident.
    pub endings: BTreeMap<RunId, Ending>,
}

/// Held back so that many rows go in few statements.
#[derive(Default)]
struct Pending {
    runs: BTreeMap<RunId, Change>,
    /// By the scope of their ids, and those ids.
    watched: HashMap<i64, HashMap<String, RunId>>,
    endpoints: [BTreeMap<JobId, (Timestamp, Endpoint)>; 2],
    steps: BTreeMap<(RunId, String, i64), Step>,
    snapshots: Vec<(RunId, snapshots::Packed)>,
    chunks: Vec<(RunId, logs::Packed)>,
    unfinished: Vec<(RunId, logs::Packed)>,
    watermarks: BTreeMap<JobId, Timestamp>,
}

struct Change {
    before: Option<Run>,
    after: Option<Run>,
}

impl Ledger {
    pub(super) fn new(tx: Tx, committer: &Committer) -> Self {
        Self {
            now: (committer.clock)(),
            lease: committer.lease,
            is_short_of_space: committer.space.is_short(),
            public_url: committer.public_url.clone(),
            endings: BTreeMap::new(),
            began: Instant::now(),
            tx,
            run_ids: Counter::RUNS,
            pending: Pending::default(),
            wake: Hints::default(),
            queued: BTreeSet::new(),
            turned: Vec::new(),
            kin: Vec::new(),
        }
    }

    /// The transaction, for what the ledger does not hold back: jobs, definitions and credentials.
    pub fn tx(&mut self) -> &mut Tx {
        &mut self.tx
    }

    /// The transaction with every change written, for queries over runs.
    pub async fn flushed(&mut self) -> Result<&mut Tx> {
        let Pending { runs, steps, snapshots, chunks, unfinished, watermarks, endpoints, .. } = take(&mut self.pending);
        self.wake.pages |= !steps.is_empty() || !watermarks.is_empty();
        self.wake.logs |= !chunks.is_empty() || !unfinished.is_empty();
        let ids_of = |wanted: fn(&Run) -> bool| -> BTreeSet<RunId> {
            runs.values()
                .filter_map(|change| change.after.as_ref().filter(|run| wanted(run)))
                .map(|run| run.id)
                .collect()
        };
        let made: BTreeSet<RunId> =
            runs.iter().filter(|(_, change)| change.before.is_none()).map(|(id, _)| *id).collect();
        let timed = &ids_of(|run| run.imported && run.window.is_some()) - &made;
        // A reporter may send a step after those within it.
        let (piecemeal, backdated) =
            (ids_of(|run| run.outside.id_scope > 0 && !run.imported), ids_of(Run::is_backdated));
        self.write_runs(runs.into_values().filter(|change| change.before != change.after).collect(), watermarks)
            .await?;
        for (side, named) in ["reads", "writes"].into_iter().zip(&endpoints) {
            let named: Vec<_> = named.iter().map(|(job, (at, endpoint))| (*job, *at, endpoint)).collect();
            watched::set_endpoints(&mut self.tx, side, &named).await?;
        }
        let nested = steps.iter().filter(|((run, ..), step)| step.parent.is_some() || piecemeal.contains(run));
        let nested: BTreeSet<RunId> = nested.map(|((run, ..), _)| *run).collect();
        self.write_steps(steps, [&made, &timed, &backdated]).await?;
        steps::mark_groups(&mut self.tx, &Vec::from_iter(nested)).await?;
        snapshots::save(&mut self.tx, &snapshots).await?;
        logs::append(&mut self.tx, &chunks).await?;
        for (run, chunk) in &unfinished {
            logs::set_unfinished(&mut self.tx, *run, chunk).await?;
        }
        Ok(&mut self.tx)
    }

    pub async fn take_turned(&mut self) -> Result<Vec<Run>> {
        self.flushed().await?;
        Ok(take(&mut self.turned))
    }

    /// Has what follows from an entered run worked out, although it has not turned.
    pub fn look_again_at(&mut self, id: RunId) {
        self.turned.extend(self.pending.runs.get(&id).and_then(|change| change.after.clone()));
    }

    pub(super) async fn commit(mut self, signals: &Signals) -> Result<()> {
        self.run_ids.save(&mut self.tx).await?;
        self.tx.commit().await?;
        self.wake.work = self.wake.work.max(self.queued.len());
        signals.announce(&self.wake);
        Ok(())
    }

    /// For a write that brings new work or data, and so must wait while the disk is full.
    pub fn check_space(&self) -> Result<()> {
        if self.is_short_of_space { Err(model::Error::DiskFull) } else { Ok(()) }
    }

    /// For a change to jobs or queues, which may also let waiting runs start.
    pub fn jobs_changed(&mut self) {
        (self.wake.pages, self.wake.scheduler) = (true, true);
        self.work_is_left();
    }

    pub fn pages_changed(&mut self) {
        self.wake.pages = true;
    }

    pub fn alerts_wait(&mut self) {
        (self.wake.pages, self.wake.alerts) = (true, true);
    }

    pub fn work_is_left(&mut self) {
        self.wake.work = self.wake.work.max(1);
    }

    /// For a change that agents must apply to the runs that they hold.
    pub fn orders_changed(&mut self) {
        self.wake.busy_agents = true;
        self.jobs_changed();
    }

    /// Records this transaction so far as a piece of housekeeping.
    pub async fn did(&mut self, chore: Chore, items: Option<usize>) -> Result<()> {
        self.flushed().await?;
        chore.record(&mut self.tx, [self.now, self.now + self.began.elapsed().as_millis() as i64], items).await
    }

    pub async fn run(&mut self, id: RunId) -> Result<Option<Run>> {
        match self.pending.runs.get(&id) {
            Some(change) => Ok(change.after.clone()),
            None => runs::get(&mut self.tx, id).await,
        }
    }

    /// Loads the stored runs with these keys, so that [`Self::watched_run`] finds them.
    pub async fn load_watched(&mut self, keys: &[(i64, &str)]) -> Result<()> {
        for run in runs::by_external_ids(&mut self.tx, keys).await? {
            if !self.pending.runs.contains_key(&run.id) {
                self.put(Some(run.clone()), run);
            }
        }
        Ok(())
    }

    pub fn watched_run(&self, id_scope: i64, external_id: &str) -> Option<&Run> {
        self.pending.runs.get(self.pending.watched.get(&id_scope)?.get(external_id)?)?.after.as_ref()
    }

    pub async fn new_run_id(&mut self) -> Result<RunId> {
        self.run_ids.next(&mut self.tx).await.map(RunId)
    }

    /// Enters a run as it is now. `before` is the run as this ledger gave it out, or `None` for a new one.
    pub fn put(&mut self, before: Option<Run>, run: Run) {
        if let Some(external_id) = &run.external_id {
            self.pending.watched.entry(run.outside.id_scope).or_default().insert(external_id.clone(), run.id);
        }
        let id = run.id;
        self.pending.runs.entry(id).or_insert(Change { before, after: None }).after = Some(run);
    }

    pub fn change(&mut self, mut run: Run, change: impl FnOnce(&mut Run)) {
        let before = run.clone();
        change(&mut run);
        self.put(Some(before), run);
    }

    pub fn remove(&mut self, run: Run) {
        self.pending.runs.entry(run.id).or_insert(Change { before: Some(run), after: None }).after = None;
    }

    pub fn add_input(&mut self, run: RunId, input: snapshots::Packed) {
        self.pending.snapshots.push((run, input));
    }

    /// Enters the steps, outputs and log of an update.
    pub fn add_details(&mut self, run: RunId, prepared: &Prepared) {
        for step in &prepared.update.steps {
            match self.pending.steps.entry((run, step.name.clone(), step.attempt)) {
                Entry::Occupied(mut entered) => entered.get_mut().merge(step),
                Entry::Vacant(place) => _ = place.insert(step.clone()),
            }
        }
        self.pending.snapshots.extend(prepared.outputs.iter().map(|output| (run, output.clone())));
        self.pending.chunks.extend(prepared.chunks.iter().map(|chunk| (run, chunk.clone())));
        self.pending.unfinished.extend(prepared.unfinished.clone().map(|chunk| (run, chunk)));
    }

    pub fn advance_watermark(&mut self, job: JobId, watermark: Timestamp) {
        let entered = self.pending.watermarks.entry(job).or_default();
        *entered = watermark.max(*entered);
    }

    /// `side` is 0 for what the job reads, and 1 for what it writes.
    pub fn name_endpoint(&mut self, job: JobId, side: usize, named: &(Timestamp, Endpoint)) {
        let entered = self.pending.endpoints[side].entry(job).or_insert_with(|| named.clone());
        if *entered < *named {
            entered.clone_from(named);
        }
    }

    async fn write_runs(&mut self, changes: Vec<Change>, watermarks: BTreeMap<JobId, Timestamp>) -> Result<()> {
        let (mut totals, mut waiting) = (rollups::Deltas::default(), summaries::WaitingChanges::default());
        let mut active: BTreeMap<JobId, Vec<(Option<&Run>, &Run)>> =
            watermarks.keys().map(|job| (*job, Vec::new())).collect();
        let removed = changes
            .iter()
            .filter(|change| change.after.is_none())
            .filter_map(|change| Some(change.before.as_ref()?.id));
        runs::delete(&mut self.tx, &removed.collect::<Vec<_>>()).await?;
        for Change { before, after } in &changes {
            if before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| only_shows_life(before, after)) {
                continue;
            }
            if let Some(run) = before {
                totals.remove(run);
                waiting.remove(run);
            }
            self.wake.pages = true;
            if let Some(run) = after {
                totals.add(run);
                waiting.add(run);
                Activity::counts(run).then(|| active.entry(run.job_id).or_default().push((before.as_ref(), run)));
                self.wake.scheduler |= !run.is_watched() && run.state() == State::Scheduled;
                if before.as_ref().map(turn).unwrap_or_default() != turn(run) && !run.is_backdated() {
                    self.wake.parts_ended |= run.parent_id.is_some() && !run.is_watched();
                    self.turned.push(run.clone());
                }
                // A run that leaves a strict queue also makes way.
                let made_way = before.as_ref().is_some_and(|before| before.state() != run.state())
                    && run.state() != State::Running;
                if !run.is_watched() {
                    self.wake.work = self.wake.work.max(made_way.into());
                    _ = if run.state() == State::Queued {
                        self.queued.insert(run.id)
                    } else {
                        self.queued.remove(&run.id)
                    };
                    self.wake.agents.extend(run.cancelled_by.as_ref().and(run.agent.clone()));
                }
            }
        }
        runs::save(
            &mut self.tx,
            &changes.iter().filter_map(|change| change.after.as_ref()).collect::<Vec<_>>(),
            self.now,
        )
        .await?;
        totals.save(&mut self.tx).await?;
        waiting.save(&mut self.tx).await?;

        let mut activities = summaries::activities(&mut self.tx, &Vec::from_iter(active.keys().copied())).await?;
        for (job, activity) in &mut activities {
            for (before, run) in &active[job] {
                activity.record(run);
                self.endings.extend(Ending::of(*before, run, activity, self.now).map(|ending| (run.id, ending)));
            }
            activity.watermark = activity.watermark.max(watermarks.get(job).copied());
        }
        summaries::save_activities(&mut self.tx, &activities).await
    }

    /// The sets are of the runs that are new, that have [`attempts`] known by their times, and that are backdated.
    async fn write_steps(
        &mut self,
        mut entered: BTreeMap<(RunId, String, i64), Step>,
        [made, timed, backdated]: [&BTreeSet<RunId>; 3],
    ) -> Result<()> {
        fn rows(entered: &BTreeMap<(RunId, String, i64), Step>) -> Vec<(RunId, &Step)> {
            entered.iter().map(|((run, ..), step)| (*run, step)).collect()
        }
        let of_timed: Vec<_> =
            entered.extract_if(.., |(run, ..), _| timed.contains(run)).map(|((run, ..), step)| (run, step)).collect();
        let of_stored_runs: Vec<_> = rows(&entered).into_iter().filter(|(run, _)| !made.contains(run)).collect();
        for (run, stored) in steps::matching(&mut self.tx, &of_stored_runs).await? {
            entered.entry((run, stored.name.clone(), stored.attempt)).and_modify(|step| step.merge(&stored));
        }
        let stored = steps::of_runs(&mut self.tx, &Vec::from_iter(timed.iter().copied())).await?;
        entered.extend(
            attempts::renumbered(stored.into_iter().chain(of_timed))
                .into_iter()
                .map(|(run, step)| ((run, step.name.clone(), step.attempt), step)),
        );
        steps::save(&mut self.tx, &rows(&entered), backdated, self.now).await
    }
}

fn only_shows_life(before: &Run, after: &Run) -> bool {
    before.state() == after.state()
        && *after == Run { lease_until: after.lease_until, heard_at: after.heard_at, ..before.clone() }
}

fn turn(run: &Run) -> (bool, bool, bool) {
    (run.state().has_ended(), run.has_held_writes(), run.cancelled_by.is_some())
}
