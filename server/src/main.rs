mod api;
mod commands;
mod web;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use commands::{access, check, demo, exec, next, serve};

/// The control room for background jobs.
#[derive(Parser)]
#[command(name = "runboard", version)]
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
    /// Check job files
    Check(check::Check),
    /// Print the coming times of a cron schedule
    Next(next::Next),
    /// Run a command here, and report it to a server
    Exec(exec::Exec),
    /// Send the reports that `exec` could not
    Flush(exec::Flush),
    /// Print a link that signs you in, once
    Link(access::Link),
    /// Create, list and revoke API tokens
    Token(access::Token),
}

fn main() -> ExitCode {
    let result = if std::env::args_os().nth(1).is_some_and(|first| first == runner::keeper::ARGUMENT) {
        runner::keeper::serve().map(|()| ExitCode::SUCCESS).map_err(Into::into)
    } else {
        match Cli::parse().command {
            Command::Serve(command) => command.run(),
            Command::Demo(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Next(command) => command.run(),
            Command::Exec(command) => command.run(),
            Command::Flush(command) => command.run(),
            Command::Link(command) => command.run(),
            Command::Token(command) => command.run(),
        }
    };
    result.unwrap_or_else(|error| {
        eprintln!("runboard: {error:#}");
        ExitCode::FAILURE
    })
}
