//! Reports from programs that run their own jobs.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use model::history::NamedRun;
use model::run::Run;
use model::traffic::Traffic;
use model::watched::{Facts, Handle, JobKey, WatchedUpdate};
use model::{Error, JobId, Result, Timestamp};
use store::snapshots;

use crate::writer::{Ledger, Prepared, Write};
use crate::{Engine, Session};
use model::access::Permission;

const RETRY: std::time::Duration = std::time::Duration::from_secs(1);

impl Session {
    /// Returns once the updates are on disk, with a result for each: a bad one fails alone, and is counted.
    pub async fn report(
        &self,
        kind: &sources::Kind,
        sent: Vec<Result<WatchedUpdate>>,
    ) -> Result<Vec<Result<NamedRun>>> {
        self.need(Permission::Report)?;
        let jobs: Vec<Result<String>> =
            sent.iter().map(|sent| Ok(sent.as_ref().map_err(Error::clone)?.job.name.clone())).collect();
        let updates: Vec<_> = sent.into_iter().flatten().collect();
        let mut merged =
            if updates.is_empty() { Vec::new() } else { self.engine.write(self.engine.prepare(updates).await).await? }
                .into_iter();
        let result =
            |job: Result<String>| Ok(NamedRun { job: job?, run: merged.next().expect("each has a result")?.run });
        let (results, now): (Vec<Result<NamedRun>>, _) = (jobs.into_iter().map(result).collect(), self.now());
        let mut traffic = Traffic::events(results.iter().flatten().count(), now);
        results
            .iter()
            .filter_map(|result| result.as_ref().err())
            .for_each(|error| traffic.add(Traffic::refusal(&error.to_string(), now)));
        self.engine.note(kind.guide.word, "", traffic);
        Ok(results)
    }

    /// Whether a run was cancelled, for its reporter, who knows both of its ids.
    pub async fn is_cancelled(&self, id: model::RunId, external_id: &str) -> Result<bool> {
        self.need(Permission::Report)?;
        let run = store::runs::get(&mut self.engine.0.db.read().await?, id).await?;
        let run = run.filter(|run| run.external_id.as_deref() == Some(external_id)).ok_or_else(|| Error::no_run(id))?;
        Ok(run.cancelled_by.is_some())
    }
}

impl Engine {
    /// For a source that cannot be asked to send again. It waits while the database is busy, full or out of reach.
    pub(crate) async fn merge_patiently(&self, updates: Vec<WatchedUpdate>) -> Result<Vec<Result<Merged>>> {
        let reports = self.prepare(updates).await;
        loop {
            match self.write(reports.clone()).await {
                // While the database is well, a failure is the write's own.
                Err(error) if error == Error::Busy || self.check_health().await.is_err() => {
                    tokio::time::sleep(RETRY).await
                }
                Err(_) => return self.write(reports).await,
                merged => return merged,
            }
        }
    }

    async fn prepare(&self, updates: Vec<WatchedUpdate>) -> Reports {
        // Compressing even a few bytes has a price.
        let (work, now) = (updates.iter().map(|watched| 200 + Prepared::work(&watched.update)).sum(), self.now());
        let entries =
            runner::sized_work(work, move || updates.into_iter().map(|watched| Entry::new(watched, now)).collect());
        Reports(entries.await)
    }
}

pub(crate) struct Merged {
    pub run: Run,
    pub is_new: bool,
}

pub(super) struct Entry {
    job: JobKey,
    external_id: String,
    facts: Facts,
    input: Option<snapshots::Packed>,
    prepared: Prepared,
}

#[derive(Clone)]
struct Reports(Arc<[Entry]>);

#[async_trait]
impl Write for Reports {
    type Output = Vec<Result<Merged>>;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Self::Output> {
        merge_all(self.0.iter().collect(), ledger).await
    }

    async fn apply_with(&self, behind: &[&Self], ledger: &mut Ledger) -> Result<Vec<Self::Output>> {
        let all = [&[self], behind].concat();
        let sent = all.iter().flat_map(|reports| reports.0.iter()).collect();
        let mut results = merge_all(sent, ledger).await?.into_iter();
        Ok(all.iter().map(|reports| results.by_ref().take(reports.0.len()).collect()).collect())
    }

    fn weight(&self) -> usize {
        self.0.iter().map(|entry| entry.prepared.weight()).sum()
    }
}

async fn merge_all(sent: Vec<&Entry>, ledger: &mut Ledger) -> Result<Vec<Result<Merged>>> {
    ledger.check_space()?;
    // Checked first, so that a refused report does not even make its job.
    let mut checked = Vec::with_capacity(sent.len());
    for entry in sent {
        checked.push(match entry.prepared.update.parent_id {
            Some(parent) if ledger.run(parent).await?.is_none() => {
                Err(Error::Invalid(format!("parent_id: there is no run {parent}")))
            }
            _ => Ok(entry),
        });
    }
    // Where ids are unique beyond a job, a run stays in the job that its first event named.
    let entries = || checked.iter().flatten().copied();
    let wide: HashSet<(i64, &str)> = entries().flat_map(Entry::wide_keys).collect();
    ledger.load_watched(&Vec::from_iter(wide)).await?;
    let (mut seen, mut keys) = (HashSet::new(), BTreeSet::new());
    for entry in entries() {
        if entry.wide_keys().next().is_none_or(|key| ledger.watched_run(key.0, key.1).is_none() && seen.insert(key)) {
            keys.insert(&entry.job);
        }
    }
    let jobs = ledger.job_ids(keys).await?;
    let narrow = entries().filter(|entry| entry.job.id_scope().is_none());
    let narrow: Vec<_> = narrow.map(|entry| (jobs[&entry.job].0.0, entry.external_id.as_str())).collect();
    ledger.load_watched(&narrow).await?;

    let mut results = Vec::with_capacity(checked.len());
    for entry in checked {
        results.push(match entry {
            Ok(entry) => entry.merge(ledger, jobs.get(&entry.job).copied().unwrap_or_default()).await?,
            Err(refusal) => Err(refusal),
        });
    }
    Ok(results)
}

impl Entry {
    pub fn new(WatchedUpdate { job, external_id, mut update, mut facts }: WatchedUpdate, now: Timestamp) -> Self {
        let executions = update.steps.iter_mut().map(|step| &mut step.execution).chain([&mut update.execution]);
        executions
            .flat_map(|execution| &mut execution.error)
            .for_each(|error| *error = sources::without_credentials(error));
        let input = facts.input.take().map(|input| snapshots::Packed::input(&input));
        Self { job, external_id, facts, input, prepared: Prepared::new(Arc::new(update), now) }
    }

    /// Those of its run and of that run's parent.
    fn wide_keys(&self) -> impl Iterator<Item = (i64, &str)> {
        let ids = [Some(&self.external_id), self.facts.parent.as_ref()].into_iter().flatten();
        self.job.id_scope().into_iter().cycle().zip(ids.map(String::as_str))
    }

    /// The ledger must hold the run, if it is stored. `job` is for a new one.
    pub async fn merge(&self, ledger: &mut Ledger, (job, is_shared): (JobId, bool)) -> Result<Result<Merged>> {
        let Self { job: JobKey { source, .. }, external_id, facts, prepared, .. } = self;
        let scope = self.job.id_scope().unwrap_or(job.0);
        let before = ledger.watched_run(scope, external_id).cloned();
        let (is_new, mut run) = match before.clone() {
            Some(run) if prepared.update.parent_id == Some(run.id) => {
                return Ok(Err(Error::invalid("parent_id: a run cannot be its own parent")));
            }
            Some(run) => (false, run),
            None => (true, Run::unreported(ledger.new_run_id().await?, job, scope, external_id.clone(), ledger.now)),
        };
        run.merge_watched(source, &prepared.update, facts, ledger.now);
        if is_new && is_shared {
            run.outside.reported_as = Some(self.job.name.clone());
        }
        if let Some(parent) = facts.parent.as_ref().filter(|parent| run.parent_id.is_none() && *parent != external_id) {
            match ledger.watched_run(scope, parent) {
                Some(parent) => run.adopt(source, parent.id),
                None => run.outside.awaited_parent = source.has_parts.then(|| parent.clone()),
            }
        }
        let is_spark = run.outside.handle == Some(Handle::SparkApplication);
        if source.has_parts && (is_new || is_spark || run.state().has_failed()) {
            ledger.kin.push(run.id);
        }
        ledger.add_details(run.id, prepared);
        self.input.iter().for_each(|input| ledger.add_input(run.id, input.clone()));
        facts.watermark.inspect(|watermark| ledger.advance_watermark(run.job_id, *watermark));
        for (side, named) in facts.endpoints.iter().enumerate() {
            named.iter().for_each(|named| ledger.name_endpoint(run.job_id, side, named));
        }
        ledger.put(before, run.clone());
        Ok(Ok(Merged { run, is_new }))
    }
}
