//! Keeps a visible page current. The server only says that something changed; the page then loads itself again.

use std::cell::Cell;
use std::time::Duration;

use leptos::prelude::{document, set_interval};
use web_sys::Event;
use web_sys::js_sys::Date;

use crate::{dom, feed, islands, navigation};

/// Also keeps "in 40 s" and the like true.
const POLL: Duration = Duration::from_secs(5);
/// The server sends something at least every 15 s.
const SILENCE_MS: f64 = 35_000.0;

thread_local! {
    static HEARD_AT: Cell<f64> = const { Cell::new(0.0) };
    static STREAMING: Cell<bool> = const { Cell::new(false) };
    static REACHABLE: Cell<bool> = const { Cell::new(true) };
    static NEWS_AT: Cell<Option<u64>> = const { Cell::new(None) };
}

pub fn follow() {
    dom::by_id("feed").inspect(|feed| dom::on(feed, "click", |_: Event| reload()));
    set_interval(poll, POLL);
    feed::join();
}

/// The server's time of the last change that it told of. A page that was rendered after that will do, for whomever.
pub fn news_at() -> Option<u64> {
    NEWS_AT.get().filter(|_| STREAMING.get())
}

/// The next refresh is then rendered anew.
pub fn forget_news() {
    NEWS_AT.set(None);
}

fn reload() {
    forget_news();
    navigation::refresh();
    islands::logs_changed();
}

fn poll() {
    if document().hidden() {
        return;
    }
    if !STREAMING.get() || Date::now() - HEARD_AT.get() > SILENCE_MS {
        STREAMING.set(false);
        show_state();
        feed::rejoin();
        islands::logs_changed();
    }
    navigation::refresh();
}

/// `None` when the feed is down.
pub fn hear(changed: Option<String>) {
    STREAMING.set(changed.is_some());
    HEARD_AT.set(Date::now());
    let changed = changed.unwrap_or_default();
    if changed.contains("pages") {
        NEWS_AT.set(changed.rsplit(' ').next().and_then(|time| time.parse().ok()));
        navigation::refresh();
    }
    changed.contains("logs").then(islands::logs_changed);
    show_state();
}

pub fn note_reachable(reachable: bool) {
    REACHABLE.set(reachable);
    show_state();
}

fn show_state() {
    let (state, explanation) = match (STREAMING.get(), REACHABLE.get()) {
        (true, true) => ("Live", "Changes appear as they happen. Click to refresh now."),
        (false, true) => {
            ("Polling", "The live feed is down, so this page refreshes every 5 seconds. Click to refresh now.")
        }
        (_, false) => ("Stale", "Runboard does not answer, so this page may be out of date. Click to try again."),
    };
    if let Some(feed) = dom::by_id("feed").filter(|feed| feed.get_attribute("data-state").as_deref() != Some(state)) {
        feed.set_text_content(Some(state));
        dom::set(&feed, "data-state", state);
        dom::set(&feed, "title", explanation);
    }
}
