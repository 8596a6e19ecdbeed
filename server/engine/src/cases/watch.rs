//! Setting when a watched job should run, and its webhooks.

use async_trait::async_trait;
use model::areas::Jobs;
use model::definition::Schedule;
use model::job::Job;
use model::text::interval;
use model::time::{SECOND, Zone as _};
use model::typed::parse_duration;
use model::watch::{DEFAULT_GRACE_MS, Expected, Watch, WatchForm};
use model::{Error, JobId, Result, Timestamp};
use store::{jobs, watched};

use crate::Session;
use crate::access::Deed;
use crate::calendar::{Timetable, Zone};
use crate::planning::expected;
use crate::writer::{Ledger, Write};
use model::access::Permission;

impl Session {
    /// Sources may share a name, and then a job's id says which is meant.
    pub async fn watched_job_named(&self, name: &str) -> Result<Job> {
        let mut named = jobs::named(&mut self.read().await?, name).await?;
        if named.iter().any(|job| job.own.is_none()) {
            named.retain(|job| job.own.is_none());
        }
        match (&named[..], name.parse()) {
            ([job], _) => self.job(job.id).await,
            ([], Ok(id)) => self.job(id).await,
            ([], _) => Err(Error::no_job(name)),
            (several, _) => {
                let each: Vec<_> = several.iter().map(|job| format!("{} ({})", job.id, job.origin())).collect();
                Err(Error::Conflict(format!(
                    "Several watched jobs have that name. Use the id of one: {}.",
                    each.join(", ")
                )))
            }
        }
    }

    /// Replaces all that was set.
    pub async fn watch(&self, job: JobId, form: &WatchForm) -> Result<Job> {
        self.need(Permission::Admin)?;
        self.does(
            Deed::admin("job.watch", self.job(job).await?.name).with(&form.schedule),
            Set { job, watch: read(form, self.now())? },
        )
        .await?;
        self.job(job).await
    }
}

pub(super) fn read(form: &WatchForm, now: Timestamp) -> Result<Watch> {
    fn field<T>(name: &str, text: &str, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<Option<T>> {
        let text = Some(text.trim()).filter(|text| !text.is_empty());
        text.map(parse).transpose().map_err(|why| Error::Invalid(format!("{name}: {why}")))
    }
    let length = |text: &str| match parse_duration(text) {
        Ok(..SECOND) => Err("expected a second or more".to_owned()),
        length => length.map_err(|error| error.to_string()),
    };
    let zone = field("zone", &form.zone, Zone::named)?.unwrap_or(Zone::UTC);
    let schedule = field("schedule", &form.schedule, |text| match text.to_lowercase().trim_start_matches("every ") {
        every if parse_duration(every).is_ok() => {
            length(every).map(|length| (Schedule::Every(length), format!("Every {}", interval(length))))
        }
        _ => match Timetable::new(text, zone.clone()) {
            Err(why) if !text.trim().contains(' ') => Err(format!("{why}; or an interval with its unit, such as 15m")),
            cron => cron.map(|cron| (Schedule::Cron(text.to_owned()), cron.in_words())),
        },
    })?;
    let grace_ms = field("grace", &form.grace, length)?.unwrap_or(DEFAULT_GRACE_MS);
    let expected = schedule.map(|(schedule, in_words)| {
        let expected = Expected { schedule, zone: zone.name().to_owned(), grace_ms, in_words, due_at: None, gap: None };
        Expected { due_at: expected::slots(&expected, now).and_then(|slots| slots.after(now)), ..expected }
    });
    Ok(Watch {
        expected,
        silence_ms: field("silence", &form.silence, length)?,
        restart_url: field("restart_url", &form.restart_url, sources::http::check_url)?,
        cancel_url: field("cancel_url", &form.cancel_url, sources::http::check_url)?,
    })
}

struct Set {
    job: JobId,
    watch: Watch,
}

#[async_trait]
impl Write for Set {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let job = jobs::get(ledger.tx(), self.job).await?.filter(|job| job.removal.is_none());
        let job = job.ok_or_else(|| Error::NotFound(format!("There is no job {}.", self.job)))?;
        if job.own.is_some() {
            return Err(Error::Conflict("Runboard runs this job itself, so its job file says when it runs.".into()));
        }
        let mut watch = self.watch.clone();
        // A slot that is awaited stays so when something else is changed.
        if let Some((new, old)) = watch.expected.as_mut().zip(job.watch.expected)
            && (&new.schedule, &new.zone) == (&old.schedule, &old.zone)
        {
            (new.due_at, new.gap) = (old.due_at, old.gap);
        }
        ledger.pages_changed();
        watched::set_watch(ledger.tx(), job.id, &watch).await
    }
}
