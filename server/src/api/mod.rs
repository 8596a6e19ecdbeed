//! The REST API under `/api/v1`. Its OpenAPI document is made from the same definitions as its routes.

pub mod access;
pub mod alerts;
pub mod bulks;
mod clusters;
mod data;
mod events;
pub mod export;
pub mod history;
pub mod holds;
mod imports;
pub mod incidents;
pub mod jobs;
pub mod logs;
pub mod queues;
mod reports;
pub mod retention;
pub mod runs;
mod sources;
pub mod sql;
pub mod triggers;

pub use self::sources::{CheckView, NewCheck};
use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use model::Error;
pub use reports::{Cancellation, Receipt};
use serde::de::DeserializeOwned;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::web::{App, Problem};

pub const BODY_BYTES: usize = 32 << 20;

type Answer<T> = Result<T, Problem>;
type Caller = axum::Extension<engine::Session>;

#[derive(OpenApi)]
#[openapi(info(title = "Runboard"), security(("token" = [])), components(schemas(Problem, model::cluster::ClusterAction, model::incident::IncidentAction, model::import::ImportFormat)))]
struct Document;

pub fn router() -> Router<App> {
    let routes = OpenApiRouter::new()
        .routes(routes!(jobs::list))
        .routes(routes!(jobs::get, jobs::delete))
        .routes(routes!(jobs::versions))
        .routes(routes!(jobs::apply))
        .routes(routes!(clusters::list))
        .routes(routes!(clusters::act))
        .routes(routes!(holds::pause))
        .routes(routes!(holds::resume))
        .routes(routes!(holds::park_job))
        .routes(routes!(holds::unpark_job))
        .routes(routes!(holds::pause_writing))
        .routes(routes!(holds::resume_writing))
        .routes(routes!(holds::skip_window))
        .routes(routes!(triggers::trigger))
        .routes(routes!(triggers::backfill))
        .routes(routes!(triggers::restart))
        .routes(routes!(triggers::debug))
        .routes(routes!(triggers::webhook, triggers::renew_webhook))
        .routes(routes!(queues::list))
        .routes(routes!(queues::configure))
        .routes(routes!(history::list))
        .routes(routes!(history::counts))
        .routes(routes!(history::histogram))
        .routes(routes!(history::export))
        .routes(routes!(incidents::list))
        .routes(routes!(incidents::get))
        .routes(routes!(incidents::act))
        .routes(routes!(alerts::channels))
        .routes(routes!(alerts::save, alerts::remove))
        .routes(routes!(alerts::test))
        .routes(routes!(alerts::deliveries))
        .routes(routes!(alerts::silences, alerts::silence))
        .routes(routes!(alerts::end_silence))
        .routes(routes!(bulks::list, bulks::begin))
        .routes(routes!(bulks::preview))
        .routes(routes!(bulks::get))
        .routes(routes!(bulks::abort))
        .routes(routes!(bulks::go_on))
        .routes(routes!(runs::compare))
        .routes(routes!(access::people))
        .routes(routes!(access::save_person, access::remove_person))
        .routes(routes!(access::tokens, access::create_token))
        .routes(routes!(access::revoke_token))
        .routes(routes!(access::audit))
        .routes(routes!(access::export_audit))
        .routes(routes!(retention::get, retention::set))
        .routes(routes!(retention::set_for_job))
        .routes(routes!(reports::cancellation))
        .routes(routes!(runs::get))
        .routes(routes!(runs::cancel))
        .routes(routes!(runs::cancel_and_continue))
        .routes(routes!(runs::cancel_all))
        .routes(routes!(runs::dismiss))
        .routes(routes!(runs::park))
        .routes(routes!(runs::unpark))
        .routes(routes!(data::input))
        .routes(routes!(data::output))
        .routes(routes!(data::snapshot))
        .routes(routes!(data::recorded_input))
        .routes(routes!(logs::page))
        .routes(routes!(logs::text))
        .routes(routes!(sql::post))
        .routes(routes!(sources::list))
        .routes(routes!(sources::watch, sources::set_watch))
        .routes(routes!(sources::ping_key, sources::renew_ping_key))
        .routes(routes!(sources::add_check))
        .routes(routes!(imports::upload))
        .routes(routes!(imports::get))
        .routes(routes!(imports::begin))
        .merge(events::router())
        .routes(routes!(reports::post));
    let (router, mut document) =
        OpenApiRouter::with_openapi(Document::openapi()).nest("/api/v1", routes).split_for_parts();
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let refusal = ResponseBuilder::new()
        .description("The request was refused, and nothing changed")
        .content("application/problem+json", problem)
        .build();
    for operation in document.paths.paths.values_mut().flat_map(|path| {
        [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
    }) {
        operation.responses.responses.insert("default".into(), refusal.clone().into());
    }
    // As bytes, since each layer copies a handler with all that it holds.
    let json = Bytes::from(serde_json::to_vec(&document).expect("it is plain data"));
    router
        .route("/api/v1/openapi.json", get(async move || ([(CONTENT_TYPE, "application/json")], json)))
        .layer(DefaultBodyLimit::max(BODY_BYTES))
}

#[derive(serde::Serialize, serde::Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
}

/// A body as text, whatever its Content-Type says: `curl -d` calls everything a form.
fn text(body: &[u8]) -> Result<&str, Error> {
    std::str::from_utf8(body)
        .map(|text| text.trim_start_matches('\u{feff}'))
        .map_err(|_| Error::invalid("The body is not UTF-8."))
}

pub fn header(headers: &axum::http::HeaderMap, name: &str) -> Option<String> {
    headers
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
        .filter(|value| !value.is_empty())
}

/// For a body that may be left out.
fn optional<T: DeserializeOwned + Default>(body: &[u8]) -> Result<T, Error> {
    Some(text(body)?.trim()).filter(|json| !json.is_empty()).map_or_else(|| Ok(T::default()), parse)
}

/// An error names the field at fault.
fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Error> {
    // Tracking the path is slow, so it is done only once there is an error to explain.
    serde_json::from_str(json).map_err(|plain| {
        let explained = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json)).err();
        Error::Invalid(
            model::text::shorten(&explained.map_or(plain.to_string(), |error| error.to_string()), 500).into_owned(),
        )
    })
}
