//! Clusters and their agents; stopping, draining and starting them.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use model::cluster::{Agent, Cluster, ClusterAction, ClusterState, Halt};
use model::job::Job;
use model::{Error, Result, Timestamp};
use store::{Conn, clusters};

use crate::Session;
use crate::access::Deed;
use crate::writer::{Ledger, Write};

impl Session {
    pub async fn act_on_cluster(&self, name: &str, action: ClusterAction) -> Result<Cluster> {
        self.does(
            Deed::operate(format!("cluster.{action}"), name),
            Act { name: name.to_owned(), action, who: self.who.clone() },
        )
        .await
    }

    /// Fills in what is not stored with jobs, such as that their cluster takes no work.
    pub(super) async fn look_up(&self, conn: &mut Conn, mut job: Job) -> Result<Job> {
        self.engine.look_up(&mut job);
        Ok(Job { is_stranded: Stranded::read(conn, self.engine.live_since()).await?.has(&job), ..job })
    }
}

/// The own jobs whose cluster is stopped or has no live agent.
#[derive(Default, PartialEq)]
pub(super) struct Stranded {
    served: BTreeSet<String>,
}

impl Stranded {
    pub async fn read(conn: &mut Conn, live_since: Timestamp) -> Result<Self> {
        let (agents, halts) = (clusters::working(conn, live_since).await?, clusters::halts(conn).await?);
        Ok(Self { served: agents.into_keys().filter(|cluster| !halts.contains_key(cluster)).collect() })
    }

    pub fn has(&self, job: &Job) -> bool {
        job.own.as_ref().is_some_and(|own| !own.retired && !self.served.contains(&own.cluster))
    }
}

pub(super) async fn all(conn: &mut Conn, live_since: Timestamp) -> Result<Vec<Cluster>> {
    let (mut halts, mut found) = (clusters::halts(conn).await?, BTreeMap::<String, (Vec<Agent>, [i64; 3])>::new());
    found.extend(halts.keys().map(|name| (name.clone(), Default::default())));
    found.extend(clusters::loads(conn).await?.into_iter().map(|(name, load)| (name, (Vec::new(), load))));
    for (cluster, agent) in clusters::agents(conn, live_since).await? {
        found.entry(cluster).or_default().0.push(agent);
    }
    let cluster = |(name, (agents, [jobs, running, queued])): (String, (Vec<Agent>, [i64; 3]))| {
        let halt = halts.remove(&name);
        Cluster {
            state: ClusterState::of(halt.as_ref(), &agents, running),
            name,
            watched: false,
            halt,
            jobs,
            running,
            queued,
            agents,
        }
    };
    Ok(found.into_iter().map(cluster).collect())
}

struct Act {
    name: String,
    action: ClusterAction,
    who: String,
}

#[async_trait]
impl Write for Act {
    type Output = Cluster;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Cluster> {
        let (now, since) = (ledger.now, ledger.lease.live_since(ledger.now));
        let cluster = all(ledger.flushed().await?, since).await?.into_iter().find(|cluster| cluster.name == self.name);
        let cluster = cluster.ok_or_else(|| {
            Error::NotFound(format!("There is no cluster named \"{}\".", model::text::shorten(&self.name, 80)))
        })?;
        let halt = (self.action != ClusterAction::Start).then(|| Halt {
            action: self.action,
            by: self.who.clone(),
            since: now,
        });
        clusters::set_halt(ledger.tx(), &self.name, halt.as_ref()).await?;
        if self.action == ClusterAction::Stop {
            // On each run, so that an agent which hears of it only after the next start still obeys.
            let running = store::dispatch::in_progress(ledger.tx()).await?.into_iter().map(|(run, _)| run);
            for run in running.filter(|run| run.cluster.as_ref() == Some(&self.name)) {
                ledger.change(run, |run| run.halted_by = Some(self.who.clone()));
            }
        }
        ledger.orders_changed();
        Ok(Cluster { state: ClusterState::of(halt.as_ref(), &cluster.agents, cluster.running), halt, ..cluster })
    }
}
