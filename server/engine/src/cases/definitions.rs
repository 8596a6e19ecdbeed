//! Making the stored definitions match an origin's job files.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use model::Result;
use model::job::Source;
use store::jobs::{self, Defined};
use store::runs;

use crate::Engine;
use crate::calendar::Timetable;
use crate::job_file::JobFile;
use crate::loops::scheduler;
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
        let stored = jobs::all_defined(ledger.tx()).await?;
        let mut stored: HashMap<String, Defined> = stored.into_iter().map(|job| (job.name.clone(), job)).collect();
        let usable = || self.files.iter().filter_map(|file| Some((file, file.definition.as_ref().ok()?)));
        let ids = ledger.job_ids(Source::Own, usable().map(|(file, _)| file.name.as_str()).collect()).await?;

        let mut changed = Vec::new();
        for (file, definition) in usable() {
            let old = stored.remove(&file.name);
            let same_version =
                old.as_ref().is_some_and(|old| old.file_text == file.text && old.definition == *definition);
            if same_version && old.as_ref().is_some_and(|old| old.origin == self.origin && !old.retired) {
                continue;
            }
            let same_slots =
                old.as_ref().is_some_and(|old| old.definition.schedule == definition.schedule && !old.retired);
            let job = Defined {
                id: ids[&file.name],
                name: file.name.clone(),
                origin: self.origin.clone(),
                retired: false,
                version: old.map_or(0, |old| old.version) + i64::from(!same_version),
                file_text: file.text.clone(),
                definition: definition.clone(),
            };
            changed.push((job, same_slots));
        }
        let present: HashSet<&str> = self.files.iter().map(|file| file.name.as_str()).collect();
        let gone = stored
            .into_values()
            .filter(|job| job.origin == self.origin && !job.retired && !present.contains(job.name.as_str()));
        changed.extend(gone.map(|job| (Defined { retired: true, ..job }, false)));

        let now = ledger.now;
        ledger.flushed().await?;
        for (job, same_slots) in &changed {
            let timetable = job.definition.schedule.as_ref().and_then(|schedule| Timetable::of(schedule).ok());
            jobs::define(ledger.tx(), job, timetable.map(|timetable| timetable.in_words()).as_deref(), now).await?;
            ledger.jobs_changed();
            if !same_slots {
                // A run that someone parked stays until they decide on it. A due one stays only if the job does.
                let after = if job.retired { model::Timestamp::MIN } else { now };
                let planned = runs::coming_slots(ledger.tx(), job.id, after).await?;
                planned
                    .into_iter()
                    .filter(|run| run.state() == model::State::Scheduled)
                    .for_each(|run| ledger.remove(run));
            }
        }
        scheduler::plan(ledger, &changed.iter().map(|(job, _)| job.id).collect::<Vec<_>>()).await
    }
}
