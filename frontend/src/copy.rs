//! Buttons that copy: the text in `data-copy`, or what the address in `data-copy-from` answers.

use leptos::prelude::{document, window};
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::{JsFuture, spawn_local};
use web_sys::{Element, Event, HtmlDocument, HtmlTextAreaElement, Response};

use crate::{dom, navigation};

pub fn listen() {
    dom::on(&document(), "click", |event: Event| {
        if let Some(button) = dom::around(&event, "[data-copy], [data-copy-from]") {
            spawn_local(async move {
                navigation::show_notice(Some(match copy(&button).await {
                    Ok(true) => "<div class=\"banner good\"><div>Copied.</div></div>",
                    _ => "<div class=\"banner bad\"><div>That could not be copied.</div></div>",
                }));
            });
        }
    });
}

/// By a selection, because the clipboard's own interface does not exist on a page served over plain HTTP.
async fn copy(button: &Element) -> Result<bool, JsValue> {
    let text = match button.get_attribute("data-copy-from") {
        Some(address) => {
            let response: Response = JsFuture::from(window().fetch_with_str(&address)).await?.unchecked_into();
            JsFuture::from(response.text()?).await?.as_string().filter(|_| response.ok())
        }
        None => button.get_attribute("data-copy"),
    };
    let field: HtmlTextAreaElement = document().create_element("textarea")?.unchecked_into();
    field.set_class_name("for-readers");
    field.set_value(&text.ok_or(JsValue::NULL)?);
    button.after_with_node_1(&field)?;
    field.select();
    let copied = document().unchecked_ref::<HtmlDocument>().exec_command("copy");
    field.remove();
    dom::focus(button);
    copied
}
