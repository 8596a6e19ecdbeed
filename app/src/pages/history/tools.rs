//! Filters, the choice of columns, saved views and export.

use leptos::prelude::*;
use model::history::{SavedView, Shelf};

use super::columns::{COLUMNS, Column};
use super::query::HistoryQuery;
use crate::components::controls::{apply_button, checkbox, icon_menu, search_field};
use crate::components::filters::open_button;
use crate::components::saved;
use crate::icon::Icon;
use crate::links::{EXPORT, HISTORY, Link, served};

pub(super) fn view(query: &HistoryQuery, views: Vec<SavedView>) -> AnyView {
    let export = |(format, label): (&str, &'static str)| {
        let link = Link::parse(EXPORT, &query.view_link().query()).with("format", format);
        view! { <a class="menu-item" href=link.to_string() download>{label}</a> }
    };
    view! {
        <div class="tools">
            {query.run.is_none().then(|| (log_search(query), super::bulk::button(query)))}
            {open_button(&query.link)}
            {query.run.is_none().then(|| columns(query))}
            {saved::menu(Shelf::View, views, query.view_link().query(), &query.link)}
            {icon_menu("export-menu", Icon::Download, "Export", [("csv", "Export as CSV"), ("json", "Export as JSON")].map(export))}
        </div>
    }
    .into_any()
}

fn log_search(query: &HistoryQuery) -> AnyView {
    let others = query.list_link().without(&["logged"]).hidden_fields();
    view! { <form id="log-search" action=served(HISTORY)>{search_field("logged", "Search logs", query.link.get("logged"))}{others}</form> }.into_any()
}

fn columns(query: &HistoryQuery) -> AnyView {
    let column = |column: &Column| {
        checkbox("column", column.key, query.columns.iter().any(|shown| shown.key == column.key), column.label)
    };
    // Status is the row's link, so it always stays.
    let form = view! {
        <form action=served(HISTORY) data-filter>
            <input type="hidden" name="column" value="status" />
            {COLUMNS[1..].iter().filter(|column| column.key != "logged").map(column).collect_view()}
            {apply_button()}
            {query.link.clone().without(&["column"]).hidden_fields()}
        </form>
    };
    icon_menu("columns-menu", Icon::Columns, "Columns", form)
}
