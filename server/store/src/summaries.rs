//! Each job's summary row.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use model::run::Run;
use model::summary::{Activity, JobSummary, RecentRun, Waiting};
use model::{JobId, Result, RunId, Timestamp};

use crate::codes::{pack_numbers, state_code, state_from, unpack_numbers};
use crate::jobs::REVISE_SUMMARY;
use crate::sql::overwrite;
use crate::{Conn, Row, Sql, Tx};

const ACTIVITY: &str = "first_at, recent, deciding, reports_items, last_agent, watermark, unlearned";
pub(crate) const COLUMNS: &str = "first_at, recent, deciding, reports_items, last_agent, watermark, unlearned, usual, oldest_scheduled, oldest_queued, oldest_parked, retrying, holding";

pub(crate) fn read(row: &mut Row) -> Result<JobSummary> {
    let activity = read_activity(row)?;
    Ok(JobSummary {
        activity,
        waiting: Waiting {
            scheduled: row.get()?,
            queued: row.get()?,
            parked: row.get()?,
            retrying: row.get()?,
            holding: row.get()?,
        },
    })
}

fn read_activity(row: &mut Row) -> Result<Activity> {
    Ok(Activity {
        first_at: row.get()?,
        recent: unpack(row.get()?)?,
        deciding: unpack(row.get()?)?.pop(),
        reports_items: row.get()?,
        last_agent: row.get()?,
        watermark: row.get()?,
        unlearned: row.get()?,
        usual: row.get::<Option<Vec<u8>>>()?.map(|bytes| Box::new(crate::usual::unpack(&bytes))),
    })
}

/// Six numbers a run: id, time, duration or -1, twice the state's code plus 1 for rejected rows, items or -1, and the
/// time of its data.
fn pack(runs: &[RecentRun]) -> Vec<u8> {
    pack_numbers(runs.iter().flat_map(|run| {
        let state = state_code(run.state) * 2 + i64::from(run.has_rejected);
        [run.id.0, run.scheduled_at.0, run.exec_ms.unwrap_or(-1), state, run.items.unwrap_or(-1), run.data_at.0]
    }))
}

fn unpack(bytes: Option<Vec<u8>>) -> Result<Vec<RecentRun>> {
    let run = |[id, scheduled_at, exec_ms, state, items, data_at]: [i64; 6]| {
        Ok(RecentRun {
            id: RunId(id),
            scheduled_at: Timestamp(scheduled_at),
            state: state_from(state / 2)?,
            exec_ms: (exec_ms >= 0).then_some(exec_ms),
            has_rejected: state % 2 == 1,
            items: (items >= 0).then_some(items),
            data_at: Timestamp(data_at),
        })
    };
    unpack_numbers(&bytes.unwrap_or_default()).map(run).collect()
}

pub async fn activities(conn: &mut Conn, jobs: &[JobId]) -> Result<Vec<(JobId, Activity)>> {
    let select = sql!(format!("SELECT job_id, {ACTIVITY}, usual FROM job_summaries WHERE job_id IN"));
    conn.gather(select.for_each_few(jobs.iter().copied()), |row| Ok((row.get()?, read_activity(row)?))).await
}

pub async fn save_activities(tx: &mut Tx, activities: &[(JobId, Activity)]) -> Result<()> {
    let rows = activities.iter().map(|(job, activity)| {
        let Activity { first_at, recent, deciding, reports_items, last_agent, watermark, unlearned, .. } = activity;
        let (recent, deciding) = (pack(recent), pack(deciding.as_slice()));
        args![
            *job,
            *first_at,
            &recent[..],
            &deciding[..],
            *reports_items,
            last_agent.as_deref(),
            *watermark,
            *unlearned
        ]
    });
    let or_update = format!("ON CONFLICT (job_id) DO UPDATE {REVISE_SUMMARY} {}", overwrite(ACTIVITY));
    tx.execute_all(Sql::batches(&format!("INSERT INTO job_summaries (job_id, {ACTIVITY})"), rows.collect(), &or_update))
        .await
}

/// For each job whose open runs have changed, how many more of them are scheduled, queued and parked.
#[derive(Default)]
pub struct WaitingChanges(BTreeMap<JobId, [i64; 3]>);

impl WaitingChanges {
    pub fn add(&mut self, run: &Run) {
        self.count(run, 1);
    }

    pub fn remove(&mut self, run: &Run) {
        self.count(run, -1);
    }

    fn count(&mut self, run: &Run, sign: i64) {
        if run.state().is_waiting() {
            self.0.entry(run.job_id).or_default()[state_code(run.state()) as usize] += sign;
        } else if run.retry > 0 || run.writes.is_some() {
            self.0.entry(run.job_id).or_default();
        }
    }

    /// The counts are added to, since a backlog may be long. The rest is looked up anew, so the runs are saved first.
    pub async fn save(self, tx: &mut Tx) -> Result<()> {
        let mut alike: BTreeMap<[i64; 3], Vec<JobId>> = BTreeMap::new();
        self.0.into_iter().for_each(|(job, more)| alike.entry(more).or_default().push(job));
        let statements = alike.into_iter().flat_map(|([scheduled, queued, parked], jobs)| {
            sql!(UPDATE_WAITING.as_str(), scheduled, queued, parked).for_each_few(jobs)
        });
        tx.execute_all(statements.collect()).await
    }
}

static UPDATE_WAITING: LazyLock<String> = LazyLock::new(|| {
    let oldest = |state: i64| {
        format!(
            "(SELECT scheduled_at FROM runs WHERE runs.job_id = job_summaries.job_id AND state + 0 < 3 AND state = {state}
              ORDER BY scheduled_at LIMIT 1)"
        )
    };
    let any = |condition: &str| {
        format!(
            "COALESCE((SELECT 1 FROM runs WHERE runs.job_id = job_summaries.job_id AND {condition} AND state < 4 LIMIT 1), 0)"
        )
    };
    let [scheduled, queued, parked] = [0, 1, 2].map(oldest);
    let [retrying, holding] = ["retry > 0", "writes IS NOT NULL"].map(any);
    format!(
        "UPDATE job_summaries {REVISE_SUMMARY} oldest_scheduled = {scheduled}, oldest_queued = {queued}, oldest_parked = {parked},
        scheduled_runs = scheduled_runs + ?, queued_runs = queued_runs + ?, parked_runs = parked_runs + ?,
        retrying = {retrying}, holding = {holding} WHERE job_id IN"
    )
});
