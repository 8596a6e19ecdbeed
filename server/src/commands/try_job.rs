//! `runboard run`: one run of a job file, by the engine and agent of a server, on a database that is thrown away.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use engine::calendar::{Grid, Zone};
use engine::job_file::{self, JobFile};
use engine::{Engine, Request, Session, Settings};
use model::action::Action;
use model::agent::AgentName;
use model::areas::{History, Logs, RunDetail};
use model::definition::{JobDefinition, LOCAL_CLUSTER};
use model::log::{LogFilter, LogWindow, MAX_PAGE_LINES};
use model::run::{Trigger, Window};
use model::snapshot::Json;
use model::typed::parse_time;
use model::{RunId, Timestamp};
use runner::{Agent, Setting, Shutdown};
use store::Location;

use super::client::{input, print};

const SLOTS: usize = 64;

#[derive(clap::Args)]
pub struct TryJob {
    /// The job file. Jobs that it calls are looked for beside it
    file: PathBuf,
    /// JSON, or @FILE, or - for standard input
    #[arg(long, value_parser = input)]
    input: Option<Json>,
    /// For a job with windows, a time in the window to run [default: the last that has ended]
    #[arg(long, env = "RUNBOARD_WINDOW", value_name = "TIME")]
    window: Option<String>,
}

impl TryJob {
    pub fn run(self) -> super::Exit {
        let file = JobFile::read(&self.file);
        let definition = match &file.definition {
            Ok(definition) => definition,
            Err(problems) => bail!(
                "the job cannot be run\n{}",
                problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
            ),
        };
        let zone = Zone::named(&definition.timing.zone).map_err(anyhow::Error::msg)?;
        let window = window_at(definition, self.window.map(|at| parse_time(&at, &zone, false)).transpose()?)?;
        let request = Request { input: self.input, window, ..Trigger::Manual.into() };
        let folder = tempfile::tempdir()?;
        let ended = tokio::runtime::Runtime::new()?.block_on(execute(&file, request, folder.path(), &zone))?;
        let failed = ended.run.state().has_failed();
        print::line(&format!("\n{}", print::run(&ended.into(), &zone)));
        Ok(ExitCode::from(u8::from(failed)))
    }
}

fn window_at(job: &JobDefinition, at: Option<Timestamp>) -> Result<Option<Window>> {
    let now = runner::now();
    let Some(grid) = Grid::of(&job.timing, now).map_err(anyhow::Error::msg)? else {
        return if at.is_some() { bail!("the job has no windows") } else { Ok(None) };
    };
    let (edge, end_at) = (grid.first_start(now), job.timing.windows.and_then(|windows| windows.end_at));
    let last_ended = end_at.unwrap_or(Timestamp::MAX).min(grid.start_by(now, edge)) - 1;
    grid.window_from(grid.start_by(at.unwrap_or(last_ended), edge))
        .map(Some)
        .context("that time is after the job's end_at")
}

/// Nothing starts by itself, and all runs here.
fn on_demand(mut file: JobFile) -> JobFile {
    if let Ok(job) = &mut file.definition {
        (job.timing.schedule, job.timing.windows, job.after, job.retries.count) = (None, None, Vec::new(), 0);
        job.cluster = LOCAL_CLUSTER.into();
    }
    file
}

async fn execute(file: &JobFile, request: Request, folder: &Path, zone: &Zone) -> Result<RunDetail> {
    let engine = Engine::new(Location::Sqlite(folder.join("run.db")).open().await?, Settings::default());
    let beside = file
        .definition
        .iter()
        .flat_map(|job| job_file::list(&job.directory).unwrap_or_default())
        .map(|path| JobFile::read(&path));
    let files: BTreeMap<_, _> = beside.chain([file.clone()]).map(|file| (file.name.clone(), on_demand(file))).collect();
    engine.apply_definitions("run", files.into_values().collect()).await?;

    let (session, shutdown) = (engine.local_session("you"), Shutdown::default());
    let mut signals = super::StopSignals::listen()?;
    let (mut changes, id) = (engine.changes(), session.trigger(&file.name, request).await?.run.id);
    let name = AgentName { cluster: LOCAL_CLUSTER.into(), name: super::host_name() };
    let setting = Setting { name, slots: SLOTS, work_dir: folder.join("work"), jobs_dir: ".".into() };
    let agent = tokio::spawn(Agent::new(setting, Arc::new(engine.clone()))?.work(shutdown.clone()));
    tokio::spawn(engine.clone().run_agents());
    let mut read_to = BTreeMap::new();
    loop {
        let detail = session.run(id).await?;
        let parts =
            detail.shards.iter().map(|shard| shard.id).chain(detail.steps.iter().filter_map(|step| step.called_run));
        for run in parts.chain([id]) {
            print_new_lines(&session, run, run != id, read_to.entry(run).or_default(), zone).await?;
        }
        if detail.run.state().has_ended() {
            shutdown.halt();
            return Ok(agent.await.map(|()| detail)?);
        }
        tokio::select! {
            _ = changes.changed() => continue,
            () = signals.next() => {}
        }
        if session.act(Action::Cancel, id, Trigger::Manual).await?.needless.is_some() {
            bail!("stopped without waiting for the run to end");
        }
    }
}

async fn print_new_lines(session: &Session, run: RunId, is_part: bool, read_to: &mut i64, zone: &Zone) -> Result<()> {
    let prefix = if is_part { format!("[run {run}] ") } else { String::new() };
    loop {
        let page = session.log(run, &LogFilter::default(), LogWindow::After(*read_to), MAX_PAGE_LINES).await?;
        page.lines
            .into_iter()
            .for_each(|line| print::line(&format!("{prefix}{}", print::log_line(&line.into(), zone))));
        *read_to = page.read_to;
        if !page.more {
            return Ok(());
        }
    }
}
