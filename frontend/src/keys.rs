//! Shortcuts and menus. An element with `data-key` is clicked, or focused if it is a field, when that key is pressed.

use leptos::prelude::document;
use wasm_bindgen::JsCast;
use web_sys::{Event, HtmlElement, KeyboardEvent};

use crate::dom;

const OPEN_MENUS: &str = "details.menu[open]";

pub fn listen() {
    dom::on(&document(), "keydown", press);
    dom::on(&document(), "contextmenu", |event: Event| {
        if let Some(menu) =
            dom::around(&event, "[data-context]").and_then(|row| row.query_selector("details.menu").ok()?)
        {
            event.prevent_default();
            dom::find_all(OPEN_MENUS).iter().for_each(|other| dom::unset(other, "open"));
            dom::set(&menu, "open", "");
        }
    });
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
        menu.first_element_child().inspect(dom::focus);
    } else if let Some(run) =
        dom::find("#editor:focus-within .primary").filter(|_| key == "Enter" && (event.ctrl_key() || event.meta_key()))
    {
        run.unchecked_ref::<HtmlElement>().click();
    } else if let Some(field) = field {
        match dom::find("#dialog [data-key=Escape]") {
            _ if key != "Escape" => {}
            Some(close) => close.unchecked_ref::<HtmlElement>().click(),
            None => _ = field.unchecked_ref::<HtmlElement>().blur(),
        }
    } else if event.ctrl_key() || event.meta_key() || event.alt_key() {
    } else if let Some(row) = next_row(&key) {
        dom::focus(&row);
    } else if let Some(target) = dom::find_all("[data-key]:not([inert] *)")
        .into_iter()
        .rfind(|found| found.get_attribute("data-key").as_ref() == Some(&key))
    {
        event.prevent_default();
        dom::focus(&target);
        target.unchecked_ref::<HtmlElement>().click();
    }
}

/// Where rows are not opened in place, j and k move the focus among their `data-row` links.
fn next_row(key: &str) -> Option<web_sys::Element> {
    let rows = dom::find_all("[data-row]:not([inert] *)");
    let current = rows.iter().position(|row| row.closest("tr:focus-within").is_ok_and(|found| found.is_some()));
    let next = match key {
        "j" => current.map_or(0, |current| current + 1),
        "k" => current?.saturating_sub(1),
        _ => return None,
    };
    rows.into_iter().nth(next)
}
