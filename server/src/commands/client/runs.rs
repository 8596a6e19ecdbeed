//! Commands about runs.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use model::compare::Comparison;
use model::snapshot::Json;
use model::typed::{parse_time, parse_time_ahead};
use model::{RunId, Status};
use reqwest::Method;

use super::{Api, Options, input, print};
use crate::api::history::RunList;
use crate::api::logs::LinePage;
use crate::api::runs::{RunView, RunWithSteps};
use crate::api::triggers::{Again, DebugInput, NewRun, Range};
use crate::commands::Exit;

const SHORTEST_POLL: Duration = Duration::from_millis(10);
const LONGEST_POLL: Duration = Duration::from_millis(500);

#[derive(clap::Subcommand)]
pub enum Command {
    /// List runs, newest first
    Runs {
        /// Filters as the API takes them, such as job=orders status=failed from=2027-01-02 error=refused
        #[arg(value_name = "KEY=VALUE")]
        filters: Vec<String>,
        #[arg(long, env = "RUNBOARD_JOB")]
        job: Option<String>,
        /// Statuses, separated by commas
        #[arg(long, env = "RUNBOARD_STATUS")]
        status: Option<String>,
        #[arg(long, short = 'n', env = "RUNBOARD_LIMIT", default_value_t = 20)]
        limit: usize,
        #[command(flatten)]
        options: Options,
    },
    /// Show a run and its steps
    Show(OneRun),
    /// Show what differs from the job's last good run
    Compare {
        #[command(flatten)]
        run: OneRun,
        /// Another run to compare with
        #[arg(long, value_name = "ID")]
        with: Option<String>,
    },
    /// Print a run's log
    #[command(visible_alias = "logs")]
    Log {
        #[command(flatten)]
        run: OneRun,
        /// Go on until the run ends
        #[arg(long, short, env = "RUNBOARD_FOLLOW")]
        follow: bool,
        /// Only these levels, separated by commas
        #[arg(long, env = "RUNBOARD_LEVEL", default_value = "")]
        level: String,
        /// Only this step, and those within it
        #[arg(long, value_name = "STEP", default_value = "")]
        step: String,
    },
    /// Run a job on the server
    Trigger {
        job: String,
        /// JSON, or @FILE, or - for standard input
        #[arg(long, value_parser = input)]
        input: Option<Json>,
        /// A time, or a duration from now
        #[arg(long, env = "RUNBOARD_AT", value_name = "TIME")]
        at: Option<String>,
        /// A repeat with the same key makes no second run
        #[arg(long, env = "RUNBOARD_KEY")]
        key: Option<String>,
        #[command(flatten)]
        then: Then,
    },
    /// Run again, in order, each of a job's past windows that overlaps a range
    Backfill {
        job: String,
        #[arg(long, env = "RUNBOARD_FROM", value_name = "TIME")]
        from: String,
        /// A date alone takes in its whole day
        #[arg(long, env = "RUNBOARD_TO", value_name = "TIME")]
        to: String,
        #[command(flatten)]
        options: Options,
    },
    /// Run a run again, with the same window
    Restart {
        id: RunId,
        /// Reuse the steps that finished
        #[arg(long, env = "RUNBOARD_FROM_FAILED_STEP", conflicts_with = "input")]
        from_failed_step: bool,
        /// Another input: JSON, or @FILE, or - for standard input
        #[arg(long, value_parser = input)]
        input: Option<Json>,
        #[command(flatten)]
        then: Then,
    },
    /// Execute one step of a run again. It really executes
    Debug {
        id: RunId,
        step: String,
        /// In place of its recorded input: JSON with input, steps and item, or @FILE
        #[arg(long, value_parser = input)]
        input: Option<Json>,
        #[command(flatten)]
        then: Then,
    },
    /// Cancel a run
    Cancel {
        #[command(flatten)]
        run: OneRun,
        /// Free its slot at once, although its work may still be alive
        #[arg(long)]
        and_continue: bool,
    },
    /// Hold a scheduled or queued run
    Park(OneRun),
    /// Let a parked run go on
    Unpark(OneRun),
}

#[derive(clap::Args)]
pub struct OneRun {
    id: RunId,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct Then {
    /// Wait until the run ends, and exit with 1 if it failed
    #[arg(long, short, env = "RUNBOARD_WAIT")]
    wait: bool,
    /// Wait, and print its log meanwhile
    #[arg(long, short, env = "RUNBOARD_FOLLOW")]
    follow: bool,
    #[command(flatten)]
    options: Options,
}

impl Command {
    pub fn run(self) -> Exit {
        match self {
            Self::Runs { filters, job, status, limit, options } => {
                let mut query = super::pairs(&filters)?;
                query.extend(
                    [("job", &job), ("status", &status)]
                        .into_iter()
                        .filter_map(|(key, value)| Some((key, value.as_deref()?))),
                );
                list(&options.open()?, &query, limit)
            }
            Self::Show(OneRun { id, options }) => {
                let api = options.open()?;
                api.show(&api.get::<RunWithSteps>(&["runs", &id.to_string()], &[])?, print::run)
            }
            Self::Compare { run: OneRun { id, options }, with } => {
                let (api, query) = (options.open()?, with.as_deref().map(|id| ("with", id)));
                api.show(
                    &api.get::<Comparison>(&["runs", &id.to_string(), "compare"], query.as_slice())?,
                    |comparison, _| print::comparison(comparison),
                )
            }
            Self::Log { run, follow, level, step } => {
                let api = run.options.open()?;
                let found = watch(&api, run.id, Some(&[("level", &level), ("step", &step)]), follow)?;
                if found.log_expired {
                    eprintln!("Expired: this run ended longer ago than logs are kept.");
                } else if found.run.started_at.is_none() && found.run.outcome.is_none() {
                    eprintln!("Run {} has not begun. With --follow, this waits for it.", run.id);
                }
                Ok(ExitCode::SUCCESS)
            }
            Self::Trigger { job, input, at, key, then } => {
                let at = at.map(|at| parse_time_ahead(&at, &then.options.zone, runner::now())).transpose()?;
                then.start(&["jobs", &job, "runs"], &NewRun { input, at, idempotency_key: key })
            }
            Self::Backfill { job, from, to, options } => {
                let range =
                    Range { from: parse_time(&from, &options.zone, false)?, to: parse_time(&to, &options.zone, true)? };
                Then { wait: false, follow: false, options }.start(&["jobs", &job, "backfill"], &range)
            }
            Self::Restart { id, from_failed_step, input, then } => {
                then.start(&["runs", &id.to_string(), "restart"], &Again { from_failed_step, input })
            }
            Self::Debug { id, step, input, then } => {
                then.start(&["runs", &id.to_string(), "steps", &step, "debug"], &DebugInput { input })
            }
            Self::Cancel { run, and_continue } => run.act(if and_continue { "cancel-and-continue" } else { "cancel" }),
            Self::Park(run) => run.act("park"),
            Self::Unpark(run) => run.act("unpark"),
        }
    }
}

fn list(api: &Api, filters: &[(&str, &str)], limit: usize) -> Exit {
    let (mut runs, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(from) = cursor.filter(|_| runs.len() < limit) {
        let wanted = (limit - runs.len()).min(model::history::MAX_PAGE_RUNS).to_string();
        let own = [("limit", wanted.as_str()), ("cursor", &from), ("zone", model::time::Zone::name(&api.options.zone))];
        let page: RunList = api.get(&["runs"], &[filters, &own].concat())?;
        runs.extend(page.items);
        cursor = page.next;
    }
    if runs.is_empty() {
        api.check_jobs_exist(filters)?;
    }
    api.show(&runs, |runs, zone| print::runs(runs, zone))
}

fn one_line(run: &RunView, _: &engine::calendar::Zone) -> String {
    format!("Run {} of {} is {}.", run.id, run.job, print::state(run))
}

impl OneRun {
    fn act(self, action: &str) -> Exit {
        let api = self.options.open()?;
        api.show(&api.call(Method::POST, &["runs", &self.id.to_string(), action], &())?, one_line)
    }
}

impl Then {
    fn start(self, path: &[&str], body: &impl serde::Serialize) -> Exit {
        let api = self.options.open()?;
        let started: RunView = api.call(Method::POST, path, body)?;
        if started.external_id.is_some() && started.restart_of.is_none_or(|original| original.to_string() != path[1]) {
            anyhow::ensure!(
                !self.wait && !self.follow,
                "the restart was asked for, but its run is not known until it reports, so it cannot be waited for"
            );
            return api.show(&started, |_, _| "The restart was asked for. Its run shows once it reports.".into());
        } else if !self.wait && !self.follow {
            return api.show(&started, one_line);
        }
        eprintln!("{}", one_line(&started, &api.options.zone));
        let ended = watch(&api, started.id, self.follow.then_some(&[]), true)?;
        api.print(&ended, print::run)?;
        Ok(ExitCode::from(u8::from(ended.run.status == Status::Failed)))
    }
}

/// Prints the log, if there is a filter for it, and gives the run.
fn watch(api: &Api, id: RunId, log: Option<&[(&str, &str)]>, until_ended: bool) -> Result<RunWithSteps> {
    let (id, mut read_to, mut pause) = (id.to_string(), 0, SHORTEST_POLL);
    loop {
        // The run first: once it has ended, the log that is read after it is whole.
        let run: RunWithSteps = api.get(&["runs", &id], &[])?;
        while let Some(filter) = log {
            let page: LinePage = api.get(
                &["runs", &id, "log"],
                &[filter, &[("cursor", &read_to.to_string()), ("limit", "2000")]].concat(),
            )?;
            let text = |line| {
                if api.options.json {
                    serde_json::to_string(line).expect("a line is plain data")
                } else {
                    print::log_line(line, &api.options.zone)
                }
            };
            if !page.items.is_empty() {
                print::line(&page.items.iter().map(text).collect::<Vec<_>>().join("\n"));
            }
            read_to = page.read_to;
            if page.next.is_none() {
                break;
            }
        }
        if run.run.outcome.is_some() || !until_ended {
            return Ok(run);
        }
        std::thread::sleep(pause);
        pause = (pause * 2).min(LONGEST_POLL);
    }
}
