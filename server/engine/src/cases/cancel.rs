//! Cancelling more than one run, and cancelling without waiting.

use async_trait::async_trait;
use model::action::{Action, Verdict};
use model::areas::Jobs;
use model::history::NamedRun;
use model::job::Job;
use model::{Error, JobId, Result, RunId, State};
use store::{monitor, queues, runs};

use super::actions::{Acted, refusal, run_and_job};
use crate::access::Deed;
use crate::writer::{Ledger, Write};
use crate::{Session, planning};
use model::access::Permission;

const RUNS_PER_WRITE: usize = 500;
const MOST_WATCHED: usize = 10_000;

impl Session {
    /// The run reads cancelled at once, with its shards and called runs, and their slots are free. Their agents are
    /// still told to stop them.
    pub async fn cancel_and_continue(&self, run: RunId) -> Result<Acted> {
        self.need(Permission::Operate)?;
        match self.watched_run(run).await? {
            Some((run, job)) => self.act_outside(Action::Cancel, run, job, true).await,
            None => {
                self.does(
                    Deed::operate("run.cancel", format!("run {run}")).with("without waiting"),
                    Abandon { run, who: self.who.clone() },
                )
                .await
            }
        }
    }

    /// Leaves out what is only scheduled, and what is made meanwhile. Says how many it cancelled.
    pub async fn cancel_all(&self, job: JobId) -> Result<usize> {
        let (found, mut total) = (self.job(job).await?, 0);
        self.begins(Deed::operate("job.cancel", &found.name)).await?;
        let newest = monitor::newest_run(&mut self.read().await?).await?;
        if found.own.is_none() {
            return self.cancel_all_watched(&found, newest).await;
        }
        loop {
            match self.engine.write(CancelSome { job, newest, who: self.who.clone() }).await? {
                0 => return Ok(total),
                count => total += count,
            }
        }
    }

    async fn cancel_all_watched(&self, job: &Job, newest: RunId) -> Result<usize> {
        let mut open = Vec::new();
        for state in [State::Queued, State::Running] {
            open.extend(monitor::open_runs(&mut self.read().await?, job.id, state, newest, MOST_WATCHED + 1).await?);
        }
        let why_not = open.first().and_then(|run| Action::Cancel.way(run, job).err());
        open.retain(|run| Action::Cancel.verdict_in(run, job) == Verdict::Allowed);
        match (open.len(), why_not) {
            (0, Some(why)) => Err(Error::Conflict(why.into())),
            (count @ ..=MOST_WATCHED, _) => self.cancel_outside(job, open, false).await.map(|()| count),
            _ => {
                Err(Error::Conflict("It has more than 10,000 open runs. Purge them in the system that runs it.".into()))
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
