//! Squares what an agent says that it holds with what it was given, and then gives it more.

use std::collections::BTreeSet;

use async_trait::async_trait;
use model::agent::{AgentState, Attempt, CheckIn, Orders, Presence, StopReason};
use model::cluster::ClusterAction;
use model::run::Run;
use model::{Outcome, Result, State};
use store::clusters;
use store::dispatch::{self, Dispatched};

use super::claim::Claim;
use super::{Board, assignment};
use crate::writer::{Ledger, Write};

const ENDING_LOST: &str =
    "Runboard could not record how this run ended, so its work may have been done. The agent's own log has the cause.";

pub(super) struct Heartbeat {
    pub check_in: CheckIn,
    /// The stored account of the agent is missing or out of date.
    pub is_news: bool,
}

#[async_trait]
impl Write for Heartbeat {
    type Output = Orders;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Orders> {
        let (presence, now) = (&self.check_in.presence, ledger.now);
        if self.is_news {
            clusters::note_agents(ledger.tx(), &[(presence.clone(), now)]).await?;
        }
        let (has_queued_runs, halt) = clusters::standing(ledger.flushed().await?, &presence.agent.cluster).await?;
        let is_stopped = halt.as_ref().is_some_and(|halt| halt.action == ClusterAction::Stop);
        let has_room = presence.free_slots > 0 && presence.state != AgentState::Gone && !ledger.is_short_of_space;
        if !has_queued_runs || is_stopped || !has_room {
            let own = dispatch::held_by(ledger.tx(), &presence.agent.to_string()).await?;
            return Ok(self.square(ledger, own).0);
        }
        let running = dispatch::in_progress(ledger.tx()).await?;
        let (orders, running) = self.square(ledger, running);
        let claim = Claim::new(&self.check_in, Board::of(ledger.flushed().await?, &running).await?, orders);
        let is_draining = halt.is_some() || presence.state == AgentState::Draining;
        let orders = if is_draining { claim.finish_begun_work(ledger).await? } else { claim.fill(ledger).await? };
        if orders.start.len() == presence.free_slots {
            ledger.work_is_left();
        }
        Ok(orders)
    }
}

type Running = Vec<(Run, Dispatched)>;

impl Heartbeat {
    /// Gives back those of `running` that are still in progress.
    fn square(&self, ledger: &mut Ledger, mut running: Running) -> (Orders, Running) {
        let (CheckIn { presence: Presence { agent, .. }, turn, held, ended }, now, lease) =
            (&self.check_in, ledger.now, ledger.lease);
        let (mut unknown, mut orders): (BTreeSet<Attempt>, _) =
            (held.iter().copied().collect(), Orders { lease, ..Orders::default() });
        for (run, job) in running.iter_mut().filter(|(run, _)| run.was_given_to(agent)) {
            let (attempt, before) = (run.current_attempt(), run.clone());
            match run.claimed_in.filter(|claimed_in| claimed_in.shares_life_with(*turn)) {
                _ if unknown.remove(&attempt) => {
                    let halted = run.halted_by.clone().map(|by| StopReason::ClusterStopped { by });
                    let reason = run.cancelled_by.as_ref().map(|_| StopReason::Cancelled).or(halted);
                    orders.stop.extend(reason.map(|reason| (attempt, reason)));
                    orders.hold.extend(assignment::must_hold_writes(run, job).then_some(attempt));
                    lease.renew(run, now);
                }
                // This check-in was held up on its way, and a later one has overtaken it.
                Some(claimed_in) if claimed_in >= *turn => {}
                Some(_) if !ended.contains(&attempt) => run.take_back(now),
                Some(_) => run.end_unreported(Outcome::Runtime, now, ENDING_LOST.into()),
                None => run.lose(now, format!("The agent {agent} stopped while this ran.")),
            }
            ledger.put(Some(before), run.clone());
        }
        orders.stop.extend(unknown.into_iter().map(|attempt| (attempt, StopReason::GivenUp)));
        running.retain(|(run, _)| run.state() == State::Running);
        (orders, running)
    }
}
