//! The agent protocol over HTTP. A call's answer is its `Result` as JSON; any status but 200 means it was not made.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Query, State};
use axum::http::request::Parts;
use axum::routing::post;
use axum::{Json, Router};
use engine::RemoteAgent;
use model::agent::Dispatcher;
use model::{Error, Result};
use serde::de::DeserializeOwned;

use super::{App, Problem};

/// A report may hold one step's whole output.
const BODY_BYTES: usize = model::snapshot::MAX_OUTPUT_BYTES + (8 << 20);

/// It is admitted before its request's body is read.
struct Agent(RemoteAgent);

impl FromRequestParts<App> for Agent {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Problem> {
        let token = super::auth::bearer(&request.headers).ok_or(Error::Unauthenticated)?;
        // A missing name is refused too, once the token has been checked.
        let Query(name) = Query::try_from_uri(&request.uri).unwrap_or_default();
        Ok(Self(app.engine.admit_agent(&token, name).await?))
    }
}

async fn answer<Q: DeserializeOwned + Send + 'static, A>(
    body: Bytes,
    call: impl AsyncFnOnce(Q) -> Result<A>,
) -> Json<Result<A>> {
    Json(match runner::sized_work(body.len(), move || serde_json::from_slice(&body)).await {
        Ok(question) => call(question).await,
        Err(error) => Err(Error::Invalid(model::text::shorten(&error.to_string(), 300).into_owned())),
    })
}

pub(super) fn router() -> Router<App> {
    Router::new()
        .route("/hello", post(async |Agent(agent)| Json(Result::<_>::Ok(agent.lease()))))
        .route(
            "/check-in",
            post(async |Agent(agent), body| answer(body, async move |check_in| agent.check_in(check_in).await).await),
        )
        .route("/wait", post(wait))
        .route(
            "/report",
            post(async |Agent(agent), body| {
                answer(body, async move |(attempt, update)| agent.report(attempt, update).await).await
            }),
        )
        .route("/call", post(async |Agent(agent), body| answer(body, async move |call| agent.call(call).await).await))
        .route(
            "/called",
            post(async |Agent(agent), body| {
                answer(body, async move |(run, give_up)| agent.called(run, give_up).await).await
            }),
        )
        .layer(DefaultBodyLimit::max(BODY_BYTES))
}

async fn wait(State(app): State<App>, Agent(agent): Agent, body: Bytes) -> Json<Result<bool>> {
    let answer =
        app.shutdown.run_until_cancelled(answer(body, async move |presence| agent.await_orders(presence).await));
    answer.await.unwrap_or(Json(Err(Error::Unavailable("The server is stopping.".into()))))
}
