//! Commands about sources and watched jobs.

use engine::calendar::Zone;
use model::text::grouped;
use model::traffic::SourceStatus;
use model::watch::WatchForm;
use reqwest::Method;

use super::{Options, Server, print};
use crate::api::{CheckView, NewCheck, Page};
use crate::commands::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the sources of watched runs, and how each is doing
    Sources(Options),
    /// Show or change when a watched job should run, and its webhooks. An empty value takes a setting away
    Watch(Box<Watch>),
    /// Print the address for pings, to which a check's name is added; or add a check, and print its own
    PingUrl {
        /// The name of a check to add
        #[arg(long, value_name = "NAME")]
        add: Option<String>,
        /// The UUID that the check has elsewhere
        #[arg(long, requires = "add")]
        uuid: Option<String>,
        #[command(flatten)]
        options: Options,
    },
}

#[derive(clap::Args)]
pub struct Watch {
    job: String,
    /// Cron, in --zone; or the longest time between runs, such as 15m
    #[arg(long)]
    schedule: Option<String>,
    /// Of the schedule [default: as it was, or else UTC]
    #[arg(long)]
    zone: Option<String>,
    /// How late a run may be before it counts as missed [default: 1h]
    #[arg(long, value_name = "DURATION")]
    grace: Option<String>,
    /// How long a run in progress may be silent before it counts as lost
    #[arg(long, value_name = "DURATION")]
    silence: Option<String>,
    #[arg(long, value_name = "URL")]
    restart_url: Option<String>,
    #[arg(long, value_name = "URL")]
    cancel_url: Option<String>,
    #[command(flatten)]
    server: Server,
    /// Print JSON, as the API gives it
    #[arg(long, env = "RUNBOARD_JSON")]
    json: bool,
}

impl Command {
    pub fn run(self) -> Exit {
        match self {
            Self::Sources(options) => {
                let api = options.open()?;
                api.show(&api.get::<Page<SourceStatus>>(&["sources"], &[])?.items, |sources, zone| table(sources, zone))
            }
            Self::Watch(watch) => watch.run(),
            Self::PingUrl { add, uuid, options } => {
                let api = options.open()?;
                let check: CheckView = match add {
                    Some(name) => {
                        api.call(Method::POST, &["checks"], &NewCheck { name, uuid: uuid.unwrap_or_default() })?
                    }
                    None => api.get(&["ping-key"], &[])?,
                };
                api.show(&check, |check, _| check.url.clone())
            }
        }
    }
}

impl Watch {
    fn run(self) -> Exit {
        let (api, path) =
            (Options { server: self.server, json: self.json, zone: Zone::UTC }.open()?, ["jobs", &self.job, "watch"]);
        let old: WatchForm = api.get(&path, &[])?;
        let mut new = old.clone();
        for (field, given) in [
            (&mut new.schedule, self.schedule),
            (&mut new.zone, self.zone),
            (&mut new.grace, self.grace),
            (&mut new.silence, self.silence),
            (&mut new.restart_url, self.restart_url),
            (&mut new.cancel_url, self.cancel_url),
        ] {
            given.into_iter().for_each(|given| *field = given);
        }
        let set = if new == old { old } else { api.call(Method::PUT, &path, &new)? };
        api.show(&set, |WatchForm { schedule, zone, grace, silence, restart_url, cancel_url }, _| {
            let rows = [
                ("Schedule", schedule),
                ("Zone", zone),
                ("Grace", grace),
                ("Silence", silence),
                ("Restart", restart_url),
                ("Cancel", cancel_url),
            ];
            print::table(rows.map(|(name, value)| {
                vec![name.into(), print::or_dash(Some(value).filter(|value| !value.is_empty()), String::clone)]
            }))
        })
    }
}

fn table(sources: &[SourceStatus], zone: &Zone) -> String {
    let row = |SourceStatus { kind, name, state, traffic }: &SourceStatus| {
        vec![
            format!("{kind} {name}"),
            state.to_string(),
            grouped(traffic.events),
            grouped(traffic.refused),
            print::or_dash(traffic.last_event_at, |at| print::time(at, zone)),
            print::or_dash(traffic.last_error.as_ref(), |error| {
                format!("{} {}", print::time(error.at, zone), error.text)
            }),
        ]
    };
    print::headed(&["SOURCE", "STATE", "EVENTS", "REFUSED", "LAST EVENT", "LAST ERROR"], sources.iter().map(row))
}
