//! All jobs, kept between requests. Each request reads their revisions, and then only the jobs that have changed.

use std::collections::HashMap;
use std::sync::Arc;

use model::job::Job;
use model::{JobId, Result};
use store::jobs;
use tokio::sync::Mutex;

use super::clusters::Stranded;
use crate::Engine;

#[derive(Default)]
pub(crate) struct JobList(Mutex<HashMap<JobId, (i64, Arc<Job>)>>);

impl Engine {
    /// In order of id.
    pub(crate) async fn all_jobs(&self) -> Result<Vec<Arc<Job>>> {
        let mut known = self.0.job_list.0.lock().await;
        let conn = &mut self.0.db.read().await?;
        let revisions = jobs::revisions(conn).await?;
        let is_known = |(id, revision): &(JobId, i64)| known.get(id).is_some_and(|(known, _)| known == revision);
        let changed: HashMap<JobId, i64> = revisions.iter().copied().filter(|job| !is_known(job)).collect();
        for mut job in jobs::with_ids(conn, &Vec::from_iter(changed.keys().copied())).await? {
            self.look_up(&mut job);
            known.insert(job.id, (changed[&job.id], Arc::new(job)));
        }
        let stranded = Stranded::read(conn, self.live_since()).await?;
        let current = |(id, _): &(JobId, i64)| {
            let (_, job) = known.get_mut(id)?;
            if job.is_stranded != stranded.has(job) {
                Arc::make_mut(job).is_stranded ^= true;
            }
            Some(job.clone())
        };
        let all: Vec<_> = revisions.iter().filter_map(current).collect();
        if all.len() < known.len() {
            known.retain(|id, _| revisions.binary_search_by_key(id, |(id, _)| *id).is_ok());
        }
        Ok(all)
    }
}
