//! What Runboard knows about jobs and runs. Nothing here does I/O or reads a clock.

#[macro_use]
mod words;

pub mod access;
pub mod action;
pub mod agent;
pub mod alert;
pub mod apply;
pub mod areas;
pub mod bulk;
pub mod cluster;
pub mod compare;
pub mod definition;
pub mod error;
pub mod execution;
pub mod filter;
pub mod history;
pub mod hold;
pub mod ids;
pub mod import;
pub mod incident;
pub mod job;
pub mod log;
pub mod monitor;
pub mod plan;
pub mod query;
pub mod queue;
pub mod report;
pub mod retention;
pub mod run;
pub mod snapshot;
pub mod source;
pub mod stage;
pub mod state;
pub mod stats;
pub mod step;
pub mod summary;
pub mod text;
pub mod time;
pub mod traffic;
pub mod typed;
pub mod usual;
pub mod watch;
pub mod watched;

pub use error::{Error, Result};
pub use ids::{JobId, RunId};
pub use state::{Outcome, State, Status};
pub use time::Timestamp;

/// Some firewalls refuse a request that names none.
pub const USER_AGENT: &str = concat!("runboard/", env!("CARGO_PKG_VERSION"));
