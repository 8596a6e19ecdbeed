//! The server's side of the agent protocol: leases, claims, reports and calls.

mod assignment;
mod board;
mod calls;
mod claim;
mod waits;

use std::sync::Arc;

use async_trait::async_trait;
use model::agent::{Attempt, Call, Called, CheckIn, Dispatcher, LEASE_MS, Orders};
use model::report::RunUpdate;
use model::{Error, Result, RunId};
use store::{dispatch, queues};

pub(crate) use self::board::Board;
pub(crate) use self::waits::Waits;
use crate::Engine;
use crate::writer::{Ledger, Prepared, Write};

#[async_trait]
impl Dispatcher for Engine {
    async fn check_in(&self, check_in: CheckIn) -> Result<Orders> {
        // Noted only now and then, so that most check-ins write nothing.
        let period = self.now().floor(LEASE_MS / 3);
        let noted = self.0.agents_noted.lock().ok().and_then(|mut noted| noted.insert(check_in.agent.clone(), period));
        let has_slots = check_in.free_slots > 0 || !check_in.held.is_empty();
        self.write(Heartbeat { check_in, note_agent: has_slots && noted != Some(period) }).await
    }

    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()> {
        let now = self.now();
        let prepared = runner::sized_work(Prepared::work(&update), move || Prepared::new(update, now)).await;
        self.write(AttemptReport { attempt, prepared }).await
    }

    async fn orders_may_wait(&self) {
        self.0.signals.agent.notified().await;
    }

    async fn call(&self, call: Call) -> Result<RunId> {
        self.write(call).await
    }

    async fn called(&self, run: RunId, give_up: bool) -> Result<Option<Called>> {
        calls::await_ending(self, run, give_up).await
    }
}

struct AttemptReport {
    attempt: Attempt,
    prepared: Prepared,
}

#[async_trait]
impl Write for AttemptReport {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (update, now) = (&self.prepared.update, ledger.now);
        let run = ledger.run(self.attempt.run).await?.ok_or_else(|| Error::no_run(self.attempt.run))?;
        // What a stale owner saw is kept, but it cannot change the outcome.
        ledger.add_details(run.id, &self.prepared);
        if run.is_held_by(self.attempt.number) {
            ledger.change(run, |run| {
                if update.held {
                    run.hold_writes(now)
                } else {
                    run.merge(update, now)
                }
                run.hear(now);
            });
        }
        Ok(())
    }

    fn weight(&self) -> usize {
        self.prepared.weight() - 1
    }
}

struct Heartbeat {
    check_in: CheckIn,
    note_agent: bool,
}

#[async_trait]
impl Write for Heartbeat {
    type Output = Orders;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Orders> {
        let (CheckIn { agent, held, .. }, now) = (&self.check_in, ledger.now);
        if self.note_agent {
            queues::note_agent(ledger.tx(), agent, now).await?;
        }
        let (agent, mut orders) = (agent.to_string(), Orders { stop: held.clone(), ..Orders::default() });
        let mut board = Board::new(queues::configured(ledger.tx()).await?);
        for (run, job) in dispatch::in_progress(ledger.flushed().await?).await? {
            let (attempt, is_its) = (run.current_attempt(), run.agent.as_ref() == Some(&agent));
            if is_its && !held.contains(&attempt) {
                ledger.change(run, |run| run.lose(now, format!("The agent {agent} stopped while this ran.")));
                continue;
            }
            board.seat(&run, &job);
            if is_its {
                orders.stop.retain(|held| *held != attempt || run.cancelled_by.is_some());
                orders.hold.extend(assignment::must_hold_writes(&run, &job).then_some(attempt));
                // Renewed only once a third has passed, so that most check-ins write nothing.
                if run.lease_until < Some(now + LEASE_MS * 2 / 3) {
                    ledger.change(run, |run| run.lease_until = Some(now + LEASE_MS));
                }
            }
        }
        claim::Claim { check_in: &self.check_in, board, orders }.fill(ledger).await
    }
}
