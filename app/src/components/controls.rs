//! Links and forms that look like controls.

use leptos::prelude::*;

use crate::icon::Icon;
use crate::links::{Link, served};

/// One of several links, of which one is the current choice.
pub fn choice(link: Link, current: bool, class: &'static str, content: impl IntoView + 'static) -> AnyView {
    view! { <a class=class href=link.to_string() aria-current=current.then_some("true")>{content}</a> }.into_any()
}

pub fn menu(id: impl Into<String>, label: impl IntoView + 'static, content: impl IntoView + 'static) -> AnyView {
    menu_with_tip(id.into(), None, label, content)
}

/// For a button that shows only an icon.
pub fn icon_menu(id: &'static str, icon: Icon, name: &'static str, content: impl IntoView + 'static) -> AnyView {
    menu_with_tip(id.into(), Some(name), view! { {icon.view()}<span class="for-readers">{name}</span> }, content)
}

fn menu_with_tip(
    id: String,
    tip: Option<&'static str>,
    label: impl IntoView + 'static,
    content: impl IntoView + 'static,
) -> AnyView {
    view! {
        <details class="menu" id=id>
            <summary class="button" title=tip>{label}{Icon::Down.view()}</summary>
            <div class="menu-body">{content}</div>
        </details>
    }
    .into_any()
}

pub fn checkbox(name: &'static str, value: &'static str, checked: bool, content: impl IntoView + 'static) -> AnyView {
    view! {
        <label class="menu-item" id=format!("{name}-{value}")><input type="checkbox" name=name value=value checked=checked />{content}</label>
    }
    .into_any()
}

pub fn search_field(name: &'static str, label: &'static str, value: Option<&str>) -> AnyView {
    let value = value.map(str::to_owned);
    view! {
        <label class="field">{Icon::Search.view()}<input type="search" name=name value=value placeholder=label aria-label=label autocomplete="off" /></label>
    }
    .into_any()
}

/// With JavaScript, a filter form applies itself as it changes and this button is hidden.
pub fn apply_button() -> AnyView {
    view! { <button class="button without-script">"Apply"</button> }.into_any()
}

/// Where a form that posts comes back to.
pub fn back_field(here: &Link) -> impl IntoView + use<> {
    view! { <input type="hidden" name="back" value=here.to_string() /> }
}

pub fn hidden(name: &'static str, value: impl ToString) -> AnyView {
    view! { <input type="hidden" name=name value=value.to_string() /> }.into_any()
}

pub fn radio(name: &'static str, value: &'static str, checked: bool, label: String) -> AnyView {
    view! { <label class="menu-item"><input type="radio" name=name value=value checked=checked />{label}</label> }
        .into_any()
}

/// Disables the buttons of a form that posts to `action`, and says why, for someone who may not send it.
pub fn if_allowed(action: &str, buttons: impl IntoView + 'static) -> AnyView {
    match crate::rights::why_not_posted(action) {
        Some(why) => view! { <fieldset class="denied" disabled title=why>{buttons}</fieldset> }.into_any(),
        None => buttons.into_any(),
    }
}

pub fn post_button(action: String, here: &Link, button: impl IntoView + 'static) -> AnyView {
    view! { <form method="post" action=served(&action)>{back_field(here)}{if_allowed(&action, button)}</form> }
        .into_any()
}

/// `source` is `data-copy` for the text itself, or `data-copy-from` for an address that has it.
pub fn copy_button(label: &'static str, source: &'static str, value: String) -> AnyView {
    view! { <button type="button" class="button small with-script">{Icon::Copy.view()}{label}</button> }
        .attr(source, value)
        .into_any()
}

pub fn banner(tone: &'static str, icon: Icon, content: impl IntoView + 'static) -> AnyView {
    view! { <div class=format!("banner {tone}")>{icon.view()}<div>{content}</div></div> }.into_any()
}
