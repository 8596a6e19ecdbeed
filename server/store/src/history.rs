//! Pages of runs.

use model::history::{Cursor, NamedRun};
use model::run::RunKind;
use model::{JobId, Result, State, Timestamp};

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

impl Selection {
    pub(crate) fn is_empty(&self) -> bool {
        self.jobs.as_ref().is_some_and(Vec::is_empty) || self.states.is_empty() || self.from >= self.to
    }

    /// One query for each range of an index, joined by `UNION ALL`. Each gives `id` and `scheduled_at`.
    fn ranges(&self, rest: &Sql) -> Sql {
        let jobs: Vec<Sql> = match &self.jobs {
            Some(jobs) => jobs.iter().map(|job| sql!("job_id = ? AND", *job)).collect(),
            None => vec![Sql::default()],
        };
        let mut ranges = Vec::new();
        for job in &jobs {
            for (&kind, &state) in self.kinds.iter().flat_map(|kind| self.states.iter().map(move |state| (kind, state)))
            {
                let range =
                    format!("kind = {} AND state = {} AND scheduled_at >= ?", kind_code(kind), state_code(state));
                let select = sql!("SELECT * FROM (SELECT id, scheduled_at FROM runs WHERE").then(job.clone());
                ranges.push(select.then(sql!(range, self.from)).then(rest.clone()).then(") AS one_range"));
            }
        }
        Sql::join(ranges, "UNION ALL")
    }
}

/// Newest first.
pub async fn page(
    conn: &mut Conn,
    selection: &Selection,
    cursor: Option<Cursor>,
    limit: usize,
) -> Result<Vec<NamedRun>> {
    if selection.is_empty() {
        return Ok(Vec::new());
    }
    let below = match cursor.filter(|cursor| cursor.scheduled_at < selection.to) {
        Some(cursor) => sql!("AND (scheduled_at, id) < (?, ?)", cursor.scheduled_at, cursor.id),
        None => sql!("AND scheduled_at < ?", selection.to),
    };
    let newest = sql!("ORDER BY scheduled_at DESC, id DESC").limit(limit);
    let sql = sql!(format!("SELECT {}, jobs.name FROM (", *runs::COLUMNS))
        .then(selection.ranges(&below.then(newest.clone())))
        .then(newest)
        .then(") AS page CROSS JOIN runs CROSS JOIN jobs WHERE runs.id = page.id AND jobs.id = runs.job_id")
        .then("ORDER BY page.scheduled_at DESC, page.id DESC");
    conn.all(sql, |row| Ok(NamedRun { run: runs::read(row)?, job: row.get()? })).await
}

pub async fn first_scheduled(conn: &mut Conn, selection: &Selection) -> Result<Option<Timestamp>> {
    if selection.is_empty() {
        return Ok(None);
    }
    let oldest = selection.ranges(&sql!("AND scheduled_at < ? ORDER BY scheduled_at LIMIT 1", selection.to));
    conn.first(oldest.then("ORDER BY scheduled_at LIMIT 1"), |row| row.get::<i64>().and_then(|_| Row::get(row))).await
}
