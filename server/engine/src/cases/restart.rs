//! Running an own run again.

use async_trait::async_trait;
use model::access::Permission;
use model::action::{Action, Verdict};
use model::history::NamedRun;
use model::job::Job;
use model::run::{Lane, Run, RunKind, Trigger};
use model::snapshot::Json;
use model::{Outcome, Result, RunId, State};
use store::snapshots::{self, Packed};
use store::{planned, runs};

use super::actions::{refusal, run_and_job};
use super::triggers::{packed_input, refuse};
use crate::Session;
use crate::access::Deed;
use crate::planning::{self, enter, new_run};
use crate::writer::{Ledger, Write};

/// Every kind keeps the run's window.
#[derive(Clone, Debug)]
pub enum Restart {
    Whole,
    FromFailedStep,
    /// Whole too, since the earlier outputs came from another input.
    WithInput(Option<Json>),
}

impl Session {
    /// Gives the new run. A watched run's may not be known until it reports, and then the original is given.
    pub async fn restart(&self, run: RunId, how: Restart, via: Trigger) -> Result<NamedRun> {
        self.need(Permission::Operate)?;
        let deed = Deed::operate("run.restart", format!("run {run}")).with(match how {
            Restart::Whole => "",
            Restart::FromFailedStep => "from the failed step",
            Restart::WithInput(_) => "with another input",
        });
        if let Some((run, job)) = self.watched_run(run).await? {
            self.begins(deed).await?;
            return self.restart_outside(run, job, how, via).await;
        }
        let (resumes, input) = match how {
            Restart::Whole => (false, None),
            Restart::FromFailedStep => (true, None),
            Restart::WithInput(input) => (false, Some(packed_input(input).await?)),
        };
        self.does(deed, Again { run, resumes, input, via, who: self.who.clone(), despite_park: false }).await
    }
}

pub(crate) struct Again {
    pub run: RunId,
    pub resumes: bool,
    /// `None` to keep the run's own.
    pub input: Option<Option<Packed>>,
    pub via: Trigger,
    pub who: String,
    /// It starts although its job is parked, which is how a fix is tried.
    pub despite_park: bool,
}

#[async_trait]
impl Write for Again {
    type Output = NamedRun;

    async fn apply(&self, ledger: &mut Ledger) -> Result<NamedRun> {
        ledger.check_space()?;
        let (original, mut job) = run_and_job(ledger, self.run).await?;
        job.holds.retain(|hold| !self.despite_park || hold.kind != model::hold::HoldKind::Park);
        if let Verdict::Refused(why) = Action::Restart.verdict(&original) {
            return Err(refusal(Action::Restart, original.id, why));
        }
        if self.resumes && matches!(original.state(), State::Ended(Outcome::Success | Outcome::NoData)) {
            return Err(refusal(Action::Restart, original.id, "No step failed, so restart the whole of it."));
        }
        refuse(&job, job.why_not_runnable())?;
        let lane = take_over_lane(ledger, &job, &original).await?;
        let input = match &self.input {
            Some(edited) => edited.clone(),
            None => snapshots::get(ledger.tx(), original.id, None).await?,
        };
        let run = Run {
            actor: Some(self.who.clone()),
            restart_of: Some(original.id),
            resumes: self.resumes,
            window: original.window,
            lane,
            ..new_run(ledger, job.id, self.via, ledger.now).await?
        };
        let run = enter(ledger, &job, run, input);
        if lane == Some(Lane::Live) {
            planning::plan(ledger, &[job.id]).await?;
        }
        Ok(NamedRun { job: job.name, run })
    }

    fn made(named: &NamedRun) -> Option<RunId> {
        Some(named.run.id)
    }
}

/// A restart takes the place of a retry that is backing off, and so carries on its series of windows.
async fn take_over_lane(ledger: &mut Ledger, job: &Job, original: &Run) -> Result<Option<Lane>> {
    let not_done = original.window.zip(job.progress).filter(|(window, progress)| window.start >= progress.done_to);
    let (tx, is_live) = (ledger.flushed().await?, original.lane == Some(Lane::Live));
    let successor = match not_done.filter(|_| is_live) {
        Some((window, _)) => planned::at_window(tx, job.id, window.start).await?,
        None => runs::restarts_of(tx, original.id).await?.into_iter().rfind(|run| run.kind != RunKind::Debug),
    };
    let carries_on = match successor {
        Some(retry) if retry.retry > 0 && retry.attempt == 0 && retry.state().is_waiting() => {
            ledger.remove(retry);
            true
        }
        Some(open) if (open.retry > 0 || (is_live && not_done.is_some())) && !open.state().has_ended() => {
            return Err(refusal(Action::Restart, original.id, &format!("Run {} is trying it again already.", open.id)));
        }
        successor => successor.is_none() && original.state().has_failed(),
    };
    Ok(original.lane.filter(|_| if is_live { not_done.is_some() } else { carries_on }))
}
