//! All jobs, kept between requests. Each request reads only those that have changed since the last.

use std::collections::BTreeMap;
use std::sync::Arc;

use model::job::Job;
use model::{JobId, Result};
use store::jobs::{self, Revision};
use tokio::sync::Mutex;

use super::clusters::Stranded;
use crate::Engine;

#[derive(Default)]
pub(crate) struct JobList(Mutex<Known>);

#[derive(Default)]
struct Known {
    revision: Revision,
    jobs: BTreeMap<(String, JobId), Arc<Job>>,
}

impl Engine {
    /// In order of name, whatever its letter case.
    pub(crate) async fn all_jobs(&self) -> Result<Vec<Arc<Job>>> {
        let known = &mut *self.0.job_list.0.lock().await;
        let conn = &mut self.0.db.read().await?;
        let revision = jobs::revision(conn).await?;
        if revision.removals != known.revision.removals {
            *known = Known::default();
        }
        if revision != known.revision {
            let changed = jobs::changed_since(conn, known.revision).await?;
            for mut job in jobs::with_ids(conn, &changed).await? {
                self.look_up(&mut job);
                known.jobs.insert((job.name.to_lowercase(), job.id), Arc::new(job));
            }
            known.revision = revision;
        }
        let stranded = Stranded::read(conn, self.live_since()).await?;
        let current = |job: &mut Arc<Job>| {
            if job.is_stranded != stranded.has(job) {
                Arc::make_mut(job).is_stranded ^= true;
            }
            job.clone()
        };
        Ok(known.jobs.values_mut().map(current).collect())
    }
}
