//! Restarting a run that another program executes.

use async_trait::async_trait;
use model::action::{Action, Verdict, Way};
use model::areas::RestartPlan;
use model::history::NamedRun;
use model::job::Job;
use model::log::Level;
use model::report::{LineReport, RunUpdate};
use model::run::{Run, Trigger};
use model::{Error, Result, RunId};
use sources::webhook;
use store::{snapshots, watched};

use super::actions::refusal;
use super::restart::Restart;
use crate::Session;
use crate::writer::{Ledger, Prepared, Write};

impl Session {
    async fn restart_of<'a>(&self, run: &'a Run, job: &'a Job) -> Result<(Way<'a>, sources::Restart<'a>)> {
        if let Verdict::Refused(why) = Action::Restart.verdict_in(run, job) {
            return Err(refusal(Action::Restart, run.id, why));
        }
        let way = Action::Restart.way(run, job).map_err(|why| refusal(Action::Restart, run.id, why))?;
        let recorded =
            snapshots::get(&mut self.read().await?, run.id, None).await?.map(|input| input.unpack()).transpose()?;
        Ok((
            way,
            sources::Restart {
                run,
                job,
                recorded,
                input: None,
                only_failed: false,
                is_confirmed: false,
                now: self.now(),
            },
        ))
    }

    pub(super) async fn plan_outside_restart(&self, id: RunId) -> Result<RestartPlan> {
        let (run, job) = self.watched_run(id).await?.ok_or_else(|| Error::invalid("Runboard runs this job itself."))?;
        match self.restart_of(&run, &job).await? {
            (Way::Webhook(url), _) => Ok(RestartPlan {
                about: format!("The job's restart webhook, at {}, is called.", sources::http::host(url)),
                to_confirm: None,
            }),
            (_, restart) => {
                let plan = self.connection(&job).plan_restart(&restart).await?;
                plan.to_confirm.iter().try_for_each(|_| self.need(model::access::Permission::Snapshots)).map(|()| plan)
            }
        }
    }

    /// Gives the new run or, where that is not known until it reports, the original.
    pub(crate) async fn restart_outside(&self, run: Run, job: Job, how: Restart, via: Trigger) -> Result<NamedRun> {
        let (only_failed, is_confirmed) = (matches!(how, Restart::FromFailedStep), via == Trigger::Manual);
        let input = if let Restart::WithInput(input) = how { input } else { None };
        let ((way, restart), who) = (self.restart_of(&run, &job).await?, &self.who);
        let sent = match way {
            Way::Webhook(url) => {
                webhook::call(url, Action::Restart, &job, &run, who, input.as_ref()).await.map(|()| None)?
            }
            _ => {
                self.connection(&job).restart(&sources::Restart { input, only_failed, is_confirmed, ..restart }).await?
            }
        };
        if let Some(mut again) = sent {
            again.facts.restart = Some((run.id, who.clone()));
            return Ok(NamedRun { run: self.engine.merge_patiently(vec![again]).await?.remove(0)?.run, job: job.name });
        }
        let mut remark = RunUpdate::default();
        remark.add_lines([LineReport::at(self.now(), Level::Info, format!("{who} asked for a restart."))]);
        self.engine.write(RestartAsked { run: run.id, lines: Prepared::new(remark.into(), self.now()) }).await?;
        Ok(NamedRun { job: job.name, run })
    }
}

struct RestartAsked {
    run: RunId,
    lines: Prepared,
}

#[async_trait]
impl Write for RestartAsked {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        if ledger.run(self.run).await?.is_some() {
            ledger.add_details(self.run, &self.lines);
            watched::note_restart_asked(ledger.tx(), self.run).await?;
        }
        Ok(())
    }
}
