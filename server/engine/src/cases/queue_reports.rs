//! How each queue is doing, and what holds it up.

use model::monitor::{ActiveRun, Flow, QueueDetail, QueueEvent, QueueReport};
use model::queue::{QueueLoad, Wait};
use model::text::shorten;
use model::time::{MINUTE, SECOND};
use model::{Error, Result, RunId, State, Timestamp};
use store::{Conn, history, jobs, monitor, queues};

use super::monitor::{describe, load};
use super::queues::loads;
use crate::Engine;
use crate::dispatch::Waits;

const FLOW_MS: i64 = 15 * MINUTE;
/// A queue that completes more than this is measured over a shorter time.
const FLOW_RUNS: usize = 1000;
const HOLDERS: usize = 100;
const WAITING: usize = 20;
const LOG_LINES: usize = 50;

pub(super) async fn page(engine: &Engine, skip: usize, limit: usize) -> Result<Vec<QueueReport>> {
    let (conn, now) = (&mut engine.0.db.read().await?, engine.now());
    let (waits, mut reports) = (Waits::read(conn, engine).await?, Vec::new());
    let mut loads = loads(&waits.board, conn).await?;
    loads.sort_by_key(|load| load.oldest_queued.unwrap_or(Timestamp::MAX));
    for load in loads.into_iter().skip(skip).take(limit) {
        reports.push(report(conn, &waits, load, now).await?);
    }
    Ok(reports)
}

pub(crate) async fn detail(engine: &Engine, name: &str) -> Result<QueueDetail> {
    let (conn, now) = (&mut engine.0.db.read().await?, engine.now());
    let waits = Waits::read(conn, engine).await?;
    let found = loads(&waits.board, conn).await?.into_iter().find(|load| load.queue.name == name);
    let found = found.ok_or_else(|| Error::NotFound(format!("There is no queue named \"{}\".", shorten(name, 80))))?;
    let holders = first(waits.board.slot_holders(name));
    let waiting = first_in_line(conn, name, WAITING).await?;
    Ok(QueueDetail {
        report: report(conn, &waits, found, now).await?,
        holders: load(conn, &waits, holders).await?,
        waiting: describe(conn, &waits, waiting).await?,
        log: log(conn, name, holders).await?,
    })
}

fn first(runs: &[RunId]) -> &[RunId] {
    &runs[..runs.len().min(HOLDERS)]
}

async fn first_in_line(conn: &mut Conn, queue: &str, limit: usize) -> Result<Vec<model::run::Run>> {
    let mut runs = Vec::new();
    for job in queues::waiting_jobs(conn, queue, limit).await? {
        runs.extend(monitor::open_runs(conn, job, State::Queued, RunId(i64::MAX), limit).await?);
    }
    runs.sort_by_key(|run| (run.scheduled_at, run.id));
    runs.truncate(limit);
    Ok(runs)
}

async fn report(conn: &mut Conn, waits: &Waits, queue_load: QueueLoad, now: Timestamp) -> Result<QueueReport> {
    let (queue, head) = (&queue_load.queue, first_in_line(conn, &queue_load.queue.name, 1).await?);
    let (head, holders) = (describe(conn, waits, head).await?.pop(), waits.board.slot_holders(&queue.name));
    let first_job_ms = match &head {
        Some(head) => time_for_job(conn, head, queue.limit).await?,
        None => 0,
    };
    let (wait, blockers) = match head.and_then(|head| Some((head.wait?, head.run.job_id))) {
        // A full queue holds up every job, and so says more.
        Some((Wait::JobBusy { .. } | Wait::QueueFull { .. }, _)) if let Some(full) = waits.board.full(queue) => {
            (Some(full), holders)
        }
        Some((wait @ Wait::JobBusy { .. }, job)) => (Some(wait), waits.board.runs_of(job)),
        other => (other.map(|(wait, _)| wait), &[][..]),
    };
    Ok(QueueReport {
        flow: flow(conn, waits, &queue_load, now).await?,
        blockers: load(conn, waits, first(blockers)).await?,
        wait,
        first_job_ms,
        load: queue_load,
    })
}

async fn time_for_job(conn: &mut Conn, head: &ActiveRun, slots: i64) -> Result<i64> {
    let Some(usual) = head.usual else { return Ok(0) };
    let counts = monitor::waiting_counts(conn, &[head.run.job_id]).await?;
    let at_once = jobs::get(conn, head.run.job_id).await?.and_then(|job| job.own).map_or(1, |own| own.max_running);
    Ok(counts.first().map_or(0, |(_, [queued, ..], _)| queued * usual.median_ms / at_once.min(slots)))
}

async fn flow(conn: &mut Conn, waits: &Waits, load: &QueueLoad, now: Timestamp) -> Result<Flow> {
    let queue = &load.queue.name;
    let ended = queues::last_ended(conn, queue, now - FLOW_MS, FLOW_RUNS).await?;
    let since = ended.get(FLOW_RUNS - 1).map_or(now - FLOW_MS, |(_, [.., stored])| *stored);
    let due = ended.iter().map(|(_, [due, ..])| *due).chain(waits.board.due_times(queue));
    let busy_since = ended.iter().map(|(_, [_, started, _])| *started).min().unwrap_or(now).max(since);
    let all_are_new = load.oldest_queued.is_none_or(|oldest| oldest >= since);
    let queued = if all_are_new { load.queued } else { queues::queued_since(conn, queue, since).await? };
    Ok(Flow {
        span_ms: now.since(since).max(SECOND),
        arrived: due.filter(|due| *due >= since).count() as i64 + queued,
        completed: ended.len() as i64,
        busy_ms: now.since(busy_since),
    })
}

/// What people did to the queue, among the starts and ends of its latest runs.
async fn log(conn: &mut Conn, queue: &str, holders: &[RunId]) -> Result<Vec<QueueEvent>> {
    let ended = queues::last_ended(conn, queue, Timestamp::MIN, LOG_LINES).await?;
    let ids: Vec<RunId> = ended.iter().map(|(id, _)| *id).chain(holders.iter().copied()).collect();
    let logged = queues::logged(conn, queue, LOG_LINES).await?;
    let mut events: Vec<_> = logged.into_iter().map(|(at, text)| QueueEvent { at, text, run: None }).collect();
    for model::history::NamedRun { job, run } in history::with_ids(conn, &ids).await? {
        let ending = match (&run.cancelled_by, run.state().outcome()) {
            (Some(who), Some(model::Outcome::Cancelled)) => format!("was cancelled by {who}"),
            (_, outcome) => {
                format!("ended with {}", outcome.map(|outcome| outcome.as_str().replace('_', " ")).unwrap_or_default())
            }
        };
        let start = format!("took a slot after {}", model::text::duration(run.wait_ms().unwrap_or(0)));
        for (at, what) in [(run.execution.finished_at, ending), (run.execution.started_at, start)] {
            events.extend(at.map(|at| QueueEvent {
                at,
                text: format!("{} {what}.", shorten(&job, 60)),
                run: Some(run.id),
            }));
        }
    }
    events.sort_by_key(|event| std::cmp::Reverse(event.at));
    events.truncate(LOG_LINES);
    Ok(events)
}
