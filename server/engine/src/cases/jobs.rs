use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use model::access::Permission;
use model::areas::{JobPlans, Jobs, Names, Troubles};
use model::history::{Buckets, Graph, GraphSpan};
use model::job::{Job, JobFolder, Listed, Version};
use model::run::RunKind;
use model::stats::{StageTime, Timings};
use model::time::{DAY, HOUR, MINUTE};
use model::{Error, JobId, Result, State, Status, Timestamp};
use store::clock::Reading;
use store::history::Selection;
use store::{definitions, jobs, rollups, stats};

use crate::Session;
use crate::calendar::Slots;
use crate::planning::windows::grid_of;

const GRAPH_POINTS: i64 = 48;
const RUNS_TIMED_BY_STAGE: usize = 20;
const COMING_TIMES: usize = 5;
const LEADERLESS_SHOWN: usize = 3;

fn buckets(job: &Job, span: GraphSpan, now: Timestamp) -> Buckets {
    let from = match span {
        GraphSpan::Day => now - DAY,
        GraphSpan::Week => now - 7 * DAY,
        GraphSpan::SinceStart => job.summary.activity.first_at.unwrap_or(now).min(now - 10 * MINUTE),
    };
    // A step close to the width of a stored total keeps the rows behind a graph few.
    let least_step = [(14 * DAY, DAY), (6 * HOUR, HOUR)].into_iter().find(|(length, _)| now.since(from) > *length);
    Buckets::covering(from, now + 1, GRAPH_POINTS, least_step.map_or(MINUTE, |(_, step)| step))
}

#[async_trait]
impl Jobs for Session {
    async fn jobs(&self) -> Result<Arc<Vec<Listed>>> {
        self.need(Permission::Read)?;
        self.engine.all_jobs().await
    }

    async fn job(&self, id: JobId) -> Result<Job> {
        let conn = &mut self.read().await?;
        let missing = || Error::NotFound(format!("There is no job {id}. It may have been deleted."));
        let job = jobs::get(conn, id).await?.ok_or_else(missing)?;
        self.look_up(conn, job).await
    }

    async fn job_named(&self, name: &str) -> Result<Job> {
        let conn = &mut self.read().await?;
        let job = super::triggers::named_job(conn, name).await?;
        self.look_up(conn, job).await
    }

    async fn names(&self, text: &str, limit: usize) -> Result<Names> {
        let conn = &mut self.read().await?;
        Ok(Names {
            jobs: jobs::distinct(conn, "name", text, limit).await?,
            queues: jobs::distinct(conn, "queue", "", limit).await?,
            clusters: jobs::distinct(conn, "cluster", "", limit).await?,
        })
    }

    async fn graphs(&self, jobs: &[Job], span: GraphSpan) -> Result<Vec<Graph>> {
        let now = self.now();
        let empty = |job: &Job| {
            let buckets = buckets(job, span, now);
            Graph { buckets, values: vec![0; buckets.count], counts_items: job.summary.activity.reports_items }
        };
        let mut graphs: Vec<Graph> = jobs.iter().map(empty).collect();
        let index_of: HashMap<JobId, usize> = jobs.iter().enumerate().map(|(index, job)| (job.id, index)).collect();

        let mut by_step: HashMap<i64, Selection> = HashMap::new();
        for (job, Graph { buckets, .. }) in jobs.iter().zip(&graphs) {
            let selection = by_step.entry(buckets.step).or_insert_with(|| Selection {
                jobs: None,
                kinds: RunKind::WHOLE.to_vec(),
                states: State::all().filter(|state| !state.is_waiting()).collect(),
                from: buckets.start,
                to: buckets.end(),
            });
            selection.from = selection.from.min(buckets.start);
            selection.jobs.get_or_insert_default().push(job.id);
        }
        let mut conn = self.read().await?;
        for (step, selection) in by_step {
            for point in rollups::points(&mut conn, &selection, step).await? {
                let graph = &mut graphs[index_of[&point.job]];
                if let Some(index) = graph.buckets.index_of(point.at) {
                    graph.values[index] += if graph.counts_items { point.items } else { point.runs };
                }
            }
        }
        Ok(graphs)
    }

    async fn timings(&self, job: &Job, span: GraphSpan) -> Result<Timings> {
        super::timings::read(&mut self.read().await?, job, buckets(job, span, self.now()), self.now()).await
    }

    async fn stage_times(&self, job: JobId) -> Result<Vec<StageTime>> {
        let finished = Selection {
            jobs: Some(vec![job]),
            kinds: vec![RunKind::Main, RunKind::Child, RunKind::Shard],
            states: State::all().filter(|state| state.status() == Status::Finished).collect(),
            from: Timestamp::MIN,
            to: Timestamp::MAX,
        };
        stats::stage_times(&mut self.read().await?, &finished, RUNS_TIMED_BY_STAGE).await
    }

    async fn plans(&self, job: JobId) -> Result<Option<JobPlans>> {
        let Some(defined) = definitions::current(&mut self.read().await?, job).await? else { return Ok(None) };
        let coming: Vec<Timestamp> = match (
            grid_of(&defined).zip(defined.job.progress),
            Slots::of(&defined.definition.timing, defined.timed_since),
        ) {
            _ if defined.job.why_not_runnable().is_some() => Vec::new(),
            (Some((grid, progress)), _) => {
                let first = grid.window_from(grid.start_by(self.now(), progress.done_to).max(progress.done_to));
                let due = std::iter::successors(first, |last| {
                    grid.window_from(grid.start_by(grid.due(*last), last.end).max(last.end))
                });
                due.take(COMING_TIMES).map(|window| grid.due(window)).collect()
            }
            (_, Ok(Some(slots))) => {
                std::iter::successors(slots.after(self.now()), |slot| slots.after(*slot)).take(COMING_TIMES).collect()
            }
            _ => Vec::new(),
        };
        let webhook_secret = defined
            .webhook_secret
            .filter(|_| defined.definition.webhook.is_some() && self.rights.has(Permission::Operate));
        Ok(Some(JobPlans { definition: defined.definition, coming, webhook_secret }))
    }

    async fn versions(&self, job: JobId, newest: i64, limit: usize) -> Result<Vec<Version>> {
        definitions::versions(&mut self.read().await?, job, newest, limit).await
    }

    async fn troubles(&self) -> Result<Troubles> {
        let conn = &mut self.read().await?;
        let [from, to] = [Reading::SetBackFrom.get(conn).await?, Reading::SetBackTo.get(conn).await?];
        let leaderless = definitions::leaderless(conn, LEADERLESS_SHOWN).await?;
        Ok(Troubles {
            leaderless,
            folder: self.job_folder(),
            messages: Vec::from_iter(self.engine.0.message_problems.lock().clone()),
            clock_set_back: (from > to && self.now().since(to) < DAY).then_some([from, to]),
        })
    }

    fn job_folder(&self) -> JobFolder {
        self.engine.0.job_folder.lock().clone()
    }
}
