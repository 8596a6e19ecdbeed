//! The turns of watched runs, which take a call to their systems.

use async_trait::async_trait;
use futures_util::future::join_all;
use model::action::Action;
use model::bulk::{Bulk, BulkState};
use model::job::Job;
use model::run::{Run, Trigger};
use model::{Error, Result, RunId};
use store::{bulks, monitor, watched};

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
        let mut rest = &runs[..];
        while let Some(runs) = rest.split_off(..at_once.min(rest.len())).filter(|runs| !runs.is_empty()) {
            let answer = if bulk.order.action == Action::Restart {
                // As for the API, arguments that a person would have to confirm are refused.
                session
                    .restart_outside(runs[0].clone(), job.clone(), how.clone(), Trigger::Api)
                    .await
                    .map(|again| again.run.id)
            } else {
                session.cancel_outside(&job, runs.to_vec(), false).await.map(|()| runs[0].id)
            };
            let [runs, rest] = [runs, rest].map(|runs| runs.iter().map(|run| run.id).collect());
            if engine.write(Answered { bulk: bulk.id, runs, rest, answer, newest }).await? == BulkState::Aborted {
                break;
            }
        }
        Ok(())
    };
    join_all(watched.into_iter().map(call)).await.into_iter().collect()
}

struct Answered {
    bulk: i64,
    runs: Vec<RunId>,
    /// Those of the same job that are to be asked about next.
    rest: Vec<RunId>,
    /// The new run, if the system named it.
    answer: Result<RunId>,
    newest: RunId,
}

#[async_trait]
impl Write for Answered {
    type Output = BulkState;

    async fn apply(&self, ledger: &mut Ledger) -> Result<BulkState> {
        let Some(mut bulk) = bulks::get(ledger.tx(), self.bulk).await? else { return Ok(BulkState::Aborted) };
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
        bulk.flying
            .iter_mut()
            .filter(|flight| self.rest.contains(&flight.run))
            .for_each(|flight| flight.since = ledger.now);
        let mut not_taken = match &self.answer {
            Err(Error::Unavailable(_)) => Vec::new(),
            Ok(again) if self.runs.contains(again) => Vec::new(),
            _ => self.runs.clone(),
        };
        if bulk.state == BulkState::Aborted {
            bulk.begun -= bulk.flying.extract_if(.., |flight| self.rest.contains(&flight.run)).count() as i64;
            not_taken.extend(&self.rest);
        }
        for run in not_taken.into_iter().filter(|_| is_restart) {
            watched::forget_restart_asked(ledger.tx(), run).await?;
        }
        ledger.pages_changed();
        bulks::save(ledger.tx(), &bulk).await.map(|()| bulk.state)
    }
}
