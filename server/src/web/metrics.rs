//! `/metrics`, in the OpenMetrics text format. No label names a job or a run, so the number of series is bounded.

use std::sync::Arc;
use std::time::Instant;

use axum::Extension;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use engine::{Figures, Session};
use model::job::JobStatus;
use model::{Outcome, Status, Timestamp};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::{App, Problem};

/// Past this many queues or clusters, the rest are left out.
const MOST_NAMES: usize = 100;

type Labels = Vec<(&'static str, String)>;

pub(super) struct Requests(Family<Labels, Histogram>);

impl Default for Requests {
    fn default() -> Self {
        Self(Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 8))))
    }
}

/// Also logs the request, by its route: an address may hold a secret.
pub(super) async fn time(State(requests): State<Arc<Requests>>, request: Request, next: Next) -> Response {
    let (began, method, route) =
        (Instant::now(), request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let response = next.run(request).await;
    let (route, status, seconds) =
        (route.as_ref().map_or("", MatchedPath::as_str), response.status().as_u16(), began.elapsed().as_secs_f64());
    let kind =
        route.split('/').nth(1).filter(|kind| ["api", "agent", "ping", "hooks"].contains(kind)).unwrap_or("page");
    requests.0.get_or_create(&vec![("kind", kind.into()), ("status", format!("{}xx", status / 100))]).observe(seconds);
    tracing::debug!(%method, route, status, seconds, "Answered a request.");
    response
}

pub(super) async fn serve(State(app): State<App>, Extension(session): Extension<Session>) -> Result<Response, Problem> {
    let (mut registry, mut text) = (Registry::with_prefix("runboard"), String::new());
    register(&mut registry, session.figures().await?, session.now());
    registry.register("http_request_duration_seconds", "How long this server took to answer", app.requests.0.clone());
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("writing to memory cannot fail");
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}

fn register(registry: &mut Registry, mut figures: Figures, now: Timestamp) {
    let ended = Family::<Labels, Counter>::default();
    for outcome in Outcome::ALL {
        let runs =
            figures.ended.iter().find(|(state, _)| state.outcome() == Some(*outcome)).map_or(0, |(_, runs)| *runs);
        ended
            .get_or_create(&vec![("status", outcome.status().to_string()), ("outcome", outcome.to_string())])
            .inc_by(runs as u64);
    }
    registry.register("runs_ended", "Runs that have ended, also those that were purged", ended);

    let mut gauges = |name: &str, help: &str, label: &'static str, values: Vec<(String, i64)>| {
        let family = Family::<Labels, Gauge>::default();
        for (value, figure) in values.into_iter().take(MOST_NAMES) {
            family.get_or_create(&vec![(label, value)]).set(figure);
        }
        registry.register(name, help, family);
    };
    let open = Status::ALL[..4]
        .iter()
        .map(|status| (status.to_string(), figures.open.count(|state| state.status() == *status)));
    gauges("runs_open", "Runs that have not ended", "status", open.collect());
    let statuses = Vec::from_iter(figures.jobs.iter().map(|job| job.status()));
    let jobs = JobStatus::ALL
        .iter()
        .map(|status| (status.to_string(), statuses.iter().filter(|one| *one == status).count() as i64));
    gauges("jobs", "Jobs", "status", jobs.collect());
    figures.queues.sort_by_key(|load| std::cmp::Reverse((load.queued, load.running)));
    let queues = |figure: &dyn Fn(&model::queue::QueueLoad) -> i64| {
        figures.queues.iter().map(|load| (load.queue.name.clone(), figure(load))).collect()
    };
    gauges("queue_depth", "Queued runs", "queue", queues(&|load| load.queued));
    gauges("queue_running", "Slots that are held", "queue", queues(&|load| load.running));
    gauges("queue_limit", "Slots", "queue", queues(&|load| load.queue.limit));
    gauges(
        "queue_wait_seconds",
        "The age of the oldest queued run",
        "queue",
        queues(&|load| load.oldest_queued.map_or(0, |oldest| now.since(oldest) / 1000)),
    );
    let agents = figures
        .clusters
        .iter()
        .map(|cluster| (cluster.name.clone(), cluster.agents.iter().filter(|agent| agent.live).count() as i64));
    gauges("agents_live", "Agents and workers that are heard from", "cluster", agents.collect());

    for (name, help, figure) in [
        (
            "backlog_max_seconds",
            "The longest backlog of any job",
            Some(figures.jobs.iter().map(|job| job.backlog_ms(now) / 1000).max().unwrap_or(0)),
        ),
        ("incidents_unacknowledged", "Open incidents that nobody has acknowledged", Some(figures.unseen_incidents)),
        ("alerts_waiting", "Messages in the outbox", Some(figures.waiting_alerts)),
        ("database_used_bytes", "The size of the data", Some(figures.disk.used_bytes)),
        ("database_free_bytes", "The room that SQLite has left", figures.disk.free_bytes),
    ] {
        figure.into_iter().for_each(|figure| {
            registry.register(name, help, prometheus_client::metrics::gauge::ConstGauge::new(figure))
        });
    }
}
