//! Time zones, by the browser's own rules.

use leptos::prelude::document;
use model::time::MINUTE;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::HtmlDocument;
use web_sys::js_sys::Intl::DateTimeFormat;
use web_sys::js_sys::{Array, Object, Reflect};

/// The server renders times in the zone that this cookie names.
pub fn tell_server() {
    let options = DateTimeFormat::new(&Array::new(), &Object::new()).resolved_options();
    if let Some(zone) = Reflect::get(&options, &"timeZone".into()).ok().and_then(|zone| zone.as_string()) {
        let cookie = format!("runboard_zone={zone}; Path={}/; Max-Age=31536000; SameSite=Lax", crate::dom::base());
        _ = document().unchecked_ref::<HtmlDocument>().set_cookie(&cookie);
    }
}

/// `14 Dec, 09:00–10:00` in the page's zone, with seconds if `step` needs them.
pub fn describe_range([from, to]: [i64; 2], step: i64) -> String {
    let zone = document().body().and_then(|body| body.get_attribute("data-zone")).unwrap_or("UTC".into());
    let options = Object::new();
    let parts = [
        ("timeZone", zone.as_str()),
        ("day", "numeric"),
        ("month", "short"),
        ("hour", "2-digit"),
        ("minute", "2-digit"),
        ("second", "2-digit"),
    ];
    for (part, style) in &parts[..if step < MINUTE { 6 } else { 5 }] {
        _ = Reflect::set(&options, &(*part).into(), &(*style).into());
    }
    let format = DateTimeFormat::new(&Array::of1(&"en-GB".into()), &options);
    let format_range =
        Reflect::get(&format, &"formatRange".into()).map(JsCast::unchecked_into::<web_sys::js_sys::Function>);
    let range = format_range
        .and_then(|function| function.call2(&format, &JsValue::from(from as f64), &JsValue::from(to as f64)));
    range.ok().and_then(|range| range.as_string()).unwrap_or_default()
}
