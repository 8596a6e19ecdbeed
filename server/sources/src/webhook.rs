//! The restart and cancel webhooks that any watched job may name.

use std::time::Duration;

use model::action::Action;
use model::job::Job;
use model::run::{Run, Window};
use model::snapshot::Json;
use model::{Error, Result, RunId, Timestamp};
use reqwest::{Client, Url};
use serde::Serialize;

use crate::text;

const PATIENCE: Duration = Duration::from_secs(10);
const MOST_URL_BYTES: usize = 2000;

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

pub fn check_url(text: &str) -> Result<String, String> {
    let url =
        Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && text.len() <= MOST_URL_BYTES);
    url.map(String::from).ok_or("expected an address that begins with http:// or https://".into())
}

/// The rest of the address may be a secret.
pub fn host(url: &str) -> String {
    Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

/// It follows no redirect, which would turn a POST into a GET.
pub(crate) fn client(url: &str) -> Result<Client> {
    let client = Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE);
    // A machine without certificates can still reach a server that needs none.
    let client = if url.starts_with("http://") { client.tls_certs_only([]) } else { client };
    client.build().map_err(|error| Error::Unavailable(text::cause(&error)))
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
