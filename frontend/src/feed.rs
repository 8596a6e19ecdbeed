//! One stream from the server for all of a browser's tabs, since a browser allows only six connections to a server.
//!
//! The tab that holds the stream passes each message on. A visible tab that hears from no holder opens its own, and
//! of two holders the one with the higher number gives way.

use std::cell::{Cell, LazyCell, RefCell};

use leptos::prelude::{document, window};
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::js_sys::Math;
use web_sys::{BroadcastChannel, Event, EventSource, MessageEvent};

use crate::{dom, live};

const ASK: &str = "ask";
const HERE: &str = "here";
const DOWN: &str = "down";
const GONE: &str = "gone";
/// Whatever a tab missed while it heard nothing.
const EVERYTHING: &str = "pages logs";
const ANSWER_MS: u64 = 100;

thread_local! {
    static NUMBER: LazyCell<u32> = LazyCell::new(|| (Math::random() * 1e9) as u32);
    static TABS: Option<BroadcastChannel> = BroadcastChannel::new(&("runboard-feed".to_owned() + &dom::base())).ok();
    static STREAM: RefCell<Option<EventSource>> = const { RefCell::new(None) };
    static ON_EVENT: Closure<dyn Fn(MessageEvent)> = Closure::new(on_event);
    /// Waiting to hear from a holder.
    static ASKING: Cell<bool> = const { Cell::new(false) };
}

pub fn join() {
    TABS.with(|tabs| tabs.iter().for_each(|tabs| dom::on(tabs, "message", on_other_tab)));
    dom::on(&document(), "visibilitychange", |_: Event| if document().hidden() { leave() } else { rejoin() });
    dom::on(&window(), "pagehide", |_: Event| leave());
    rejoin();
}

pub fn rejoin() {
    close();
    if document().hidden() {
        return;
    }
    ASKING.set(true);
    tell(ASK);
    // Tabs that lost their holder together do not all open a stream at once.
    dom::after(ANSWER_MS + u64::from(number()) % ANSWER_MS, || {
        if let Some(stream) = (ASKING.replace(false) && !document().hidden())
            .then(|| EventSource::new(&(dom::base() + "/events")).ok())
            .flatten()
        {
            ON_EVENT.with(|on_event| {
                stream.set_onmessage(Some(on_event.as_ref().unchecked_ref()));
                stream.set_onerror(Some(on_event.as_ref().unchecked_ref()));
            });
            STREAM.set(Some(stream));
            tell(HERE);
        }
    });
}

fn number() -> u32 {
    NUMBER.with(|number| **number)
}

fn tell(message: &str) {
    TABS.with(|tabs| tabs.iter().for_each(|tabs| _ = tabs.post_message(&format!("{} {message}", number()).into())));
}

fn close() -> bool {
    STREAM.take().inspect(EventSource::close).is_some()
}

fn leave() {
    close().then(|| tell(GONE));
}

fn on_event(event: MessageEvent) {
    let changed = event.data().as_string();
    tell(changed.as_deref().unwrap_or(DOWN));
    live::hear(changed);
}

fn on_other_tab(event: MessageEvent) {
    let text = event.data().as_string().unwrap_or_default();
    let Some((Ok(sender), message)) = text.split_once(' ').map(|(sender, message)| (sender.parse::<u32>(), message))
    else {
        return;
    };
    let state = STREAM.with_borrow(|stream| stream.as_ref().map(EventSource::ready_state));
    match (message, state) {
        _ if document().hidden() => {}
        (ASK, Some(state)) => tell(if state == EventSource::OPEN { "alive" } else { HERE }),
        (GONE, None) => rejoin(),
        (ASK | GONE, _) => {}
        (_, Some(_)) if sender > number() => {}
        _ => {
            let was_waiting = ASKING.replace(false) | close();
            if message != HERE {
                live::hear((message != DOWN).then(|| if was_waiting { EVERYTHING } else { message }.to_owned()));
            }
        }
    }
}
