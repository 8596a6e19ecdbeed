//! All jobs, kept between requests. Each request reads only those that have changed since the last.

use std::collections::HashMap;
use std::sync::Arc;

use model::job::{Job, Listed};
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
    stranded: Stranded,
    jobs: Arc<Vec<Listed>>,
    places: HashMap<JobId, usize>,
}

impl Known {
    fn take_in(&mut self, changed: Vec<Job>) {
        let jobs = Arc::make_mut(&mut self.jobs);
        for job in changed {
            let job = Listed::from(Job { is_stranded: self.stranded.has(&job), ..job });
            match self.places.get(&job.id) {
                Some(place) => jobs[*place] = job,
                None => jobs.push(job),
            }
        }
        if jobs.len() > self.places.len() {
            jobs.sort_by_cached_key(|job| (job.name.to_lowercase(), job.id));
            self.places = jobs.iter().enumerate().map(|(place, job)| (job.id, place)).collect();
        }
    }
}

impl Engine {
    /// In order of name, whatever its letter case.
    pub(crate) async fn all_jobs(&self) -> Result<Arc<Vec<Listed>>> {
        let known = &mut *self.0.job_list.0.lock().await;
        let conn = &mut self.0.db.read().await?;
        let revision = jobs::revision(conn).await?;
        if revision.removals != known.revision.removals {
            *known = Known::default();
        }
        let stranded = Stranded::read(conn, self.live_since()).await?;
        if stranded != known.stranded {
            let turned = known.jobs.iter().filter(|job| job.is_stranded != stranded.has(job));
            let turned = turned.map(|job| Job::clone(job)).collect();
            known.stranded = stranded;
            known.take_in(turned);
        }
        if revision != known.revision {
            let changed = jobs::changed_since(conn, known.revision).await?;
            let mut changed = jobs::with_ids(conn, &changed).await?;
            changed.iter_mut().for_each(|job| self.look_up(job));
            known.take_in(changed);
            known.revision = revision;
        }
        Ok(known.jobs.clone())
    }
}
