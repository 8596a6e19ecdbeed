//! Listens to each connection, and stores how the sources are doing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use model::run::Run;
use model::traffic::{LinkCheck, Traffic};
use model::watched::WatchedUpdate;
use model::{Result, RunId, Timestamp};
use sources::{Connection, Sink};
use tokio_util::task::AbortOnDropHandle;

use crate::Engine;

const STORE_EVERY: Duration = Duration::from_secs(1);
const MOST_OPEN_RUNS: usize = 20_000;

impl Engine {
    pub async fn run_sources(self) {
        let listen = |connection: &Arc<dyn Connection>| {
            let sink = Arc::new(Inlet {
                engine: self.clone(),
                connection: connection.clone(),
                is_down: AtomicBool::new(false),
            });
            AbortOnDropHandle::new(tokio::spawn(async move {
                // A fault of ours on some odd event must not stop the source.
                loop {
                    let sink_of_task = sink.clone();
                    let task = tokio::spawn(async move { sink_of_task.connection.watch(&*sink_of_task).await });
                    if let Err(fault) = AbortOnDropHandle::new(task).await {
                        sink.note(Traffic::error(&format!("Runboard hit a fault of its own: {fault}"), sink.now()));
                    }
                    tokio::time::sleep(STORE_EVERY).await;
                }
            }))
        };
        let _listeners: Vec<_> = self.0.connections.iter().map(listen).collect();
        loop {
            tokio::time::sleep(STORE_EVERY).await;
            // The writer logs a failure, and the counts are kept for the next try.
            _ = self.tick_traffic().await;
        }
    }
}

struct Inlet {
    engine: Engine,
    connection: Arc<dyn Connection>,
    is_down: AtomicBool,
}

#[async_trait]
impl Sink for Inlet {
    fn now(&self) -> Timestamp {
        self.engine.now()
    }

    async fn store(&self, updates: Vec<WatchedUpdate>) {
        if updates.is_empty() {
            return;
        }
        if let Err(error) = self.engine.merge_patiently(updates).await {
            self.note(Traffic::refusal(&error.to_string(), self.now()));
        }
    }

    async fn open_runs(&self, queues: &[String]) -> Result<Vec<Run>> {
        let (conn, source) = (&mut self.engine.0.db.read().await?, self.connection.source());
        store::watched::open_runs(conn, source, self.connection.name(), queues, MOST_OPEN_RUNS).await
    }

    async fn attempts(&self, runs: &[RunId]) -> Result<Vec<(RunId, i64)>> {
        store::watched::attempts(&mut self.engine.0.db.read().await?, runs).await
    }

    fn note(&self, traffic: Traffic) {
        let (kind, name) = (self.connection.kind(), self.connection.name());
        match traffic
            .link
            .as_ref()
            .filter(|link| self.is_down.swap(link.problem.is_some(), Ordering::Relaxed) != link.problem.is_some())
        {
            Some(LinkCheck { problem: Some(why), .. }) => {
                tracing::warn!("The {kind} source \"{name}\" is out of reach. {why}")
            }
            Some(_) => tracing::info!("The {kind} source \"{name}\" is connected again."),
            None => {}
        }
        self.engine.note(kind, name, traffic);
    }
}
