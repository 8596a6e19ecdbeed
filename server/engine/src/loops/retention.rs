//! Removes what is past its time, in writes small enough for others to pass between them.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use model::retention::{Expired, Keep, Part, Policies};
use model::run::RunKind;
use model::{JobId, Result, RunId, State, Timestamp};
use store::history::{self, Selection};
use store::tasks::Chore;
use store::{audit, retention, rollups, summaries};

use crate::Engine;
use crate::writer::{Ledger, Write};

const HOUR: Duration = Duration::from_secs(3600);
const SLICE_RUNS: usize = 2000;
const RUNS_PER_WRITE: usize = 128;

impl Engine {
    pub async fn run_retention(self) {
        loop {
            let began = Instant::now();
            let swept = self
                .tick_retention()
                .await
                .inspect_err(|error| tracing::warn!("Old history could not be removed. {error}"));
            // A long history is looked through less often.
            let rest = if swept.is_ok() { (began.elapsed() * 100).clamp(HOUR, 24 * HOUR) } else { HOUR / 60 };
            _ = tokio::time::timeout(rest, self.0.signals.retention.notified()).await;
        }
    }

    pub async fn tick_retention(&self) -> Result<Expired> {
        let policies = retention::policies(&mut self.0.db.read().await?).await?;
        let (now, all) = (self.now(), policies.all);
        let removed = Sweep { engine: self, policies, only: None, is_dry: false }.run().await?;
        let records =
            Records { runs: Keep::cutoff(all.runs, now), audit: Keep::cutoff(all.audit, now), removed: removed.runs };
        let is_still_wanted = retention::policies(&mut self.0.db.read().await?).await?.all == all;
        if is_still_wanted && (records.runs.or(records.audit).is_some() || removed != Expired::default()) {
            while self.write(records).await? {}
        }
        if removed != Expired::default() {
            tracing::info!("Retention removed {removed}.");
        }
        Ok(removed)
    }
}

pub(crate) struct Sweep<'a> {
    pub engine: &'a Engine,
    pub policies: Policies,
    pub only: Option<JobId>,
    /// It only counts.
    pub is_dry: bool,
}

impl Sweep<'_> {
    pub async fn run(&self) -> Result<Expired> {
        let (db, now, all) = (&self.engine.0.db, self.engine.now(), self.policies.all);
        if all == Default::default() && self.policies.jobs.is_empty() {
            return Ok(Expired::default());
        }
        let own: HashMap<JobId, _> =
            self.policies.jobs.iter().map(|policy| (policy.job_id, policy.retention.beside(all))).collect();
        let cutoff = |job: JobId, part| Keep::cutoff(own.get(&job).and_then(|own| own.of(part)).or(all.of(part)), now);
        // However old they are, a job keeps the run that its status comes from, and its last.
        let jobs = self.engine.all_jobs().await?;
        let latest = jobs.iter().map(|job| &job.summary.activity).flat_map(|activity| {
            [activity.deciding, activity.recent.iter().copied().rfind(|run| run.state.has_ended())]
        });
        let latest: HashSet<RunId> = latest.flatten().map(|run| run.id).collect();
        let goes_whole = |run: &retention::Old| {
            !run.is_needed && !latest.contains(&run.whole) && cutoff(run.job, Part::Runs) > Some(run.finished_at)
        };

        let mut counts = [0; 3];
        for &part in Part::ALL {
            let has_own = |job: &JobId| own.get(job).is_some_and(|own| own.of(part).is_some());
            let scopes: Vec<Option<JobId>> = match self.only {
                Some(job) => vec![Some(job)],
                None => [None].into_iter().chain(own.keys().copied().filter(has_own).map(Some)).collect(),
            };
            for job in scopes {
                let Some(to) = cutoff(job.unwrap_or_default(), part).filter(|to| *to > Timestamp::MIN) else {
                    continue;
                };
                let is_due = |run: &retention::Old| {
                    (job.is_some() || !has_own(&run.job))
                        && if part == Part::Runs { goes_whole(run) } else { !goes_whole(run) }
                };
                counts[part as usize] += self.sweep(job, part, to, is_due).await?;
            }
        }
        let audit = match Keep::cutoff(all.audit, now).filter(|_| self.only.is_none()) {
            Some(cutoff) => audit::count_before(&mut db.read().await?, cutoff).await?,
            None => 0,
        };
        Ok(Expired { runs: counts[0], logs: counts[1], snapshots: counts[2], audit })
    }

    async fn sweep(
        &self,
        job: Option<JobId>,
        part: Part,
        to: Timestamp,
        is_due: impl Fn(&retention::Old) -> bool,
    ) -> Result<i64> {
        let states = State::all().filter(|state| state.has_ended()).collect();
        let selection = Selection {
            jobs: job.map(|job| vec![job]),
            kinds: RunKind::ALL.to_vec(),
            states,
            from: Timestamp::MIN,
            to,
        };
        let (mut cursor, mut count) = (None, 0);
        loop {
            let mut conn = self.engine.0.db.read().await?;
            let floor = history::slice_floor(&mut conn, &selection, cursor, SLICE_RUNS).await?;
            let old = retention::old(&mut conn, &selection, part, [cursor, floor]).await?;
            let due: Vec<RunId> = old.iter().filter(|run| is_due(run)).map(|run| run.id).collect();
            // Someone who sees that they set too short a time can stop what is under way.
            let is_still_wanted = self.is_dry || retention::policies(&mut conn).await? == self.policies;
            drop(conn);
            if !is_still_wanted {
                break;
            }
            count += due.len() as i64;
            for runs in due.chunks(RUNS_PER_WRITE).filter(|_| !self.is_dry) {
                while self.engine.write(Purge { part, runs: runs.to_vec() }).await? {}
            }
            cursor = floor;
            if cursor.is_none() {
                break;
            }
        }
        Ok(count)
    }
}

/// The runs' rows go last, so a purge that is cut short leaves nothing that the next cannot find. True if it is not done.
struct Purge {
    part: Part,
    runs: Vec<RunId>,
}

#[async_trait]
impl Write for Purge {
    type Output = bool;

    async fn apply(&self, ledger: &mut Ledger) -> Result<bool> {
        let is_unfinished = retention::delete_output(ledger.flushed().await?, self.part, &self.runs).await?;
        if is_unfinished || self.part != Part::Runs {
            return Ok(is_unfinished);
        }
        let (mut archived, mut jobs) = (rollups::Deltas::default(), HashSet::new());
        for run in history::with_ids(ledger.tx(), &self.runs)
            .await?
            .into_iter()
            .map(|named| named.run)
            .filter(|run| run.state().has_ended())
        {
            archived.archive(&run);
            jobs.insert(run.job_id);
            ledger.remove(run);
        }
        archived.save(ledger.tx()).await?;
        let mut activities = summaries::activities(ledger.tx(), &Vec::from_iter(jobs)).await?;
        activities
            .retain_mut(|(_, activity)| activity.recent.extract_if(.., |run| self.runs.contains(&run.id)).count() > 0);
        summaries::save_activities(ledger.tx(), &activities).await.map(|()| false)
    }
}

/// Incidents and the like go when the runs of all jobs do. True if it is not done.
#[derive(Clone, Copy)]
struct Records {
    runs: Option<Timestamp>,
    audit: Option<Timestamp>,
    removed: i64,
}

#[async_trait]
impl Write for Records {
    type Output = bool;

    async fn apply(&self, ledger: &mut Ledger) -> Result<bool> {
        if let Some(cutoff) = self.runs
            && retention::delete_records(ledger.tx(), cutoff).await?
        {
            return Ok(true);
        } else if let Some(cutoff) = self.audit
            && retention::delete_audit(ledger.tx(), cutoff).await?
        {
            return Ok(true);
        }
        ledger.did(Chore::RETAIN, Some(self.removed as usize)).await.map(|()| false)
    }
}
