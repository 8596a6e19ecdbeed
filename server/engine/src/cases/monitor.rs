//! What is in progress, what waits and what has just ended.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use model::action::Action;
use model::areas::{History, Jobs, Monitor, Sources};
use model::cluster::Cluster;
use model::filter::RunFilter;
use model::history::{Effort, NamedRun};
use model::job::{Job, Listed};
use model::monitor::{Active, ActiveGroup, ActiveRun, Completed, QueueDetail, QueueReport, Stall, Usual};
use model::run::{Run, RunKind};
use model::time::SECOND;
use model::{JobId, Result, RunId, State, Status};
use store::{Conn, clusters, dispatch, history, jobs, monitor, steps};

use super::queue_reports;
use crate::Session;
use crate::dispatch::Waits;
use model::access::Permission;

const TASKS: usize = 20;
const STALLS: usize = 3;
/// The scheduler is a second late at most.
const SCHEDULER_STOPPED_MS: i64 = 15 * SECOND;

async fn jobs_of<'a>(conn: &mut Conn, runs: impl Iterator<Item = &'a Run>) -> Result<HashMap<JobId, Job>> {
    let ids = Vec::from_iter(runs.map(|run| run.job_id).collect::<BTreeSet<_>>());
    Ok(jobs::with_ids(conn, &ids).await?.into_iter().map(|job| (job.id, job)).collect())
}

/// The jobs with queued runs, then with parked ones, then with scheduled ones; each by its oldest.
fn waiting_jobs(jobs: &[Listed]) -> Vec<JobId> {
    let place = |job: &Listed| {
        let waiting = &job.summary.waiting;
        let mut oldest = [waiting.queued, waiting.parked, waiting.scheduled].into_iter().enumerate();
        oldest.find_map(|(rank, at)| Some((rank, at?, job.id)))
    };
    let mut places = Vec::from_iter(jobs.iter().filter_map(place));
    places.sort_unstable();
    places.into_iter().map(|(.., job)| job).collect()
}

/// In the order given.
pub(crate) async fn load(conn: &mut Conn, waits: &Waits, ids: &[RunId]) -> Result<Vec<ActiveRun>> {
    let mut found: HashMap<RunId, Run> =
        history::with_ids(conn, ids).await?.into_iter().map(|named| (named.run.id, named.run)).collect();
    describe(conn, waits, ids.iter().filter_map(|id| found.remove(id)).collect()).await
}

pub(super) async fn describe(conn: &mut Conn, waits: &Waits, runs: Vec<Run>) -> Result<Vec<ActiveRun>> {
    let mut jobs = jobs_of(conn, runs.iter()).await?;
    jobs.values_mut().for_each(|job| job.is_connected = waits.engine.connection_of(job).is_some());
    let running: Vec<RunId> = runs.iter().filter(|run| run.state() == State::Running).map(|run| run.id).collect();
    let mut at_work: HashMap<RunId, Vec<String>> = HashMap::new();
    steps::at_work(conn, &running)
        .await?
        .into_iter()
        .for_each(|(run, step)| at_work.entry(run).or_default().push(step));
    let describe = |mut run: Run| {
        let job = jobs.get(&run.job_id)?;
        run.queue = run.queue.or(job.own.as_ref().map(|own| own.queue.clone()));
        Some(ActiveRun {
            job: job.name.clone(),
            steps: at_work.remove(&run.id).unwrap_or_default(),
            wait: waits.of(&run, job),
            usual: Usual::of(&job.summary.activity, &run),
            why_not_cancelled: Action::Cancel.way(&run, job).err().filter(|_| run.is_watched()),
            run,
        })
    };
    Ok(runs.into_iter().filter_map(describe).collect())
}

#[async_trait]
impl Monitor for Session {
    async fn active(&self, skip: usize, limit: usize) -> Result<Active> {
        let waiting = waiting_jobs(&self.jobs().await?);
        let conn = &mut self.read().await?;
        let (running, mut seen) = (monitor::running_jobs(conn).await?, HashSet::new());
        let all = running.iter().map(|(job, ..)| *job).chain(waiting).filter(|job| seen.insert(*job));
        let mut shown: Vec<JobId> = all.skip(skip).take(limit + 1).collect();
        let has_more = shown.len() > limit;
        shown.truncate(limit);

        let mut groups: HashMap<JobId, (BTreeMap<State, i64>, Option<RunId>)> = HashMap::new();
        for (job, counts, first) in monitor::waiting_counts(conn, &shown).await? {
            groups.insert(
                job,
                (monitor::WAITING.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect(), first),
            );
        }
        for (job, count, first) in running {
            groups.entry(job).and_modify(|(counts, lead)| {
                counts.extend((count > 0).then_some((State::Running, count)));
                *lead = Some(first);
            });
        }
        let leads: Vec<RunId> = shown.iter().filter_map(|job| groups.get(job)?.1).collect();
        let waits = Waits::read(conn, &self.engine).await?;
        let group = |lead: ActiveRun| Some(ActiveGroup { counts: groups.remove(&lead.run.job_id)?.0, lead });
        Ok(Active { groups: load(conn, &waits, &leads).await?.into_iter().filter_map(group).collect(), has_more })
    }

    async fn active_runs(&self, job: JobId, limit: usize) -> Result<Vec<ActiveRun>> {
        let (conn, mut runs) = (&mut self.read().await?, Vec::new());
        for state in [State::Running].into_iter().chain(monitor::WAITING) {
            runs.extend(monitor::open_runs(conn, job, state, RunId(i64::MAX), limit - runs.len()).await?);
        }
        let waits = Waits::read(conn, &self.engine).await?;
        describe(conn, &waits, runs).await
    }

    async fn completed(&self, limit: usize) -> Result<Vec<Completed>> {
        let conn = &mut self.read().await?;
        let ended = monitor::last_ended(conn, limit).await?;
        let jobs = jobs_of(conn, ended.iter().map(|named| &named.run)).await?;
        let recent: Vec<RunId> = jobs.values().flat_map(|job| &job.summary.activity.recent).map(|run| run.id).collect();
        let averages: HashMap<_, _> = monitor::averages(conn, &recent).await?.into_iter().collect();
        let with_averages = |named: NamedRun| {
            let [average_exec_ms, average_wait_ms] = averages.get(&named.run.job_id).copied().unwrap_or_default();
            Completed { named, average_exec_ms, average_wait_ms }
        };
        Ok(ended.into_iter().map(with_averages).collect())
    }

    async fn queue_reports(&self, skip: usize, limit: usize) -> Result<Vec<QueueReport>> {
        self.need(Permission::Read)?;
        queue_reports::page(&self.engine, skip, limit).await
    }

    async fn queue_detail(&self, name: &str) -> Result<QueueDetail> {
        self.need(Permission::Read)?;
        queue_reports::detail(&self.engine, name).await
    }

    async fn stalls(&self) -> Result<Vec<Stall>> {
        let (conn, now) = (&mut self.read().await?, self.now());
        // After downtime the scheduler needs a moment to catch up.
        let is_overdue = |due: &model::Timestamp| now.since(self.engine.0.started_at.max(*due)) > SCHEDULER_STOPPED_MS;
        let scheduler = dispatch::agenda(conn).await?.0.filter(is_overdue).map(|since| Stall::Scheduler { since });
        let disk = self.engine.0.disk.lock().warning().map(Stall::Disk);
        Ok(scheduler
            .into_iter()
            .chain(disk)
            .chain(clusters::unserved(conn, self.engine.live_since(), STALLS).await?)
            .collect())
    }

    async fn clusters(&self) -> Result<Vec<Cluster>> {
        let (sources, conn) = (self.sources().await?, &mut self.read().await?);
        let mut clusters = super::clusters::all(conn, self.engine.live_since()).await?;
        for source in sources.iter().filter(|source| source.fleet().is_some()) {
            let of_jobs = sources::kind(&source.kind).and_then(|kind| kind.jobs.first()).expect("its workers run jobs");
            clusters.extend(source.as_cluster(jobs::count(conn, of_jobs, &source.name, None).await?));
        }
        Ok(clusters)
    }

    async fn tasks(&self) -> Result<Vec<NamedRun>> {
        let filter = RunFilter {
            to: Some(self.now().max(self.signed_in_at) + 1),
            statuses: Status::ALL.iter().copied().filter(|status| *status != Status::Scheduled).collect(),
            also: vec![RunKind::Debug],
            ..RunFilter::default()
        };
        let mut runs = self.runs(&filter, None, TASKS, Effort::Usual).await?.runs;
        *self.engine.0.task_times.lock() = runs.iter().map(|named| named.run.scheduled_at).collect();
        runs.retain(|named| named.run.scheduled_at >= self.signed_in_at);
        Ok(runs)
    }
}
