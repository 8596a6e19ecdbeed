//! The turns of watched runs, which take a call to their systems.

use async_trait::async_trait;
use futures_util::future::join_all;
use model::action::Action;
use model::bulk::Bulk;
use model::job::Job;
use model::run::{Run, Trigger};
use model::{Result, RunId};
use store::{bulks, monitor};

use crate::writer::{Ledger, Write};
use crate::{Engine, Restart};

pub(crate) async fn call_outside(engine: &Engine, bulk: &Bulk, watched: Vec<(Job, Vec<Run>)>) -> Result<()> {
    if watched.is_empty() {
        return Ok(());
    }
    let (session, newest) =
        (&engine.local_session(&bulk.by), monitor::newest_run(&mut engine.0.db.read().await?).await?);
    let how = &if bulk.order.whole { Restart::Whole } else { Restart::FromFailedStep };
    let call = async |(job, runs): (Job, Vec<Run>)| {
        // A webhook takes one run at a time, and each has an answer of its own.
        let at_once =
            if bulk.order.action == Action::Cancel && job.watch.cancel_url.is_none() { runs.len() } else { 1 };
        for runs in runs.chunks(at_once) {
            let answer = if bulk.order.action == Action::Restart {
                // As for the API, arguments that a person would have to confirm are refused.
                session
                    .restart_outside(runs[0].clone(), job.clone(), how.clone(), Trigger::Api)
                    .await
                    .map(|again| again.run.id)
            } else {
                session.cancel_outside(&job, runs.to_vec(), false).await.map(|()| runs[0].id)
            };
            engine
                .write(Answered { bulk: bulk.id, runs: runs.iter().map(|run| run.id).collect(), answer, newest })
                .await?;
        }
        Ok(())
    };
    join_all(watched.into_iter().map(call)).await.into_iter().collect()
}

struct Answered {
    bulk: i64,
    runs: Vec<RunId>,
    /// The new run, if the system named it.
    answer: Result<RunId>,
    newest: RunId,
}

#[async_trait]
impl Write for Answered {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let Some(mut bulk) = bulks::get(ledger.tx(), self.bulk).await? else { return Ok(()) };
        let is_restart = bulk.order.action == Action::Restart;
        for mut flight in Vec::from_iter(bulk.flying.extract_if(.., |flight| self.runs.contains(&flight.run))) {
            match &self.answer {
                Ok(again) if is_restart => {
                    flight.restarted_as = Some(*again).filter(|again| *again != flight.run);
                    (flight.awaits_after, flight.since) =
                        (flight.restarted_as.is_none().then_some(self.newest), ledger.now);
                    bulk.flying.push(flight);
                }
                Ok(_) => bulk.done += 1,
                Err(refusal) => {
                    bulk.leave_out(flight.run, &refusal.to_string());
                    is_restart.then(|| bulk.judge(false));
                }
            }
        }
        ledger.pages_changed();
        bulks::save(ledger.tx(), &bulk).await
    }
}
