//! Posting an alert.

use std::time::{Duration, UNIX_EPOCH};

use model::Timestamp;
use model::alert::Settings;
use model::text::shorten;
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};

use super::{PATIENCE, Refusal, setting};
use crate::text;

pub(super) fn check_url(settings: &Settings, key: &str) -> Result<(), String> {
    crate::http::check_url(setting(settings, key)).map(drop).map_err(|why| format!("{key}: {why}"))
}

/// `hopeless` are the statuses with which the service says that it will never take this message.
pub(super) async fn post(
    url: &str,
    headers: &[(&str, &str)],
    body: String,
    hopeless: &[StatusCode],
    now: Timestamp,
) -> Result<(), Refusal> {
    let client = crate::http::client(url).map_err(|error| Refusal::passing(error.to_string()))?;
    let request = client.post(url).timeout(PATIENCE).header(CONTENT_TYPE, "application/json").body(body);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let host = crate::http::host(url);
    let mut response = request
        .send()
        .await
        .map_err(|error| Refusal::passing(format!("{host} is out of reach: {}", text::cause(&error.without_url()))))?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
    let retry_after_ms = retry_after.and_then(|value| delay_ms(value.trim(), now)).unwrap_or(0);
    let words = response.chunk().await.ok().flatten().unwrap_or_default();
    // An error page may quote the address, which is a secret.
    let parts =
        url.strip_prefix(&host).unwrap_or(url).split(['/', '?', '&', '=', ':', '@']).filter(|part| part.len() > 5);
    let words = parts.fold(String::from_utf8_lossy(&words).into_owned(), |words, part| words.replace(part, "***"));
    let why = format!("{host} answered {status}. {}", shorten(words.trim(), 200));
    Err(Refusal { why: why.trim_end().into(), is_final: hopeless.contains(&status), retry_after_ms })
}

/// Seconds, or a date.
fn delay_ms(text: &str, now: Timestamp) -> Option<i64> {
    let until_date =
        || httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH + Duration::from_millis(now.0 as u64)).ok();
    text.parse::<u32>()
        .ok()
        .map(|seconds| Duration::from_secs(seconds.into()))
        .or_else(until_date)
        .map(|delay| delay.as_millis() as i64)
}
