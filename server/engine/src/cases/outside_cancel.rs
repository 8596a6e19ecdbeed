//! Cancelling runs that other programs execute. Their system is asked first, so nothing is stored of a request that did
//! not get through.

use async_trait::async_trait;
use model::action::{Action, Verdict, Way};
use model::history::NamedRun;
use model::job::Job;
use model::run::Run;
use model::{Error, Outcome, Result, RunId};
use sources::webhook;
use store::{runs, watched};

use super::actions::{Acted, refusal};
use crate::Session;
use crate::access::Deed;
use crate::writer::{Ledger, Write};

const MOST_PARTS: usize = 10_000;

impl Session {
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
        for whole in by_connection.iter().filter(|run| self.connection(job).stops_parts(run)) {
            let parts = watched::children(&mut self.read().await?, whole.id, MOST_PARTS).await?;
            runs.extend(parts.iter().filter(|part| !part.run.state().has_ended()).map(|part| part.run.id));
        }
        self.connection(job).cancel(&by_connection).await?;
        self.engine.write(Cancelled { runs, who: who.clone(), at_once }).await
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
