//! The dialogs of pings.

use leptos::prelude::*;

use super::verb;
use crate::components::dialog::{Ask, text_field};
use crate::links::{Link, SOURCES};

pub(super) fn add(here: &Link) -> AnyView {
    let fields = [
        text_field("name", "Name", None, "backup"),
        text_field("ids", "Its UUID or address in Healthchecks, to keep that UUID (optional)", None, ""),
        verb("add-check"),
    ];
    Ask { title: "Add a check".into(), action: SOURCES.into(), button: "Add the check", is_destructive: false }
        .view(here, fields)
}

pub(super) fn renew_key(here: &Link) -> AnyView {
    let about =
        view! { <p>"Pings with the present key will get 404. Addresses with a check's UUID go on working."</p> };
    Ask { title: "Make a new ping key?".into(), action: SOURCES.into(), button: "Make a new key", is_destructive: true }
        .view(here, (about, verb("renew-key")))
}
