//! Runboard in the browser. Pages come from the server as HTML; this hydrates their islands, swaps one page for the
//! next without a reload, and keeps the page current.
#![cfg(target_arch = "wasm32")]

mod charts;
mod copy;
mod dom;
mod feed;
mod islands;
mod keys;
mod live;
mod morph;
mod navigation;
mod zone;

use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen(start)]
pub fn start() {
    #[cfg(debug_assertions)]
    std::panic::set_hook(Box::new(|panic| leptos::logging::error!("{panic}")));
    leptos::server_fn::client::set_server_url(dom::base().leak());
    zone::tell_server();
    // The sign-in page has no feed, and needs none of the rest.
    if dom::by_id("feed").is_some() {
        islands::sync();
        navigation::listen();
        charts::listen();
        keys::listen();
        copy::listen();
        live::follow();
    }
    dom::find("html").inspect(|html| dom::set(html, "data-ready", ""));
}
