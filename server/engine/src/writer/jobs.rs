//! Finding jobs by their keys, and making those that are new.

use std::collections::{BTreeSet, HashMap};

use model::watched::JobKey;
use model::{JobId, Result};
use store::ids::Counter;
use store::jobs;

use super::Ledger;

/// In one namespace of a source that makes names up.
const MOST_JOBS: i64 = 5000;
const THE_REST: &str = "(other jobs)";

impl Ledger {
    /// Each key's job, and whether that is one which several names share.
    pub async fn job_ids<'a>(&mut self, keys: BTreeSet<&'a JobKey>) -> Result<HashMap<&'a JobKey, (JobId, bool)>> {
        let (keys, mut ids, mut new) = (Vec::from_iter(keys), HashMap::new(), Vec::new());
        for group in keys.chunk_by(|a, b| (a.source, &a.namespace) == (b.source, &b.namespace)) {
            let names: Vec<&str> = group.iter().map(|key| key.name.as_str()).collect();
            let stored: HashMap<String, JobId> =
                jobs::ids(self.tx(), group[0].source, &group[0].namespace, &names).await?.into_iter().collect();
            for same_name in group.chunk_by(|a, b| a.name == b.name) {
                match stored.get(&same_name[0].name) {
                    Some(id) => ids.extend(same_name.iter().map(|key| (*key, (*id, false)))),
                    None if same_name[0].source == sources::openlineage::SOURCE => {
                        let found = self.job_within_bounds(same_name[0]).await?;
                        ids.extend(same_name.iter().map(|key| (*key, found)));
                    }
                    None => new.push(same_name),
                }
            }
        }
        let made = self.make_jobs(new.iter().map(|same_name| same_name[0])).await?;
        for (same_name, id) in new.into_iter().zip(made) {
            ids.extend(same_name.iter().map(|key| (*key, (id, false))));
        }
        Ok(ids)
    }

    async fn make_jobs(&mut self, keys: impl Iterator<Item = &JobKey>) -> Result<Vec<JobId>> {
        let (mut counter, mut new, now) = (Counter::JOBS, Vec::new(), self.now);
        for key in keys {
            new.push((JobId(counter.next(self.tx()).await?), key));
        }
        counter.save(self.tx()).await?;
        jobs::insert(self.tx(), &new, now).await?;
        Ok(new.into_iter().map(|(id, _)| id).collect())
    }

    /// For a name that is no job's yet.
    async fn job_within_bounds(&mut self, key: &JobKey) -> Result<(JobId, bool)> {
        let JobKey { source, namespace, family, .. } = key;
        let mut name = key.name.as_str();
        if let Some(family) = family
            && jobs::count(self.tx(), source, namespace, Some(&family.pattern)).await? >= family.most
        {
            name = &family.pattern;
        }
        loop {
            if let Some((_, id)) = jobs::ids(self.tx(), source, namespace, &[name]).await?.pop() {
                return Ok((id, name != key.name));
            }
            if name == THE_REST || jobs::count(self.tx(), source, namespace, None).await? < MOST_JOBS {
                let made = self.make_jobs([JobKey { name: name.to_owned(), ..key.clone() }].iter()).await?;
                return Ok((made[0], name != key.name));
            }
            name = THE_REST;
        }
    }
}
