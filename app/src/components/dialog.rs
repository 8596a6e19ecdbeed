//! A dialog is a part of the address: a link opens it, and a link closes it.

use leptos::prelude::*;

use super::controls::back_field;
use crate::icon::Icon;
use crate::links::{Link, served};

pub fn dialog(
    class: &'static str,
    title: String,
    close: &Link,
    tools: impl IntoView + 'static,
    body: impl IntoView + 'static,
) -> AnyView {
    view! {
        <div id="dialog" class="overlay">
            <a class="backdrop" href=close.to_string() tabindex="-1" aria-hidden="true"></a>
            <dialog open class=format!("card {class}") aria-modal="true" aria-labelledby="dialog-title">
                <header>
                    <h2 id="dialog-title">{title}</h2>
                    {tools}
                    <a class="icon-button" href=close.to_string() aria-label="Close" data-key="Escape">{Icon::Close.view()}</a>
                </header>
                {body}
            </dialog>
        </div>
    }
    .into_any()
}

/// In place of a dialog that would ask for something that cannot be done.
pub fn refusal(here: &Link, title: String, why: String) -> AnyView {
    dialog("narrow", title, &here.clone().without_dialog(), (), view! { <p class="data-note" role="alert">{why}</p> })
}

/// A dialog that asks before it posts.
pub struct Ask {
    pub title: String,
    pub action: String,
    pub button: &'static str,
    pub is_destructive: bool,
}

impl Ask {
    pub fn view(self, here: &Link, fields: impl IntoView + 'static) -> AnyView {
        if let Some(why) = crate::rights::why_not_posted(&self.action) {
            return refusal(here, self.title, why);
        }
        let close = here.clone().without_dialog();
        let form = view! {
            <form class="ask" method="post" action=served(&self.action)>
                <div class="scroller">{fields}</div>
                <footer>
                    {back_field(here)}
                    <a class="button" href=close.to_string()>"Go back"</a>
                    <button class=if self.is_destructive { "button primary danger" } else { "button primary" }>{self.button}</button>
                </footer>
            </form>
        };
        dialog("narrow", self.title, &close, (), form)
    }
}

pub fn text_field(
    name: impl Into<String>,
    label: impl Into<String>,
    value: Option<String>,
    example: &'static str,
) -> AnyView {
    view! {
        <label class="labelled">{label.into()}<span class="field"><input name=name.into() value=value placeholder=example autocomplete="off" /></span></label>
    }
    .into_any()
}

pub fn json_field(label: &'static str, value: String) -> AnyView {
    let markup = textarea_markup(&value);
    view! {
        <label class="labelled">{label}<textarea name="input" rows="10" spellcheck="false" placeholder="{\"region\": \"eu\"}" inner_html=markup></textarea></label>
    }
    .into_any()
}

/// A textarea's children would be written out raw. The browser drops the first line break.
pub fn textarea_markup(text: &str) -> String {
    format!("\n{}", escaped(text))
}

/// For the elements that hold only text, where the comment that Leptos puts after children would show.
pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
