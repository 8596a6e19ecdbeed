//! `runboard bulk`: one action on many runs, after showing what it will do.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use model::action::Action;
use model::bulk::{Backlog, Bulk, BulkState, Order, Preview};
use model::text::{counted, grouped};
use reqwest::Method;
use serde::de::DeserializeOwned;

use super::{Api, Options, is_confirmed, pairs, print};
use crate::api::bulks::NewBulk;
use crate::commands::Exit;

const POLL: Duration = Duration::from_millis(200);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Restart the runs that match, a few first
    Restart {
        #[command(flatten)]
        runs: Runs,
        /// From the first step, not from the one that failed
        #[arg(long)]
        whole: bool,
    },
    /// Cancel the runs that match
    Cancel(Runs),
    /// Park the runs that match
    Park(Runs),
    /// Unpark the runs that match
    Unpark {
        #[command(flatten)]
        runs: Runs,
        /// Which of them go on: all, latest or skip
        #[arg(long)]
        backlog: Option<Backlog>,
    },
    /// Abort a bulk action
    Abort(One),
    /// Go on with one that has stopped itself
    Continue(One),
}

#[derive(clap::Args)]
pub struct Runs {
    /// As for `runs`, such as incident=7, or job=orders status=failed
    #[arg(value_name = "KEY=VALUE", required = true)]
    filters: Vec<String>,
    /// Only show what would be done
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct One {
    id: i64,
    #[command(flatten)]
    options: Options,
}

impl Command {
    pub fn run(self) -> Exit {
        let order = |action| Order { action, key: None, up_to: None, whole: false, backlog: None };
        match self {
            Self::Restart { runs, whole } => runs.begin(Order { whole, ..order(Action::Restart) }),
            Self::Cancel(runs) => runs.begin(order(Action::Cancel)),
            Self::Park(runs) => runs.begin(order(Action::Park)),
            Self::Unpark { runs, backlog } => runs.begin(Order { backlog, ..order(Action::Unpark) }),
            Self::Abort(One { id, options }) => {
                let api = options.open()?;
                api.show(&api.call(Method::POST, &["bulk", &id.to_string(), "abort"], &())?, |bulk, _| in_words(bulk))
            }
            Self::Continue(One { id, options }) => {
                let api = options.open()?;
                follow(&api, api.call(Method::POST, &["bulk", &id.to_string(), "continue"], &())?)
            }
        }
    }
}

impl Runs {
    fn begin(self, order: Order) -> Exit {
        fn post<T: DeserializeOwned>(api: &Api, path: &[&str], query: &[(&str, &str)], order: Order) -> Result<T> {
            api.read(api.send(
                Method::POST,
                path,
                query,
                Some(serde_json::to_string(&NewBulk { order, ids: None })?.into()),
            )?)
        }
        let (api, mut query) = (self.options.open()?, pairs(&self.filters)?);
        query.push(("zone", model::time::Zone::name(&api.options.zone)));
        let preview: Preview = post(&api, &["bulk", "preview"], &query, order.clone())?;
        if preview.chosen == 0 {
            api.check_jobs_exist(&query)?;
        }
        if self.dry_run || preview.chosen == 0 {
            return api.show(&preview, |preview, _| fates(order.action, preview));
        }
        eprintln!("{}", fates(order.action, &preview));
        ensure!(self.yes || std::io::stdin().is_terminal(), "nothing was done. Pass --yes to go ahead");
        ensure!(self.yes || is_confirmed("Go ahead?")?, "nothing was done");
        follow(&api, post(&api, &["bulk"], &query, Order { up_to: Some(preview.up_to), ..order })?)
    }
}

fn fates(action: Action, preview: &Preview) -> String {
    let chosen = (preview.chosen, format!("will be {}, in {}", action.done(), counted(preview.job_count, "job")));
    let recovered = (preview.recovered > 0).then(|| (preview.recovered, "left out: recovered already".into()));
    let others = preview.left_out.iter().map(|share| (share.runs, format!("left out: {}", share.name)));
    print::table([chosen].into_iter().chain(recovered).chain(others).map(|(count, fate)| vec![grouped(count), fate]))
}

/// Exits with 1 unless all went well.
fn follow(api: &Api, mut bulk: Bulk) -> Exit {
    eprintln!("Bulk action {} goes on if you stop watching.", bulk.id);
    let bar = indicatif::ProgressBar::new(bulk.total as u64);
    while bulk.is_active() {
        std::thread::sleep(POLL);
        bulk = api.get(&["bulk", &bulk.id.to_string()], &[])?;
        bar.set_position((bulk.begun as u64).saturating_sub(bulk.flying.len() as u64));
    }
    bar.finish_and_clear();
    api.print(&bulk, |bulk, _| in_words(bulk))?;
    Ok(if bulk.state == BulkState::Done && bulk.failed_again == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn in_words(bulk: &Bulk) -> String {
    let problems =
        print::table(bulk.problems.iter().map(|problem| vec![format!("#{}", problem.run), problem.why.clone()]));
    format!("It is {}: {}.\n{problems}", bulk.state, bulk.progress_in_words()).trim_end().to_owned()
}
