//! The web server: which routes exist, and which guards stand before them.

mod actions;
mod agents;
mod assets;
mod auth;
mod bodies;
mod events;
mod form;
mod guards;
mod hooks;
mod incidents;
mod metrics;
mod monitor;
mod pages;
mod pings;
mod problem;
mod refreshes;
mod settings;
mod single_sign_on;
mod sources;

use std::sync::Arc;

pub use auth::sign_in_link;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{from_fn, from_fn_with_state, map_request, map_response};
use axum::response::Redirect;
use axum::routing::{any, get, post};
use axum::{Json, Router};
use engine::Engine;
pub use guards::Hosts;
pub use pages::origin;
pub use problem::Problem;
pub use single_sign_on::SingleSignOn;
use tokio_util::sync::CancellationToken;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::predicate::SizeAbove;
use tower_http::compression::{CompressionLayer, DefaultPredicate, Predicate};
use tower_http::csrf::CsrfLayer;
use tower_http::timeout::RequestBodyTimeoutLayer;

const SMALL_BODY_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct App {
    engine: Engine,
    site: Arc<app::Site>,
    /// Has the port in it, because browsers share cookies between the ports of a host.
    session_cookie: Arc<str>,
    single_sign_on: Option<Arc<SingleSignOn>>,
    requests: Arc<metrics::Requests>,
    news: events::News,
    refreshes: Arc<refreshes::Refreshes>,
    /// It takes no more work, and is waiting for its runs to end.
    pub draining: CancellationToken,
    pub shutdown: CancellationToken,
}

impl App {
    pub fn new(engine: Engine, port: u16, demo: bool, single_sign_on: Option<SingleSignOn>) -> Self {
        Self {
            news: events::gather(engine.changes()),
            engine,
            site: Arc::new(assets::site(demo, single_sign_on.is_some())),
            single_sign_on: single_sign_on.map(Arc::new),
            requests: Arc::default(),
            refreshes: Arc::default(),
            draining: CancellationToken::new(),
            session_cookie: format!("runboard_session_{port}").into(),
            shutdown: CancellationToken::new(),
        }
    }
}

pub fn router(app: App, hosts: Hosts) -> Router {
    let public = Router::new()
        .route("/hooks/{secret}", any(hooks::receive))
        .route("/assets/{name}", get(assets::serve))
        .route("/sign-in", get(auth::follow_link).post(auth::submit))
        .route("/sign-in/provider", get(single_sign_on::leave))
        .route("/sign-in/callback", get(single_sign_on::come_back))
        .nest(model::agent::PROTOCOL_PATH, agents::router());
    let worth_compressing = DefaultPredicate::new().and(SizeAbove::new(1024));
    let compression = CompressionLayer::new().quality(CompressionLevel::Fastest).compress_when(worth_compressing);
    let live_pages = Router::new()
        .route(app::links::JOBS, get(pages::jobs))
        .route("/jobs/{id}", get(pages::job))
        .route(app::links::HISTORY, get(pages::history))
        .route(app::links::MONITOR, get(pages::monitor))
        .route(app::links::INCIDENTS, get(pages::incidents))
        .route("/incidents/{id}", get(pages::incident))
        .route(app::links::BULK, get(pages::bulks))
        .route(app::links::ALERTS, get(pages::alerts))
        .route(app::links::CLUSTERS, get(pages::clusters))
        .route(app::links::SOURCES, get(pages::sources))
        // Here too, so that a page which is shared is compressed once.
        .route_layer(compression.clone())
        .route_layer(from_fn_with_state(app.clone(), refreshes::share));
    let signed_in = Router::new()
        .route("/", get(async || Redirect::to(&app::links::served(app::links::JOBS))))
        .merge(live_pages)
        .route("/incidents/{id}/{action}", post(incidents::act))
        .route(app::links::BULK, post(incidents::begin_bulk))
        .route("/bulk/{id}/{action}", post(incidents::steer_bulk))
        .route("/alerts/{action}", post(incidents::set_alerts))
        .route(app::links::CLUSTERS, post(monitor::act_on_cluster))
        .route(app::links::SOURCES, post(sources::act))
        .route(app::links::UPLOAD, post(sources::upload).layer(DefaultBodyLimit::disable()))
        .route("/jobs/{id}/watch", post(sources::watch))
        .route(app::links::QUERY, get(pages::query))
        .route(app::links::QUERY_EXPORT, get(pages::export_answer))
        .route(app::links::SETTINGS, get(pages::settings))
        .route(app::links::AUDIT_EXPORT, get(settings::export_audit))
        .route("/settings/{action}", post(settings::act))
        .route("/metrics", get(metrics::serve))
        .route("/find", get(pages::find))
        .route("/fn/{name}", post(pages::server_function))
        .route("/events", get(events::stream))
        .route(app::links::EXPORT, get(pages::export))
        .route("/jobs/{id}/{action}", post(actions::on_job).layer(DefaultBodyLimit::max(crate::api::BODY_BYTES)))
        .route("/runs/{id}/{action}", post(actions::on_run).layer(DefaultBodyLimit::max(crate::api::BODY_BYTES)))
        .route("/cancel", post(actions::cancel))
        .route("/queues", post(monitor::configure_queue))
        .route("/tasks", post(monitor::arrange_panel))
        .route("/saved/{shelf}/save", post(actions::save).layer(DefaultBodyLimit::max(4 * SMALL_BODY_BYTES)))
        .route("/saved/{shelf}/delete", post(actions::delete_saved))
        .route("/zone", post(actions::choose_zone))
        .route("/sign-out", post(auth::sign_out))
        .merge(crate::api::router())
        .fallback(pages::not_found)
        .layer(RequestBodyTimeoutLayer::new(bodies::LONGEST_STALL))
        .layer(from_fn(bodies::take_turns))
        .layer(from_fn_with_state(app.clone(), auth::require));

    let names = hosts.clone();
    let probes = Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .layer(from_fn(move |request, next| names.clone().guard_names(request, next)));
    let guard_host = from_fn(move |request, next| hosts.clone().guard(request, next));
    // A ping carries no cookie, may come from any site, and is answered as Healthchecks answers.
    let pings = Router::new()
        .route("/ping/{*path}", get(pings::receive).post(pings::receive).put(pings::receive))
        .layer(guard_host.clone());
    let site = public
        .merge(signed_in)
        .layer(DefaultBodyLimit::max(SMALL_BODY_BYTES))
        .layer(CatchPanicLayer::new())
        .layer(CsrfLayer::new())
        .layer(guard_host)
        .layer(map_response(problem::document_plain_errors))
        .merge(pings)
        .merge(probes)
        .layer(from_fn_with_state(app.requests.clone(), metrics::time))
        .with_state(app)
        .layer(map_response(guards::add_headers))
        .layer(compression);
    // The routes are at the root too, for those who reach the server without its proxy.
    match app::links::base() {
        "" => site,
        _ => Router::new().fallback_service(site).layer(map_request(leave_out_base)),
    }
}

async fn leave_out_base(mut request: Request) -> Request {
    let rest = request.uri().path_and_query().and_then(|address| app::links::unserved(address.as_str()));
    if let Some(uri) = rest.and_then(|rest| format!("/{}", rest.strip_prefix('/').unwrap_or(rest)).parse().ok()) {
        *request.uri_mut() = uri;
    }
    request
}

async fn readiness(State(app): State<App>) -> Result<Json<serde_json::Value>, Problem> {
    if app.draining.is_cancelled() {
        return Err(model::Error::Unavailable("The server is stopping.".into()).into());
    }
    health(State(app)).await
}

async fn health(State(app): State<App>) -> Result<Json<serde_json::Value>, Problem> {
    // Anyone may ask, so the database's own words go to the log only.
    app.engine.check_health().await.map_err(|error| match error {
        model::Error::Storage(cause) => {
            tracing::warn!("{cause}");
            model::Error::Storage("the server's log has the cause".into())
        }
        other => other,
    })?;
    Ok(Json(serde_json::json!({ "status": "ok" })))
}
