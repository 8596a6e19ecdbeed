//! Hydrates each island that a page brings, and drops each that it takes away.

use std::any::Any;
use std::cell::RefCell;

use app::islands::{LogChanges, revive};
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::Element;

use crate::dom;

thread_local! {
    /// Each island's element, with the handle that keeps its signals and effects alive.
    static MOUNTED: RefCell<Vec<(Element, Box<dyn Any>)>> = RefCell::default();
    static LOG_CHANGES: LogChanges = LogChanges(ArcRwSignal::new(0));
}

pub fn sync() {
    MOUNTED.with_borrow_mut(|mounted| {
        mounted.retain(|(element, _)| element.is_connected());
        for element in dom::find_all("[data-island][data-props]") {
            let [name, props] =
                ["data-island", "data-props"].map(|attribute| element.get_attribute(attribute).unwrap_or_default());
            dom::unset(&element, "data-props");
            let handle = leptos::mount::hydrate_from(element.clone().unchecked_into(), move || {
                provide_context(LOG_CHANGES.with(Clone::clone));
                revive(&name, &props).expect("the server and the browser are one build")
            });
            mounted.push((element, Box::new(handle)));
        }
    });
}

pub fn held_ids() -> String {
    MOUNTED.with_borrow(|mounted| mounted.iter().map(|(element, _)| element.id()).collect::<Vec<_>>().join(","))
}

pub fn logs_changed() {
    LOG_CHANGES.with(|changes| changes.0.update(|count| *count += 1));
}
