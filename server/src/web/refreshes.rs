//! What live pages cost. Viewers of one page share its rendering, and all take turns.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT_ENCODING, HOST};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use engine::Session;
use model::Timestamp;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::App;
use super::auth::{cookie, is_https};
use super::form::NOTICE_COOKIE;
use super::monitor::PANEL_COOKIE;
use super::pages::{CHOSEN_ZONE_COOKIE, ISLANDS_HEADER, REFRESH_HEADER, ZONE_COOKIE};

/// Past this, even a page whose data has not changed tells the wrong time.
const SHARED_FOR: Duration = Duration::from_secs(1);
/// A rendering that takes longer is waiting for something.
const LONGEST_COUNTED: Duration = Duration::from_millis(50);
const AVERAGED: u32 = 256;

#[derive(Default)]
pub(super) struct Refreshes {
    latest: Mutex<HashMap<Likeness, Arc<Rendering>>>,
    pace: Mutex<Pace>,
}

/// All that a page depends on, besides the database and the time.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    address: Uri,
    session: engine::Outlook,
    is_https: bool,
    headers: [Option<HeaderValue>; 3],
    cookies: [Option<String>; 3],
}

struct Rendering {
    began_at: Timestamp,
    began: Instant,
    answer: OnceCell<(StatusCode, HeaderMap, Bytes)>,
}

struct Pace {
    next: Instant,
    /// A moving average, in which a rendering that was shared counts once.
    refresh_takes: Duration,
    at_once: u32,
}

impl Default for Pace {
    fn default() -> Self {
        let at_once = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2) as u32);
        Self { next: Instant::now(), refresh_takes: Duration::from_millis(1), at_once }
    }
}

impl Refreshes {
    /// Viewers are told of a change one after another, as fast as half of the cores can render their pages. A crowd
    /// that looks at different pages then sees changes later, and leaves room for reports and for clicks.
    pub fn take_turn(&self) -> Instant {
        let pace = &mut *self.pace.lock();
        let turn = pace.next.max(Instant::now());
        pace.next = turn + pace.refresh_takes / pace.at_once;
        turn
    }

    fn note_cost(&self, cost: Duration) {
        let pace = &mut *self.pace.lock();
        pace.refresh_takes = (pace.refresh_takes * (AVERAGED - 1) + cost.min(LONGEST_COUNTED)) / AVERAGED;
    }

    /// One that shows all that was stored by `heard_at`, or by now.
    fn rendering(&self, likeness: Likeness, heard_at: Option<Timestamp>) -> Arc<Rendering> {
        let mut latest = self.latest.lock();
        // Within one millisecond there is no telling which came first.
        let will_do = |one: &&Arc<Rendering>| one.is_young() && heard_at.is_some_and(|at| at < one.began_at);
        if let Some(rendering) = latest.get(&likeness).filter(will_do) {
            return rendering.clone();
        }
        latest.retain(|_, rendering| rendering.is_young());
        let new = Arc::new(Rendering { began_at: runner::now(), began: Instant::now(), answer: OnceCell::new() });
        latest.insert(likeness, new.clone());
        new
    }
}

impl Rendering {
    fn is_young(&self) -> bool {
        self.began.elapsed() < SHARED_FOR
    }
}

/// The refresh header holds the time of the last news that the browser heard, if it is following the feed.
pub(super) async fn share(
    State(app): State<App>,
    Extension(session): Extension<Session>,
    mut request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    let is_plain = request.method() == Method::GET && cookie(headers, NOTICE_COOKIE).is_none();
    let Some(heard_at) = crate::api::header(headers, REFRESH_HEADER).filter(|_| is_plain) else {
        return next.run(request).await;
    };
    // The page is made for nobody in particular, so it cannot hold what is one person's.
    let (outlook, anyone) = session.anyone_alike();
    let likeness = Likeness {
        address: request.uri().clone(),
        session: outlook,
        is_https: is_https(headers),
        headers: [HOST.as_str(), ACCEPT_ENCODING.as_str(), ISLANDS_HEADER].map(|name| headers.get(name).cloned()),
        cookies: [ZONE_COOKIE, CHOSEN_ZONE_COOKIE, PANEL_COOKIE].map(|name| cookie(headers, name)),
    };
    let rendering = app.refreshes.rendering(likeness, heard_at.parse().ok().map(Timestamp));
    request.extensions_mut().insert(anyone);
    let mut cost = Duration::ZERO;
    let render = async || {
        let (began, (head, body)) = (Instant::now(), next.run(request).await.into_parts());
        let body = axum::body::to_bytes(body, usize::MAX).await.expect("a page is in memory");
        cost = began.elapsed();
        (head.status, head.headers, body)
    };
    let answer = rendering.answer.get_or_init(render).await.clone();
    app.refreshes.note_cost(cost);
    answer.into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_slow_renderings_after_a_start_do_not_set_the_pace_but_many_do() {
        for (slow, milliseconds) in [(7, 1..3), (1000, 45..51)] {
            let refreshes = Refreshes::default();
            (0..slow).for_each(|_| refreshes.note_cost(Duration::from_secs(1)));
            assert!(milliseconds.contains(&refreshes.pace.lock().refresh_takes.as_millis()));
        }
    }
}
