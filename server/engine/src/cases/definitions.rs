//! Making the stored definitions match an origin's job files.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use model::job::Source;
use model::{JobId, Result, Timestamp};
use store::definitions::{self, Change, Defined};
use store::{jobs, removal};

use crate::Engine;
use crate::access::new_secret;
use crate::calendar::starts_in_words;
use crate::job_file::JobFile;
use crate::planning::{self, holds, windows};
use crate::writer::{Ledger, Write};

impl Engine {
    /// A job whose file has a problem stays as it was. A job of this origin whose file is gone is retired.
    pub async fn apply_definitions(&self, origin: &str, files: Vec<JobFile>) -> Result<()> {
        self.write(Apply { origin: origin.to_owned(), files }).await
    }
}

struct Apply {
    origin: String,
    files: Vec<JobFile>,
}

#[async_trait]
impl Write for Apply {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (now, origin) = (ledger.now, self.origin.as_str());
        let stored = definitions::all(ledger.flushed().await?).await?;
        let mut stored: HashMap<&str, &Defined> = stored.iter().map(|old| (old.job.name.as_str(), old)).collect();
        let left_behind = self.left_behind(ledger).await?;
        let wanted = self.files.iter().filter(|file| !left_behind.contains(&file.name));
        let usable: Vec<_> = wanted.filter_map(|file| Some((file, file.definition.as_ref().ok()?))).collect();
        let ids = ledger.job_ids(Source::Own, usable.iter().map(|(file, _)| file.name.as_str()).collect()).await?;

        let mut changed = Vec::new();
        for (file, definition) in usable {
            let old = stored.remove(file.name.as_str());
            let same_version = old.is_some_and(|old| old.file_text == file.text && old.definition == *definition);
            if same_version && old.is_some_and(|old| old.origin == origin && !is_retired(old)) {
                continue;
            }
            let same_timing = old.filter(|old| old.definition.timing == definition.timing);
            let change = Change {
                job: ids[&file.name],
                origin,
                retired: false,
                version: old.map_or(0, version) + i64::from(!same_version),
                timed_since: same_timing.map_or(now.floor(1000), |old| old.timed_since),
                starts: starts_in_words(definition),
                file_text: &file.text,
                definition,
            };
            definitions::define(ledger.tx(), &change, now).await?;
            if definition.webhook.is_some() && old.is_none_or(|old| old.webhook_secret.is_none()) {
                jobs::set_webhook_secret(ledger.tx(), change.job, &new_secret()).await?;
            }
            if same_timing.is_none() && (old.is_some() || definition.timing.windows.is_some()) {
                retime(ledger, change.job).await?;
            }
            if old.is_some_and(is_retired)
                && let Some(mut job) = jobs::get(ledger.tx(), change.job).await?
            {
                // Unparks what fell due while the file was gone.
                holds::end(ledger, &mut job, |_| false).await?;
            }
            changed.push(change.job);
        }

        let present: HashSet<&str> = self.files.iter().map(|file| file.name.as_str()).collect();
        for (name, old) in stored {
            if old.origin == origin && !is_retired(old) && !present.contains(name) {
                retire(ledger, old).await?;
                changed.push(old.job.id);
            }
        }
        if changed.is_empty() {
            return Ok(());
        }
        ledger.jobs_changed();
        planning::plan(ledger, &changed).await?;
        ledger.did(store::tasks::Chore::LOAD_JOBS, Some(changed.len())).await
    }
}

impl Apply {
    /// The files of deleted jobs that are still as they were then.
    async fn left_behind(&self, ledger: &mut Ledger) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for (name, text) in removal::deleted_files(ledger.tx(), &self.origin).await? {
            if self.files.iter().any(|file| file.name == name && (file.text == text || file.definition.is_err())) {
                names.insert(name);
            } else {
                removal::forget_file(ledger.tx(), &name).await?;
            }
        }
        Ok(names)
    }
}

fn is_retired(defined: &Defined) -> bool {
    defined.job.own.as_ref().is_none_or(|own| own.retired)
}

fn version(defined: &Defined) -> i64 {
    defined.job.own.as_ref().map_or(0, |own| own.version)
}

async fn retime(ledger: &mut Ledger, job: JobId) -> Result<()> {
    planning::unplan(ledger, job, ledger.now).await?;
    match definitions::current(ledger.tx(), job).await? {
        Some(defined) => windows::retime(ledger, &defined).await,
        None => Ok(()),
    }
}

async fn retire(ledger: &mut Ledger, old: &Defined) -> Result<()> {
    let Defined { job, origin, timed_since, file_text, definition, .. } = old;
    let (version, timed_since, now) = (version(old), *timed_since, ledger.now);
    let change =
        Change { job: job.id, origin, retired: true, version, timed_since, starts: None, file_text, definition };
    definitions::define(ledger.tx(), &change, now).await?;
    planning::unplan(ledger, job.id, Timestamp::MIN).await
}
