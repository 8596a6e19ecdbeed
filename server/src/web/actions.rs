//! The dashboard's buttons. Each acts, and then leads back to a page that says what happened.

use app::Notice;
use app::links::{HISTORY, Link};
use axum::extract::Path;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use engine::{Acted, Session};
use model::action::Action;
use model::run::Trigger;
use model::time::MINUTE;
use model::{RunId, State};

use super::auth::set_cookie;

pub(super) const NOTICE_COOKIE: &str = "runboard_notice";

#[derive(serde::Deserialize)]
pub(super) struct Back {
    #[serde(default)]
    back: String,
}

fn lead_on(headers: &HeaderMap, back: Link, result: model::Result<(Link, String)>) -> Response {
    let (link, text, failed) = match result {
        Ok((link, text)) => (link, text, false),
        Err(error) => (back, error.to_string(), true),
    };
    let notice = Notice { text: model::text::shorten(&text, 300).into_owned(), failed };
    let notice = serde_json::to_string(&notice).expect("a notice is plain data");
    (set_cookie(headers, NOTICE_COOKIE, &notice, MINUTE), Redirect::to(&link.to_string())).into_response()
}

pub(super) async fn run_now(
    Extension(session): Extension<Session>,
    Path(job): Path<String>,
    headers: HeaderMap,
    Form(form): Form<Back>,
) -> Response {
    let open =
        |run: RunId| (Link::to(HISTORY).with("job", &job).with("run", run), format!("Run #{run} is on its way."));
    let result = session.trigger(&job, Trigger::Manual, None, None).await.map(|named| open(named.run.id));
    lead_on(&headers, Link::local(&form.back), result)
}

pub(super) async fn act(
    Extension(session): Extension<Session>,
    Path((id, action)): Path<(RunId, Action)>,
    headers: HeaderMap,
    Form(form): Form<Back>,
) -> Response {
    let back = Link::local(&form.back);
    let result = session.act(action, id, Trigger::Manual).await.map(|Acted { run, needless }| {
        match (needless, action, run.run.state()) {
            (Some(why), ..) => (back.clone(), format!("Run #{id} was left as it is. {why}")),
            (_, Action::Restart, _) => {
                (back.clone().selecting(run.run.id), format!("Run #{id} was restarted as #{}.", run.run.id))
            }
            (_, Action::Cancel, State::Running) => (back.clone(), format!("Stopping run #{id}.")),
            _ => (back.clone(), format!("Run #{id} was {}.", action.done())),
        }
    });
    lead_on(&headers, back, result)
}
