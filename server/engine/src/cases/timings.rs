//! A job's durations, waits and backlog over time. Percentiles cannot be summed as counts can, so they come from the
//! latest runs of each bucket, which keeps the cost the same however long the history is.

use model::history::Buckets;
use model::job::{Job, UP_TO_DATE_MS};
use model::run::RunKind;
use model::stats::{Timings, percentile};
use model::{Result, State, Status, Timestamp};
use store::history::Selection;
use store::stats::{self, Times};
use store::{Conn, rollups};

const RUNS_PER_BUCKET: usize = 100;

pub(super) async fn read(conn: &mut Conn, job: &Job, buckets: Buckets, now: Timestamp) -> Result<Timings> {
    let states = State::all().filter(|state| state.has_ended()).collect();
    let all = Selection {
        jobs: Some(vec![job.id]),
        kinds: RunKind::WHOLE.to_vec(),
        states,
        from: buckets.start,
        to: buckets.end(),
    };
    let mut timings = Timings {
        buckets,
        exec_ms: Default::default(),
        wait_ms: Default::default(),
        backlog_ms: Vec::new(),
        sampled: None,
    };
    for (index, tally) in rollups::histogram(conn, &all, buckets).await?.iter().enumerate() {
        let (from, to) = (buckets.start_of(index), buckets.start_of(index + 1));
        let bucket = Selection { states: tally.0.keys().copied().collect(), from, to, ..all.clone() };
        let runs =
            if tally.total() == 0 { Vec::new() } else { stats::latest_times(conn, &bucket, RUNS_PER_BUCKET).await? };
        timings.sampled = timings.sampled.or((tally.total() as usize > RUNS_PER_BUCKET).then_some(RUNS_PER_BUCKET));

        let finished = runs.iter().filter(|run| run.state.status() == Status::Finished);
        let mut took: Vec<i64> = finished.filter_map(|run| Some(run.finished_at?.since(run.started_at?))).collect();
        let waited = |run: &Times| Some(run.started_at?.since(run.scheduled_at));
        let mut waits: Vec<i64> = runs.iter().filter_map(waited).collect();
        for (line, percent) in [50, 95].into_iter().enumerate() {
            timings.exec_ms[line].push(percentile(&mut took, percent));
            timings.wait_ms[line].push(percentile(&mut waits, percent));
        }
        let behind = |run: &Times| run.window_end.map_or(waited(run), |end| Some(run.finished_at?.since(end)));
        timings.backlog_ms.push(runs.iter().filter_map(behind).max());
    }
    // Work that is behind now has no ended run to say so.
    if let (Some(latest), behind @ UP_TO_DATE_MS..) = (timings.backlog_ms.last_mut(), job.backlog_ms(now)) {
        *latest = Some(behind).max(*latest);
    }
    Ok(timings)
}
