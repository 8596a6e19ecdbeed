//! OpenLineage events, as Airflow, Spark, dbt and Flink send them.

mod event;
mod names;
mod secrets;
#[cfg(test)]
mod tests;

use model::execution::{Counts, Execution, MAX_COUNT};
use model::log::Level;
use model::report::{LineReport, check_name};
use model::run::Window;
use model::source::{Guide, IdsAreUnique, Nature, Source};
use model::text::shorten;
use model::time::DAY;
use model::watched::{AirflowRun, AirflowTask, Facts, Handle, JobKey, WatchedUpdate};
use model::{Error, Outcome, Result, State, Timestamp};

use self::event::{Airflow, Dataset, Event, RunFacets, Statistics};
use crate::kind::MAKE_A_TOKEN;
use crate::{Intake, Kind, Way, text};

pub const SOURCE: Source =
    &Nature { has_parts: true, ids: IdsAreUnique::Everywhere, ..Nature::new("openlineage", "OpenLineage") };

pub const KIND: Kind = Kind {
    guide: Guide {
        word: "openlineage",
        title: "OpenLineage",
        about: "Runs of Airflow, Spark, dbt and Flink, with their parts, row counts and datasets.",
        steps: &[
            (MAKE_A_TOKEN, "runboard token create lineage --scope report"),
            (
                "For Airflow, with apache-airflow-providers-openlineage, and for dbt, run as dbt-ol:",
                "export OPENLINEAGE_URL={origin}\nexport OPENLINEAGE_API_KEY=TOKEN",
            ),
            (
                "For Spark, with the openlineage-spark package:",
                "spark.extraListeners io.openlineage.spark.agent.OpenLineageSparkListener\n\
                 spark.openlineage.transport.type http\n\
                 spark.openlineage.transport.url {origin}\n\
                 spark.openlineage.transport.auth.type api_key\n\
                 spark.openlineage.transport.auth.apiKey TOKEN",
            ),
        ],
    },
    jobs: &[SOURCE],
    way: Way::Posts(Intake { path: "/lineage", read }),
};

/// A batch job says nothing between its start and its end.
const SILENCE_MS: i64 = DAY;
const TRACE_CHARS: usize = 200_000;

/// `None` for an event about a job or a dataset, which describes no run.
pub fn read(json: &str) -> Result<Option<WatchedUpdate>> {
    let event: Event =
        serde_json::from_str(json).map_err(|error| Error::Invalid(shorten(&error.to_string(), 300).into_owned()))?;
    let (run, job) = match (event.run, event.job) {
        (Some(run), Some(job)) => (run, job),
        (None, job) if job.is_some() || event.dataset.is_some() => return Ok(None),
        _ => return Err(Error::invalid("an event needs \"run\" and \"job\"")),
    };
    let at = time(&event.event_time.ok_or_else(|| Error::invalid("an event needs \"eventTime\""))?)?;
    let (name, kind) = (text::name(&job.name), job.facets.0.map(|facets| facets.job_type).unwrap_or_default());
    check_name("run.runId", &run.run_id).and(check_name("job.name", &name))?;
    let is_endless = ["STREAMING", "SERVICE"].contains(&kind.processing_type.as_str());
    let key = JobKey {
        family: names::family(&name),
        silence_ms: (!is_endless).then_some(SILENCE_MS),
        ..JobKey::new(SOURCE, text::name(&job.namespace), name)
    };
    let datasets = [event.inputs.unwrap_or_default(), event.outputs.unwrap_or_default()];
    let mut watched = WatchedUpdate::new(key, run.run_id, execution(event.event_type.as_deref(), at, &datasets)?);
    watched.update.scheduled_at = Some(at);
    // Nothing promises that a start will follow.
    watched.update.lease_ms = watched.update.execution.state.is_waiting().then_some(SILENCE_MS);

    let all_facets = run.facets.map_or("{}", |facets| facets.get());
    let facets: RunFacets = serde_json::from_str(all_facets).unwrap_or_default();
    if let Some(error) = &facets.error_message.0 {
        let mask = |text: &str| secrets::mask(&shorten(text, TRACE_CHARS), all_facets);
        let execution = &mut watched.update.execution;
        execution.error = text::error(&mask(&error.message)).filter(|_| execution.state.has_failed());
        let trace = error.stack_trace.as_ref().filter(|trace| !trace.is_empty()).unwrap_or(&error.message);
        watched.update.add_lines([LineReport::at(at, Level::Error, mask(trace))]);
    }
    describe_tasks(&mut watched, &facets, at);
    let is_application = (kind.integration.as_str(), kind.job_type.as_str()) == ("SPARK", "APPLICATION");
    watched.facts = Facts {
        window: facets.nominal_time.0.and_then(|nominal| {
            let start = time(&nominal.nominal_start_time).ok()?;
            Some(Window {
                start,
                end: nominal.nominal_end_time.and_then(|end| time(&end).ok()).unwrap_or(start).max(start),
            })
        }),
        parent: facets
            .parent
            .0
            .or(facets.parent_run.0)
            .map(|parent| parent.run.run_id)
            .filter(|id| check_name("", id).is_ok()),
        handle: facets
            .airflow
            .0
            .or(facets.airflow_dag_run.0)
            .and_then(in_airflow)
            .or(is_application.then_some(Handle::SparkApplication)),
        endpoints: datasets.map(|datasets| Some(at).zip(names::endpoint(&datasets))),
        ..Facts::default()
    };
    Ok(Some(watched))
}

/// A time without an offset is in UTC.
fn time(text: &str) -> Result<Timestamp> {
    text.parse().or_else(|error| format!("{text}Z").parse().map_err(|_| Error::Invalid(format!("eventTime: {error}"))))
}

fn execution(event_type: Option<&str>, at: Timestamp, datasets: &[Vec<Dataset>; 2]) -> Result<Execution> {
    let event_type = event_type.unwrap_or("OTHER").to_ascii_uppercase();
    let counts = counts(datasets, ["COMPLETE", "FAIL", "ABORT"].contains(&event_type.as_str()));
    let state = match event_type.as_str() {
        "OTHER" => State::Queued,
        "START" | "RUNNING" => State::Running,
        "COMPLETE" if counts.items == Some(0) => State::Ended(Outcome::NoData),
        "COMPLETE" => State::Ended(Outcome::Success),
        "FAIL" => State::Ended(Outcome::Error),
        "ABORT" => State::Ended(Outcome::Cancelled),
        other => {
            return Err(Error::Invalid(format!(
                "eventType: \"{}\" is not START, RUNNING, COMPLETE, FAIL, ABORT or OTHER",
                shorten(other, 40)
            )));
        }
    };
    Ok(Execution {
        state,
        started_at: (event_type == "START").then_some(at),
        finished_at: state.has_ended().then_some(at),
        counts,
        error: None,
    })
}

/// What was written or, at the end of a run that writes nothing, what was read. Totals of the two must not be mixed.
fn counts([inputs, outputs]: &[Vec<Dataset>; 2], is_last: bool) -> Counts {
    let total = |of: fn(&Statistics) -> Option<i64>| {
        let datasets = if outputs.is_empty() && is_last { inputs } else { outputs };
        let measured =
            datasets.iter().filter_map(|dataset| dataset.output_facets.0.as_ref().or(dataset.input_facets.0.as_ref()));
        measured.filter_map(|measured| of(&measured.statistics)).filter(|count| *count >= 0).reduce(i64::saturating_add)
    };
    Counts {
        items: total(|of| of.row_count).map(|rows| rows.min(MAX_COUNT)),
        rejected: None,
        bytes: total(|of| of.size),
    }
}

fn in_airflow(Airflow { dag, dag_run, task, task_instance }: Airflow) -> Option<Handle> {
    let task = match (task, task_instance) {
        (None, None) => None,
        (task, instance) => {
            let instance = instance?;
            let (map_index, try_number) = (instance.map_index.unwrap_or(-1), instance.try_number?);
            let pass = instance.r#loop.and(instance.region_id.zip(instance.region_index));
            let pass = pass.filter(|(region, _)| check_name("", region).is_ok());
            Some(AirflowTask { id: task?.task_id?, map_index, try_number, pass, fetched: (0, false) })
        }
    };
    let run = AirflowRun { dag: dag.dag_id?, run: dag_run.run_id?, task };
    let is_usable = [&run.dag, &run.run]
        .into_iter()
        .chain(run.task.as_ref().map(|task| &task.id))
        .all(|id| check_name("", id).is_ok());
    is_usable.then_some(Handle::Airflow(run))
}

/// A task that never starts sends no event, so only its DAG's last event tells of it.
fn describe_tasks(watched: &mut WatchedUpdate, facets: &RunFacets, at: Timestamp) {
    let tasks = || {
        facets
            .airflow_state
            .0
            .iter()
            .flat_map(|state| &state.tasks_state)
            .map(|(task, state)| (task, state.as_deref().unwrap_or("not run")))
    };
    let level = |state: &str| if state.contains("failed") { Level::Error } else { Level::Info };
    watched.update.add_lines(tasks().map(|(task, state)| LineReport::at(at, level(state), format!("{task}: {state}"))));
    let failed: Vec<&str> = tasks().filter(|(_, state)| *state == "failed").map(|(task, _)| task.as_str()).collect();
    if watched.update.execution.state.has_failed() && !failed.is_empty() {
        watched.update.execution.error = text::error(&format!("These tasks failed: {}", failed.join(", ")));
    }
}
