//! Cancelling more than one run, and cancelling without waiting.

use async_trait::async_trait;
use model::action::{Action, Verdict};
use model::areas::Jobs;
use model::history::NamedRun;
use model::{Error, JobId, Result, RunId, State};
use store::{monitor, queues, runs};

use super::actions::{Acted, refusal, run_and_job};
use crate::writer::{Ledger, Write};
use crate::{Session, planning};

const RUNS_PER_WRITE: usize = 500;

impl Session {
    /// The run reads cancelled at once, with its shards and called runs, and their slots are free. Their agents are
    /// still told to stop them.
    pub async fn cancel_and_continue(&self, run: RunId) -> Result<Acted> {
        self.engine.write(Abandon { run, who: self.who.clone() }).await
    }

    /// Leaves out what is only scheduled, and what is made meanwhile. Says how many it cancelled.
    pub async fn cancel_all(&self, job: JobId) -> Result<usize> {
        if self.job(job).await?.own.is_none() {
            return Err(Error::Conflict("Another program runs this job and only reports to Runboard.".into()));
        }
        let (newest, mut total) = (monitor::newest_run(&mut self.read().await?).await?, 0);
        loop {
            match self.engine.write(CancelSome { job, newest, who: self.who.clone() }).await? {
                0 => return Ok(total),
                count => total += count,
            }
        }
    }
}

struct Abandon {
    run: RunId,
    who: String,
}

#[async_trait]
impl Write for Abandon {
    type Output = Acted;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Acted> {
        let ((run, job), who, now) = (run_and_job(ledger, self.run).await?, &self.who, ledger.now);
        let needless = match Action::Cancel.verdict(&run) {
            Verdict::Refused(why) => return Err(refusal(Action::Cancel, run.id, why)),
            Verdict::Needless(why) if run.state().has_ended() => Some(why),
            _ => None,
        };
        let mut level = Vec::from_iter(needless.is_none().then_some(run));
        while !level.is_empty() {
            let ids: Vec<RunId> = level.iter().map(|run| run.id).collect();
            for run in level {
                if let Some(queue) = run.queue.as_ref().filter(|_| run.state() == State::Running) {
                    queues::log(
                        ledger.tx(),
                        queue,
                        now,
                        &format!("{who} freed the slot of run #{} without waiting for it to stop.", run.id),
                    )
                    .await?;
                }
                ledger.change(run, |run| {
                    Action::Cancel.apply(run, who, now);
                    if !run.state().has_ended() {
                        run.lose(now, format!("{who} freed its slot without waiting, so its work may still be alive."));
                    }
                });
            }
            level = runs::open_parts_of(ledger.flushed().await?, &ids).await?;
        }
        planning::plan(ledger, &[job.id]).await?;
        Ok(Acted { run: NamedRun { run: run_and_job(ledger, self.run).await?.0, job: job.name }, needless })
    }
}

struct CancelSome {
    job: JobId,
    newest: RunId,
    who: String,
}

#[async_trait]
impl Write for CancelSome {
    type Output = usize;

    async fn apply(&self, ledger: &mut Ledger) -> Result<usize> {
        let (now, mut found) = (ledger.now, Vec::new());
        // Those in progress go last, so that none of the others takes their slots.
        for (state, limit) in
            [(State::Queued, RUNS_PER_WRITE), (State::Parked, RUNS_PER_WRITE), (State::Running, usize::MAX >> 1)]
        {
            if found.len() < RUNS_PER_WRITE {
                found.extend(monitor::open_runs(ledger.flushed().await?, self.job, state, self.newest, limit).await?);
            }
        }
        found.retain(|run| Action::Cancel.verdict(run) == Verdict::Allowed);
        let count = found.len();
        for run in found {
            ledger.change(run, |run| _ = Action::Cancel.apply(run, &self.who, now));
        }
        planning::plan(ledger, &[self.job]).await.map(|()| count)
    }
}
