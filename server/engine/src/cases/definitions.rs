//! Making the stored definitions match an origin's job files.

use std::collections::{BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use model::apply::{Effect, JobChange, JobSet};
use model::definition::JobDefinition;
use model::hold::{Hold, HoldKind};
use model::watched::JobKey;
use model::{Error, JobId, Result, Timestamp};
use store::definitions::{self, Change, Defined};
use store::{jobs, removal};

use crate::access::Deed;
use crate::access::new_secret;
use crate::calendar::starts_in_words;
use crate::job_file::{self, JobFile};
use crate::planning::{self, holds, windows};
use crate::writer::{Ledger, Write};
use crate::{Engine, Session};
use model::access::Permission;

const PROBLEMS_SHOWN: usize = 20;

impl Engine {
    /// A job whose file has a problem stays as it was. A job of this origin whose file is gone is retired.
    pub async fn apply_definitions(&self, origin: &str, files: Vec<JobFile>) -> Result<()> {
        self.write(Apply { origin: origin.to_owned(), files, preview: false }).await.map(drop)
    }
}

impl Session {
    /// If any file has a problem, nothing changes.
    pub async fn apply(&self, JobSet { name, files, preview }: JobSet) -> Result<Vec<JobChange>> {
        self.need(Permission::Admin)?;
        model::report::check_name("name", &name)?;
        let deed =
            Deed::admin("jobs.apply", name.trim()).with(Vec::from_iter(files.keys().map(String::as_str)).join(", "));
        let files = runner::sized_work(usize::MAX, move || job_file::parse_sent(&files)).await;
        let problems = files.iter().filter_map(|file| file.definition.as_ref().err()).flatten();
        let problems: Vec<String> = problems.take(PROBLEMS_SHOWN).map(ToString::to_string).collect();
        if !problems.is_empty() {
            return Err(Error::Invalid(problems.join("\n")));
        }
        let apply = Apply { origin: format!("the set {}", name.trim()), files, preview };
        if preview { self.engine.write(apply).await } else { self.does(deed, apply).await }
    }
}

struct Apply {
    /// A folder's absolute path, or a set's name.
    origin: String,
    files: Vec<JobFile>,
    preview: bool,
}

#[async_trait]
impl Write for Apply {
    type Output = Vec<JobChange>;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Vec<JobChange>> {
        let stored = definitions::all(ledger.flushed().await?).await?;
        let stored: HashMap<&str, &Defined> = stored.iter().map(|old| (old.job.name.as_str(), old)).collect();
        let files: HashMap<&str, &JobFile> = self.files.iter().map(|file| (file.name.as_str(), file)).collect();
        // A deleted job's file makes no job until it changes.
        let is_as_it_was = |(name, text): &(String, String)| {
            files.get(name.as_str()).is_some_and(|file| file.text == *text || file.definition.is_err())
        };
        let (left_behind, outdated): (Vec<_>, Vec<_>) =
            removal::deleted_files(ledger.tx(), &self.origin).await?.into_iter().partition(is_as_it_was);
        let changes = self.changes(&stored, &left_behind.into_iter().map(|(name, _)| name).collect());
        if self.preview {
            return Ok(changes);
        }
        for (name, _) in outdated {
            removal::forget_file(ledger.tx(), &name).await?;
        }
        let wanted =
            || changes.iter().filter(|change| change.effect != Effect::Ignore).map(|change| change.job.as_str());
        let keys: Vec<_> = wanted().map(|name| JobKey::new(model::source::OWN, "", name)).collect();
        let ids: HashMap<_, _> = ledger
            .job_ids(keys.iter().collect())
            .await?
            .into_iter()
            .map(|(key, (id, _))| (key.name.as_str(), id))
            .collect();
        for name in wanted() {
            match files.get(name).and_then(|file| Some((file, file.definition.as_ref().ok()?))) {
                Some((file, definition)) => {
                    self.define(ledger, ids[name], &file.text, definition, stored.get(name).copied()).await?
                }
                None => retire(ledger, stored[name]).await?,
            }
        }
        if !ids.is_empty() {
            ledger.jobs_changed();
            planning::plan(ledger, &wanted().map(|name| ids[name]).collect::<Vec<_>>()).await?;
            ledger.did(store::tasks::Chore::LOAD_JOBS, Some(ids.len())).await?;
        }
        Ok(changes)
    }
}

impl Apply {
    fn changes(&self, stored: &HashMap<&str, &Defined>, left_behind: &HashSet<String>) -> Vec<JobChange> {
        let change = |job: &str, effect| JobChange {
            job: job.to_owned(),
            effect,
            before: stored.get(job).map(|old| old.file_text.clone()),
            taken_from: stored.get(job).map(|old| old.origin.clone()).filter(|origin| *origin != self.origin),
        };
        let of_file = |file: &JobFile| {
            let effect = match (stored.get(file.name.as_str()), file.definition.as_ref().ok()?) {
                _ if left_behind.contains(&file.name) => Effect::Ignore,
                (None, _) => Effect::Add,
                (Some(old), _) if is_retired(old) => Effect::Restore,
                (Some(old), new) if old.origin == self.origin && is_same(old, &file.text, new) => return None,
                _ => Effect::Change,
            };
            Some(change(&file.name, effect))
        };
        let present: HashSet<&str> = self.files.iter().map(|file| file.name.as_str()).collect();
        let is_gone =
            |old: &&&Defined| old.origin == self.origin && !is_retired(old) && !present.contains(old.job.name.as_str());
        let gone: BTreeSet<&str> = stored.values().filter(is_gone).map(|old| old.job.name.as_str()).collect();
        self.files.iter().filter_map(of_file).chain(gone.into_iter().map(|job| change(job, Effect::Retire))).collect()
    }

    async fn define(
        &self,
        ledger: &mut Ledger,
        job: JobId,
        text: &str,
        definition: &JobDefinition,
        old: Option<&Defined>,
    ) -> Result<()> {
        let (now, same_timing) = (ledger.now, old.filter(|old| old.definition.timing == definition.timing));
        let change = Change {
            job,
            origin: &self.origin,
            retired: false,
            version: old.map_or(1, |old| version(old) + i64::from(!is_same(old, text, definition))),
            timed_since: same_timing.map_or(now.floor(1000), |old| old.timed_since),
            starts: starts_in_words(definition),
            file_text: text,
            definition,
        };
        definitions::define(ledger.tx(), &change, now).await?;
        if definition.webhook.is_some() && old.is_none_or(|old| old.webhook_secret.is_none()) {
            jobs::set_webhook_secret(ledger.tx(), job, &new_secret()).await?;
        }
        if same_timing.is_none() && (old.is_some() || definition.timing.windows.is_some()) {
            retime(ledger, job).await?;
        }
        if old.and_then(|old| old.definition.paused.as_ref()) != definition.paused.as_ref() {
            pause_as_its_file_says(ledger, job, definition).await?;
        }
        if old.is_some_and(is_retired)
            && let Some(mut job) = jobs::get(ledger.tx(), job).await?
        {
            // Unparks what fell due while the file was gone.
            holds::end(ledger, &mut job, |_| false).await?;
        }
        Ok(())
    }
}

/// Only when the key changes, so that a job which someone has resumed stays so. A person's own pause is left alone.
async fn pause_as_its_file_says(ledger: &mut Ledger, job: JobId, definition: &JobDefinition) -> Result<()> {
    const BY: &str = "its job file";
    let Some(mut job) = jobs::get(ledger.tx(), job).await? else { return Ok(()) };
    match &definition.paused {
        _ if job.hold(HoldKind::Pause).is_some_and(|hold| hold.by != BY) => Ok(()),
        Some(reason) => {
            let reason = Some(reason.clone()).filter(|reason| !reason.is_empty());
            let hold = Hold { kind: HoldKind::Pause, by: BY.into(), reason, since: ledger.now, until: None };
            holds::begin(ledger, &mut job, hold).await
        }
        None => holds::end(ledger, &mut job, |hold| hold.kind == HoldKind::Pause).await,
    }
}

fn is_same(old: &Defined, text: &str, definition: &JobDefinition) -> bool {
    old.file_text == text && old.definition == *definition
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
