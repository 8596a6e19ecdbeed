//! From a run's ending to the cause that it belongs to.

use std::collections::{BTreeSet, HashMap};

use model::incident::{Incident, IncidentKind, IncidentStatus};
use model::log::{Level, plain};
use model::run::Run;
use model::summary::{Activity, RecentRun};
use model::time::DAY;
use model::usual::Shortfall;
use model::{JobId, Outcome, Result, RunId, State, Timestamp};
use sha2::{Digest, Sha256};
use store::{Conn, incidents, jobs, logs, steps};

use super::cause::{essence, signature};

/// An ending that is reported later than this is history, and raises nothing.
const NEWS_MS: i64 = DAY;
const TAIL_CHUNKS: usize = 3;

pub(crate) struct Ending {
    pub(super) run: RunId,
    pub(super) job: JobId,
    pub(super) began: Timestamp,
    scheduled_at: Timestamp,
    pub(super) verdict: Verdict,
}

pub(super) enum Verdict {
    Fine,
    Short(Shortfall),
    Failed(Box<Run>),
}

impl Ending {
    /// `None` unless this change ends the run, or overturns its ending.
    pub fn of(before: Option<&Run>, run: &Run, activity: &Activity, now: Timestamp) -> Option<Self> {
        let outcome = run.state().outcome().filter(|outcome| *outcome != Outcome::Cancelled && !run.is_backdated())?;
        let is_known = |before: &Run| {
            before.state().status() == outcome.status() && (before.presumed.ending == run.presumed.ending)
        };
        if before.is_some_and(is_known) {
            return None;
        }
        let verdict = match activity.shortfall(&RecentRun::of(run)) {
            _ if run.state().has_failed() => Verdict::Failed(Box::new(run.clone())),
            Some(shortfall) if shortfall.usual.is_some() => Verdict::Short(shortfall),
            _ => Verdict::Fine,
        };
        let is_news = run.execution.finished_at.is_none_or(|at| now.since(at) < NEWS_MS);
        // A reporter whose clock is ahead must not put a recovery out of reach.
        let began = run.execution.started_at.unwrap_or(run.scheduled_at).min(now);
        (is_news || matches!(verdict, Verdict::Fine)).then_some(Self {
            run: run.id,
            job: run.job_id,
            began,
            scheduled_at: run.scheduled_at,
            verdict,
        })
    }

    pub(super) fn was_missed(&self) -> bool {
        matches!(&self.verdict, Verdict::Failed(run) if run.state() == State::Ended(Outcome::Missed))
    }

    fn found(&self, kind: IncidentKind, fingerprint: String, cause: String) -> Finding {
        let Self { job, began, scheduled_at, .. } = *self;
        Finding { kind, fingerprint, cause, job, run: Some(self.run), began, scheduled_at, queue: None, measured_ms: 0 }
    }
}

/// Something that is wrong with one job.
#[derive(Clone)]
pub(crate) struct Finding {
    pub kind: IncidentKind,
    pub fingerprint: String,
    pub cause: String,
    pub job: JobId,
    pub run: Option<RunId>,
    pub began: Timestamp,
    pub scheduled_at: Timestamp,
    pub queue: Option<String>,
    pub measured_ms: i64,
}

impl Finding {
    pub(super) fn new_incident(&self, id: i64, now: Timestamp) -> Incident {
        Incident {
            id,
            kind: self.kind,
            status: IncidentStatus::Open,
            fingerprint: self.fingerprint.clone(),
            // It is sent to other services.
            cause: sources::without_credentials(&self.cause),
            sample_run: self.run,
            queue: self.queue.clone(),
            began_at: now,
            last_at: now,
            runs_from: self.scheduled_at,
            runs_to: self.scheduled_at,
            run_count: 0,
            job_count: 0,
            only_job: None,
            failing_jobs: 0,
            measured_ms: 0,
            acknowledged_by: None,
            resolved_at: None,
            resolved_by: None,
            flapping: false,
        }
    }
}

pub(super) async fn all(conn: &mut Conn, endings: &[Ending]) -> Result<Vec<Finding>> {
    let (mut findings, mut failed) = (Vec::new(), Vec::new());
    for ending in endings {
        let job = ending.job;
        match &ending.verdict {
            Verdict::Fine => {}
            Verdict::Short(shortfall) => {
                findings.push(ending.found(IncidentKind::Volume, format!("volume of job {job}"), shortfall.to_string()))
            }
            Verdict::Failed(run) if ending.was_missed() => {
                // Own runs are missed only when the server is away, which strikes all jobs alike.
                let fingerprint =
                    if run.is_watched() { format!("missed by job {job}") } else { "missed by the server".into() };
                findings.push(ending.found(
                    IncidentKind::Missed,
                    fingerprint,
                    run.execution.error.clone().unwrap_or("It was missed.".into()),
                ));
            }
            Verdict::Failed(run) => failed.push((ending, &**run)),
        }
    }
    let ids = Vec::from_iter(BTreeSet::from_iter(failed.iter().map(|(ending, _)| ending.job)));
    let names: HashMap<JobId, String> =
        jobs::with_ids(conn, &ids).await?.into_iter().map(|job| (job.id, job.name)).collect();
    let explain = |run: &Run, error: &str| {
        let essence = essence(error);
        let signature = signature(&essence, names.get(&run.job_id).map_or("", String::as_str))?;
        Some((hex::encode(&Sha256::digest(signature)[..16]), essence))
    };

    let mut unexplained = Vec::new();
    for (ending, run) in failed {
        let error = run.execution.error.as_deref().unwrap_or_default();
        let cause = match (run.state().outcome(), &run.agent) {
            (Some(Outcome::AgentKilled), Some(agent)) => {
                (!error.is_empty()).then(|| (format!("lost with {agent}"), essence(error)))
            }
            (Some(Outcome::AgentKilled), None) => None,
            _ => explain(run, error),
        };
        match cause {
            Some((fingerprint, cause)) => findings.push(ending.found(IncidentKind::Failure, fingerprint, cause)),
            None => unexplained.push((ending, run)),
        }
    }
    // An own run's error is the end of its error output already. What came before a time limit is not its cause.
    let may_say_more = |run: &Run| run.is_watched() && run.state() == State::Ended(Outcome::Error);
    let ids: Vec<RunId> = unexplained.iter().filter(|(_, run)| may_say_more(run)).map(|(_, run)| run.id).collect();
    let (explained_by_parts, clues) =
        (BTreeSet::from_iter(incidents::with_failed_parts(conn, ids.iter().copied()).await?), clues(conn, &ids).await?);
    for (ending, run) in unexplained.into_iter().filter(|(_, run)| !explained_by_parts.contains(&run.id)) {
        let told = clues.get(&run.id).into_iter().flatten().find_map(|clue| explain(run, clue));
        let (fingerprint, cause) = told.unwrap_or_else(|| {
            let outcome = run.state().outcome().unwrap_or(Outcome::Error);
            (
                format!("{outcome} in job {}", run.job_id),
                run.execution.error.as_deref().map_or("It failed, and gave no error.".into(), essence),
            )
        });
        findings.push(ending.found(IncidentKind::Failure, fingerprint, cause));
    }
    Ok(findings)
}

/// For each run, best first: its failed steps' errors, and the last errors in its log.
async fn clues(conn: &mut Conn, runs: &[RunId]) -> Result<HashMap<RunId, Vec<String>>> {
    let mut clues: HashMap<RunId, Vec<String>> = HashMap::new();
    for (run, step) in
        steps::of_runs(conn, runs).await?.into_iter().rev().filter(|(_, step)| step.execution.state.has_failed())
    {
        clues.entry(run).or_default().extend(step.execution.error);
    }
    for chunks in logs::of_runs(conn, runs.iter().copied(), Some(TAIL_CHUNKS)).await?.chunk_by(|a, b| a.0 == b.0) {
        let bursts = chunks.iter().map(|(_, chunk)| chunk.bursts()).collect::<Result<Vec<_>>>()?;
        let errors =
            bursts.iter().flatten().flat_map(|burst| burst.lines().filter(|line| burst.level_of(line) == Level::Error));
        let last = Vec::from_iter(errors).into_iter().rev().take(3).map(|line| plain(line).trim().to_owned());
        clues.entry(chunks[0].0).or_default().extend(last);
    }
    Ok(clues)
}
