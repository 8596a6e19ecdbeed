//! `runboard exec`: runs a command as if Runboard were not there, and reports it. Reporting never stops the
//! command or delays its start, and adds to cron's mail only a token that needs mending.

mod cancel;
mod child;
mod reporter;
mod spool;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use model::text::counted;
use runner::keeper::Exit;

use self::cancel::Lookout;
use self::reporter::Reporter;
use self::spool::{BadToken, Spool};

#[derive(clap::Args)]
pub struct Exec {
    /// The job's name in Runboard
    #[arg(long, env = "RUNBOARD_JOB", value_name = "NAME", value_parser = job_name)]
    job: String,
    #[command(flatten)]
    destination: Destination,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct Flush {
    #[command(flatten)]
    destination: Destination,
}

#[derive(clap::Args)]
struct Destination {
    #[command(flatten)]
    server: super::client::Server,
    /// Folder for reports that wait to be sent [default: one for each server, under ~/.local/state/runboard]
    #[arg(long, env = "RUNBOARD_SPOOL", value_name = "DIR")]
    spool: Option<PathBuf>,
}

fn job_name(name: &str) -> model::Result<String> {
    model::report::check_name("it", name).map(|()| name.to_owned())
}

impl Exec {
    pub fn run(self) -> super::Exit {
        // Only the program's name: its arguments may hold secrets.
        let step = Path::new(&self.command[0]).file_name().and_then(|name| job_name(&name.to_string_lossy()).ok());
        let server = self.destination.server.clone();
        let reporter = Reporter::start(self.job, step.unwrap_or("command".into()), Spool::new(self.destination));
        let first = reporter.first_report();
        let (id, lookout) = (first.external_id.clone(), Lookout::start(server, first));
        let exit = child::run(&self.command, &id, &reporter.observer())?;
        let was_cancelled = lookout.end();
        if let Err(error) = reporter.finish(&exit, was_cancelled)
            && (error.is::<BadToken>() || std::io::stderr().is_terminal())
        {
            eprintln!("runboard: the report waits for the next `runboard exec` or `runboard flush`: {error:#}");
        }
        if let Exit::Signal(signal) = exit {
            // Dying of the same signal is how a shell or systemd learns of it. The command has dumped its own core.
            _ = rustix::process::setrlimit(
                rustix::process::Resource::Core,
                rustix::process::Rlimit { current: Some(0), maximum: Some(0) },
            );
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        Ok(ExitCode::from(exit.code().unwrap_or(127) as u8))
    }
}

impl Flush {
    pub fn run(self) -> super::Exit {
        println!("Sent {}.", counted(Spool::new(self.destination).send()? as i64, "report"));
        Ok(ExitCode::SUCCESS)
    }
}
