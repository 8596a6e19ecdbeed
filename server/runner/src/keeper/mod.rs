//! Keepers: small helper processes, each the parent of one step's shell at a time.
//!
//! On Linux a keeper is a subreaper, so whatever the step starts stays below it, even after `setsid` or a double
//! fork. It reports an ending only when none of those processes is left, and it stops them if the agent dies.

mod pool;
mod process;
mod tree;

use std::path::PathBuf;

use model::Outcome;
pub(crate) use pool::Keepers;
pub use process::serve;
use serde::{Deserialize, Serialize};
pub(crate) use tree::kill_strays;
pub use tree::stop_descendants;

/// The program must call [`serve`] when this is its first argument.
pub const ARGUMENT: &str = "keep-steps";
/// Names a file in the run's folder, which also marks a process as that run's.
pub(crate) const INPUT_VARIABLE: &str = "RUNBOARD_INPUT";

/// Sent as a little-endian `u32` length and JSON. A start carries the step's stdout and stderr with it.
#[derive(Serialize, Deserialize)]
enum Request<C> {
    Start(C),
    Stop,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Command {
    pub script: String,
    pub env: Vec<(String, String)>,
    pub directory: PathBuf,
    pub grace_ms: u64,
}

/// Sent as one line of JSON.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ending {
    pub exit: Exit,
    /// Some processes outlived the shell and had to be stopped.
    pub left_running: bool,
    pub usage: Option<Usage>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Usage {
    pub cpu_ms: i64,
    /// Of the largest process.
    pub peak_bytes: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    NotStarted(String),
}

impl Exit {
    /// As a shell gives it in `$?`.
    pub fn code(&self) -> Option<i64> {
        match *self {
            Self::Code(code) => Some(code.into()),
            Self::Signal(signal) => Some(128 + i64::from(signal)),
            Self::NotStarted(_) => None,
        }
    }

    pub fn failure(&self) -> Option<(Outcome, String)> {
        Some(match self {
            Self::Code(0) => return None,
            // The shell's codes for a command that cannot be found or executed.
            Self::Code(code @ (126 | 127)) => (Outcome::Connector, format!("Exited with code {code}.")),
            Self::Code(code) => (Outcome::Error, format!("Exited with code {code}.")),
            Self::Signal(signal) => {
                let name = signal_hook::low_level::signal_name(*signal)
                    .map_or_else(|| format!("signal {signal}"), str::to_owned);
                (Outcome::Error, format!("Killed by {name}."))
            }
            Self::NotStarted(why) => (Outcome::Connector, format!("Could not start: {why}")),
        })
    }
}
