//! Squares what an agent says that it holds with what it was given, and then gives it more.

use std::collections::HashSet;

use async_trait::async_trait;
use model::Result;
use model::agent::{AgentState, Attempt, CheckIn, Orders};
use model::cluster::ClusterAction;
use store::{clusters, dispatch};

use super::claim::Claim;
use super::{Board, assignment};
use crate::writer::{Ledger, Write};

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
        let mut orders = self.square(ledger).await?;
        let (has_queued_runs, halt) = clusters::standing(ledger.flushed().await?, &presence.agent.cluster).await?;
        let stop = halt.as_ref().filter(|halt| halt.action == ClusterAction::Stop);
        orders.halt = stop.map(|stop| format!("{} stopped the cluster while this ran.", stop.by));
        let may_take = presence.free_slots > 0 && presence.state != AgentState::Gone && stop.is_none();
        if !may_take || !has_queued_runs || ledger.is_short_of_space {
            return Ok(orders);
        }
        let claim = Claim::new(&self.check_in, Board::read(ledger.tx()).await?, orders);
        let is_draining = halt.is_some() || presence.state == AgentState::Draining;
        let orders = if is_draining { claim.finish_begun_work(ledger).await? } else { claim.fill(ledger).await? };
        if orders.start.len() == presence.free_slots {
            ledger.work_is_left();
        }
        Ok(orders)
    }
}

impl Heartbeat {
    async fn square(&self, ledger: &mut Ledger) -> Result<Orders> {
        let (CheckIn { presence, turn, held, ended }, now, lease) = (&self.check_in, ledger.now, ledger.lease);
        let (mut unwanted, mut hold): (HashSet<Attempt>, _) = (held.iter().copied().collect(), Vec::new());
        let agent = presence.agent.to_string();
        let given = dispatch::held_by(ledger.flushed().await?, &agent).await?;
        for (run, job) in given.into_iter().filter(|(run, _)| run.cluster.as_ref() == Some(&presence.agent.cluster)) {
            let attempt = run.current_attempt();
            match run.claimed_in.filter(|claimed_in| claimed_in.shares_life_with(*turn)) {
                _ if unwanted.contains(&attempt) => {
                    run.cancelled_by.is_none().then(|| unwanted.remove(&attempt));
                    hold.extend(assignment::must_hold_writes(&run, &job).then_some(attempt));
                    ledger.change(run, |run| lease.renew(run, now));
                }
                // This check-in was held up on its way, and a later one has overtaken it.
                Some(claimed_in) if claimed_in >= *turn => {}
                Some(_) if !ended.contains(&attempt) => ledger.change(run, |run| run.take_back(now)),
                _ => ledger.change(run, |run| run.lose(now, format!("The agent {agent} stopped while this ran."))),
            }
        }
        Ok(Orders { stop: unwanted.into_iter().collect(), hold, lease, ..Orders::default() })
    }
}
