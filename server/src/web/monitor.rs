//! The buttons of the Monitor, the Clusters page and the task panel.

use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Form};
use engine::Session;
use engine::access::SESSION_MS;
use model::cluster::ClusterAction;

use super::auth::set_cookie;
use super::form::Fields;

pub(super) const PANEL_COOKIE: &str = "runboard_tasks";

pub(super) async fn configure_queue(
    Extension(session): Extension<Session>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    let configure = async {
        let limit = form.paused.is_none().then(|| model::typed::parse_count(&form.limit)).transpose()?;
        session.configure_queue(&form.name, limit, form.paused).await?;
        let done = limit.map_or(if form.paused == Some(true) { "was paused" } else { "was resumed" }.into(), |limit| {
            format!("has {}", model::text::counted(limit, "slot"))
        });
        Ok((form.back(), format!("The queue “{}” {done}.", form.name)))
    };
    form.lead_on(&headers, configure.await)
}

pub(super) async fn act_on_cluster(
    Extension(session): Extension<Session>,
    headers: HeaderMap,
    Form(form): Form<Fields>,
) -> Response {
    let act = async {
        let action: ClusterAction = form.verb.parse()?;
        session.act_on_cluster(&form.name, action).await?;
        let done = match action {
            ClusterAction::Start => "was started",
            ClusterAction::Stop => "was stopped",
            ClusterAction::Drain => "takes no new runs",
        };
        Ok((form.back(), format!("The cluster “{}” {done}.", form.name)))
    };
    form.lead_on(&headers, act.await)
}

pub(super) async fn arrange_panel(headers: HeaderMap, Form(form): Form<Fields>) -> impl IntoResponse {
    (
        set_cookie(&headers, PANEL_COOKIE, &model::text::shorten(&form.panel, 20), SESSION_MS),
        Redirect::to(&form.back().to_string()),
    )
}
