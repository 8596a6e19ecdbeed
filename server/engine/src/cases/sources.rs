//! How each source is doing. Its counts are gathered in memory and stored every second or so.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use model::areas::{RestartPlan, Sources};
use model::import::Import;
use model::job::Job;
use model::time::DAY;
use model::traffic::{SourceStatus, Traffic};
use model::{JobId, Result, RunId};
use parking_lot::Mutex;
use sources::Connection;

use crate::planning::expected;
use crate::writer::{Ledger, Write};
use crate::{Engine, Session};
use model::access::Permission;

type BySource = BTreeMap<(String, String), Traffic>;

#[derive(Default)]
pub(crate) struct Unstored(Mutex<BySource>);

fn add_all(totals: &mut BySource, later: BySource) {
    later.into_iter().for_each(|(source, traffic)| totals.entry(source).or_default().add(traffic));
}

impl Engine {
    pub(crate) fn note(&self, kind: &str, name: &str, traffic: Traffic) {
        self.0.traffic.0.lock().entry((kind.to_owned(), name.to_owned())).or_default().add(traffic);
    }

    pub async fn tick_traffic(&self) -> Result<()> {
        let unstored = std::mem::take(&mut *self.0.traffic.0.lock());
        if unstored.is_empty() {
            return Ok(());
        }
        self.write(Store(unstored.clone())).await.inspect_err(|_| {
            let mut traffic = self.0.traffic.0.lock();
            let later = std::mem::replace(&mut *traffic, unstored);
            add_all(&mut traffic, later);
        })
    }

    pub(crate) fn connection_of(&self, job: &Job) -> Option<&Arc<dyn Connection>> {
        self.0
            .connections
            .iter()
            .find(|connection| connection.source() == job.source && connection.name() == job.namespace)
    }

    /// Fills in what is not stored with a watched job.
    pub(crate) fn look_up(&self, job: &mut Job) {
        job.is_connected = self.connection_of(job).is_some();
        expected::catch_up(job);
    }
}

#[async_trait]
impl Sources for Session {
    async fn sources(&self) -> Result<Vec<SourceStatus>> {
        let mut all: BySource = store::sources::all(&mut self.read().await?).await?.into_iter().collect();
        add_all(&mut all, self.engine.0.traffic.0.lock().clone());
        for connection in &self.engine.0.connections {
            all.entry((connection.kind().into(), connection.name().into())).or_default();
        }
        let mut listed = Vec::new();
        for word in sources::KINDS.iter().map(|kind| kind.guide.word) {
            let status = |name, traffic| SourceStatus::new(word.into(), name, traffic, self.now());
            let used = Vec::from_iter(all.extract_if(.., |(kind, _), _| kind == word));
            listed.extend(used.is_empty().then(|| status(String::new(), Traffic::default())));
            listed.extend(used.into_iter().map(|((_, name), traffic)| status(name, traffic)));
        }
        Ok(listed)
    }

    async fn ping_key(&self) -> Result<String> {
        self.need(Permission::Report)?;
        let stored = store::sources::ping_key(&mut self.engine.0.db.read().await?).await?;
        match stored {
            Some(key) => Ok(key),
            None => self.engine.write(super::pings::Key { renew: false }).await,
        }
    }

    async fn ping_id(&self, job: JobId) -> Result<Option<String>> {
        Ok(store::watched::id_of_check(&mut self.read().await?, job)
            .await?
            .filter(|_| self.rights.has(Permission::Report)))
    }

    fn about_cancel(&self, job: &Job) -> Option<&'static str> {
        self.engine.connection_of(job).map(|connection| connection.about_cancel())
    }

    async fn restart_plan(&self, run: RunId) -> Result<RestartPlan> {
        self.plan_outside_restart(run).await
    }

    fn import(&self, id: &str) -> Result<Import> {
        self.need(Permission::Admin)?;
        self.engine.0.imports.get(id)
    }
}

struct Store(BySource);

#[async_trait]
impl Write for Store {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let mut all: BySource = store::sources::all(ledger.tx()).await?.into_iter().collect();
        add_all(&mut all, self.0.clone());
        for (source, traffic) in &all {
            let is_abandoned = traffic.link.as_ref().is_some_and(|link| ledger.now.since(link.at) > DAY);
            if is_abandoned || self.0.contains_key(source) {
                store::sources::set(ledger.tx(), source, (!is_abandoned).then_some(traffic)).await?;
            }
        }
        ledger.pages_changed();
        Ok(())
    }
}
