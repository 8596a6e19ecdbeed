//! The buttons of jobs, runs and saved views.

use app::links::{JOBS, Link};
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use engine::calendar::Zone;
use engine::{Acted, Request, Restart, Session};
use model::action::Action;
use model::areas::Jobs;
use model::bulk::Backlog;
use model::history::Shelf;
use model::hold::HoldKind;
use model::run::{Trigger, Window};
use model::snapshot::typed_json;
use model::time::DAY;
use model::typed::{parse_time, parse_time_ahead};
use model::{Error, JobId, Result, RunId, State, Timestamp};

use super::auth::set_cookie;
use super::form::{Done, Fields};
use super::pages::{CHOSEN_ZONE_COOKIE, zone_of};

pub(super) async fn on_job(
    Extension(session): Extension<Session>,
    Path((id, action)): Path<(JobId, String)>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    form.lead_on(&headers, act_on_job(&session, id, &action, &form, &zone_of(&headers).0).await)
}

async fn act_on_job(session: &Session, id: JobId, action: &str, form: &Fields, zone: &Zone) -> Done {
    let (job, back) = (session.job(id).await?, form.back());
    if action == "delete" {
        session.delete_job(id).await?;
        return Ok((
            if back.path() == JOBS { back } else { Link::to(JOBS) },
            format!("{} is being deleted.", job.name),
        ));
    }
    if action == "cancel" {
        let count = session.cancel_all(id).await?;
        return Ok((back, format!("Cancelled {} of {}.", model::text::counted(count as i64, "run"), job.name)));
    }
    // The rest goes by name, and another job may have this one's.
    if let Some(why) = job.why_not_own().filter(|_| job.own.is_none() || job.removal.is_some()) {
        return Err(Error::Conflict(why.into()));
    }
    let name = job.name.as_str();
    let ahead = |text: &str| -> Result<Option<Timestamp>> {
        Some(text.trim())
            .filter(|text| !text.is_empty())
            .map(|text| parse_time_ahead(text, zone, session.now()))
            .transpose()
    };
    let open = |run: RunId| Link::history_of(&job, false).with("run", run);
    Ok(match (action, action.strip_prefix("end-")) {
        ("run", _) => {
            let input = session.typed_input(id, &form.input).await?;
            let request = Request { input, at: ahead(&form.at)?, ..Trigger::Manual.into() };
            let run = session.trigger(name, request).await?.run;
            (
                open(run.id),
                format!(
                    "Run #{} is {}.",
                    run.id,
                    if run.state() == State::Queued { "on its way" } else { run.state().status().as_str() }
                ),
            )
        }
        ("backfill", _) => {
            let range = Window { start: parse_time(&form.from, zone, false)?, end: parse_time(&form.to, zone, true)? };
            let first = session.backfill(name, range, Trigger::Manual).await?.run.id;
            (open(first), format!("The backfill begins with run #{first}."))
        }
        ("skip-window", _) => {
            session.skip_window(name).await.map(|_| (back, format!("{name} goes on with its next window.")))?
        }
        ("renew-webhook", _) => {
            session.webhook_secret(name, true).await.map(|_| (back, format!("{name} has a new webhook address.")))?
        }
        ("end-park", _) => session
            .unpark_job(name, form.backlog.unwrap_or(Backlog::All))
            .await
            .map(|_| (back, format!("{name} was unparked.")))?,
        (_, Some(hold)) => {
            let kind = hold.parse()?;
            session.release(name, kind, Trigger::Manual).await?;
            (back, format!("{name} {}.", if kind == HoldKind::Pause { "was resumed" } else { "writes again" }))
        }
        (hold, None) => {
            let kind: HoldKind = hold.parse()?;
            session.hold(name, kind, Some(form.reason.clone()), ahead(&form.until)?).await?;
            (
                back,
                format!(
                    "{name} {}.",
                    match kind {
                        HoldKind::Pause => "was paused",
                        HoldKind::Park => "was parked",
                        HoldKind::PauseWriting => "holds its writes",
                    }
                ),
            )
        }
    })
}

pub(super) async fn on_run(
    Extension(session): Extension<Session>,
    Path((id, action)): Path<(RunId, String)>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    form.lead_on(&headers, act_on_run(&session, id, &action, &form).await)
}

async fn act_on_run(session: &Session, id: RunId, action: &str, form: &Fields) -> Done {
    let how = match action {
        "restart" => Restart::Whole,
        "resume" => Restart::FromFailedStep,
        "edit-input" => {
            Restart::WithInput(session.typed_input(session.stored_run(id).await?.job_id, &form.input).await?)
        }
        "debug" => {
            let debug = session.debug(id, &form.step, typed_json(&form.input)?, Trigger::Manual).await?.run.id;
            return Ok((form.back().selecting(debug), format!("Debug run #{debug} is on its way.")));
        }
        "dismiss" => {
            return session
                .dismiss(id)
                .await
                .map(|_| (form.back(), format!("The failure of run #{id} was dismissed.")));
        }
        other => {
            let action: Action = other.parse()?;
            return Ok((form.back(), in_words(action, &session.act(action, id, Trigger::Manual).await?)));
        }
    };
    let again = session.restart(id, how, Trigger::Manual).await?.run.id;
    if again == id {
        return Ok((form.back(), format!("A restart of run #{id} was asked for. The new run shows once it reports.")));
    }
    Ok((form.back().selecting(again), format!("Run #{id} was restarted as #{again}.")))
}

pub(super) async fn cancel(
    Extension(session): Extension<Session>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    form.lead_on(&headers, cancel_runs(&session, &form).await)
}

async fn cancel_runs(session: &Session, form: &Fields) -> Done {
    let mut said = Vec::new();
    for id in form.ids.split(',') {
        let id: RunId = id.parse().map_err(|_| Error::invalid("No run was named."))?;
        let acted = if form.at_once {
            session.cancel_and_continue(id).await?
        } else {
            session.act(Action::Cancel, id, Trigger::Manual).await?
        };
        said.push(in_words(Action::Cancel, &acted));
    }
    Ok((form.back(), said.join(" ")))
}

fn in_words(action: Action, Acted { run, needless }: &Acted) -> String {
    let id = run.run.id;
    match (needless, run.run.state()) {
        (Some(why), _) => format!("Run #{id} was left as it is. {why}"),
        (_, state) if !state.has_ended() && action == Action::Cancel => format!("Stopping run #{id}."),
        _ => format!("Run #{id} was {}.", action.done()),
    }
}

pub(super) async fn save(
    Extension(session): Extension<Session>,
    Path(shelf): Path<Shelf>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    let saved = session.save(shelf, &form.name, form.query.clone()).await;
    form.lead_on(&headers, saved.map(|()| (form.back(), format!("The {shelf} “{}” was saved.", form.name.trim()))))
}

pub(super) async fn delete_saved(
    Extension(session): Extension<Session>,
    Path(shelf): Path<Shelf>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    let deleted = session.delete_saved(shelf, &form.name).await;
    form.lead_on(&headers, deleted.map(|()| (form.back(), format!("The {shelf} “{}” was deleted.", form.name))))
}

pub(super) async fn choose_zone(headers: HeaderMap, Form(form): Form<Fields>) -> Response {
    let name = form.zone.trim();
    match Zone::named(name) {
        Err(why) if !name.is_empty() => form.lead_on(&headers, Err(Error::Invalid(why))),
        _ => (
            set_cookie(&headers, CHOSEN_ZONE_COOKIE, name, if name.is_empty() { 0 } else { 365 * DAY }),
            Redirect::to(&form.back().to_string()),
        )
            .into_response(),
    }
}
