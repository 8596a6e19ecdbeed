//! Shortcuts and menus. An element with `data-key` is clicked, or focused if it is a field, when that key is pressed.

use leptos::prelude::document;
use wasm_bindgen::JsCast;
use web_sys::{Event, HtmlElement, KeyboardEvent};

use crate::dom;

const OPEN_MENUS: &str = "details.menu[open]";

pub fn listen() {
    dom::on(&document(), "keydown", press);
    dom::on(&document(), "click", |event: Event| {
        let clicked = dom::around(&event, OPEN_MENUS);
        dom::find_all(OPEN_MENUS)
            .iter()
            .filter(|menu| Some(*menu) != clicked.as_ref())
            .for_each(|menu| dom::unset(menu, "open"));
    });
}

fn press(event: KeyboardEvent) {
    let (key, field) = (event.key(), dom::around(&event, "input:not([type=checkbox], [type=radio]), textarea"));
    if let Some(menu) = dom::find(OPEN_MENUS).filter(|_| key == "Escape") {
        dom::unset(&menu, "open");
        menu.first_element_child().inspect(|summary| _ = summary.unchecked_ref::<HtmlElement>().focus());
    } else if let Some(field) = field {
        (key == "Escape").then(|| field.unchecked_ref::<HtmlElement>().blur());
    } else if !(event.ctrl_key() || event.meta_key() || event.alt_key())
        && let Some(target) = dom::find_all("[data-key]:not([inert] *)")
            .into_iter()
            .rfind(|found| found.get_attribute("data-key").as_ref() == Some(&key))
    {
        event.prevent_default();
        let target: HtmlElement = target.unchecked_into();
        _ = target.focus();
        target.click();
    }
}
