//! The log of a server or an agent, on standard error.

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// An object on each line
    Json,
}

#[derive(clap::Args)]
pub struct Logging {
    /// How the log is written
    #[arg(long, env = "RUNBOARD_LOG_FORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    log_format: Format,
    /// error, warn, info, or debug, which adds a line for each request
    #[arg(long, env = "RUNBOARD_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

impl Logging {
    pub fn start(&self) {
        // Libraries may log addresses with secrets in them. A connection says for itself what is wrong with its broker.
        let libraries =
            Targets::new().with_default(self.log_level.min(LevelFilter::INFO)).with_target("lapin", LevelFilter::OFF);
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines).with(libraries.with_target("runboard", self.log_level)).init();
    }
}
