//! Commands about jobs and queues.

use std::collections::HashMap;

use anyhow::ensure;
use engine::calendar::Zone;
use model::text::{duration, grouped, rough_duration, shorten};
use model::typed::parse_time_ahead;
use reqwest::Method;

use super::{Options, print};
use crate::api::Page;
use crate::api::holds::{NewHold, Unparking};
use crate::api::jobs::JobView;
use crate::api::queues::{QueueSettings, QueueView};
use crate::api::triggers::Webhook;
use crate::commands::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List jobs, problems first
    Jobs(Options),
    /// Make no new runs of a job; or park them, or hold their writes
    Pause {
        #[command(flatten)]
        hold: Hold,
        #[arg(long, env = "RUNBOARD_REASON")]
        reason: Option<String>,
        /// When it ends by itself: a time, or a duration such as 2h
        #[arg(long, env = "RUNBOARD_UNTIL", value_name = "TIME")]
        until: Option<String>,
    },
    /// Undo a pause
    Resume {
        #[command(flatten)]
        hold: Hold,
        /// Give up the window whose run was cancelled, in place of running it again
        #[arg(long, conflicts_with_all = ["writing", "park"])]
        skip_window: bool,
        /// With --park, which of the parked runs go on: all, latest or skip
        #[arg(long, requires = "park")]
        backlog: Option<model::bulk::Backlog>,
    },
    /// Print a job's webhook address
    Webhook {
        job: String,
        /// Make a new one, and end the old
        #[arg(long)]
        renew: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Delete a job and all of its history
    Delete {
        job: String,
        /// Confirms it. It cannot be undone
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        options: Options,
    },
    /// List queues
    Queues(Options),
    /// Set a queue's limit, or pause or resume it
    Queue {
        name: String,
        /// How many of its runs execute at once. With 1, they go strictly in order
        #[arg(long, required_unless_present_any = ["pause", "resume"])]
        limit: Option<i64>,
        #[arg(long, conflicts_with = "resume")]
        pause: bool,
        #[arg(long)]
        resume: bool,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
pub struct Hold {
    job: String,
    /// Only its writes: steps before the stage "write to target" go on
    #[arg(long, conflicts_with = "park")]
    writing: bool,
    /// Runs are still made, and parked as they fall due
    #[arg(long)]
    park: bool,
    #[command(flatten)]
    options: Options,
}

impl Command {
    pub fn run(self) -> Exit {
        match self {
            Self::Jobs(options) => {
                let (api, mut jobs, mut cursor) = (options.open()?, Vec::new(), Some("0".to_owned()));
                while let Some(from) = cursor {
                    let page: Page<JobView> = api.get(&["jobs"], &[("limit", "10000"), ("cursor", &from)])?;
                    jobs.extend(page.items);
                    cursor = page.next;
                }
                jobs.sort_by_cached_key(|job| (job.status, job.name.clone()));
                api.show(&jobs, |jobs, zone| job_table(jobs, zone))
            }
            Self::Pause { hold, reason, until } => {
                let until =
                    until.map(|until| parse_time_ahead(&until, &hold.options.zone, runner::now())).transpose()?;
                hold.send(["pause", "pause-writing", "park"], &NewHold { reason, until })
            }
            Self::Resume { hold, skip_window, backlog } => hold.send(
                [if skip_window { "skip-window" } else { "resume" }, "resume-writing", "unpark"],
                &Unparking { backlog },
            ),
            Self::Webhook { job, renew, options } => {
                let api = options.open()?;
                let webhook: Webhook = api.read(api.send(
                    if renew { Method::POST } else { Method::GET },
                    &["jobs", &job, "webhook"],
                    &[],
                    None,
                )?)?;
                api.show(&webhook, |webhook, _| webhook.url.clone())
            }
            Self::Delete { job, yes, options } => {
                ensure!(yes, "this removes every run, log and snapshot of {job}, for good. Add --yes to go ahead");
                let api = options.open()?;
                api.show(&api.call::<JobView>(Method::DELETE, &["jobs", &job], &())?, |job, _| {
                    format!("{} is being deleted.", job.name)
                })
            }
            Self::Queues(options) => {
                let api = options.open()?;
                api.show(&api.get::<Page<QueueView>>(&["queues"], &[])?.items, |queues, _| queue_table(queues))
            }
            Self::Queue { name, limit, pause, resume, options } => {
                let (api, settings) =
                    (options.open()?, QueueSettings { limit, paused: (pause || resume).then_some(pause) });
                api.show(&api.call(Method::PATCH, &["queues", &name], &settings)?, |queue, _| {
                    queue_table(std::slice::from_ref(queue))
                })
            }
        }
    }
}

impl Hold {
    /// `calls` are those for the whole job, for its writes, and for parking.
    fn send(self, calls: [&str; 3], body: &impl serde::Serialize) -> Exit {
        let (call, api) = (calls[usize::from(self.writing) + 2 * usize::from(self.park)], self.options.open()?);
        api.show(&api.call(Method::POST, &["jobs", &self.job, call], body)?, |job, zone| {
            job_table(std::slice::from_ref(job), zone)
        })
    }
}

fn job_table(jobs: &[JobView], zone: &Zone) -> String {
    sources::introduce();
    let mut named = HashMap::<_, usize>::new();
    jobs.iter().for_each(|job| *named.entry(&job.name).or_default() += 1);
    let row = |job: &JobView| {
        let note = job.holds.iter().map(|hold| {
            let until = hold.until.map(|until| format!(" until {}", print::time(until, zone))).unwrap_or_default();
            format!("{} by {}{until}. {}", hold.kind.label(), hold.by, hold.reason.as_deref().unwrap_or_default())
        });
        let origin =
            model::source::named(&job.origin).map_or(job.origin.clone(), |source| source.in_words(&job.namespace));
        let name = shorten(&job.name, 60);
        vec![
            if named[&job.name] > 1 { format!("{name} (id {}, {origin})", job.id) } else { name.into() },
            job.status.to_string(),
            print::or_dash(Some(job.backlog_ms).filter(|backlog| *backlog >= 1000), rough_duration),
            print::or_dash(job.next_run_at, |next| print::time(next, zone)),
            job.schedule.clone().unwrap_or(if job.watched { origin } else { "On demand".into() }),
            note.collect::<Vec<_>>().join(" "),
        ]
    };
    print::headed(&["JOB", "STATUS", "BACKLOG", "NEXT RUN", "STARTS", "NOTE"], jobs.iter().map(row))
}

fn queue_table(queues: &[QueueView]) -> String {
    let row = |queue: &QueueView| {
        let oldest = print::or_dash(queue.oldest_queued_at, |oldest| duration(runner::now().since(oldest)));
        let paused = queue.paused_by.as_ref().map(|who| format!("Paused by {who}")).unwrap_or_default();
        vec![queue.name.clone(), format!("{} of {}", queue.running, queue.limit), grouped(queue.queued), oldest, paused]
    };
    print::headed(&["QUEUE", "RUNNING", "QUEUED", "OLDEST WAIT", "NOTE"], queues.iter().map(row))
}
