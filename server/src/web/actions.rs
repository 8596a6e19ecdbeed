//! The dashboard's buttons. Each acts, and then leads back to a page that says what happened.

use app::Notice;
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
use model::time::{DAY, MINUTE};
use model::typed::{parse_time, parse_time_ahead};
use model::{Error, JobId, Result, RunId, State, Timestamp};

use super::auth::set_cookie;
use super::pages::{CHOSEN_ZONE_COOKIE, zone_of};

pub(super) const NOTICE_COOKIE: &str = "runboard_notice";

/// All that any of the forms sends.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    pub back: String,
    pub input: String,
    pub at: String,
    pub from: String,
    pub to: String,
    pub reason: String,
    pub until: String,
    pub step: String,
    pub name: String,
    pub query: String,
    pub zone: String,
    pub ids: String,
    pub at_once: bool,
    pub limit: String,
    pub paused: Option<bool>,
    pub panel: String,
    pub verb: String,
    pub backlog: Option<Backlog>,
    pub key: Option<String>,
    pub up_to: Option<String>,
    pub whole: bool,
}

/// Where to go next, and what to say there.
pub(super) type Done = Result<(Link, String)>;

impl Fields {
    pub fn back(&self) -> Link {
        Link::local(&self.back).without_dialog()
    }

    /// After a failure a dialog stays open, so that what was typed can be mended.
    pub fn lead_on(&self, headers: &HeaderMap, done: Done) -> Response {
        self.lead_on_showing(headers, done, None)
    }

    pub fn lead_on_showing(&self, headers: &HeaderMap, done: Done, secret: Option<String>) -> Response {
        let (link, text, failed) = match done {
            Ok((link, text)) => (link, text, false),
            Err(error) => (Link::local(&self.back), error.to_string(), true),
        };
        let notice = Notice { text: model::text::shorten(&text, 300).into_owned(), failed, secret };
        let notice = serde_json::to_string(&notice).expect("a notice is plain data");
        (set_cookie(headers, NOTICE_COOKIE, &notice, MINUTE), Redirect::to(&link.to_string())).into_response()
    }
}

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
            let request = Request { input: typed_json(&form.input)?, at: ahead(&form.at)?, ..Trigger::Manual.into() };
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
            (back, format!("{name} {}.", ["was paused", "was parked", "holds its writes"][kind as usize]))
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
        "edit-input" => Restart::WithInput(typed_json(&form.input)?),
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

pub(super) fn in_words(action: Action, Acted { run, needless }: &Acted) -> String {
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
