//! Matillion ETL's task history, as its API gives it: runs, each with a flat list of steps that name their parents.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow::Continue;

use model::execution::{Counts, Execution, MAX_COUNT};
use model::job::MAX_NAME_CHARS;
use model::source::{Nature, Source};
use model::step::Step;
use model::text::shorten;
use model::watched::{JobKey, WatchedUpdate};
use model::{Outcome, Result, State};
use serde_json::Value;

use super::records::{as_text, field, objects};
use super::values::{Times, count};
use super::{History, SILENCE_MS, Survey, Take, Upload};
use crate::text;

pub(super) const SOURCE: Source = &Nature { is_import: true, ..Nature::new("matillion", "Matillion import") };

const MOST_STEPS: usize = 50_000;

pub(super) struct TaskHistory(Times);

pub(super) fn survey(file: &Upload, times: Times, survey: &mut Survey) -> Result<TaskHistory> {
    let (history, mut seen) = (TaskHistory(times), HashSet::new());
    objects(file, &mut |place, run| {
        survey.preview.rows += 1;
        match run.and_then(|run| history.run(run)) {
            Ok(WatchedUpdate { job, external_id, update, .. })
                if seen.insert((job.namespace.clone(), job.name.clone(), external_id.clone())) =>
            {
                survey.add_run(&job.name, update.scheduled_at.unwrap_or_default())?;
            }
            Ok(_) => {}
            Err(why) => survey.preview.refuse(place, why),
        }
        Ok(Continue(()))
    })?;
    Ok(history)
}

impl History for TaskHistory {
    fn read(&self, file: &Upload, take: Take) -> Result<()> {
        objects(file, &mut |_, run| run.and_then(|run| self.run(run)).map_or(Ok(()), &mut *take).map(Continue))
    }
}

fn word(object: &Value, name: &str) -> String {
    as_text(field(object, name))
}

fn state(object: &Value) -> Result<State, String> {
    Ok(match word(object, "state").to_ascii_uppercase().as_str() {
        "SUCCESS" => State::Ended(Outcome::Success),
        "FAILED" => State::Ended(Outcome::Error),
        "CANCELLED" | "CANCELED" => State::Ended(Outcome::Cancelled),
        "RUNNING" => State::Running,
        "QUEUED" => State::Queued,
        other => {
            return Err(format!(
                "state: “{}” is not SUCCESS, FAILED, CANCELLED, RUNNING or QUEUED",
                shorten(other, 40)
            ));
        }
    })
}

impl TaskHistory {
    fn execution(&self, object: &Value, state: State) -> Result<Execution, String> {
        let time = |name| self.0.read(name, &word(object, name));
        let (started_at, items) =
            (time("startTime")?.filter(|_| !state.is_waiting()), count("rowCount", &word(object, "rowCount"))?);
        Ok(Execution {
            state,
            started_at,
            finished_at: time("endTime")?.max(started_at).filter(|_| state.has_ended()),
            counts: Counts { items: items.map(|items| items.min(MAX_COUNT)), ..Counts::default() },
            error: text::error(&text::without_credentials(&word(object, "message"))).filter(|_| state.has_failed()),
        })
    }

    fn run(&self, run: &Value) -> Result<WatchedUpdate, String> {
        if field(run, "success") == false {
            return Err(format!("it is Matillion's refusal of a request: {}", shorten(&word(run, "msg"), 100)));
        }
        let [id, job, group, project, environment] =
            ["id", "jobName", "groupName", "projectName", "environmentName"].map(|name| text::name(&word(run, name)));
        if id.is_empty() || job.trim().is_empty() {
            return Err("it has no id or no jobName, so it is not a run in Matillion's task history".into());
        }
        let (mut execution, steps) =
            (self.execution(run, state(run)?)?, self.steps(field(run, "tasks").as_array().map_or(&[], Vec::as_slice))?);
        // A run's own count is 0 even when its steps have counts.
        execution.counts.items = execution
            .counts
            .items
            .filter(|items| *items > 0)
            .or(steps.iter().rev().find_map(|step| step.execution.counts.items.filter(|items| *items > 0)));
        execution.counts.items.take_if(|_| !execution.state.has_ended());
        let queued_at = self
            .0
            .read("enqueuedTime", &word(run, "enqueuedTime"))?
            .or(execution.started_at)
            .or(execution.finished_at)
            .ok_or("it has no time")?;
        execution.finished_at = execution.finished_at.or(execution.state.has_ended().then_some(queued_at));
        let namespace = [group, project].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" / ");
        let job = JobKey { silence_ms: Some(SILENCE_MS), ..JobKey::new(SOURCE, namespace, job) };
        let mut watched =
            WatchedUpdate::new(job, count("id", &id).ok().flatten().map_or(id, |number| number.to_string()), execution);
        watched.update.lease_ms = watched.update.execution.state.is_waiting().then_some(SILENCE_MS);
        (watched.update.scheduled_at, watched.update.steps) = (Some(queued_at), steps);
        watched.facts.cluster = Some(environment).filter(|name| !name.is_empty());
        Ok(watched)
    }

    fn steps(&self, tasks: &[Value]) -> Result<Vec<Step>, String> {
        if tasks.len() > MOST_STEPS {
            return Err("it has more than 50,000 steps".into());
        }
        let id = |task, name| count(name, &word(task, name));
        let mut tasks = tasks
            .iter()
            .map(|task| Ok((id(task, "taskID")?.ok_or("a step has no taskID")?, task)))
            .collect::<Result<Vec<_>, String>>()?;
        // A step is made after its parent.
        tasks.sort_by_key(|(number, _)| *number);
        let (mut paths, mut uses, mut steps) =
            (HashMap::<i64, String>::new(), HashMap::<String, usize>::new(), Vec::new());
        for (number, task) in tasks {
            let parent = id(task, "parentID")?.and_then(|parent| paths.get(&parent)).cloned();
            let label = ["componentName", "jobName", "type"]
                .into_iter()
                .map(|name| text::name(&word(task, name)))
                .find(|label| !label.is_empty())
                .unwrap_or("step".into());
            let path = parent.as_ref().map_or(label.clone(), |parent| format!("{parent}/{label}"));
            let path =
                if path.len() > MAX_NAME_CHARS - 20 { format!("{} #{number}", shorten(&label, 100)) } else { path };
            // Loops repeat the names of their components.
            let name = match *uses.entry(path.clone()).and_modify(|uses| *uses += 1).or_insert(1) {
                1 => path,
                _ => format!("{path} #{number}"),
            };
            paths.insert(number, name.clone());
            // A step in a state that is not known here is shown as not run, with that state beside it.
            let (state, about) = state(task).map_or((State::Scheduled, "state"), |state| (state, "type"));
            let note = Some(word(task, about).to_lowercase().replace('_', " "))
                .filter(|kind| !kind.is_empty())
                .map(|kind| text::name(&kind));
            let execution = self.execution(task, state).map_err(|why| format!("step {number}: {why}"))?;
            steps.push(Step { name, attempt: 1, parent, position: number, note, execution, ..Step::default() });
        }
        Ok(steps)
    }
}
