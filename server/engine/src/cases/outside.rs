//! Cancelling and restarting runs that other programs execute. Their system is asked first, so nothing is stored of a
//! request that did not get through.

use async_trait::async_trait;
use model::action::{Action, Verdict, Way};
use model::areas::{Jobs, RestartPlan};
use model::history::NamedRun;
use model::job::Job;
use model::log::Level;
use model::report::{LineReport, RunUpdate};
use model::run::{Run, Trigger};
use model::{Error, Outcome, Result, RunId};
use sources::{Connection, Restart, webhook};
use store::{runs, snapshots, watched};

use super::actions::{self, Acted, refusal};
use crate::Session;
use crate::access::Deed;
use crate::writer::{Ledger, Prepared, Write};

const MOST_PARTS: usize = 10_000;

impl Session {
    /// `None` for an own run.
    pub(super) async fn watched_run(&self, id: RunId) -> Result<Option<(Run, Job)>> {
        let run = runs::get(&mut self.read().await?, id).await?.ok_or_else(|| Error::no_run(id))?;
        if run.is_watched() { self.job(run.job_id).await.map(|job| Some((run, job))) } else { Ok(None) }
    }

    fn connection(&self, job: &Job) -> &dyn Connection {
        self.engine.connection_of(job).expect("a way through a connection is offered only where there is one").as_ref()
    }

    /// With `at_once`, a run that is being cancelled reads so without waiting to be confirmed.
    pub(super) async fn act_outside(&self, action: Action, run: Run, job: Job, at_once: bool) -> Result<Acted> {
        let (id, mut needless) = (run.id, None);
        let verdict = action.verdict_in(&run, &job);
        if !matches!(verdict, Verdict::Refused(_)) {
            self.begins(Deed::operate(format!("run.{action}"), format!("run {id}"))).await?;
        }
        match verdict {
            Verdict::Refused(why) => return Err(refusal(action, id, why)),
            Verdict::Needless(_) if at_once && !run.state().has_ended() => {
                self.engine.write(Cancelled { runs: vec![id], who: self.who.clone(), at_once }).await?
            }
            Verdict::Needless(why) => needless = Some(why),
            Verdict::Allowed => self.cancel_outside(&job, vec![run], at_once).await?,
        }
        let run = runs::get(&mut self.read().await?, id).await?.ok_or_else(|| Error::no_run(id))?;
        Ok(Acted { run: NamedRun { job: job.name, run }, needless })
    }

    /// The runs are the job's, and may be cancelled.
    pub(crate) async fn cancel_outside(&self, job: &Job, runs: Vec<Run>, at_once: bool) -> Result<()> {
        let (mut by_connection, who) = (Vec::new(), &self.who);
        for run in runs {
            match Action::Cancel.way(&run, job) {
                Ok(Way::Connection) => by_connection.push(run),
                way => {
                    if let Ok(Way::Webhook(url)) = way {
                        webhook::call(url, Action::Cancel, job, &run, who, None).await?;
                    }
                    self.engine.write(Cancelled { runs: vec![run.id], who: who.clone(), at_once }).await?;
                }
            }
        }
        if by_connection.is_empty() {
            return Ok(());
        }
        let mut runs: Vec<RunId> = by_connection.iter().map(|run| run.id).collect();
        // Airflow stops a DAG's tasks with it.
        for dag in by_connection.iter().filter(|run| run.in_airflow().is_some_and(|run| run.task.is_none())) {
            let tasks = watched::children(&mut self.read().await?, dag.id, MOST_PARTS).await?;
            runs.extend(tasks.iter().filter(|task| !task.run.state().has_ended()).map(|task| task.run.id));
        }
        self.connection(job).cancel(&by_connection).await?;
        self.engine.write(Cancelled { runs, who: who.clone(), at_once }).await
    }

    async fn restart_of<'a>(&self, run: &'a Run, job: &'a Job) -> Result<(Way<'a>, Restart<'a>)> {
        if let Verdict::Refused(why) = Action::Restart.verdict_in(run, job) {
            return Err(refusal(Action::Restart, run.id, why));
        }
        let way = Action::Restart.way(run, job).map_err(|why| refusal(Action::Restart, run.id, why))?;
        let recorded =
            snapshots::get(&mut self.read().await?, run.id, None).await?.map(|input| input.unpack()).transpose()?;
        Ok((way, Restart { run, job, recorded, input: None, only_failed: false, is_confirmed: false, now: self.now() }))
    }

    pub(super) async fn plan_outside_restart(&self, id: RunId) -> Result<RestartPlan> {
        let (run, job) = self.watched_run(id).await?.ok_or_else(|| Error::invalid("Runboard runs this job itself."))?;
        match self.restart_of(&run, &job).await? {
            (Way::Webhook(url), _) => Ok(RestartPlan {
                about: format!("The job's restart webhook, at {}, is called.", webhook::host(url)),
                to_confirm: None,
            }),
            (_, restart) => {
                let plan = self.connection(&job).plan_restart(&restart).await?;
                plan.to_confirm.iter().try_for_each(|_| self.need(model::access::Permission::Snapshots)).map(|()| plan)
            }
        }
    }

    /// Gives the new run or, where that is not known until it reports, the original.
    pub(crate) async fn restart_outside(
        &self,
        run: Run,
        job: Job,
        how: actions::Restart,
        via: Trigger,
    ) -> Result<NamedRun> {
        let (only_failed, is_confirmed) = (matches!(how, actions::Restart::FromFailedStep), via == Trigger::Manual);
        let input = if let actions::Restart::WithInput(input) = how { input } else { None };
        let ((way, restart), who) = (self.restart_of(&run, &job).await?, &self.who);
        let sent = match way {
            Way::Webhook(url) => {
                webhook::call(url, Action::Restart, &job, &run, who, input.as_ref()).await.map(|()| None)?
            }
            _ => self.connection(&job).restart(&Restart { input, only_failed, is_confirmed, ..restart }).await?,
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

struct Cancelled {
    runs: Vec<RunId>,
    who: String,
    at_once: bool,
}

#[async_trait]
impl Write for Cancelled {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (who, now) = (&self.who, ledger.now);
        for id in &self.runs {
            let Some(run) = ledger.run(*id).await? else { continue };
            ledger.change(run, |run| {
                run.cancelled_by.get_or_insert_with(|| who.clone());
                // Its ending may have overtaken this write.
                run.honour_cancel();
                if self.at_once && !run.state().has_ended() {
                    run.end_unreported(
                        Outcome::Cancelled,
                        now,
                        format!("{who} did not wait for it to stop, so its work may still be alive."),
                    );
                }
            });
        }
        Ok(())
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
