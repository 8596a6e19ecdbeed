//! New runs that someone asks for: one run, or a backfill.

use std::path::Path;

use async_trait::async_trait;
use model::definition::Method;
use model::history::NamedRun;
use model::job::Job;
use model::run::{Lane, Run, Trigger, Window};
use model::snapshot::{Json, MAX_INPUT_BYTES};
use model::{Error, Result, Timestamp};
use store::snapshots::{self, Packed};
use store::{definitions, jobs, runs};

use crate::Session;
use crate::access::Deed;
use crate::planning::{enter, new_run, windows};
use crate::writer::{Ledger, Write};

#[derive(Clone, Debug)]
pub struct Request {
    pub trigger: Trigger,
    pub method: Option<Method>,
    pub input: Option<Json>,
    /// `None` for now.
    pub at: Option<Timestamp>,
    /// A repeat with the same key gives the first one's run.
    pub key: Option<String>,
    /// For `runboard run`, which has no planner to give a window.
    pub window: Option<Window>,
}

impl From<Trigger> for Request {
    fn from(trigger: Trigger) -> Self {
        Self { trigger, method: None, input: None, at: None, key: None, window: None }
    }
}

impl Session {
    /// For an input that a person types, who can mend it before a run fails for it.
    pub async fn typed_input(&self, job: model::JobId, text: &str) -> Result<Option<Json>> {
        self.need(model::access::Permission::Operate)?;
        let input = model::snapshot::typed_json(text)?;
        let defined = store::definitions::current(&mut self.engine.0.db.read().await?, job).await?;
        if let Some(defined) = defined {
            runner::schema::check_input(&defined.definition, input.as_ref()).await.map_err(Error::Invalid)?;
        }
        Ok(input)
    }

    pub async fn trigger(&self, job: &str, request: impl Into<Request>) -> Result<NamedRun> {
        let request = request.into();
        request.key.as_deref().map_or(Ok(()), |key| model::report::check_name("The idempotency key", key))?;
        let input = packed_input(request.input.clone()).await?;
        let run = NewRun { job: job.to_owned(), who: self.who.clone(), request, input };
        // In this order, so that the agent's check-in queues behind the run.
        let (made, ()) =
            futures_util::join!(self.does(Deed::operate("job.run", job), run), async { self.engine.expect_work() });
        made.map_err(|error| {
            let (folder, file) = (self.engine.0.job_folder.lock(), format!("{job}.toml"));
            match (error, folder.problems.iter().find(|problem| Path::new(&problem.file).ends_with(&file))) {
                (Error::NotFound(why), Some(problem)) => {
                    Error::NotFound(format!("{why} Its file cannot be used: {problem}"))
                }
                (error, _) => error,
            }
        })
    }

    /// Runs again, in order, every past window that overlaps the range. Gives the first run.
    pub async fn backfill(&self, job: &str, range: Window, via: Trigger) -> Result<NamedRun> {
        if range.end <= range.start {
            return Err(Error::invalid("The range ends before it starts."));
        }
        self.does(
            Deed::operate("job.backfill", job).with(format!("{} to {}", range.start, range.end)),
            Backfill { job: job.to_owned(), range, via, who: self.who.clone() },
        )
        .await
    }
}

pub(crate) fn checked_input(input: Option<&Json>) -> Result<Option<Packed>> {
    if input.is_some_and(|input| input.get().len() > MAX_INPUT_BYTES) {
        return Err(Error::Invalid(format!("A run's input may be at most {} MiB.", MAX_INPUT_BYTES >> 20)));
    }
    Ok(input.map(Packed::input))
}

pub(super) async fn packed_input(input: Option<Json>) -> Result<Option<Packed>> {
    runner::sized_work(input.as_ref().map_or(0, |input| input.get().len()), move || checked_input(input.as_ref())).await
}

/// An own job if there is one of that name, and otherwise a watched one.
pub(crate) async fn named_job(conn: &mut store::Conn, name: &str) -> Result<Job> {
    jobs::named(conn, name).await?.into_iter().next().ok_or_else(|| Error::no_job(name))
}

pub(crate) async fn runnable_job(ledger: &mut Ledger, name: &str) -> Result<Job> {
    let job = named_job(ledger.tx(), name).await?;
    refuse(&job, job.why_not_runnable()).map(|()| job)
}

pub(super) fn refuse(job: &Job, why_not: Option<&str>) -> Result<()> {
    why_not.map_or(Ok(()), |why| Err(Error::Conflict(format!("\"{}\" cannot be run. {why}", job.name))))
}

struct NewRun {
    job: String,
    who: String,
    request: Request,
    input: Option<Packed>,
}

#[async_trait]
impl Write for NewRun {
    type Output = NamedRun;

    async fn apply(&self, ledger: &mut Ledger) -> Result<NamedRun> {
        ledger.check_space()?;
        let (job, request) = (named_job(ledger.tx(), &self.job).await?, &self.request);
        if let Some(key) = &request.key
            && let Some(run) = runs::by_key(ledger.flushed().await?, job.id, key).await?
        {
            let first_input =
                snapshots::get(ledger.tx(), run.id, None).await?.map(|input| input.unpack()).transpose()?;
            if first_input.as_ref().map(|input| input.get()) != request.input.as_ref().map(|input| input.get()) {
                return Err(Error::Conflict(format!(
                    "That idempotency key made run {}, which has another input.",
                    run.id
                )));
            }
            return Ok(NamedRun { job: job.name, run });
        }
        let by_windows = job.progress.map(|_| "It runs window by window. Backfill a range, or restart a window's run.");
        refuse(&job, job.why_not_runnable().or(by_windows))?;
        let run = Run {
            actor: Some(self.who.clone()).filter(|who| !who.is_empty()),
            method: request.method,
            idempotency_key: request.key.clone(),
            window: request.window,
            ..new_run(ledger, job.id, request.trigger, request.at.unwrap_or(ledger.now)).await?
        };
        Ok(NamedRun { run: enter(ledger, &job, run, self.input.clone()), job: job.name })
    }

    fn weight(&self) -> usize {
        1 + self.input.as_ref().map_or(0, |input| input.stored_bytes() / 1024)
    }

    fn made(named: &NamedRun) -> Option<model::RunId> {
        Some(named.run.id)
    }
}

struct Backfill {
    job: String,
    range: Window,
    via: Trigger,
    who: String,
}

#[async_trait]
impl Write for Backfill {
    type Output = NamedRun;

    async fn apply(&self, ledger: &mut Ledger) -> Result<NamedRun> {
        ledger.check_space()?;
        let job = runnable_job(ledger, &self.job).await?;
        let defined = definitions::current(ledger.tx(), job.id).await?;
        let Some((grid, progress)) = defined.as_ref().and_then(windows::grid_of).zip(job.progress) else {
            return Err(Error::Conflict(format!(
                "\"{}\" has no windows to backfill. Give it a run_interval.",
                job.name
            )));
        };
        // Whole windows only: part of one could overwrite a partition with part of its data.
        let edge = if progress.due_at.is_some() { progress.done_to } else { grid.first_start(progress.done_to) };
        let window_at = |at: Timestamp| grid.window_from(grid.start_by(at, edge));
        let until = window_at(self.range.end - 1).map_or(progress.done_to, |last| last.end.min(progress.done_to));
        let Some(first) = window_at(self.range.start).filter(|first| first.start < until) else {
            return Err(Error::Conflict(format!(
                "\"{}\" has come only as far as {}, so there is nothing to backfill after that.",
                job.name, progress.done_to
            )));
        };
        let run = Run {
            actor: Some(self.who.clone()),
            window: Some(Window { start: first.start, end: first.end.min(until) }),
            lane: Some(Lane::Backfill { until }),
            ..new_run(ledger, job.id, self.via, ledger.now).await?
        };
        Ok(NamedRun { run: enter(ledger, &job, run, None), job: job.name })
    }
}
