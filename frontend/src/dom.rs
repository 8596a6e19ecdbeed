//! Short forms of DOM calls whose errors can only come from a wrong constant.

use leptos::prelude::document;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{Element, Event, EventTarget};

pub fn by_id(id: &str) -> Option<Element> {
    document().get_element_by_id(id)
}

pub fn find(selector: &str) -> Option<Element> {
    document().query_selector(selector).ok()?
}

pub fn find_all(selector: &str) -> Vec<Element> {
    let Ok(found) = document().query_selector_all(selector) else { return Vec::new() };
    (0..found.length()).filter_map(|index| found.item(index)).map(JsCast::unchecked_into).collect()
}

/// The element that the event happened in, or its nearest ancestor, that matches.
pub fn around(event: &Event, selector: &str) -> Option<Element> {
    event.target()?.dyn_into::<Element>().ok()?.closest(selector).ok()?
}

pub fn set(element: &Element, attribute: &str, value: &str) {
    _ = element.set_attribute(attribute, value);
}

pub fn unset(element: &Element, attribute: &str) {
    _ = element.remove_attribute(attribute);
}

/// For the life of the page.
pub fn on<E: JsCast + 'static>(target: &EventTarget, event: &str, handle: fn(E)) {
    fn listen(target: &EventTarget, event: &str, handle: Box<dyn Fn(Event)>) {
        _ = target.add_event_listener_with_callback(event, Closure::wrap(handle).into_js_value().unchecked_ref());
    }
    listen(target, event, Box::new(move |event| handle(event.unchecked_into())));
}

pub fn after(milliseconds: u64, action: impl FnOnce() + 'static) {
    leptos::prelude::set_timeout(action, std::time::Duration::from_millis(milliseconds));
}

pub fn focus(element: &Element) {
    _ = element.unchecked_ref::<web_sys::HtmlElement>().focus();
}

/// The path under which the site is served; empty at the root.
pub fn base() -> String {
    document().body().and_then(|body| body.get_attribute("data-base")).unwrap_or_default()
}
