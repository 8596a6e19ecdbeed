//! Signing in and out, and the check that stands before every other route.

use app::links::{JOBS, Link, served};
use axum::Form;
use axum::extract::{Query, Request, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use engine::access::{Proof, SESSION_MS};
use model::Error;

use super::{App, Problem};

pub fn sign_in_link(server: &str, secret: &str) -> String {
    format!("{}/sign-in?token={secret}", server.trim_end_matches('/'))
}

pub(super) fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let cookies = headers
        .get_all(COOKIE)
        .into_iter()
        .flat_map(|line| Cookie::split_parse_encoded(String::from_utf8_lossy(line.as_bytes())));
    cookies.flatten().find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

/// A life of zero removes the cookie.
pub(super) fn set_cookie(request: &HeaderMap, name: &str, value: &str, life_ms: i64) -> [(HeaderName, String); 1] {
    let cookie = Cookie::build((name, value))
        .path(served("/"))
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(is_https(request));
    [(SET_COOKIE, cookie.max_age(Duration::milliseconds(life_ms)).build().encoded().to_string())]
}

pub(super) fn is_https(request: &HeaderMap) -> bool {
    request.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https")
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<String> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim().to_owned())
}

fn proof(app: &App, headers: &HeaderMap) -> Result<Proof, Error> {
    let from_cookie = || cookie(headers, &app.session_cookie).map(Proof::Cookie);
    bearer(headers).map(Proof::Bearer).or_else(from_cookie).ok_or(Error::Unauthenticated)
}

/// Gives the handler a `Session` and its `Proof`, or answers 401.
pub(super) async fn require(State(app): State<App>, mut request: Request, next: Next) -> Response {
    let proof = proof(&app, request.headers());
    let checked = async { Ok((app.engine.authenticate(&proof.clone()?).await?, proof?)) };
    match checked.await {
        Ok((session, proof)) => {
            let rights = session.rights();
            request.extensions_mut().insert(session);
            request.extensions_mut().insert(proof);
            app::rights::RIGHTS.scope(rights, next.run(request)).await
        }
        Err(Error::Unauthenticated) if wants_page(&request) => {
            sign_in_page(&app, StatusCode::UNAUTHORIZED, &served(&request.uri().to_string()), None)
        }
        Err(error) => Problem::from(error).into_response(),
    }
}

pub(super) fn wants_page(request: &Request) -> bool {
    let accepts_html = request
        .headers()
        .get(ACCEPT)
        .and_then(|accept| accept.to_str().ok())
        .is_some_and(|accept| accept.contains("text/html"));
    (accepts_html || request.headers().contains_key(super::pages::ISLANDS_HEADER))
        && !request.uri().path().starts_with("/api/")
}

fn sign_in_page(app: &App, status: StatusCode, wanted: &str, problem: Option<String>) -> Response {
    (status, Html(app::pages::sign_in::page(&app.site, &Link::local(wanted), problem))).into_response()
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub(super) struct SignIn {
    pub token: Option<String>,
    pub name: String,
    pub password: String,
    pub back: String,
}

pub(super) async fn follow_link(
    State(app): State<App>,
    method: Method,
    headers: HeaderMap,
    Query(link): Query<SignIn>,
) -> Response {
    // A HEAD request must not use it up.
    let session = match link.token.filter(|_| method == Method::GET) {
        Some(token) => Some(app.engine.sign_in(&token).await),
        None => None,
    };
    // Someone who is signed in may open their used link again.
    if !matches!(session, Some(Ok(_)))
        && let Ok(proof) = proof(&app, &headers)
        && app.engine.authenticate(&proof).await.is_ok()
    {
        return Redirect::to(&served(JOBS)).into_response();
    }
    match session {
        Some(session) => let_in(&app, &headers, &link.back, session, "That link has been used or has expired."),
        None => sign_in_page(&app, StatusCode::OK, &link.back, None),
    }
}

pub(super) async fn submit(State(app): State<App>, headers: HeaderMap, Form(form): Form<SignIn>) -> Response {
    let (session, refusal) = match &form.token {
        Some(token) => (app.engine.sign_in(token).await, "That token is not valid."),
        None => (app.engine.sign_in_with_password(&form.name, &form.password).await, "That name or password is wrong."),
    };
    let_in(&app, &headers, &form.back, session, refusal)
}

pub(super) fn let_in(
    app: &App,
    headers: &HeaderMap,
    wanted: &str,
    session: model::Result<String>,
    refusal: &str,
) -> Response {
    match session {
        Ok(secret) => (
            set_cookie(headers, &app.session_cookie, &secret, SESSION_MS),
            Redirect::to(&Link::local(wanted).to_string()),
        )
            .into_response(),
        Err(Error::Unauthenticated) => sign_in_page(app, StatusCode::UNAUTHORIZED, wanted, Some(refusal.into())),
        Err(Error::Storage(_)) => {
            sign_in_page(app, StatusCode::SERVICE_UNAVAILABLE, wanted, Some("The database failed. Try again.".into()))
        }
        Err(error) => sign_in_page(app, Problem::from(error.clone()).code(), wanted, Some(error.to_string())),
    }
}

pub(super) async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    if let Some(secret) = cookie(&headers, &app.session_cookie) {
        app.engine.sign_out(&secret).await?;
    }
    Ok((set_cookie(&headers, &app.session_cookie, "", 0), Redirect::to(&served("/sign-in"))))
}
