//! From a request to a page.

use std::sync::Arc;

use app::links::{JOBS, Link};
use app::{Viewer, pages};
use axum::Extension;
use axum::extract::{FromRequestParts, Path, RawQuery, Request};
use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Redirect, Response};
use engine::Session;
use engine::calendar::Zone;
use model::Error;

use super::auth::{cookie, is_https, set_cookie, wants_page};
use super::form::NOTICE_COOKIE;
use super::{App, Problem};

pub(super) const ISLANDS_HEADER: &str = "runboard-islands";
pub(super) const REFRESH_HEADER: &str = "runboard-refresh";

pub(super) const ZONE_COOKIE: &str = "runboard_zone";
pub(super) const CHOSEN_ZONE_COOKIE: &str = "runboard_chosen_zone";

/// The viewer's zone, and whether they chose it. Otherwise it is the one that their browser told.
pub(super) fn zone_of(headers: &HeaderMap) -> (Zone, bool) {
    let [chosen, told] =
        [CHOSEN_ZONE_COOKIE, ZONE_COOKIE].map(|name| cookie(headers, name).and_then(|name| Zone::named(&name).ok()));
    let is_chosen = chosen.is_some();
    (chosen.or(told).unwrap_or(Zone::UTC), is_chosen)
}

/// This server as the caller reaches it.
pub fn origin(headers: &HeaderMap) -> String {
    let host = crate::api::header(headers, HOST.as_str()).unwrap_or_default();
    format!("{}://{host}{}", if is_https(headers) { "https" } else { "http" }, app::links::base())
}

pub(super) struct Viewing(pub Viewer);

impl FromRequestParts<App> for Viewing {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Problem> {
        let session = request.extensions.get::<Session>().cloned().ok_or(Error::Unauthenticated)?;
        session.need(model::access::Permission::Read)?;
        let headers = &request.headers;
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let (zone, zone_is_chosen) = zone_of(headers);
        Ok(Self(Viewer {
            site: app.site.clone(),
            who: session.who().to_owned(),
            rights: session.rights(),
            is_person: session.is_person(),
            now: session.now(),
            engine: Arc::new(session),
            zone: Arc::new(zone),
            zone_is_chosen,
            is_refreshing: headers.contains_key(REFRESH_HEADER),
            origin: origin(headers),
            panel: cookie(headers, super::monitor::PANEL_COOKIE)
                .map(|panel| app::Panel::parse(&panel))
                .unwrap_or_default(),
            notice: cookie(headers, NOTICE_COOKIE).and_then(|notice| serde_json::from_str(&notice).ok()),
            islands_held: header(ISLANDS_HEADER).split(',').map(str::to_owned).collect(),
        }))
    }
}

async fn respond(viewer: &Viewer, page: model::Result<String>) -> Response {
    let (status, html) = match page.map_err(Problem::from) {
        Ok(html) => (StatusCode::OK, html),
        Err(problem) => (problem.code(), pages::problem::page(viewer, problem.title, problem.detail).await),
    };
    let shown_once = viewer.notice.as_ref().map(|_| set_cookie(&HeaderMap::new(), NOTICE_COOKIE, "", 0));
    (status, shown_once, Html(html)).into_response()
}

pub(super) async fn jobs(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::jobs::page(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn job(Viewing(viewer): Viewing, Path(job): Path<String>, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::job::page(&viewer, &job, &query.unwrap_or_default()).await).await
}

pub(super) async fn export(
    Viewing(viewer): Viewing,
    Extension(session): Extension<Session>,
    RawQuery(query): RawQuery,
) -> Result<Response, Problem> {
    let query = query.unwrap_or_default();
    let (filter, link) = (pages::history::filter(&viewer, &query)?, Link::parse(JOBS, &query));
    Ok(crate::api::export::runs(session, filter, link.get("format").unwrap_or("csv")).await?)
}

pub(super) async fn history(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::history::page(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn monitor(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::monitor::page(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn incidents(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::incidents::list(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn incident(Viewing(viewer): Viewing, Path(id): Path<String>, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::incidents::one(&viewer, &id, &query.unwrap_or_default()).await).await
}

pub(super) async fn bulks(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::incidents::bulks(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn alerts(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::incidents::alerts(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn settings(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::settings::page(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn clusters(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::clusters::page(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn sources(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::sources::page(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn query(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Response {
    respond(&viewer, pages::query::page(&viewer, &query.unwrap_or_default()).await).await
}

pub(super) async fn export_answer(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Result<Response, Problem> {
    let link = Link::parse(JOBS, &query.unwrap_or_default());
    let answer = viewer.engine.query(link.get("sql").unwrap_or_default()).await?;
    Ok(crate::api::export::answer(&answer, link.get("format").unwrap_or("csv"))?)
}

/// A run's number opens the run, and a job's whole name its page. Anything else searches the jobs' names.
pub(super) async fn find(Viewing(viewer): Viewing, RawQuery(query): RawQuery) -> Redirect {
    let search = Link::parse(JOBS, &query.unwrap_or_default());
    let text = search.get("q").unwrap_or_default().trim();
    let link = match (text.trim_start_matches('#').parse(), viewer.engine.job_named(text).await) {
        (Ok(id), _) if viewer.engine.run(id).await.is_ok() => Link::run(id),
        (_, Ok(job)) => Link::job(job.id),
        _ => search,
    };
    Redirect::to(&link.to_string())
}

pub(super) async fn server_function(Viewing(viewer): Viewing, request: Request) -> Result<Response, StatusCode> {
    // Leptos would read a body of any size.
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, super::SMALL_BODY_BYTES).await.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
    let provide_viewer = move || leptos::context::provide_context(viewer.clone());
    Ok(leptos_axum::handle_server_fns_with_context(provide_viewer, Request::from_parts(head, body.into()))
        .await
        .into_response())
}

pub(super) async fn not_found(Viewing(viewer): Viewing, request: Request) -> Response {
    let error = Error::NotFound("There is nothing at this address.".into());
    if wants_page(&request) { respond(&viewer, Err(error)).await } else { Problem::from(error).into_response() }
}
