use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use model::areas::{History, RunDetail};
use model::filter::RunFilter;
use model::history::{Buckets, Cursor, Effort, Histogram, MAX_PAGE_RUNS, RunPage, SavedView, Shelf, Survey, Tally};
use model::retention::{Keep, Part};
use model::run::RunKind;
use model::text::{byte_size, shorten};
use model::time::{DAY, SECOND};
use model::{Error, Result, RunId, State, Timestamp};
use store::history::{self, Selection};
use store::{Conn, jobs, rollups, runs, snapshots, steps};

use super::search::Search;
use crate::Session;
use crate::dispatch::Waits;
use model::access::Permission;

const HISTOGRAM_BUCKETS: i64 = 96;
const CHILDREN: usize = 200;
const PREVIEWED_BYTES: usize = 256 << 10;

pub(super) async fn select(conn: &mut Conn, filter: &RunFilter) -> Result<Selection> {
    if filter.from.zip(filter.to).is_some_and(|(from, to)| to < from) {
        return Err(Error::invalid("The range ends before it starts."));
    }
    let mut jobs = match filter.job_id {
        Some(job) => Vec::from_iter((job.0 > 0).then_some(job)),
        None => jobs::ids_named(conn, &filter.jobs).await?,
    };
    jobs.sort();
    jobs.dedup();
    let mut selection = Selection {
        jobs: (filter.job_id.is_some() || !filter.jobs.is_empty()).then_some(jobs),
        kinds: RunKind::ALL
            .iter()
            .copied()
            .filter(|kind| {
                *kind == RunKind::Main
                    || filter.also.contains(kind)
                    || (*kind == RunKind::Shard && filter.logged().is_some())
            })
            .collect(),
        states: State::all().filter(|state| filter.admits(*state)).collect(),
        from: filter.from.unwrap_or(Timestamp::MIN),
        to: filter.to.unwrap_or(Timestamp::MAX),
    };
    // So that a search need look no further than an incident's runs can lie.
    if let Some(id) = filter.incident() {
        let incident = store::incidents::with_ids(conn, [id]).await?.pop();
        let (from, to) =
            incident.map_or((Timestamp::MIN, Timestamp::MIN), |incident| (incident.runs_from, incident.runs_to + 1));
        (selection.from, selection.to) = (selection.from.max(from), selection.to.min(to).max(selection.from.max(from)));
        selection.kinds = RunKind::WHOLE.to_vec();
    }
    Ok(selection)
}

#[async_trait]
impl History for Session {
    async fn runs(&self, filter: &RunFilter, cursor: Option<Cursor>, limit: usize, effort: Effort) -> Result<RunPage> {
        if !(1..=MAX_PAGE_RUNS).contains(&limit) {
            return Err(Error::Invalid(format!("limit must be between 1 and {MAX_PAGE_RUNS}.")));
        }
        let mut conn = self.read().await?;
        let selection = select(&mut conn, filter).await?;
        let (mut runs, stopped_at) = if filter.conditions.is_empty() {
            (history::page(&mut conn, &selection, cursor, limit + 1).await?, None)
        } else {
            drop(conn);
            let (mut search, mut ids) = (Search::new(self, selection, filter, cursor, effort)?, Vec::new());
            while ids.len() <= limit
                && let Some(matches) = search.next(limit + 1).await?
            {
                ids.extend(matches.into_iter().map(|(place, _)| place.id));
            }
            ids.truncate(limit + 1);
            (history::with_ids(&mut self.read().await?, &ids).await?, search.reached.filter(|_| !search.is_complete))
        };
        let is_full = runs.len() > limit;
        runs.truncate(limit);
        let last =
            runs.last().filter(|_| is_full).map(|last| Cursor { scheduled_at: last.run.scheduled_at, id: last.run.id });
        Ok(RunPage { runs, next: last.or(stopped_at), is_partial: !is_full && stopped_at.is_some() })
    }

    async fn past_coming(&self, filter: &RunFilter, count: usize) -> Result<Option<Cursor>> {
        let conn = &mut self.read().await?;
        let mut coming = select(conn, filter).await?;
        coming.from = coming.from.max(self.now() + 1);
        coming.states.retain(|state| *state == State::Scheduled);
        history::after_oldest(conn, &coming, count).await
    }

    async fn survey(&self, filter: &RunFilter, effort: Effort) -> Result<Survey> {
        let (mut tally, buckets) = (Tally::default(), self.histogram(filter).await?.buckets);
        let mut tallies = vec![Tally::default(); buckets.count];
        let selection = select(&mut self.read().await?, filter).await?;
        let mut search = Search::new(self, selection, filter, None, effort)?;
        while let Some(matches) = search.next(usize::MAX >> 1).await? {
            for (place, state) in matches {
                tally.add(state, 1);
                buckets.index_of(place.scheduled_at).into_iter().for_each(|index| tallies[index].add(state, 1));
            }
        }
        let stopped_at = search.reached.filter(|_| !search.is_complete).map(|place| place.scheduled_at);
        Ok(Survey { tally, histogram: Histogram { buckets, tallies }, stopped_at })
    }

    async fn input_previews(&self, runs: &[RunId]) -> Result<HashMap<RunId, String>> {
        let preview = |(run, bytes, input): (RunId, i64, Option<snapshots::Packed>)| match input {
            Some(input) => Ok((run, shorten(input.unpack()?.get(), 120).into_owned())),
            None => Ok((run, byte_size(bytes))),
        };
        let runs = if self.rights.has(Permission::Snapshots) { runs } else { &[] };
        snapshots::small_inputs(&mut self.read().await?, runs, PREVIEWED_BYTES)
            .await?
            .into_iter()
            .map(preview)
            .collect()
    }

    async fn saved_views(&self, shelf: Shelf) -> Result<Vec<SavedView>> {
        store::views::all(&mut self.read().await?, shelf).await
    }

    async fn compare(&self, run: RunId, other: Option<RunId>) -> Result<model::compare::Comparison> {
        super::compare::runs(self, run, other).await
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
            selection.from = history::after_oldest(&mut conn, &selection, 0)
                .await?
                .map(|first| first.scheduled_at)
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
        let mut job = jobs::get(conn, run.job_id).await?.ok_or_else(|| Error::no_run(id))?;
        self.engine.look_up(&mut job);
        let children =
            if run.is_watched() { store::watched::children(conn, id, CHILDREN + 1).await? } else { Vec::new() };
        let definition = match run.job_version.or(job.own.as_ref().map(|own| own.version)) {
            Some(version) => store::definitions::version(conn, job.id, version).await?.map(Arc::new),
            None => None,
        };
        Ok(RunDetail {
            steps: model::step::listed(&run, steps::of_run(conn, id).await?, definition.as_deref()),
            input_bytes: snapshots::bytes(conn, id, None).await?,
            restarts: runs::restarts_of(conn, id).await?,
            shards: if run.is_split() { runs::shards_of(conn, id).await? } else { Vec::new() },
            children: (children.iter().take(CHILDREN).cloned().collect(), children.len() > CHILDREN),
            wait: if run.state().is_waiting() { Waits::read(conn, &self.engine).await?.of(&run, &job) } else { None },
            has_log_expired: match run.execution.finished_at {
                Some(at) => {
                    Keep::cutoff(store::retention::keep(conn, job.id, Part::Logs).await?, self.now()) > Some(at)
                }
                None => false,
            },
            incident: store::incidents::of_run(conn, id).await?,
            is_dismissed: run.kind == RunKind::Debug && store::tasks::is_dismissed(conn, id).await?,
            run,
            job,
            definition,
        })
    }
}
