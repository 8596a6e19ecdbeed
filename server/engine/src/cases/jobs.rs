use std::collections::HashMap;

use async_trait::async_trait;
use model::areas::Jobs;
use model::history::{Buckets, Graph, GraphSpan};
use model::job::{Job, JobFolder};
use model::run::RunKind;
use model::time::{DAY, HOUR, MINUTE};
use model::{JobId, Result, State, Timestamp};
use store::history::Selection;
use store::{jobs, rollups};

use crate::Session;

const GRAPH_POINTS: i64 = 48;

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
    async fn jobs(&self) -> Result<Vec<Job>> {
        jobs::all(&mut self.read().await?).await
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
                kinds: vec![RunKind::Main],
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
                    graph.values[index] = if graph.counts_items { point.items } else { point.runs };
                }
            }
        }
        Ok(graphs)
    }

    fn job_folder(&self) -> JobFolder {
        self.engine.0.job_folder.lock().map(|folder| folder.clone()).unwrap_or_default()
    }
}
