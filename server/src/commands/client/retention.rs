//! `runboard retention`: shows or changes how long things are kept.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use model::retention::{Expired, Keep};
use model::text::byte_size;
use reqwest::Method;

use super::{Options, is_confirmed, print};
use crate::api::retention::Storage;
use crate::commands::Exit;

#[derive(clap::Args)]
pub struct Retention {
    /// Set times for this job alone
    #[arg(long)]
    job: Option<String>,
    /// How long runs are kept after they end, such as 90d; forever; or default, which for a job is as for all jobs
    #[arg(long, value_name = "TIME")]
    runs: Option<Time>,
    #[arg(long, value_name = "TIME")]
    logs: Option<Time>,
    #[arg(long, value_name = "TIME")]
    snapshots: Option<Time>,
    #[arg(long, value_name = "TIME", conflicts_with = "job")]
    audit: Option<Time>,
    /// Only say what would be removed
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    options: Options,
}

/// `None` takes a setting back.
#[derive(Clone, Copy, PartialEq)]
struct Time(Option<Keep>);

impl std::str::FromStr for Time {
    type Err = model::Error;

    fn from_str(text: &str) -> model::Result<Self> {
        (!text.eq_ignore_ascii_case("default")).then(|| text.parse()).transpose().map(Self)
    }
}

impl Retention {
    pub fn run(self) -> Exit {
        let Self { job, runs, logs, snapshots, audit, dry_run, yes, options } = self;
        let api = options.open()?;
        let storage: Storage = api.get(&["retention"], &[])?;
        if [runs, logs, snapshots, audit] == [None; 4] && !dry_run {
            return api.show(&storage, |Storage { policies, disk }, _| {
                let own = policies.jobs.iter().map(|own| vec![own.job.clone(), own.retention.to_string()]);
                let used = vec!["In use".into(), byte_size(disk.used_bytes)];
                print::table([used, vec!["All jobs".into(), policies.all.to_string()]].into_iter().chain(own))
            });
        }
        let (path, stored) = match &job {
            Some(job) => (
                vec!["jobs", job, "retention"],
                storage.policies.jobs.iter().find(|own| own.job == *job).map(|own| own.retention).unwrap_or_default(),
            ),
            None => (vec!["retention"], storage.policies.all),
        };
        let wanted = model::retention::Retention {
            runs: runs.map_or(stored.runs, |time| time.0),
            logs: logs.map_or(stored.logs, |time| time.0),
            snapshots: snapshots.map_or(stored.snapshots, |time| time.0),
            audit: audit.map_or(stored.audit, |time| time.0),
        };
        let put = |dry_run: bool| -> Result<Expired> {
            api.read(api.send(
                Method::PUT,
                &path,
                &[("dry_run", &dry_run.to_string())],
                Some(serde_json::to_string(&wanted)?.into()),
            )?)
        };
        if !yes {
            let expired = put(true)?;
            if dry_run {
                return api.show(&expired, |expired, _| format!("This would remove {expired}."));
            }
            ensure!(std::io::stdin().is_terminal(), "this would remove {expired}. Pass --yes to go ahead");
            ensure!(is_confirmed(&format!("This removes {expired}. Go ahead?"))?, "nothing was changed");
        }
        api.show(&put(false)?, |expired, _| format!("Saved: {wanted}. Removing {expired}."))
    }
}
