//! The forms of incidents, bulk actions and alerts.

use std::collections::HashMap;

use app::links::{BULK, Link};
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::Response;
use axum::{Extension, Form};
use engine::Session;
use model::alert::{Channel, Rule};
use model::bulk::{Backlog, Order, Pick};
use model::incident::IncidentAction;
use model::typed::{parse_count, parse_duration, parse_time_ahead};
use model::{Error, Result};

use super::form::{Done, Fields};
use super::pages::{Viewing, zone_of};

pub(super) async fn act(
    Extension(session): Extension<Session>,
    Path((id, action)): Path<(i64, IncidentAction)>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    let done = session.act_on_incident(id, action, &form.reason, form.backlog.unwrap_or(Backlog::All)).await;
    form.lead_on(&headers, done.map(|done| (form.back(), done)))
}

pub(super) async fn begin_bulk(
    Viewing(viewer): Viewing,
    Extension(session): Extension<Session>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    let begin = async {
        let pick = match form.ids.as_str() {
            "" => Pick::Matching(app::pages::history::filter(&viewer, &form.query)?),
            ids => Pick::Runs(ids.split(',').map(str::parse).collect::<Result<_>>()?),
        };
        let order = Order {
            action: form.verb.parse()?,
            key: form.key.clone(),
            up_to: form.up_to.clone(),
            whole: form.whole,
            backlog: form.backlog,
        };
        let bulk = session.begin_bulk(order, &pick).await?;
        let shown_on = bulk.incident.map_or(Link::to(BULK), Link::incident);
        Ok((shown_on, format!("{} will be {}.", model::text::counted(bulk.total, "run"), bulk.order.action.done())))
    };
    form.lead_on(&headers, begin.await)
}

pub(super) async fn steer_bulk(
    Extension(session): Extension<Session>,
    Path((id, action)): Path<(i64, String)>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    let steered = if action == "continue" { session.continue_bulk(id).await } else { session.abort_bulk(id).await };
    form.lead_on(
        &headers,
        steered.map(|bulk| (form.back(), format!("It is {}: {}.", bulk.state, bulk.progress_in_words()))),
    )
}

type Typed = HashMap<String, String>;

pub(super) async fn set_alerts(
    Extension(session): Extension<Session>,
    Path(action): Path<String>,
    headers: HeaderMap,
    Form(typed): Form<Typed>,
) -> Response {
    let form = Fields { back: typed.get("back").cloned().unwrap_or_default(), ..Fields::default() };
    form.lead_on(&headers, set(&session, &action, &typed, &headers, form.back()).await)
}

async fn set(session: &Session, action: &str, typed: &Typed, headers: &HeaderMap, back: Link) -> Done {
    let text = |key: &str| typed.get(key).map_or("", String::as_str);
    let name = text("name");
    let done = match action {
        "add" | "save" => {
            let Channel { name, rule, .. } = session.save_channel(channel(typed)?, action == "add").await?;
            format!(
                "{name} was saved, and covers {} now.",
                model::text::counted(session.count_jobs(&rule.jobs).await? as i64, "job")
            )
        }
        "remove" => session.delete_channel(name).await.map(|()| format!("{name} was removed."))?,
        "test" => match session.test_channel(name).await?.problem {
            Some(why) => return Err(Error::Conflict(format!("The test did not get through. {why}"))),
            None => format!("The test was sent to {name}."),
        },
        "silence" => {
            let until = parse_time_ahead(text("until"), &zone_of(headers).0, session.now())?;
            session.silence(name, text("reason"), until).await.map(|_| "The silence has begun.".into())?
        }
        _ => session.end_silence(parse_count(text("ids"))?).await.map(|()| "The silence has ended.".into())?,
    };
    Ok((back, done))
}

fn channel(typed: &Typed) -> Result<Channel> {
    let text = |key: &str| typed.get(key).cloned().unwrap_or_default();
    let limit = |key: &str, label: &str, parse: fn(&str) -> Result<i64>| {
        let given =
            typed.get(key).map(|text| text.trim()).filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("off"));
        given.map(parse).transpose().map_err(|why| Error::Invalid(format!("{label}: {why}")))
    };
    let rule = Rule {
        jobs: text("jobs"),
        failures: limit("failures", "Failures", parse_count)?,
        missed: typed.contains_key("missed"),
        volume: typed.contains_key("volume"),
        recovery: typed.contains_key("recovery"),
        backlog_ms: limit("backlog", "Backlog", parse_duration)?,
        queue_wait_ms: limit("queue_wait", "Queue wait", parse_duration)?,
        overlong_ms: limit("overlong", "An overlong run", parse_duration)?,
    };
    let settings =
        typed.iter().filter_map(|(key, value)| Some((key.strip_prefix("setting.")?.to_owned(), value.clone())));
    Ok(Channel { name: text("name"), kind: text("kind"), settings: settings.collect(), rule })
}
