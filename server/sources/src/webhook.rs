//! The restart and cancel webhooks that any watched job may name.

use model::action::Action;
use model::job::Job;
use model::run::{Run, Window};
use model::snapshot::Json;
use model::{Error, Result, RunId, Timestamp};
use serde::Serialize;

use crate::http::{client, host};
use crate::text;

#[derive(Serialize)]
struct Body<'a> {
    action: Action,
    job: &'a str,
    namespace: &'a str,
    run_id: RunId,
    external_id: Option<&'a str>,
    scheduled_at: Timestamp,
    window: Option<Window>,
    input: Option<&'a Json>,
    by: &'a str,
}

/// It is called once: a person is waiting, and can ask again.
pub async fn call(url: &str, action: Action, job: &Job, run: &Run, by: &str, input: Option<&Json>) -> Result<()> {
    let Run { id: run_id, scheduled_at, window, .. } = *run;
    let (external_id, namespace) = (run.external_id.as_deref(), &job.namespace);
    let job = run.outside.reported_as.as_ref().unwrap_or(&job.name);
    let body = Body { action, job, namespace, run_id, external_id, scheduled_at, window, input, by };
    let request = client(url)?.post(url).header("Content-Type", "application/json");
    let why = match request.body(serde_json::to_vec(&body).expect("it is plain data")).send().await {
        Ok(response) if response.status().is_success() => return Ok(()),
        Ok(response) => format!("answered {}", response.status()),
        Err(error) if error.is_timeout() && !error.is_connect() => {
            let why = "did not answer within 10 seconds, and may or may not have acted";
            return Err(Error::Unavailable(format!("The {action} webhook at {} {why}.", host(url))));
        }
        Err(error) => format!("is out of reach: {}", text::cause(&error.without_url())),
    };
    Err(Error::Conflict(format!("The {action} webhook at {} {why}.", host(url))))
}
