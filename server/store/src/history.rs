//! Pages of runs, and slices of history to look through.

use model::filter::{Condition, Measure, TextField};
use model::history::{Cursor, NamedRun};
use model::run::RunKind;
use model::{JobId, Result, RunId, State, Timestamp};

use crate::codes::{kind_code, state_code};
use crate::{Conn, Row, Sql, runs};

/// A run filter with its names looked up.
#[derive(Clone, Debug)]
pub struct Selection {
    /// `None` for all jobs.
    pub jobs: Option<Vec<JobId>>,
    pub kinds: Vec<RunKind>,
    pub states: Vec<State>,
    pub from: Timestamp,
    pub to: Timestamp,
}

const NEWEST_FIRST: &str = "ORDER BY scheduled_at DESC, id DESC";

impl Selection {
    pub(crate) fn is_empty(&self) -> bool {
        self.jobs.as_ref().is_some_and(Vec::is_empty) || self.states.is_empty() || self.from >= self.to
    }

    /// One query for each range of an index, joined by `UNION ALL`. Each gives `id`, `scheduled_at` and `state`.
    pub(crate) fn ranges(&self, rest: &Sql) -> Sql {
        let of_job = |job: Sql| {
            let range = |(kind, state)| {
                let range = format!("kind = {kind} AND state = {state}");
                let select = sql!("SELECT * FROM (SELECT id, scheduled_at, state FROM runs WHERE").then(job.clone());
                select.then(range.as_str()).then(rest.clone()).then(") AS one_range")
            };
            Sql::join(self.pairs().map(range), "UNION ALL")
        };
        match self.jobs.as_deref() {
            None => of_job(Sql::default()),
            Some([job]) => of_job(sql!("job_id = ? AND", *job)),
            // SQLite takes only so many parts in one union.
            Some(jobs) => Sql::join(
                jobs.iter()
                    .map(|job| sql!("SELECT * FROM (").then(of_job(sql!("job_id = ? AND", *job))).then(") AS one_job")),
                "UNION ALL",
            ),
        }
    }

    /// The selected times that lie below `cursor`, down to and with `floor`.
    pub(crate) fn between(&self, cursor: Option<Cursor>, floor: Option<Cursor>) -> Sql {
        let lowest = match floor {
            Some(floor) => sql!("AND (scheduled_at, id) >= (?, ?)", floor.scheduled_at, floor.id),
            None => sql!("AND scheduled_at >= ?", self.from),
        };
        lowest.then(match cursor.filter(|cursor| cursor.scheduled_at < self.to) {
            Some(cursor) => sql!("AND (scheduled_at, id) < (?, ?)", cursor.scheduled_at, cursor.id),
            None => sql!("AND scheduled_at < ?", self.to),
        })
    }

    /// `id` and `scheduled_at` of the newest that also meet `rest`.
    pub(crate) fn newest(&self, rest: Sql, limit: usize) -> Sql {
        let newest = sql!(NEWEST_FIRST).limit(limit);
        self.ranges(&rest.then(newest.clone())).then(newest)
    }

    /// The same for several jobs on PostgreSQL, which takes longer to set up a part of a union than to read it.
    fn lateral_ranges(&self, jobs: &[JobId], rest: &Sql) -> Sql {
        let pairs = self.pairs().map(|(kind, state)| format!("({kind}, {state})")).collect::<Vec<_>>().join(", ");
        let select = format!(
            "SELECT one_range.* FROM jobs AS chosen CROSS JOIN (VALUES {pairs}) AS pair CROSS JOIN LATERAL (
            SELECT id, scheduled_at, state FROM runs WHERE job_id = chosen.id AND kind = pair.column1 AND state = pair.column2"
        );
        sql!(select).then(rest.clone()).then(") AS one_range WHERE chosen.id IN").then(Sql::list(jobs.iter().copied()))
    }

    /// The codes of each kind with each state.
    fn pairs(&self) -> impl Iterator<Item = (i64, i64)> {
        self.kinds.iter().flat_map(|kind| self.states.iter().map(|state| (kind_code(*kind), state_code(*state))))
    }

    /// Oldest first, what the ranges give that meet `rest`. `cut` ends each range, and may end their union too.
    async fn places(&self, conn: &mut Conn, rest: Sql, cut: Sql) -> Result<Vec<(Cursor, State)>> {
        let rest = rest.then(cut.clone());
        let ranges = match self.jobs.as_deref() {
            _ if self.is_empty() => Vec::new(),
            Some(jobs @ [_, _, ..]) if conn.is_postgres() => vec![self.lateral_ranges(jobs, &rest)],
            // One union of all their ranges would take far longer.
            Some(jobs) => {
                jobs.iter().map(|job| Self { jobs: Some(vec![*job]), ..self.clone() }.ranges(&rest)).collect()
            }
            None => vec![self.ranges(&rest)],
        };
        let statements = ranges.into_iter().map(|ranges| ranges.then(cut.clone())).collect();
        let read = |row: &mut Row| Ok((Cursor { id: row.get()?, scheduled_at: row.get()? }, row.get()?));
        let mut places = conn.gather(statements, read).await?;
        places.sort_unstable_by_key(|(place, _)| (place.scheduled_at, place.id));
        Ok(places)
    }
}

pub(crate) async fn named_runs(conn: &mut Conn, page: Sql) -> Result<Vec<NamedRun>> {
    let select = sql!(format!("SELECT {}, jobs.name, jobs.queue, jobs.cluster FROM (", *runs::COLUMNS)).then(page);
    let select =
        select.then(") AS page CROSS JOIN runs CROSS JOIN jobs WHERE runs.id = page.id AND jobs.id = runs.job_id");
    conn.all(select.then("ORDER BY page.scheduled_at DESC, page.id DESC"), |row| {
        let (mut run, job) = (runs::read(row)?, row.get()?);
        (run.queue, run.cluster) = (run.queue.or(row.get()?), run.cluster.or(row.get()?));
        Ok(NamedRun { job, run })
    })
    .await
}

/// Newest first. A run that has not begun has its job's queue and cluster.
pub async fn page(
    conn: &mut Conn,
    selection: &Selection,
    cursor: Option<Cursor>,
    limit: usize,
) -> Result<Vec<NamedRun>> {
    if selection.is_empty() || selection.jobs.as_ref().is_some_and(|jobs| jobs.len() > 1) {
        let places = matching(conn, selection, &[], [cursor, None], limit).await?;
        return with_ids(conn, &Vec::from_iter(places.into_iter().map(|(place, _)| place.id))).await;
    }
    named_runs(conn, selection.newest(selection.between(cursor, None), limit)).await
}

pub async fn with_ids(conn: &mut Conn, ids: &[RunId]) -> Result<Vec<NamedRun>> {
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    named_runs(conn, sql!("SELECT id, scheduled_at FROM runs WHERE id IN").then(Sql::list(ids.iter().copied()))).await
}

/// How far below `cursor` one can go before some range has given `rows` runs. `None` if none has that many.
pub async fn slice_floor(
    conn: &mut Conn,
    selection: &Selection,
    cursor: Option<Cursor>,
    rows: usize,
) -> Result<Option<Cursor>> {
    let nth =
        selection.between(cursor, None).then(NEWEST_FIRST).then(sql!("LIMIT 1 OFFSET CAST(? AS BIGINT) + 0", rows - 1));
    Ok(selection.places(conn, nth, Sql::default()).await?.pop().map(|(place, _)| place))
}

/// The runs of a slice that meet the conditions, newest first. Of the input and the log, only that there is one is looked at.
pub async fn matching(
    conn: &mut Conn,
    selection: &Selection,
    conditions: &[Condition],
    [cursor, floor]: [Option<Cursor>; 2],
    limit: usize,
) -> Result<Vec<(Cursor, State)>> {
    let rest = conditions
        .iter()
        .fold(selection.between(cursor, floor), |rest, condition| rest.then("AND").then(clause(condition)));
    Ok(selection.places(conn, rest, sql!(NEWEST_FIRST).limit(limit)).await?.into_iter().rev().take(limit).collect())
}

fn clause(condition: &Condition) -> Sql {
    let among = |own: &str, jobs: &str, names: &[String]| {
        sql!(format!("COALESCE({own}, (SELECT {jobs} FROM jobs WHERE jobs.id = runs.job_id)) IN"))
            .then(Sql::list(names.iter().map(String::as_str)))
    };
    // Durations are never negative, here as where they are shown.
    let elapsed = |from: &str, to: &str| format!("CASE WHEN {to} < {from} THEN 0 ELSE {to} - {from} END");
    let measured = |measure: &Measure| match measure {
        Measure::Started => "started_at".into(),
        Measure::Finished => "finished_at".into(),
        Measure::Window => "window_start".into(),
        Measure::Wait => elapsed("scheduled_at", "started_at"),
        Measure::Exec => elapsed("started_at", "finished_at"),
        Measure::Items => "items".into(),
        Measure::Rejected => "rejected".into(),
    };
    match condition {
        Condition::Trigger(triggers) => {
            sql!("triggered_by IN").then(Sql::list(triggers.iter().map(|trigger| trigger.as_str())))
        }
        Condition::Queue(names) => among("ran_in_queue", "queue", names),
        Condition::Cluster(names) => among("ran_on_cluster", "cluster", names),
        Condition::AtLeast(measure, least) => sql!(format!("{} >= ?", measured(measure)), *least),
        Condition::Below(measure, bound) => sql!(format!("{} < ?", measured(measure)), *bound),
        Condition::Contains(TextField::Error, text) => Sql::contains("error", text),
        Condition::Contains(TextField::Agent, text) => Sql::contains("agent", text),
        Condition::Contains(TextField::Id, text) => {
            let id = text.trim_start_matches('#').parse::<i64>().ok();
            sql!("(id + 0 = ? OR", id).then(Sql::contains("external_id", text)).then(")")
        }
        Condition::Contains(TextField::Log, _) => sql!("(SELECT 1 FROM log_chunks WHERE run_id = runs.id LIMIT 1) = 1"),
        Condition::Incident(id) => sql!("(SELECT 1 FROM incident_runs WHERE run_id = runs.id AND incident_id = ?) = 1", *id),
        Condition::Gap => sql!(
            "(state + 0 = 29 OR (state + 0 = 11 AND empty_is_fine = 0) OR (SELECT 1 FROM incident_runs CROSS JOIN incidents
            WHERE run_id = runs.id AND incidents.id = incident_id AND incidents.kind = 'volume' LIMIT 1) = 1)"
        ),
        Condition::Contains(TextField::Input, _) => {
            sql!("(SELECT 1 FROM snapshots WHERE run_id = runs.id AND step = '' LIMIT 1) = 1")
        }
    }
}

/// The place of the selection's run after its `count` oldest.
pub async fn after_oldest(conn: &mut Conn, selection: &Selection, count: usize) -> Result<Option<Cursor>> {
    let oldest = sql!("ORDER BY scheduled_at, id").limit(count + 1);
    Ok(selection.places(conn, selection.between(None, None), oldest).await?.get(count).map(|(place, _)| *place))
}
