// For the types of views, as in the crate `app`.
#![recursion_limit = "512"]

mod api;
mod commands;
mod web;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::{access, agent, backup, check, client, config, demo, exec, migrate, next, serve, try_job};

static VERSION: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
    format!("{} (time zone rules {})", env!("CARGO_PKG_VERSION"), engine::calendar::zone_rules())
});

/// The control room for background jobs.
#[derive(Parser)]
#[command(name = "runboard", version = VERSION.as_str())]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start the dashboard, the API and the job runner
    Serve(serve::Serve),
    /// Start with example jobs that really run, over a month of generated history
    Demo(demo::Demo),
    /// Run a cluster's work for a server elsewhere
    Agent(agent::Agent),
    /// Send a folder of job files to a server, after showing what changes
    Apply(client::apply::Apply),
    /// Move a SQLite install to PostgreSQL
    Migrate(migrate::Migrate),
    /// Check job files
    Check(check::Check),
    /// Try a job file in the terminal, with no server
    Run(try_job::TryJob),
    /// Print the coming times of a cron schedule
    Next(next::Next),
    #[command(flatten)]
    OfJobs(client::jobs::Command),
    #[command(flatten)]
    OfRuns(client::runs::Command),
    #[command(flatten)]
    OfIncidents(client::incidents::Command),
    /// Restart, cancel, park or unpark all runs that match a filter
    #[command(subcommand)]
    Bulk(client::bulk::Command),
    #[command(flatten)]
    OfClusters(client::clusters::Command),
    #[command(flatten)]
    OfSources(client::sources::Command),
    /// Bring in a crontab, or another system's history
    #[command(subcommand)]
    Import(client::import::Command),
    /// Query task_executions, runs and jobs
    Sql(client::sql::Sql),
    /// Run a command here, and report it to a server
    Exec(exec::Exec),
    /// Send the reports that `exec` could not
    Flush(exec::Flush),
    /// Print a link that signs you in, once
    Link(access::Link),
    /// Create, list and revoke API tokens
    #[command(subcommand)]
    Token(access::Token),
    /// Add, change and remove the people who may sign in
    #[command(subcommand)]
    User(access::User),
    /// Copy the database while it is in use
    Backup(backup::Backup),
    /// Show or change how long history is kept
    Retention(client::retention::Retention),
    /// Print the JSON Schema of job files, for editors
    Schema,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let result = if std::env::args_os().nth(1).is_some_and(|first| first == runner::keeper::ARGUMENT) {
        runner::keeper::serve().map(|()| ExitCode::SUCCESS).map_err(Into::into)
    } else {
        config::apply(Cli::command()).and_then(|cli| Cli::from_arg_matches(&cli.get_matches())?.command.run())
    };
    result.unwrap_or_else(|error| {
        eprintln!("runboard: {error:#}");
        ExitCode::FAILURE
    })
}

impl Command {
    fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(command) => command.run(),
            Self::Demo(command) => command.run(),
            Self::Agent(command) => command.run(),
            Self::Apply(command) => command.run(),
            Self::Migrate(command) => command.run(),
            Self::OfClusters(command) => command.run(),
            Self::OfIncidents(command) => command.run(),
            Self::Bulk(command) => command.run(),
            Self::User(command) => command.run(),
            Self::Backup(command) => command.run(),
            Self::Retention(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Next(command) => command.run(),
            Self::Exec(command) => command.run(),
            Self::Flush(command) => command.run(),
            Self::Link(command) => command.run(),
            Self::Token(command) => command.run(),
            Self::Run(command) => command.run(),
            Self::OfJobs(command) => command.run(),
            Self::OfRuns(command) => command.run(),
            Self::OfSources(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Sql(command) => command.run(),
            Self::Schema => print(&serde_json::to_vec_pretty(&engine::job_file::schema())?),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "runboard", &mut script);
                print(&script)
            }
        }
    }
}

fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    client::print::line(String::from_utf8_lossy(text).trim_end());
    Ok(ExitCode::SUCCESS)
}
