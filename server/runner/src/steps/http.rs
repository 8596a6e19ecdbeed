//! A step that makes one HTTP request. The body of the answer is its output.

use std::time::{Duration, Instant};

use model::Outcome;
use model::definition::Method;
use model::log::Level;
use model::plan::Http;
use model::snapshot::{MAX_OUTPUT_BYTES, json_or_text};
use model::step::Step;
use model::text::{byte_size, cause, duration, shorten};
use model::time::HOUR;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, StatusCode, Url, redirect};

use crate::failure::Failure;
use crate::flow::Frame;
use crate::output::{self, Output};

const CONNECT_WAIT: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 10;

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
    let agent = concat!("runboard/", env!("CARGO_PKG_VERSION"));
    Client::builder()
        .redirect(policy)
        .referer(false)
        .connect_timeout(CONNECT_WAIT)
        .user_agent(agent)
        .build()
        .map_err(root_cause)
}

fn is_moved(status: StatusCode) -> bool {
    [StatusCode::MOVED_PERMANENTLY, StatusCode::FOUND].contains(&status)
}

fn root_cause(error: reqwest::Error) -> String {
    cause(&error.without_url())
}

pub(super) async fn execute(frame: &Frame<'_>, http: &Http, step: &mut Step) -> Result<Option<Output>, Failure> {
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
    if !(http.expect.contains(&status.as_u16()) || (http.expect.is_empty() && status.is_success())) {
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
    let client = frame.run.workplace.http[usize::from(is_post)].get_or_init(|| client(is_post)).as_ref();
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
