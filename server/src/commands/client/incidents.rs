//! Commands about incidents.

use engine::calendar::Zone;
use model::alert::{Silence, jobs_in_words};
use model::bulk::Backlog;
use model::incident::{Incident, IncidentAction};
use model::text::{counted, shorten};
use model::typed::parse_time_ahead;
use reqwest::Method;

use super::{Options, print};
use crate::api::Page;
use crate::api::alerts::NewSilence;
use crate::api::incidents::{IncidentView, Remark};
use crate::commands::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open incidents, newest first
    Incidents {
        /// The resolved ones instead
        #[arg(long)]
        resolved: bool,
        #[command(flatten)]
        options: Options,
    },
    /// Show an incident, or act on it
    Incident {
        id: i64,
        /// acknowledge, note, park, unpark or resolve
        action: Option<IncidentAction>,
        #[arg(long, short = 'm', requires = "action")]
        note: Option<String>,
        /// For unpark, which of the parked runs go on: all, latest or skip
        #[arg(long, requires = "action")]
        backlog: Option<Backlog>,
        #[command(flatten)]
        options: Options,
    },
    /// Send no alerts for a while
    Silence {
        /// Jobs, in which * is any text [default: all]
        jobs: Vec<String>,
        /// A time, or a duration such as 2h
        #[arg(long, env = "RUNBOARD_UNTIL", value_name = "TIME")]
        until: String,
        #[arg(long, env = "RUNBOARD_REASON", default_value = "")]
        reason: String,
        #[command(flatten)]
        options: Options,
    },
}

impl Command {
    pub fn run(self) -> Exit {
        match self {
            Self::Incidents { resolved, options } => {
                let (api, query) =
                    (options.open()?, [("status", if resolved { "resolved" } else { "open" }), ("limit", "500")]);
                api.show(&api.get::<Page<Incident>>(&["incidents"], &query)?.items, |incidents, zone| {
                    table(incidents, zone)
                })
            }
            Self::Incident { id, action, note, backlog, options } => {
                let (api, id) = (options.open()?, id.to_string());
                let incident = match action {
                    Some(action) => {
                        api.call(Method::POST, &["incidents", &id, action.as_str()], &Remark { note, backlog })?
                    }
                    None => api.get(&["incidents", &id], &[])?,
                };
                api.show(&incident, whole)
            }
            Self::Silence { jobs, until, reason, options } => {
                let silence = NewSilence {
                    jobs: jobs.join(","),
                    reason,
                    until: parse_time_ahead(&until, &options.zone, runner::now())?,
                };
                let api = options.open()?;
                api.show(&api.call(Method::POST, &["silences"], &silence)?, |Silence { jobs, until, .. }, zone| {
                    format!("{}: silenced until {}.", print::harmless(jobs_in_words(jobs)), print::time(*until, zone))
                })
            }
        }
    }
}

fn table(incidents: &[Incident], zone: &Zone) -> String {
    let row = |incident: &Incident| {
        let status = if incident.is_open() && incident.acknowledged_by.is_some() {
            "acknowledged"
        } else {
            incident.status.as_str()
        };
        let cause = shorten(incident.cause.lines().next().unwrap_or_default(), 100).into_owned();
        vec![
            incident.id.to_string(),
            status.into(),
            incident.kind.to_string(),
            incident.extent(),
            print::time(incident.began_at, zone),
            cause,
        ]
    };
    print::headed(&["ID", "STATUS", "KIND", "STRUCK", "BEGAN", "CAUSE"], incidents.iter().map(row))
}

fn whole(IncidentView { incident, jobs, shared, notes }: &IncidentView, zone: &Zone) -> String {
    let shared = print::table(shared.iter().map(|(label, value)| vec![label.replace('_', " "), value.clone()]));
    let jobs = jobs.iter().map(|job| {
        vec![
            job.job.clone(),
            counted(job.struck.run_count, "run"),
            if job.struck.failing { "not recovered" } else { "" }.into(),
        ]
    });
    let notes = notes
        .iter()
        .map(|note| vec![print::time(note.at, zone), note.by.clone().unwrap_or_default(), note.text.clone()]);
    let parts = [table(std::slice::from_ref(incident), zone), shared, print::table(jobs), print::table(notes)];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}
