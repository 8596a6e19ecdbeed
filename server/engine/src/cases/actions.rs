//! What people do to one run: cancel, park and unpark it, or have it restarted.

use async_trait::async_trait;
use model::access::Permission;
use model::action::{Action, Verdict};
use model::areas::Jobs;
use model::history::NamedRun;
use model::job::Job;
use model::run::{Run, Trigger};
use model::{Error, Result, RunId};
use sources::Connection;
use store::{jobs, runs};

use super::restart::Restart;
use crate::access::Deed;
use crate::writer::{Ledger, Write};
use crate::{Session, planning};

#[derive(Clone, Debug)]
pub struct Acted {
    /// After a restart, the new run.
    pub run: NamedRun,
    /// Why nothing had to be done, if so.
    pub needless: Option<&'static str>,
}

impl Session {
    pub async fn act(&self, action: Action, run: RunId, via: Trigger) -> Result<Acted> {
        if action == Action::Restart {
            return Ok(Acted { run: self.restart(run, Restart::Whole, via).await?, needless: None });
        }
        self.need(Permission::Operate)?;
        let found = self.stored_run(run).await?;
        if found.is_watched() {
            let job = self.job(found.job_id).await?;
            return self.act_outside(action, found, job, false).await;
        }
        let act = self.does(
            Deed::operate(format!("run.{action}"), format!("run {run}")),
            Act { action, run, who: self.who.clone() },
        );
        // In this order, so that its agent's check-in queues behind the action, and shares its commit.
        let ring = async { self.engine.0.roster.ring_those(&found.agent.into_iter().collect(), false) };
        futures_util::join!(act, ring).0
    }

    pub async fn stored_run(&self, id: RunId) -> Result<Run> {
        runs::get(&mut self.read().await?, id).await?.ok_or_else(|| Error::no_run(id))
    }

    /// `None` for an own run.
    pub(super) async fn watched_run(&self, id: RunId) -> Result<Option<(Run, Job)>> {
        let run = self.stored_run(id).await?;
        if run.is_watched() { self.job(run.job_id).await.map(|job| Some((run, job))) } else { Ok(None) }
    }

    pub(super) fn connection(&self, job: &Job) -> &dyn Connection {
        self.engine.connection_of(job).expect("a way through a connection is offered only where there is one").as_ref()
    }
}

pub(super) async fn run_and_job(ledger: &mut Ledger, id: RunId) -> Result<(Run, Job)> {
    let run = ledger.run(id).await?.ok_or_else(|| Error::no_run(id))?;
    let job = jobs::get(ledger.tx(), run.job_id).await?.ok_or_else(|| Error::no_run(id))?;
    Ok((run, job))
}

pub(super) fn refusal(action: Action, run: RunId, why: &str) -> Error {
    Error::Conflict(format!("Run {run} cannot be {}. {why}", action.done()))
}

struct Act {
    action: Action,
    run: RunId,
    who: String,
}

#[async_trait]
impl Write for Act {
    type Output = Acted;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Acted> {
        let (before, job) = run_and_job(ledger, self.run).await?;
        let mut run = before.clone();
        let needless = match self.action.apply(&mut run, &self.who, ledger.now) {
            Verdict::Refused(why) => return Err(refusal(self.action, run.id, why)),
            Verdict::Needless(why) => Some(why),
            Verdict::Allowed => None,
        };
        let was_next_slot = before.slot.is_some() && before.state().is_waiting();
        ledger.put(Some(before), run.clone());
        if was_next_slot {
            planning::plan(ledger, &[job.id]).await?;
        }
        Ok(Acted { run: NamedRun { job: job.name, run }, needless })
    }
}
