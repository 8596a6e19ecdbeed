//! A step that makes one HTTP request. The body of the answer is its output.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use model::Outcome;
use model::definition::Method;
use model::log::Level;
use model::plan::JsonTemplate;
use model::snapshot::{MAX_OUTPUT_BYTES, json_or_text};
use model::step::Step;
use model::text::{byte_size, cause, duration, shorten};
use model::time::HOUR;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, redirect};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Done, Kind};
use crate::failure::Failure;
use crate::fields::{Fields, values};
use crate::flow::Frame;
use crate::output;
use crate::template::Names;

const CONNECT_WAIT: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 10;

/// For other methods, and for POST.
static CLIENTS: [OnceLock<Result<Client, String>>; 2] = [OnceLock::new(), OnceLock::new()];

#[derive(Serialize, Deserialize)]
pub(super) struct Http {
    #[serde(rename = "http")]
    url: String,
    method: Method,
    headers: BTreeMap<String, String>,
    json: Option<JsonTemplate>,
    body: Option<String>,
    /// The statuses that count as success, if not any 2xx.
    expect: Option<Vec<u16>>,
}

impl Kind for Http {
    const KEY: &str = "http";

    fn schemas() -> Value {
        let keys = json!({
            "url": { "description": "A template. Values are percent-encoded.", "type": "string" },
            "method": { "description": "Default: GET, or POST with a body.", "enum": Method::ALL },
            "headers": { "description": "Each value is a template.", "type": "object" },
            "json": { "description": "A JSON body, whose strings are templates." },
            "body": { "description": "A text body: a template.", "type": "string" },
            "expect": { "description": "The statuses that count as success. Default: any 2xx.", "type": ["integer", "array"] },
        });
        let request =
            json!({ "type": "object", "properties": keys, "additionalProperties": false, "required": ["url"] });
        json!({ "http": { "description": "An address to GET, or a request.", "oneOf": [{ "type": "string" }, request] } })
    }

    fn read(fields: &mut Fields, names: &Names) -> Self {
        fields.table_or("http", "url", |fields| read(fields, names)).expect("any value stands for a table")
    }

    async fn execute(&self, frame: &Frame<'_>, step: &mut Step) -> Done {
        frame.stop.unless_stopped(exchange(frame, self, step)).await?
    }
}

fn read(fields: &mut Fields, names: &Names) -> Http {
    fields.need("url", "an address");
    fields.one_of(&["json", "body"]);
    let url = fields.value("url", |value| match values::template(value, names)?.trim() {
        url if ["http://", "https://", "{"].iter().any(|start| url.to_lowercase().starts_with(start)) => {
            Ok(url.to_owned())
        }
        _ => Err("expected an address that starts with https:// or http://".into()),
    });
    let header = |name: &str, value| {
        let name = HeaderName::try_from(name).map_err(|_| "it is not a header's name")?;
        Ok((name.to_string(), values::template(value, names)?))
    };
    let json = fields.value("json", |value| values::json_template(value, names));
    let body = fields.value("body", |value| values::template(value, names));
    let usual_method = if json.is_some() || body.is_some() { Method::Post } else { Method::Get };
    let status = |status| Ok(values::number(status, 100..=599)? as u16);
    Http {
        method: fields.word("method").unwrap_or(usual_method),
        url: url.unwrap_or_default(),
        headers: fields.table("headers", |headers| headers.each(header)).into_iter().flatten().collect(),
        expect: fields.value("expect", |value| values::list(value, status)).filter(|listed| !listed.is_empty()),
        json,
        body,
    }
}

/// Redirects stay on the host, and never leave TLS: a key in a header would go along. Nor may a POST silently become a GET.
fn client(is_post: bool) -> Result<Client, String> {
    let policy = redirect::Policy::custom(move |attempt| {
        let (from, to) = (&attempt.previous()[0], attempt.url());
        let upgrades = from.host() == to.host() && from.scheme() == "http" && to.scheme() == "https";
        let drops_body = is_post && is_moved(attempt.status());
        if (from.origin() == to.origin() || upgrades) && !drops_body && attempt.previous().len() <= MOST_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    crate::http_client(true).redirect(policy).referer(false).connect_timeout(CONNECT_WAIT).build().map_err(root_cause)
}

fn is_moved(status: StatusCode) -> bool {
    [StatusCode::MOVED_PERMANENTLY, StatusCode::FOUND].contains(&status)
}

fn root_cause(error: reqwest::Error) -> String {
    cause(&error.without_url())
}

async fn exchange(frame: &Frame<'_>, http: &Http, step: &mut Step) -> Done {
    let (address, began) = (frame.scope().url(&http.url)?, Instant::now());
    let request = request(frame, http, &address)?;
    frame.run.remark(&step.name, Level::Info, &format!("{} {address}", http.method));
    let broken = |error: reqwest::Error| {
        let (outcome, doing) = if error.is_connect() {
            (Outcome::Connector, "Could not connect")
        } else {
            (Outcome::Error, "The request broke off")
        };
        Failure::new(outcome, format!("{doing}: {}", root_cause(error)))
    };
    let mut response = request.send().await.map_err(broken)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_OUTPUT_BYTES {
            return Err(Failure::too_large());
        }
    }
    let status = response.status();
    step.execution.counts.bytes = Some(body.len() as i64);
    if !http.expect.as_ref().map_or(status.is_success(), |expected| expected.contains(&status.as_u16())) {
        return Err(refusal(frame, &address, &response, &body));
    }
    let took = duration(began.elapsed().as_millis() as i64);
    frame.run.remark(&step.name, Level::Info, &format!("{status}, {} in {took}", byte_size(body.len() as i64)));
    let is_lines = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok())
        .is_some_and(|kind| kind.contains("ndjson") || kind.contains("jsonl"));
    crate::sized_work(body.len(), move || match String::from_utf8(body) {
        Ok(text) if text.trim().is_empty() && !is_lines => Ok(None),
        Ok(text) => {
            output::parse(&if is_lines { text } else { json_or_text(&text).get().to_owned() }, is_lines).map(Some)
        }
        Err(_) => {
            Err(Failure::new(Outcome::Output, "The answer is not UTF-8 text. Fetch a file with curl in a shell step."))
        }
    })
    .await
}

fn request(frame: &Frame, http: &Http, address: &str) -> Result<RequestBuilder, Failure> {
    let (scope, mut headers) = (frame.scope(), HeaderMap::new());
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        Failure::input(format!(
            "“{address}” is not an http or https address. A value that is a whole address needs | safe."
        ))
    })?;
    let body = match (&http.json, &http.body) {
        (Some(json), _) => {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            Some(scope.json(json)?.get().to_owned())
        }
        (_, body) => body.as_ref().map(|body| scope.text(body)).transpose()?,
    };
    for (name, template) in &http.headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(scope.text(template)?).ok());
        let (name, value) = header.ok_or_else(|| {
            Failure::input(format!("The header {name} holds a line break or another control character."))
        })?;
        headers.insert(name, value);
    }
    // Some servers answer 411 without it.
    if matches!(http.method, Method::Post | Method::Put | Method::Patch) && body.as_ref().is_none_or(String::is_empty) {
        headers.insert(CONTENT_LENGTH, 0.into());
    }
    let is_post = http.method == Method::Post;
    let client = CLIENTS[usize::from(is_post)].get_or_init(|| client(is_post)).as_ref();
    let client =
        client.map_err(|why| Failure::new(Outcome::Agent, format!("The agent cannot make requests: {why}")))?;
    let request = client.request(http.method.as_str().parse().expect("each is a method of HTTP"), url).headers(headers);
    Ok(body.into_iter().fold(request, RequestBuilder::body))
}

fn refusal(frame: &Frame, address: &str, response: &Response, body: &[u8]) -> Failure {
    // Masked before it is cut, so that no half of a secret is left.
    let said = frame
        .run
        .mask()
        .text(&String::from_utf8_lossy(body))
        .split_whitespace()
        .take(100)
        .collect::<Vec<_>>()
        .join(" ");
    let why = match response.status() {
        status if status.is_redirection() => format!(
            "{status}. A redirect is not followed to another host, nor where a POST would become a GET. Use the address that it leads to."
        ),
        StatusCode::UNAUTHORIZED if address.starts_with("http://") && response.url().scheme() == "https" => {
            "401 Unauthorized, after a redirect that dropped any credentials. Begin the address with https://".into()
        }
        status if said.is_empty() => status.to_string(),
        status => format!("{status}: {}", shorten(&said, 300)),
    };
    let seconds = response.headers().get(RETRY_AFTER).and_then(|wait| wait.to_str().ok()?.trim().parse::<u32>().ok());
    Failure { retry_after_ms: (i64::from(seconds.unwrap_or(0)) * 1000).min(HOUR), ..Failure::new(Outcome::Error, why) }
}
