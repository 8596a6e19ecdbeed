mod api;
mod commands;
mod web;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{access, agent, check, client, demo, exec, migrate, next, serve, try_job};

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
    Token(access::Token),
    /// Print the JSON Schema of job files, for editors
    Schema,
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let result = if std::env::args_os().nth(1).is_some_and(|first| first == runner::keeper::ARGUMENT) {
        runner::keeper::serve().map(|()| ExitCode::SUCCESS).map_err(Into::into)
    } else {
        match Cli::parse().command {
            Command::Serve(command) => command.run(),
            Command::Demo(command) => command.run(),
            Command::Agent(command) => command.run(),
            Command::Apply(command) => command.run(),
            Command::Migrate(command) => command.run(),
            Command::OfClusters(command) => command.run(),
            Command::OfIncidents(command) => command.run(),
            Command::Bulk(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Next(command) => command.run(),
            Command::Exec(command) => command.run(),
            Command::Flush(command) => command.run(),
            Command::Link(command) => command.run(),
            Command::Token(command) => command.run(),
            Command::Run(command) => command.run(),
            Command::OfJobs(command) => command.run(),
            Command::OfRuns(command) => command.run(),
            Command::OfSources(command) => command.run(),
            Command::Import(command) => command.run(),
            Command::Sql(command) => command.run(),
            Command::Schema => print(engine::job_file::SCHEMA.as_bytes()),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "runboard", &mut script);
                print(&script)
            }
        }
    };
    result.unwrap_or_else(|error| {
        eprintln!("runboard: {error:#}");
        ExitCode::FAILURE
    })
}

fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    client::print::line(String::from_utf8_lossy(text).trim_end());
    Ok(ExitCode::SUCCESS)
}
