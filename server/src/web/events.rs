//! The live feed. It says only which kinds of thing changed; the browser then asks for what it shows.

use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use engine::Session;
use engine::access::Proof;
use futures_util::StreamExt;
use runner::locked;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{App, Problem};

/// Changes within this time share a message.
const GATHER: Duration = Duration::from_millis(200);
/// How often the stream shows that it is alive, and checks that its credential still is.
const CHECK: Duration = Duration::from_secs(10);
/// A refresh that takes longer is waiting for something, and not rendering.
const LONGEST_COUNTED: Duration = Duration::from_millis(50);

/// Tells viewers of a change one after another, as fast as half of the cores can render their pages. A crowd of them
/// then sees changes later, and leaves room for reports and for clicks.
pub(super) struct Turns(Mutex<Pace>);

struct Pace {
    next: Instant,
    /// A moving average.
    refresh_takes: Duration,
    at_once: u32,
}

impl Default for Turns {
    fn default() -> Self {
        let at_once = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2) as u32);
        Self(Mutex::new(Pace { next: Instant::now(), refresh_takes: Duration::from_millis(5), at_once }))
    }
}

impl Turns {
    fn take(&self) -> Instant {
        let pace = &mut *locked(&self.0);
        let turn = pace.next.max(Instant::now());
        pace.next = turn + pace.refresh_takes / pace.at_once;
        turn
    }
}

pub(super) async fn time_refresh(State(app): State<App>, request: Request, next: Next) -> Response {
    let began = request.headers().contains_key(super::pages::REFRESH_HEADER).then(Instant::now);
    let response = next.run(request).await;
    if let Some(began) = began {
        let average = &mut locked(&app.turns.0).refresh_takes;
        *average = (*average * 63 + began.elapsed().min(LONGEST_COUNTED)) / 64;
    }
    response
}

pub(super) async fn stream(
    State(app): State<App>,
    Extension(session): Extension<Session>,
    Extension(proof): Extension<Proof>,
) -> Result<impl IntoResponse, Problem> {
    let (mut changes, first_turn) = (session.changes()?, app.turns.take());
    let (shutdown, seen) = (app.shutdown.clone(), *changes.borrow_and_update());
    let messages = futures_util::stream::unfold(
        (changes, seen, Instant::now() + CHECK),
        move |(mut changes, seen, mut check_at)| {
            let (engine, turns, proof) = (app.engine.clone(), app.turns.clone(), proof.clone());
            async move {
                sleep(GATHER).await;
                _ = timeout_at(check_at, changes.changed()).await;
                if check_at <= Instant::now() {
                    engine.authenticate(&proof).await.ok()?;
                    check_at = Instant::now() + CHECK;
                }
                if changes.borrow().pages != seen.pages {
                    sleep_until(turns.take()).await;
                }
                let latest = *changes.borrow_and_update();
                let message = match (latest.pages != seen.pages, latest.logs != seen.logs) {
                    (true, true) => "pages logs",
                    (true, false) => "pages",
                    (false, true) => "logs",
                    (false, false) => "alive",
                };
                Some((message, (changes, latest, check_at)))
            }
        },
    );
    // Anything may have changed before the stream opened.
    let first = futures_util::stream::once(sleep_until(first_turn)).map(|()| "pages logs");
    let messages = first.chain(messages).take_until(shutdown.cancelled_owned());
    let events =
        messages.map(|message| Ok::<_, Infallible>(Event::default().data(message).retry(Duration::from_secs(1))));
    Ok(([("x-accel-buffering", "no")], Sse::new(events)))
}
