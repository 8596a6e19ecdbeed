use std::sync::Arc;

use async_trait::async_trait;
use model::areas::{History, RunDetail};
use model::history::{Buckets, Cursor, Histogram, MAX_PAGE_RUNS, RunFilter, RunPage, Tally};
use model::run::RunKind;
use model::time::{DAY, SECOND};
use model::{Error, Result, RunId, State, Timestamp};
use store::history::{self, Selection};
use store::{Conn, jobs, rollups, runs, snapshots, steps};

use crate::Session;

const HISTOGRAM_BUCKETS: i64 = 96;

async fn select(conn: &mut Conn, filter: &RunFilter) -> Result<Selection> {
    if filter.from.zip(filter.to).is_some_and(|(from, to)| to < from) {
        return Err(Error::invalid("The range ends before it starts."));
    }
    let jobs = match (filter.job_id, &filter.job) {
        (Some(id), _) => Some(vec![id]),
        (None, Some(name)) => Some(jobs::named(conn, name).await?.iter().map(|job| job.id).collect()),
        (None, None) => None,
    };
    Ok(Selection {
        jobs: jobs.map(|jobs| jobs.into_iter().filter(|job| job.0 > 0).collect()),
        kinds: if filter.children { vec![RunKind::Main, RunKind::Child] } else { vec![RunKind::Main] },
        states: State::all().filter(|state| filter.admits(*state)).collect(),
        from: filter.from.unwrap_or(Timestamp::MIN),
        to: filter.to.unwrap_or(Timestamp::MAX),
    })
}

#[async_trait]
impl History for Session {
    async fn runs(&self, filter: &RunFilter, cursor: Option<Cursor>, limit: usize) -> Result<RunPage> {
        if !(1..=MAX_PAGE_RUNS).contains(&limit) {
            return Err(Error::Invalid(format!("limit must be between 1 and {MAX_PAGE_RUNS}.")));
        }
        let mut conn = self.read().await?;
        let selection = select(&mut conn, filter).await?;
        let mut runs = history::page(&mut conn, &selection, cursor, limit + 1).await?;
        let more = runs.len() > limit;
        runs.truncate(limit);
        let next =
            runs.last().filter(|_| more).map(|last| Cursor { scheduled_at: last.run.scheduled_at, id: last.run.id });
        Ok(RunPage { runs, next })
    }

    async fn tally(&self, filter: &RunFilter) -> Result<Tally> {
        let mut conn = self.read().await?;
        let selection = select(&mut conn, filter).await?;
        rollups::tally(&mut conn, &selection).await
    }

    async fn histogram(&self, filter: &RunFilter) -> Result<Histogram> {
        let mut conn = self.read().await?;
        let mut selection = select(&mut conn, filter).await?;
        let end = filter.to.unwrap_or(self.now() + 1).max(selection.from);
        if filter.from.is_none() {
            selection.from = history::first_scheduled(&mut conn, &selection)
                .await?
                .filter(|first| *first < end)
                .unwrap_or(end - DAY);
        }
        let buckets = Buckets::covering(selection.from, end, HISTOGRAM_BUCKETS, SECOND);
        selection.to = selection.to.min(buckets.end());
        Ok(Histogram { buckets, tallies: rollups::histogram(&mut conn, &selection, buckets).await? })
    }

    async fn run(&self, id: RunId) -> Result<RunDetail> {
        let conn = &mut self.read().await?;
        let run = runs::get(conn, id).await?.ok_or_else(|| Error::no_run(id))?;
        let job = jobs::get(conn, run.job_id).await?.ok_or_else(|| Error::no_run(id))?;
        let definition = match run.job_version.or(job.own.as_ref().map(|own| own.version)) {
            Some(version) => jobs::definition(conn, job.id, version).await?.map(Arc::new),
            None => None,
        };
        Ok(RunDetail {
            steps: model::step::listed(&run, steps::of_run(conn, id).await?, definition.as_deref()),
            input_bytes: snapshots::input_bytes(conn, id).await?,
            restarts: runs::restarts_of(conn, id).await?,
            run,
            job,
            definition,
        })
    }
}
