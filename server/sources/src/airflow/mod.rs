//! Restart, cancel and logs in Airflow 3, for runs that came by OpenLineage.

mod api;
mod log;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use model::areas::RestartPlan;
use model::execution::Execution;
use model::report::LineReport;
use model::run::Run;
use model::source::{Guide, Source};
use model::traffic::Traffic;
use model::watched::{AirflowRun, AirflowTask, JobKey, WatchedUpdate};
use model::{Error, Outcome, Result, RunId, State, Timestamp};
use reqwest::Method;
use serde_json::json;

use self::api::Api;
use crate::connection::named_url;
use crate::openlineage::SOURCE;
use crate::{Connection, Kind, Restart, Setting, Sink, Way};

pub const KIND: Kind = Kind {
    guide: Guide {
        word: "airflow",
        title: "Airflow",
        about: "Restart, Cancel and task logs, for the runs that Airflow 3 sends by OpenLineage.",
        steps: &[(
            "Once its events arrive, start the server with Airflow's address. If it has an OpenLineage namespace, put NAMESPACE= in front.",
            "RUNBOARD_AIRFLOW=https://USER:PASSWORD@airflow.example.com runboard serve",
        )],
    },
    jobs: &[],
    way: Way::Connects {
        settings: &[Setting {
            flag: "airflow",
            value_name: "[NAMESPACE=]URL",
            help: "An Airflow 3 that sends OpenLineage events, for Restart, Cancel and logs: https://USER:PASSWORD@HOST",
        }],
        connect: |values| values[0].iter().map(|setting| Ok(Arc::new(Airflow::new(setting)?) as _)).collect(),
    },
};

/// For runs that are being cancelled.
const POLL: Duration = Duration::from_secs(1);
/// For the rest, whose events normally tell all.
const POLL_ALL: Duration = Duration::from_secs(15);
const POLLED_AT_ONCE: usize = 100;
const MOST_LOG_PAGES: usize = 100;
const LIVE_STATES: [&str; 7] =
    ["scheduled", "queued", "running", "restarting", "deferred", "up_for_reschedule", "awaiting_input"];

struct Airflow {
    /// As in its `[openlineage] namespace`.
    namespace: String,
    api: Api,
}

fn handle(run: &Run) -> Result<&AirflowRun> {
    run.in_airflow().ok_or_else(|| Error::Conflict("Its events did not say which run it is in Airflow.".into()))
}

/// The path of a DAG run or of a task in it, and then `rest`.
fn path(AirflowRun { dag, run, task }: &AirflowRun, with_map_index: bool, rest: &[&str]) -> Vec<String> {
    let mut path = vec!["dags".into(), dag.clone(), "dagRuns".into(), run.clone()];
    if let Some(AirflowTask { id, map_index, .. }) = task {
        path.extend(["taskInstances".into(), id.clone()]);
        path.extend((with_map_index && *map_index >= 0).then(|| map_index.to_string()));
    }
    path.into_iter().chain(rest.iter().map(|part| part.to_string())).collect()
}

impl Airflow {
    /// From `URL` or `NAMESPACE=URL`.
    fn new(setting: &str) -> Result<Self> {
        let (namespace, url) = named_url(setting, "default", &["http", "https"])?;
        Ok(Self { namespace, api: Api::new(url)? })
    }

    async fn call(
        &self,
        method: Method,
        run: &AirflowRun,
        path: Vec<String>,
        query: &[(&str, &str)],
        body: Option<serde_json::Value>,
    ) -> Result<serde_json::Value> {
        let pass =
            run.task.as_ref().and_then(|task| task.pass.as_ref()).map(|(region, index)| (region, index.to_string()));
        let pass = pass.iter().flat_map(|(region, index)| [("region_id", region.as_str()), ("region_index", index)]);
        let query = Vec::from_iter(query.iter().copied().chain(pass));
        self.api.call(method, &Vec::from_iter(path.iter().map(String::as_str)), &query, body).await
    }

    /// No event is sure to follow a change that was made by hand, or a worker's death.
    async fn state_of(&self, run: &Run, now: Timestamp) -> Result<WatchedUpdate> {
        let handle = handle(run)?;
        let this_try = handle.task.as_ref().map(|task| task.try_number.to_string());
        let rest = this_try.as_deref().map_or(Vec::new(), |number| vec!["tries", number]);
        let mut execution = Execution { state: State::Running, ..Execution::default() };
        match self.call(Method::GET, handle, path(handle, true, &rest), &[], None).await {
            Err(Error::NotFound(_)) => {
                execution.end(Outcome::AgentKilled, now, Some("Airflow no longer has this run.".into()))
            }
            found => {
                let found = found?;
                let at = found["end_date"].as_str().and_then(|at| at.parse().ok()).unwrap_or(now);
                match found["state"].as_str().unwrap_or_default() {
                    "success" | "skipped" | "removed" => execution.end(Outcome::Success, at, None),
                    "failed" | "up_for_retry" | "upstream_failed" => execution.end(
                        Outcome::Error,
                        at,
                        run.cancelled_by.is_none().then(|| "Airflow marked it as failed.".into()),
                    ),
                    _ => {}
                }
            }
        }
        let (job, is_presumed) = (JobKey::new(SOURCE, &self.namespace, &handle.dag), execution.state.has_ended());
        let mut watched = WatchedUpdate::new(job, run.external_id.clone().unwrap_or_default(), execution);
        // Its own last event says more, if that still comes.
        watched.facts.is_presumed = is_presumed;
        Ok(watched)
    }

    /// `turn` is the last run that the previous poll of all reached.
    async fn poll(&self, sink: &dyn Sink, all: bool, turn: &mut RunId) -> Result<()> {
        if all {
            self.api.call(Method::GET, &["dags"], &[("limit", "1")], None).await?;
            sink.note_link(&self.api.url, Ok(None));
        }
        let mut open = sink.open_runs(&[]).await?;
        open.retain(|run| run.in_airflow().is_some() && (all || run.cancelled_by.is_some()));
        open.sort_by_key(|run| (run.id <= *turn, run.id));
        for run in open.iter().take(POLLED_AT_ONCE) {
            *turn = if all { run.id } else { *turn };
            match self.state_of(run, sink.now()).await {
                Ok(watched) => sink.store(vec![watched]).await,
                Err(error) => {
                    sink.note(Traffic::error(&format!("Run {} could not be looked up. {error}", run.id), sink.now()))
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Connection for Airflow {
    fn kind(&self) -> &'static str {
        KIND.guide.word
    }

    fn source(&self) -> Source {
        SOURCE
    }

    fn name(&self) -> &str {
        &self.namespace
    }

    async fn watch(&self, sink: &dyn Sink) {
        let (mut polled_all, mut turn) = (None::<Instant>, RunId(0));
        loop {
            let all = polled_all.is_none_or(|at| at.elapsed() > POLL_ALL);
            polled_all = if all { Some(Instant::now()) } else { polled_all };
            if let Err(error) = self.poll(sink, all, &mut turn).await {
                sink.note_link(&self.api.url, Err(error));
                polled_all = None;
                tokio::time::sleep(4 * POLL).await;
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn about_cancel(&self) -> &'static str {
        "It is marked as failed in Airflow, which then stops what is running of it."
    }

    fn stops_parts(&self, run: &Run) -> bool {
        run.in_airflow().is_some_and(|run| run.task.is_none())
    }

    /// Airflow has no cancelled state, so the run is failed.
    async fn cancel(&self, runs: &[Run]) -> Result<()> {
        for run in runs {
            let handle = handle(run)?;
            // The call names no try, so it would hit a later one, or overwrite a success.
            if self.state_of(run, Timestamp::MIN).await?.update.execution.state.has_ended() {
                continue;
            }
            let body =
                if handle.task.is_some() { json!({ "new_state": "failed" }) } else { json!({ "state": "failed" }) };
            self.call(Method::PATCH, handle, path(handle, true, &[]), &[], Some(body)).await?;
        }
        Ok(())
    }

    async fn plan_restart(&self, restart: &Restart) -> Result<RestartPlan> {
        let about = match handle(restart.run)? {
            AirflowRun { task: Some(task), .. } => format!(
                "The task {} and those downstream of it are cleared in Airflow, which then runs them again.",
                task.id
            ),
            AirflowRun { run, .. } => {
                format!("The DAG run {run} is cleared in Airflow, which then runs its tasks again.")
            }
        };
        Ok(RestartPlan { about, to_confirm: None })
    }

    async fn restart(&self, Restart { run, input, only_failed, .. }: &Restart) -> Result<Option<WatchedUpdate>> {
        if input.is_some() {
            return Err(Error::Conflict("Airflow cannot give a run another input.".into()));
        }
        let handle = handle(run)?;
        // Clearing names no try, and would stop a later one.
        let latest = self.call(Method::GET, handle, path(handle, true, &[]), &[], None).await?;
        if LIVE_STATES.iter().any(|state| latest["state"] == *state) {
            return Err(Error::Conflict("Airflow is running it again already.".into()));
        }
        // Without `dry_run`, Airflow answers 200 and does nothing.
        let (path, body) = match handle {
            AirflowRun { dag, run, task: Some(AirflowTask { id, map_index, pass, .. }) } => {
                let mut body =
                    json!({ "dry_run": false, "only_failed": false, "dag_run_id": run, "include_downstream": true });
                match pass {
                    // A task's id stands for every pass of its loop.
                    Some(_) => body["task_instance_ids"] = json!([latest["id"]]),
                    None if *map_index < 0 => body["task_ids"] = json!([id]),
                    None => body["task_ids"] = json!([[id, map_index]]),
                }
                (vec!["dags".into(), dag.clone(), "clearTaskInstances".into()], body)
            }
            whole => (path(whole, false, &["clear"]), json!({ "dry_run": false, "only_failed": only_failed })),
        };
        let cleared = self.call(Method::POST, handle, path, &[], Some(body)).await?;
        if cleared["total_entries"] == 0 {
            Err(Error::Conflict("Airflow found no task to clear.".into()))
        } else {
            Ok(None)
        }
    }

    async fn log(&self, run: &Run) -> Result<Vec<LineReport>> {
        let handle @ AirflowRun { task: Some(task), .. } = handle(run)? else { return Ok(Vec::new()) };
        let (map_index, mut token, mut lines) = (task.map_index.to_string(), None::<String>, Vec::new());
        for _ in 0..MOST_LOG_PAGES {
            let query: Vec<_> = [("map_index", map_index.as_str())]
                .into_iter()
                .chain(token.as_deref().map(|token| ("token", token)))
                .collect();
            let page = self
                .call(Method::GET, handle, path(handle, false, &["logs", &task.try_number.to_string()]), &query, None)
                .await?;
            let (before, mut is_in_preamble) = (lines.len(), false);
            lines.extend(
                page["content"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|entry| log::line(entry, &mut is_in_preamble)),
            );
            // Airflow answers 200 when it cannot reach the log, and says so only in the preamble.
            if lines.is_empty() && run.state().has_ended() {
                return Err(Error::Conflict(format!("Airflow found none: {}", page["content"])));
            }
            token = page["continuation_token"].as_str().map(str::to_owned);
            // While a task runs there is always a token.
            if token.is_none() || lines.len() == before {
                break;
            }
        }
        Ok(lines)
    }
}
