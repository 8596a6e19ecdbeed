//! Running one step again, with the data that it had.

use std::collections::HashMap;

use async_trait::async_trait;
use model::areas::{History, RunDetail};
use model::history::NamedRun;
use model::hold::HoldKind;
use model::run::{Run, RunKind, Trigger};
use model::snapshot::Json;
use model::text::shorten;
use model::{Error, Result, RunId, plan};
use store::snapshots::{self, Packed};
use store::tasks::{self, Note};
use store::{definitions, steps};

use super::actions::run_and_job;
use super::triggers::{packed_input, refuse};
use crate::Session;
use crate::access::Deed;
use crate::planning::{enter, new_run};
use crate::writer::{Ledger, Write};
use model::access::Permission;

fn refusal(step: &str, why: impl std::fmt::Display) -> Error {
    Error::Conflict(format!("\"{}\" cannot be debugged. {why}", shorten(step, 80)))
}

impl Session {
    pub(super) async fn assemble_input(&self, id: RunId, path: &str) -> Result<Json> {
        self.need(Permission::Snapshots)?;
        let RunDetail { run, steps, definition, .. } = self.run(id).await?;
        let conn = &mut self.read().await?;
        let input = snapshots::get(conn, id, None).await?.map(|input| input.unpack()).transpose()?;
        if let Some(input) = input.clone().filter(|_| run.debug_step.as_deref() == Some(path)) {
            return Ok(input);
        }
        let leading = model::step::leading_to(&steps, path).filter(|_| run.debug_step.is_none());
        let (Some(leading), Some(definition)) = (leading, definition) else {
            let why = match steps.first().filter(|_| steps.iter().all(|step| step.name != path)) {
                Some(first) => format!("Run {id} has no step of that name. Its first is \"{}\".", first.name),
                None => format!("Run {id} has no recorded input for it."),
            };
            return Err(refusal(path, why));
        };
        let mut outputs = HashMap::new();
        for step in &leading[..leading.len() - 1] {
            let output = snapshots::output(conn, id, step).await?;
            if let Some(why) =
                step.why_not_whole().or((step.has_snapshot() && output.is_none()).then_some("has expired"))
            {
                return Err(refusal(path, format!("The output of \"{}\" {why}. Restart the run instead.", step.name)));
            }
            outputs.extend(output.map(|output| output.unpack()).transpose()?.map(|json| (step.name.clone(), json)));
        }
        runner::recorded_input(&definition.steps, path, &run, input, &outputs).map_err(|why| refusal(path, why))
    }

    /// Marks a debug run's failure as seen and of no concern.
    pub async fn dismiss(&self, run: RunId) -> Result<NamedRun> {
        self.does(Deed::new(Permission::Debug, "run.dismiss", format!("run {run}")), Dismiss(run)).await
    }

    /// The step really executes, as the job's file has it now.
    pub async fn debug(&self, run: RunId, step: &str, edited: Option<Json>, via: Trigger) -> Result<NamedRun> {
        self.need(Permission::Debug)?;
        let deed = Deed::new(Permission::Debug, "run.debug", format!("run {run}"))
            .with(format!("{step}{}", if edited.is_some() { ", with another input" } else { "" }));
        let input = match edited {
            Some(edited) => {
                runner::check_debug_input(&edited).map_err(Error::Invalid)?;
                packed_input(Some(edited)).await?
            }
            None => {
                let recorded = self.assemble_input(run, step).await?;
                Some(runner::sized_work(recorded.get().len(), move || Packed::input(&recorded)).await)
            }
        };
        self.does(deed, DebugRun { run, step: step.to_owned(), input, via, who: self.who.clone() }).await
    }
}

struct Dismiss(RunId);

#[async_trait]
impl Write for Dismiss {
    type Output = NamedRun;

    async fn apply(&self, ledger: &mut Ledger) -> Result<NamedRun> {
        let ((run, job), now) = (run_and_job(ledger, self.0).await?, ledger.now);
        let Some(path) = run.debug_step.clone().filter(|_| run.is_failed_debug()) else {
            return Err(Error::Conflict(format!("Run {} is not a debug run that failed.", run.id)));
        };
        let attempts =
            steps::of_run(ledger.flushed().await?, run.id).await?.into_iter().filter(|step| step.name == path);
        let attempt = attempts.map(|step| step.attempt).max().unwrap_or(0);
        tasks::note(ledger.tx(), &[Note::dismissed(run.id, path, attempt, run.execution.error.clone())], now).await?;
        ledger.jobs_changed();
        Ok(NamedRun { job: job.name, run })
    }
}

struct DebugRun {
    run: RunId,
    step: String,
    input: Option<Packed>,
    via: Trigger,
    who: String,
}

#[async_trait]
impl Write for DebugRun {
    type Output = NamedRun;

    async fn apply(&self, ledger: &mut Ledger) -> Result<NamedRun> {
        ledger.check_space()?;
        let (original, job) = run_and_job(ledger, self.run).await?;
        refuse(&job, job.why_not_own())?;
        let steps = definitions::current(ledger.tx(), job.id)
            .await?
            .map(|defined| defined.definition.steps)
            .unwrap_or_default();
        let levels =
            plan::follow(&steps, &self.step).ok_or_else(|| refusal(&self.step, "The job has no such step now."))?;
        if job.hold(HoldKind::PauseWriting).is_some() && levels[0].step.writes() {
            return Err(refusal(&self.step, "It writes, and the job's writing is paused."));
        }
        let run = Run {
            kind: RunKind::Debug,
            actor: Some(self.who.clone()),
            restart_of: original.restart_of.filter(|_| original.debug_step.is_some()).or(Some(original.id)),
            debug_step: Some(self.step.clone()),
            window: original.window,
            shard: original.shard,
            total_shards: original.shard.and(original.total_shards),
            ..new_run(ledger, job.id, self.via, ledger.now).await?
        };
        Ok(NamedRun { run: enter(ledger, &job, run, self.input.clone()), job: job.name })
    }
}
