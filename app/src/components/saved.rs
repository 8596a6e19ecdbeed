//! A menu of what people have saved, with a form to save one more.

use leptos::prelude::*;
use model::history::{SavedView, Shelf};

use super::controls::{self, back_field, choice};
use crate::icon::Icon;
use crate::links::{HISTORY, Link, QUERY, served};

/// `current` is what would be saved.
pub fn menu(shelf: Shelf, saved: Vec<SavedView>, current: String, here: &Link) -> AnyView {
    let (label, what, example) = match shelf {
        Shelf::View => ("Views", "Save these filters and columns, for everyone", "Slow loads"),
        Shelf::Query => ("Saved", "Save the query that was run last, for everyone", "Rows by source"),
    };
    let item = |SavedView { name, query, saved_by }| {
        let link =
            if shelf == Shelf::View { Link::parse(HISTORY, &query) } else { Link::to(QUERY).with("sql", &query) };
        view! {
            <form class="saved-view" method="post" action=served(&format!("/saved/{shelf}/delete")) title=format!("Saved by {saved_by}")>
                {choice(link, query == current, "menu-item", name.clone())}
                <button class="icon-button" aria-label=format!("Delete the {shelf} {name}") data-confirm=format!("Delete the {shelf} “{name}” for everyone?")>{Icon::Close.view()}</button>
                <input type="hidden" name="name" value=name.clone() />
                {back_field(here)}
            </form>
        }
    };
    let why_not = crate::rights::why_not_posted("/saved");
    let content = view! {
        {saved.into_iter().map(item).collect_view()}
        <form class="menu-form" method="post" action=served(&format!("/saved/{shelf}/save"))>
            <label class="labelled">{what}<span class="field"><input name="name" placeholder=example required autocomplete="off" /></span></label>
            <input type="hidden" name="query" value=current.clone() />
            {back_field(here)}
            <button class="button primary" disabled={why_not.is_some() || shelf == Shelf::Query && current.is_empty()} title=why_not>{format!("Save {shelf}")}</button>
        </form>
    };
    controls::menu("views-menu", (Icon::Bookmark.view(), label), content)
}
