//! What the Settings pages read, and setting how long things are kept.

use async_trait::async_trait;
use model::access::{AuditFilter, AuditPage, Permission, Person, Token};
use model::areas::{Administration, Jobs};
use model::retention::{Disk, Expired, JobPolicy, Policies, Retention};
use model::{Error, JobId, Result};
use store::retention;

use crate::Session;
use crate::access::Deed;
use crate::loops::retention::Sweep;
use crate::writer::{Ledger, Write};

#[async_trait]
impl Administration for Session {
    async fn people(&self) -> Result<Vec<Person>> {
        self.need(Permission::Admin)?;
        Ok(store::people::all(&mut self.read().await?).await?.into_iter().map(|account| account.person).collect())
    }

    async fn tokens(&self) -> Result<Vec<Token>> {
        self.need(Permission::Admin)?;
        self.all_tokens().await
    }

    async fn audit(&self, filter: &AuditFilter, limit: usize) -> Result<AuditPage> {
        self.need(Permission::Admin)?;
        store::audit::page(&mut self.read().await?, filter, limit.max(1)).await
    }

    async fn policies(&self) -> Result<Policies> {
        retention::policies(&mut self.read().await?).await
    }

    async fn dry_run(&self, job: Option<JobId>, retention: Retention) -> Result<Expired> {
        self.subject_of(job, retention).await?;
        let mut policies = self.policies().await?;
        policies.jobs.retain(|policy| Some(policy.job_id) != job);
        match job {
            Some(job_id) => policies.jobs.push(JobPolicy { job_id, job: String::new(), retention }),
            None => policies.all = retention,
        }
        Sweep { engine: &self.engine, policies, only: job, is_dry: true }.run().await
    }

    async fn disk(&self) -> Result<Disk> {
        self.need(Permission::Read)?;
        self.engine.measure_disk().await
    }
}

impl Session {
    /// Replaces what was set for that job, or for all.
    pub async fn set_retention(&self, job: Option<JobId>, retention: Retention) -> Result<()> {
        let deed = Deed::admin("retention.set", self.subject_of(job, retention).await?).with(retention);
        self.does(deed, Set(job, retention)).await.inspect(|()| self.engine.0.signals.retention.notify_one())
    }

    async fn subject_of(&self, job: Option<JobId>, retention: Retention) -> Result<String> {
        self.need(Permission::Admin)?;
        retention.check()?;
        match job {
            Some(_) if retention.audit.is_some() => Err(Error::invalid("audit: the audit log is one for all jobs.")),
            Some(job) => Ok(self.job(job).await?.name),
            None => Ok("All jobs".into()),
        }
    }
}

struct Set(Option<JobId>, Retention);

#[async_trait]
impl Write for Set {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.pages_changed();
        retention::set(ledger.tx(), self.0, self.1).await
    }
}
