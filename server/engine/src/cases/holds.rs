//! Pausing, parking and deleting whole jobs.

use async_trait::async_trait;
use model::action::Action;
use model::areas::Jobs;
use model::bulk::Backlog;
use model::hold::{Hold, HoldKind};
use model::job::{Job, Removal};
use model::run::Trigger;
use model::{Error, JobId, Result, Timestamp};
use store::{definitions, jobs, removal};

use super::restart::Again;
use super::triggers::named_job;
use crate::Session;
use crate::access::Deed;
use crate::planning::{self, holds, windows};
use crate::writer::{Ledger, Write};

impl Session {
    /// Holding a job again replaces the reason and the expiry.
    pub async fn hold(
        &self,
        job: &str,
        kind: HoldKind,
        reason: Option<String>,
        until: Option<Timestamp>,
    ) -> Result<Job> {
        let reason = reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
        reason.as_deref().map_or(Ok(()), |reason| model::report::check_name("The reason", reason))?;
        if until.is_some_and(|until| until <= self.now()) {
            return Err(Error::invalid("The time until which to hold it has passed."));
        }
        let detail = Vec::from_iter(reason.iter().cloned().chain(until.map(|end| format!("until {end}"))));
        let deed = Deed::operate(format!("job.{kind}"), job).with(detail.join("; "));
        let hold = Hold { kind, by: self.who.clone(), reason, since: self.now(), until };
        self.does(deed, Begin { job: job.to_owned(), hold }).await?;
        self.job_named(job).await
    }

    /// Ending a pause also runs again a window at which a cancel stopped the job.
    pub async fn release(&self, job: &str, kind: HoldKind, via: Trigger) -> Result<Job> {
        self.does(
            Deed::operate(format!("job.end-{kind}"), job),
            End { job: job.to_owned(), kind, via, who: self.who.clone(), backlog: Backlog::All },
        )
        .await?;
        self.job_named(job).await
    }

    pub async fn unpark_job(&self, job: &str, backlog: Backlog) -> Result<Job> {
        self.does(
            Deed::operate("job.end-park", job).with(backlog),
            End { job: job.to_owned(), kind: HoldKind::Park, via: Trigger::Api, who: self.who.clone(), backlog },
        )
        .await?;
        self.job_named(job).await
    }

    /// Gives up the window at which a cancel stopped the job, and goes on with the next.
    pub async fn skip_window(&self, job: &str) -> Result<Job> {
        self.does(Deed::operate("job.skip-window", job), Skip(job.to_owned())).await?;
        self.job_named(job).await
    }

    /// Stops the job's runs, and has its history removed in the background.
    pub async fn delete_job(&self, job: JobId) -> Result<Job> {
        let job = self
            .does(Deed::admin("job.delete", self.job(job).await?.name), Delete { job, who: self.who.clone() })
            .await?;
        self.engine.0.signals.removals.notify_one();
        Ok(job)
    }
}

struct Begin {
    job: String,
    hold: Hold,
}

#[async_trait]
impl Write for Begin {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let mut job = named_job(ledger.tx(), &self.job).await?;
        if let Some(why) = job.why_not_held(self.hold.kind) {
            return Err(Error::Conflict(format!("\"{}\" cannot be held. {why}", job.name)));
        }
        ledger.orders_changed();
        holds::begin(ledger, &mut job, self.hold.clone()).await
    }
}

struct End {
    job: String,
    kind: HoldKind,
    via: Trigger,
    who: String,
    backlog: Backlog,
}

#[async_trait]
impl Write for End {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let mut job = named_job(ledger.tx(), &self.job).await?;
        ledger.orders_changed();
        holds::thin_out(ledger, job.id, self.backlog, &self.who).await?;
        holds::end(ledger, &mut job, |hold| hold.kind == self.kind).await?;
        let stopped_by = job.progress.and_then(|progress| progress.stopped_by);
        if let Some(run) = stopped_by.filter(|_| self.kind == HoldKind::Pause && job.why_not_runnable().is_none()) {
            Again { run, resumes: true, input: None, via: self.via, who: self.who.clone(), despite_park: false }
                .apply(ledger)
                .await?;
        }
        Ok(())
    }
}

struct Skip(String);

#[async_trait]
impl Write for Skip {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let job = named_job(ledger.tx(), &self.0).await?;
        let Some(cancelled) = job.progress.and_then(|progress| progress.stopped_by) else {
            return Err(Error::Conflict(
                "Only a window whose run was cancelled can be skipped. Cancel that run first.".into(),
            ));
        };
        let window = ledger.run(cancelled).await?.and_then(|run| run.window).ok_or_else(|| Error::no_run(cancelled))?;
        windows::go_on_from(ledger, job.id, Some(window.end)).await?;
        ledger.jobs_changed();
        planning::plan(ledger, &[job.id]).await
    }
}

struct Delete {
    job: JobId,
    who: String,
}

#[async_trait]
impl Write for Delete {
    type Output = Job;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Job> {
        let job = jobs::get(ledger.flushed().await?, self.job)
            .await?
            .ok_or_else(|| Error::NotFound(format!("There is no job {}.", self.job)))?;
        if job.removal.is_some() {
            return Ok(job);
        }
        let (now, tx) = (ledger.now, ledger.tx());
        if let Some(defined) = definitions::current(tx, job.id).await?.filter(|_| job.why_not_own().is_none()) {
            removal::remember_file(tx, &job.name, &defined.origin, &defined.file_text).await?;
        }
        removal::set(tx, job.id, Removal::Runs).await?;
        for run in removal::open_runs(tx, job.id).await? {
            ledger.change(run, |run| _ = Action::Cancel.apply(run, &self.who, now));
        }
        ledger.jobs_changed();
        Ok(Job { removal: Some(Removal::Runs), ..job })
    }
}
