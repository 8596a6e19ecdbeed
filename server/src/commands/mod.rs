//! The command line, a module for each command.

pub mod access;
pub mod check;
pub mod client;
pub mod demo;
pub mod exec;
pub mod next;
pub mod serve;
mod storage;
pub mod try_job;

use std::process::ExitCode;

type Exit = anyhow::Result<ExitCode>;

fn block_on(work: impl Future<Output = anyhow::Result<()>>) -> Exit {
    tokio::runtime::Runtime::new()?.block_on(work).map(|()| ExitCode::SUCCESS)
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
