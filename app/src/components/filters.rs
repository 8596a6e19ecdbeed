//! The parts of a panel of filters, and the chips that show which are in use.

use leptos::prelude::*;
use model::text::shorten;

use super::controls::banner;
use super::dialog::dialog;
use crate::Viewer;
use crate::icon::Icon;
use crate::links::{Link, served};

pub const LISTED: usize = 100;

/// `keys` are those that its fields set.
pub fn panel(viewer: &Viewer, title: String, here: &Link, keys: &[&str], groups: impl IntoView + 'static) -> AnyView {
    let (close, cleared) = (here.clone().without_dialog(), here.clone().without_dialog().without(keys));
    let form = view! {
        <form class="ask filter-panel" action=served(here.path())>
            <div class="scroller"><div class="groups">{groups}</div></div>
            <footer>
                <small>{format!("Times are in {}", viewer.zone.name())}</small>
                <a class="button" href=cleared.to_string()>"Clear"</a>
                <button class="button primary">"Apply"</button>
                {cleared.clone().hidden_fields()}
            </footer>
        </form>
    };
    dialog("filter-dialog", title, &close, (), form)
}

pub fn group(label: &'static str, fields: impl IntoView + 'static) -> AnyView {
    view! { <fieldset><legend>{label}</legend>{fields}</fieldset> }.into_any()
}

/// Values with their labels. Those that are ticked are always listed; beyond [`LISTED`], a field takes any other.
pub fn checklist(here: &Link, key: &'static str, choices: impl IntoIterator<Item = (String, String)>) -> AnyView {
    let mut choices: Vec<_> = choices.into_iter().take(LISTED + 1).collect();
    let other =
        (choices.len() > LISTED).then(|| super::dialog::text_field(key, "Another, by its whole name", None, ""));
    let unlisted: Vec<_> = here.all(key).filter(|ticked| !choices.iter().any(|(value, _)| value == ticked)).collect();
    choices.splice(..0, unlisted.into_iter().map(|ticked| (ticked.to_owned(), ticked.to_owned())));
    let none = choices.is_empty().then(|| view! { <small>"None yet"</small> });
    let choice = |(value, label): (String, String)| {
        let checked = here.all(key).any(|ticked| ticked == value);
        view! { <label class="menu-item"><input type="checkbox" name=key value=value checked=checked />{label}</label> }
    };
    view! { <div class="checklist">{choices.into_iter().map(choice).collect_view()}{none}</div>{other} }.into_any()
}

/// A click takes the filter away.
pub fn chip(label: &str, without: Link) -> AnyView {
    let label = shorten(label, 120).into_owned();
    view! { <a class="button chip" href=without.to_string() title="Remove this filter"><span>{label}</span>{Icon::Close.view()}</a> }.into_any()
}

pub fn open_button(here: &Link) -> AnyView {
    view! { <a class="button" href=here.clone().with("dialog", "filters").to_string() data-key="f">{Icon::Filter.view()}"Filters"</a> }.into_any()
}

/// A filter that cannot be read is left out, and said to be.
pub fn problems(problems: &[String]) -> Option<AnyView> {
    (!problems.is_empty())
        .then(|| banner("bad", Icon::Failure, view! { <span role="alert">{problems.join(" ")}</span> }))
}
