//! `runboard apply`

use std::io::{IsTerminal, stdin};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use engine::job_file;
use model::apply::{Effect, JobChange, JobSet};
use model::text::counted;
use reqwest::Method;
use similar::TextDiff;

use super::{Options, print};
use crate::api::Page;
use crate::commands::Exit;

#[derive(clap::Args)]
pub struct Apply {
    /// A folder of job files
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The name of this set of jobs. One that was applied under it before, and has no file now, is retired [default: the folder's name]
    #[arg(long, env = "RUNBOARD_SET", value_name = "NAME")]
    set: Option<String>,
    /// Only show what would change
    #[arg(long, conflicts_with = "yes")]
    preview: bool,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    options: Options,
}

impl Apply {
    pub fn run(self) -> Exit {
        let unreadable = || format!("could not read {}", self.folder.display());
        let files = job_file::read_all(&job_file::list(&self.folder).with_context(unreadable)?);
        let problems: Vec<_> = files.iter().filter_map(|file| file.definition.as_ref().err()).flatten().collect();
        problems.iter().for_each(|problem| eprintln!("{problem}"));
        ensure!(problems.is_empty(), "nothing was applied, because of the problems above");
        let folder_name = self.folder.canonicalize()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let files = files.into_iter().map(|file| (file.name, file.text)).collect();
        let (mut set, api) =
            (JobSet { name: self.set.unwrap_or(folder_name), files, preview: !self.yes }, self.options.open()?);
        let send = |set: &JobSet| api.call::<Page<JobChange>>(Method::POST, &["apply"], set).map(|page| page.items);

        let changes = send(&set)?;
        api.print(&changes, |changes, _| describe(changes, &set))?;
        if self.yes || self.preview || changes.iter().all(|change| change.effect == Effect::Ignore) {
            return Ok(ExitCode::SUCCESS);
        }
        ensure!(stdin().is_terminal(), "nothing was applied. Add --yes to go ahead without being asked");
        ensure!(super::is_confirmed("Apply this?")?, "nothing was applied");
        ensure!(
            send(&set)? == changes,
            "nothing was applied: the jobs have changed on the server meanwhile. Run this again"
        );
        set.preview = false;
        send(&set)?;
        eprintln!("Applied.");
        Ok(ExitCode::SUCCESS)
    }
}

fn describe(changes: &[JobChange], set: &JobSet) -> String {
    let change = |JobChange { job, effect, before, taken_from }: &JobChange| {
        let note = match (effect, taken_from) {
            (Effect::Retire, _) => " (its schedule stops; its history stays)".into(),
            (Effect::Ignore, _) => " (it was deleted, and comes back when its file changes)".into(),
            (_, from) => from.as_ref().map(|from| format!(" (until now defined by {from})")).unwrap_or_default(),
        };
        let diff = before
            .as_ref()
            .zip(set.files.get(job))
            .map(|(before, after)| TextDiff::from_lines(before, after).unified_diff().to_string());
        let diff: String =
            diff.unwrap_or_default().lines().map(|line| format!("    {}\n", print::harmless(line))).collect();
        format!("{}\n{diff}", print::harmless(&format!("{effect} {job}{note}")))
    };
    let count = counted(changes.iter().filter(|change| change.effect != Effect::Ignore).count() as i64, "job");
    let summary =
        format!("{count} of the set \"{}\" {}.", set.name, if set.preview { "would change" } else { "changed" });
    changes.iter().map(change).chain([summary]).collect()
}
