//! The live feed. It says only which kinds of thing changed, and by when; the browser then asks for what it shows.

use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use engine::access::Proof;
use engine::{Changes, Session};
use futures_util::StreamExt;
use model::Timestamp;
use model::access::Permission;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::{App, Problem};

/// Changes within this time share a message.
const GATHER: Duration = Duration::from_millis(160);
/// How often the stream shows that it is alive, and checks that its credential still is.
const CHECK: Duration = Duration::from_secs(10);

/// The changes so far, and a time by which all of them were stored.
pub(super) type News = watch::Receiver<(Changes, Timestamp)>;

/// All viewers hear the same news, so that one rendering of a page can serve all who look at it.
pub(super) fn gather(mut changes: watch::Receiver<Changes>) -> News {
    let (tell, news) = watch::channel((*changes.borrow_and_update(), runner::now()));
    tokio::spawn(async move {
        while changes.changed().await.is_ok() {
            let latest = *changes.borrow_and_update();
            tell.send_replace((latest, runner::now()));
            sleep(GATHER).await;
        }
    });
    news
}

pub(super) async fn stream(
    State(app): State<App>,
    Extension(session): Extension<Session>,
    Extension(proof): Extension<Proof>,
) -> Result<impl IntoResponse, Problem> {
    session.need(Permission::Read)?;
    let (mut news, first_turn) = (app.news.clone(), app.refreshes.take_turn());
    let (shutdown, seen, opened_at) = (app.shutdown.clone(), news.borrow_and_update().0, runner::now());
    let messages =
        futures_util::stream::unfold((news, seen, Instant::now() + CHECK), move |(mut news, seen, mut check_at)| {
            let (engine, refreshes, proof) = (app.engine.clone(), app.refreshes.clone(), proof.clone());
            async move {
                if let Ok(heard) = timeout_at(check_at, news.changed()).await {
                    heard.ok()?;
                }
                if check_at <= Instant::now() {
                    engine.authenticate(&proof).await.ok()?;
                    check_at = Instant::now() + CHECK;
                }
                // Before the wait: later news would need a rendering of its own, and so lengthen everyone's wait.
                let (latest, at) = *news.borrow_and_update();
                if latest.pages != seen.pages {
                    sleep_until(refreshes.take_turn()).await;
                }
                let message = match (latest.pages != seen.pages, latest.logs != seen.logs) {
                    (true, true) => format!("pages logs {}", at.0),
                    (true, false) => format!("pages {}", at.0),
                    (false, true) => "logs".into(),
                    (false, false) => "alive".into(),
                };
                Some((message, (news, latest, check_at)))
            }
        });
    // Anything may have changed before the stream opened.
    let first =
        futures_util::stream::once(sleep_until(first_turn)).map(move |()| format!("pages logs {}", opened_at.0));
    let messages = first.chain(messages).take_until(shutdown.cancelled_owned());
    let events = messages.map(|message| Ok::<_, !>(Event::default().data(message).retry(Duration::from_secs(1))));
    Ok(([("x-accel-buffering", "no")], Sse::new(events)))
}
