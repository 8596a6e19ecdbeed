//! The live feed. It says only which kinds of thing changed; the browser then asks for what it shows.

use std::convert::Infallible;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use engine::Session;
use engine::access::Proof;
use futures_util::StreamExt;
use tokio::time::{Instant, sleep, timeout_at};

use super::{App, Problem};

/// Changes within this time share a message.
const GATHER: Duration = Duration::from_millis(200);
/// How often the stream shows that it is alive, and checks that its credential still is.
const CHECK: Duration = Duration::from_secs(10);

pub(super) async fn stream(
    State(app): State<App>,
    Extension(session): Extension<Session>,
    Extension(proof): Extension<Proof>,
) -> Result<impl IntoResponse, Problem> {
    let mut changes = session.changes()?;
    let (shutdown, seen) = (app.shutdown.clone(), *changes.borrow_and_update());
    let messages = futures_util::stream::unfold(
        (changes, seen, Instant::now() + CHECK),
        move |(mut changes, seen, mut check_at)| {
            let (engine, proof) = (app.engine.clone(), proof.clone());
            async move {
                sleep(GATHER).await;
                _ = timeout_at(check_at, changes.changed()).await;
                if check_at <= Instant::now() {
                    engine.authenticate(&proof).await.ok()?;
                    check_at = Instant::now() + CHECK;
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
    let messages = futures_util::stream::iter(["pages logs"]).chain(messages).take_until(shutdown.cancelled_owned());
    let events =
        messages.map(|message| Ok::<_, Infallible>(Event::default().data(message).retry(Duration::from_secs(1))));
    Ok(([("x-accel-buffering", "no")], Sse::new(events)))
}
