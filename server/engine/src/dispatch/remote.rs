//! An agent on another machine. It is served as the built-in one is, but reaches only the runs that it was given.

use std::sync::Arc;

use async_trait::async_trait;
use model::access::Permission;
use model::agent::{AgentName, Attempt, Call, Called, CheckIn, Dispatcher, Lease, Orders, Presence};
use model::plan::Work;
use model::queue::MAX_LIMIT;
use model::report::{RunUpdate, check_name};
use model::run::{Run, RunKind};
use model::{Error, Result, RunId};
use store::{definitions, runs};

use crate::Engine;

pub struct RemoteAgent {
    engine: Engine,
    name: AgentName,
}

impl Engine {
    pub async fn admit_agent(&self, token: &str, name: AgentName) -> Result<RemoteAgent> {
        let holder = self.token_holder(token).await?;
        holder.rights.need(Permission::Agent)?;
        if let Some(cluster) = holder.cluster.filter(|only| *only != name.cluster) {
            return Err(Error::Forbidden(format!("This token is only for the cluster \"{cluster}\".")));
        }
        check_name("The cluster's name", &name.cluster).and(check_name("The agent's name", &name.name))?;
        Ok(RemoteAgent { engine: self.clone(), name })
    }
}

impl RemoteAgent {
    pub fn lease(&self) -> Lease {
        self.engine.0.lease
    }

    fn check(&self, presence: &Presence) -> Result<()> {
        if presence.agent != self.name || presence.slots > MAX_LIMIT as usize || presence.free_slots > presence.slots {
            return Err(Error::invalid("The agent's name or number of slots is not possible."));
        }
        check_name("The agent's version", &presence.version)
    }

    async fn run(&self, id: RunId) -> Result<Run> {
        runs::get(&mut self.engine.0.db.read().await?, id).await?.ok_or_else(|| Error::no_run(id))
    }

    async fn own_run(&self, id: RunId) -> Result<Run> {
        Some(self.run(id).await?).filter(|run| run.was_given_to(&self.name)).ok_or_else(|| Error::no_run(id))
    }
}

#[async_trait]
impl Dispatcher for RemoteAgent {
    async fn check_in(&self, check_in: CheckIn) -> Result<Orders> {
        self.check(&check_in.presence)?;
        self.engine.check_in(check_in).await
    }

    async fn report(&self, attempt: Attempt, update: Arc<RunUpdate>) -> Result<()> {
        update.check()?;
        self.engine.take_report(Some(self.name.clone()), attempt, update).await
    }

    async fn await_orders(&self, presence: Presence) -> Result<bool> {
        self.check(&presence)?;
        self.engine.await_orders(presence).await
    }

    async fn call(&self, call: Call) -> Result<RunId> {
        let caller = self.own_run(call.caller.run).await?;
        let version = caller.job_version.unwrap_or_default();
        let definition = definitions::version(&mut self.engine.0.db.read().await?, caller.job_id, version).await?;
        let step = definition.as_ref().and_then(|job| Some(model::plan::follow(&job.steps, &call.step)?.pop()?.step));
        if !matches!(step.map(|step| &step.work), Some(Work::Task(task)) if runner::steps::called_job(task) == Some(&call.job))
        {
            return Err(Error::invalid("That step does not call that job."));
        }
        self.engine.call(call).await
    }

    async fn called(&self, id: RunId, give_up: bool) -> Result<Option<Called>> {
        let run = self.run(id).await?;
        let caller = run.parent_id.filter(|_| run.kind != RunKind::Main && !run.is_watched());
        self.own_run(caller.ok_or_else(|| Error::no_run(id))?).await?;
        self.engine.called(id, give_up).await
    }
}
