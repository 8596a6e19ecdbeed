//! The figures that a monitoring system scrapes.

use std::sync::Arc;

use model::areas::{Administration, History, Incidents, Jobs, Monitor};
use model::cluster::Cluster;
use model::filter::RunFilter;
use model::history::Tally;
use model::job::Listed;
use model::queue::QueueLoad;
use model::retention::Disk;
use model::run::RunKind;
use model::{Result, State, Status};

use crate::Session;

pub struct Figures {
    pub ended: Vec<(State, i64)>,
    pub open: Tally,
    pub jobs: Arc<Vec<Listed>>,
    pub queues: Vec<QueueLoad>,
    pub clusters: Vec<Cluster>,
    pub unseen_incidents: i64,
    pub waiting_alerts: i64,
    pub disk: Disk,
}

impl Session {
    pub async fn figures(&self) -> Result<Figures> {
        let open =
            RunFilter { statuses: Status::ALL[..4].to_vec(), also: vec![RunKind::Child], ..RunFilter::default() };
        let ended = store::rollups::ever_ended(&mut self.read().await?).await?;
        let waiting_alerts = store::alerts::waiting(&mut self.read().await?).await?;
        Ok(Figures {
            ended,
            open: self.tally(&open).await?,
            jobs: self.jobs().await?,
            queues: self.queues().await?,
            clusters: self.clusters().await?,
            unseen_incidents: self.unseen_incidents().await?,
            waiting_alerts,
            disk: self.disk().await?,
        })
    }
}
