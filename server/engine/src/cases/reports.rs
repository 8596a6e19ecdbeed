//! Reports from programs that run their own jobs.

use std::sync::Arc;

use async_trait::async_trait;
use model::history::NamedRun;
use model::job::Source;
use model::report::{RunUpdate, WatchedUpdate};
use model::run::{Run, Trigger};
use model::{Error, JobId, Result, Timestamp};

use crate::writer::{Ledger, Prepared, Write};
use crate::{Engine, Session};

impl Session {
    /// Returns once the updates are on disk, with a result for each: a bad one fails alone.
    pub async fn report(&self, updates: Vec<WatchedUpdate>) -> Result<Vec<Result<NamedRun>>> {
        let (work, now) = (updates.iter().map(|watched| Prepared::work(&watched.update)).sum(), self.now());
        let prepare = move |WatchedUpdate { job, external_id, watermark, update }| {
            let prepared = Prepared::new(Arc::new(update), now);
            Entry { job, external_id, watermark, prepared }
        };
        let entries = runner::sized_work(work, move || updates.into_iter().map(prepare).collect()).await;
        self.engine.write(Reports(entries)).await
    }
}

struct Entry {
    job: String,
    external_id: String,
    watermark: Option<Timestamp>,
    prepared: Prepared,
}

struct Reports(Vec<Entry>);

#[async_trait]
impl Write for Reports {
    type Output = Vec<Result<NamedRun>>;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Self::Output> {
        ledger.check_space()?;
        // Checked first, so that a refused report does not even make its job.
        let mut checked = Vec::with_capacity(self.0.len());
        for entry in &self.0 {
            checked.push(match entry.prepared.update.parent_id {
                Some(parent) if ledger.run(parent).await?.is_none() => {
                    Err(Error::Invalid(format!("parent_id: there is no run {parent}")))
                }
                _ => Ok(entry),
            });
        }
        let jobs =
            ledger.job_ids(Source::Report, checked.iter().flatten().map(|entry| entry.job.as_str()).collect()).await?;
        let keys: Vec<_> =
            checked.iter().flatten().map(|entry| (jobs[&entry.job], entry.external_id.as_str())).collect();
        ledger.load_watched(&keys).await?;

        let mut results = Vec::with_capacity(checked.len());
        for entry in checked {
            results.push(match entry {
                Ok(entry) => entry.merge(ledger, jobs[&entry.job]).await?,
                Err(refusal) => Err(refusal),
            });
        }
        Ok(results)
    }

    fn weight(&self) -> usize {
        self.0.iter().map(|entry| entry.prepared.weight()).sum()
    }
}

impl Entry {
    async fn merge(&self, ledger: &mut Ledger, job: JobId) -> Result<Result<NamedRun>> {
        let before = ledger.watched_run(job, &self.external_id);
        let mut run = match before.clone() {
            Some(run) if self.prepared.update.parent_id == Some(run.id) => {
                return Ok(Err(Error::invalid("parent_id: a run cannot be its own parent")));
            }
            Some(run) => run,
            None => Run::unreported(ledger.new_run_id().await?, job, self.external_id.clone(), ledger.now),
        };
        run.merge(&self.prepared.update, ledger.now);
        run.hear(ledger.now);
        ledger.add_details(run.id, &self.prepared);
        self.watermark.inspect(|watermark| ledger.advance_watermark(job, *watermark));
        ledger.put(before, run.clone());
        Ok(Ok(NamedRun { job: self.job.clone(), run }))
    }
}

impl Engine {
    /// Stores made-up history for an own job, marked as generated.
    pub async fn store_generated(&self, job: &str, updates: Vec<RunUpdate>) -> Result<()> {
        let updates = updates.into_iter().map(|update| Prepared::new(Arc::new(update), self.now())).collect();
        self.write(Generated { job: job.to_owned(), updates }).await
    }
}

struct Generated {
    job: String,
    updates: Vec<Prepared>,
}

#[async_trait]
impl Write for Generated {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let job = super::triggers::runnable_job(ledger, &self.job).await?;
        let version = job.own.as_ref().map(|own| own.version);
        let mut ids = Vec::new();
        for prepared in &self.updates {
            let scheduled_at = prepared.update.scheduled_at.unwrap_or(ledger.now);
            let waiting = crate::planning::new_run(ledger, job.id, Trigger::Scheduled, scheduled_at).await?;
            let mut run = Run { generated: true, job_version: version, ..waiting };
            run.merge(&prepared.update, ledger.now);
            ledger.add_details(run.id, prepared);
            ids.push(run.id);
            ledger.put(None, run);
        }
        store::runs::backdate(ledger.flushed().await?, &ids).await
    }
}
