//! What people do: trigger a job; restart, cancel, park and unpark a run.

use async_trait::async_trait;
use model::action::{Action, Verdict};
use model::history::NamedRun;
use model::job::{Job, OwnJob};
use model::run::{Run, Trigger};
use model::snapshot::{Json, MAX_INPUT_BYTES};
use model::{Error, JobId, Result, RunId, Timestamp};
use store::{jobs, snapshots};

use crate::Session;
use crate::loops::scheduler;
use crate::writer::{Ledger, Write};

#[derive(Clone, Debug)]
pub struct Acted {
    /// After a restart, the new run.
    pub run: NamedRun,
    /// Why nothing had to be done, if so.
    pub needless: Option<&'static str>,
}

impl Session {
    /// Makes a run of an own job, for now or for `at`.
    pub async fn trigger(
        &self,
        job: &str,
        trigger: Trigger,
        input: Option<Json>,
        at: Option<Timestamp>,
    ) -> Result<NamedRun> {
        let bytes = input.as_ref().map_or(0, |input| input.get().len());
        if bytes > MAX_INPUT_BYTES {
            return Err(Error::Invalid(format!("A run's input may be at most {} MiB.", MAX_INPUT_BYTES >> 20)));
        }
        let input = runner::sized_work(bytes, move || input.as_ref().map(snapshots::Packed::input)).await;
        self.engine.write(NewRun { job: job.to_owned(), trigger, who: self.who.clone(), input, at }).await
    }

    pub async fn act(&self, action: Action, run: RunId, via: Trigger) -> Result<Acted> {
        self.engine.write(Act { action, run, via, who: self.who.clone() }).await
    }
}

pub(super) async fn own_job(ledger: &mut Ledger, name: &str) -> Result<(JobId, OwnJob)> {
    let job = jobs::named(ledger.tx(), name).await?.into_iter().next().ok_or_else(|| Error::no_job(name))?;
    Ok((job.id, runnable(job)?))
}

fn runnable(job: Job) -> Result<OwnJob> {
    match (job.why_not_runnable(), job.own) {
        (None, Some(own)) => Ok(own),
        (why, _) => Err(Error::Conflict(format!("\"{}\" cannot be run. {}", job.name, why.unwrap_or_default()))),
    }
}

struct NewRun {
    job: String,
    trigger: Trigger,
    who: String,
    input: Option<snapshots::Packed>,
    at: Option<Timestamp>,
}

impl NewRun {
    async fn enter(&self, ledger: &mut Ledger, job: JobId, restart_of: Option<RunId>) -> Result<NamedRun> {
        let waiting =
            Run::waiting(ledger.new_run_id().await?, job, self.trigger, self.at.unwrap_or(ledger.now), ledger.now);
        let run = Run { actor: Some(self.who.clone()), restart_of, ..waiting };
        self.input.iter().for_each(|input| ledger.add_input(run.id, input.clone()));
        ledger.put(None, run.clone());
        Ok(NamedRun { job: self.job.clone(), run })
    }
}

#[async_trait]
impl Write for NewRun {
    type Output = NamedRun;

    async fn apply(&self, ledger: &mut Ledger) -> Result<NamedRun> {
        let (job, _) = own_job(ledger, &self.job).await?;
        self.enter(ledger, job, None).await
    }

    fn weight(&self) -> usize {
        1 + self.input.as_ref().map_or(0, |input| input.stored_bytes() / 1024)
    }
}

struct Act {
    action: Action,
    run: RunId,
    via: Trigger,
    who: String,
}

#[async_trait]
impl Write for Act {
    type Output = Acted;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Acted> {
        let before = ledger.run(self.run).await?.ok_or_else(|| Error::no_run(self.run))?;
        let job = jobs::get(ledger.tx(), before.job_id).await?.ok_or_else(|| Error::no_run(self.run))?;
        let mut run = before.clone();
        let needless = match self.action.apply(&mut run, &self.who, ledger.now) {
            Verdict::Refused(why) => {
                return Err(Error::Conflict(format!("Run {} cannot be {}. {why}", run.id, self.action.done())));
            }
            Verdict::Needless(why) => Some(why),
            Verdict::Allowed => None,
        };
        if self.action == Action::Restart {
            runnable(job.clone())?;
            let input = snapshots::get(ledger.flushed().await?, run.id, None).await?;
            let again = NewRun { job: job.name, trigger: self.via, who: self.who.clone(), input, at: None };
            return Ok(Acted { run: again.enter(ledger, job.id, Some(run.id)).await?, needless });
        }
        let was_next_slot = before.slot.is_some() && before.state().is_waiting();
        ledger.put(Some(before), run.clone());
        if was_next_slot {
            scheduler::plan(ledger, &[job.id]).await?;
        }
        Ok(Acted { run: NamedRun { job: job.name, run }, needless })
    }
}
