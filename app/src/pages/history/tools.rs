//! Filters, the choice of columns, saved views and export.

use leptos::prelude::*;
use model::history::SavedView;

use super::columns::{COLUMNS, Column};
use super::query::HistoryQuery;
use crate::components::controls::{apply_button, back_field, checkbox, choice, icon_menu, menu};
use crate::components::filters::open_button;
use crate::icon::Icon;
use crate::links::{EXPORT, HISTORY, Link};

pub(super) fn view(query: &HistoryQuery, views: Vec<SavedView>) -> AnyView {
    let export = |(format, label): (&str, &'static str)| {
        let link = Link::parse(EXPORT, &query.view_link().query()).with("format", format);
        view! { <a class="menu-item" href=link.to_string() download>{label}</a> }
    };
    view! {
        <div class="tools">
            {open_button(&query.link)}
            {query.run.is_none().then(|| columns(query))}
            {menu("views-menu", (Icon::Bookmark.view(), "Views"), saved(query, views))}
            {icon_menu("export-menu", Icon::Download, "Export", [("csv", "Export as CSV"), ("json", "Export as JSON")].map(export))}
        </div>
    }
    .into_any()
}

fn columns(query: &HistoryQuery) -> AnyView {
    let column = |column: &Column| {
        checkbox("column", column.key, query.columns.iter().any(|shown| shown.key == column.key), column.label)
    };
    // Status is the row's link, so it always stays.
    let form = view! {
        <form action=HISTORY data-filter>
            <input type="hidden" name="column" value="status" />
            {COLUMNS[1..].iter().map(column).collect_view()}
            {apply_button()}
            {query.link.clone().without(&["column"]).hidden_fields()}
        </form>
    };
    icon_menu("columns-menu", Icon::Columns, "Columns", form)
}

fn saved(query: &HistoryQuery, views: Vec<SavedView>) -> impl IntoView + use<> {
    let current = query.view_link().query();
    let item = |SavedView { name, query: saved, saved_by }| {
        view! {
            <form class="saved-view" method="post" action="/views/delete" title=format!("Saved by {saved_by}")>
                {choice(Link::parse(HISTORY, &saved), saved == current, "menu-item", name.clone())}
                <button class="icon-button" aria-label=format!("Delete the view {name}") data-confirm=format!("Delete the view “{name}” for everyone?")>{Icon::Close.view()}</button>
                <input type="hidden" name="name" value=name.clone() />
                {back_field(&query.link)}
            </form>
        }
    };
    view! {
        {views.into_iter().map(item).collect_view()}
        <form class="menu-form" method="post" action="/views/save">
            <label class="labelled">"Save these filters and columns, for everyone"<span class="field"><input name="name" placeholder="Slow loads" required autocomplete="off" /></span></label>
            <input type="hidden" name="query" value=current.clone() />
            {back_field(&query.link)}
            <button class="button primary">"Save view"</button>
        </form>
    }
}
