//! The server's side of the agent protocol: leases, claims, reports and calls.

mod assignment;
mod board;
mod calls;
mod check_in;
mod claim;
mod remote;
mod roster;
mod waits;

use std::sync::Arc;

use async_trait::async_trait;
use model::agent::{AgentName, Attempt, Call, Called, CheckIn, Dispatcher, Orders, Presence};
use model::report::RunUpdate;
use model::run::Run;
use model::{Error, Result, RunId};

pub(crate) use self::board::Board;
use self::check_in::Heartbeat;
pub use self::remote::RemoteAgent;
pub(crate) use self::roster::Roster;
pub(crate) use self::waits::Waits;
use crate::Engine;
use crate::writer::{Ledger, Prepared, Write};

#[async_trait]
impl Dispatcher for Engine {
    /// A server spares its own agent, and on SQLite there is no other server.
    fn can_be_cut_off(&self) -> bool {
        matches!(self.0.db, store::Db::Postgres { .. })
    }

    async fn check_in(&self, check_in: CheckIn) -> Result<Orders> {
        let (agent, roster) = (check_in.presence.agent.clone(), &self.0.roster);
        let is_news = roster.hear(&check_in.presence, self.now(), self.0.lease);
        roster.note_check_in(&agent);
        let orders = self.write(Heartbeat { check_in, is_news }).await?;
        roster.note_given(&agent, orders.start.len(), is_news);
        Ok(orders)
    }

    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()> {
        self.take_report(None, attempt, update).await
    }

    async fn await_orders(&self, presence: Presence) -> Result<bool> {
        self.0.roster.hear(&presence, self.now(), self.0.lease);
        Ok(self.0.roster.wait(&presence.agent, self.0.lease.wait()).await)
    }

    async fn call(&self, call: Call) -> Result<RunId> {
        self.write(call).await
    }

    async fn called(&self, run: RunId, give_up: bool) -> Result<Option<Called>> {
        calls::await_ending(self, run, give_up).await
    }
}

impl Engine {
    async fn take_report(&self, remote: Option<AgentName>, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()> {
        let now = self.now();
        let prepared = runner::sized_work(Prepared::work(&update), move || Prepared::new(update, now)).await;
        self.write(AttemptReport { remote, attempt, prepared }).await
    }
}

struct AttemptReport {
    /// Its sender, unless that is this process.
    remote: Option<AgentName>,
    attempt: Attempt,
    prepared: Prepared,
}

#[async_trait]
impl Write for AttemptReport {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let (update, now, lease) = (&self.prepared.update, ledger.now, ledger.lease);
        let is_senders = |run: &Run| self.remote.as_ref().is_none_or(|agent| run.was_given_to(agent));
        let run =
            ledger.run(self.attempt.run).await?.filter(is_senders).ok_or_else(|| Error::no_run(self.attempt.run))?;
        // The agent keeps what is refused. A run that is told to stop must be able to say that it has.
        if run.cancelled_by.is_none() && self.prepared.has_output() {
            ledger.check_space()?;
        }
        // What a stale owner saw is kept, but it cannot change the outcome.
        ledger.add_details(run.id, &self.prepared);
        if run.is_held_by(self.attempt.number) {
            ledger.change(run, |run| {
                lease.renew(run, now);
                if update.held {
                    run.hold_writes(now)
                } else {
                    run.merge(update, now)
                }
                // The start is by the server's clock, and the agent's may differ.
                let execution = &mut run.execution;
                execution.finished_at =
                    execution.finished_at.map(|at| at.min(now).max(execution.started_at.unwrap_or(at)));
                run.hear(now);
            });
        }
        Ok(())
    }

    fn weight(&self) -> usize {
        self.prepared.weight() - 1
    }
}
