//! The command line, a module for each command.

pub mod access;
pub mod agent;
pub mod backup;
pub mod check;
pub mod client;
pub mod config;
mod connections;
mod data_folder;
pub mod demo;
pub mod exec;
mod logging;
pub mod migrate;
pub mod next;
pub mod serve;
mod single_sign_on;
mod storage;
pub mod try_job;

use std::process::ExitCode;

use tokio::signal::unix::{Signal, SignalKind, signal};

type Exit = anyhow::Result<ExitCode>;

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> Exit {
    tokio::runtime::Runtime::new()?.block_on(work).map(|()| ExitCode::SUCCESS)
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// SIGINT and SIGTERM.
struct StopSignals([Signal; 2]);

impl StopSignals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

fn slots(text: &str) -> Result<usize, String> {
    let count = model::typed::parse_count(text).map_err(|error| error.to_string())?;
    (0..=model::queue::MAX_LIMIT).contains(&count).then_some(count as usize).ok_or("expected at most 100,000".into())
}
