//! Data as a table, and as the matches of a search. An eye button shows the whole of a value that is cut.

use leptos::prelude::*;
use model::Result;
use model::snapshot::{Cell, Found, Table, ValueAddress, ValueKind};
use model::text::{byte_size, grouped};

use crate::Viewer;
use crate::components::controls::{choice, copy_button};
use crate::icon::Icon;
use crate::links::Link;

/// `path` is a dot, and then positions that each end in one.
pub(super) async fn whole_value(viewer: &Viewer, here: &Link, part: &ValueAddress, path: &str) -> Result<AnyView> {
    let address =
        ValueAddress { path: path.split('.').filter_map(|position| position.parse().ok()).collect(), ..part.clone() };
    let text = viewer.engine.value_text(&address).await.unwrap_or_else(|why| why.to_string());
    let tools = view! { <div class="tools">{copy_button("Copy this value", "data-copy", text.clone())}{choice(here.clone().without(&["value"]), false, "button small", "Hide")}</div> };
    Ok(view! { <div class="shown-value"><div class="whole-value" tabindex="0">{text}</div>{tools}</div> }.into_any())
}

fn cell(here: &Link, Cell { path, value }: Cell) -> impl IntoView + use<> {
    let path: String = path.iter().fold(".".into(), |text, position| format!("{text}{position}."));
    let eye = (value.cut || value.members > 0).then(|| {
        view! { <a class="button small" href=here.clone().with("value", path).to_string() aria-label=format!("Show the whole value, {}", byte_size(value.bytes as i64))>{Icon::Eye.view()}{byte_size(value.bytes as i64)}</a> }
    });
    let class = match value.kind {
        ValueKind::Text => "",
        ValueKind::Number | ValueKind::Constant => "literal",
        ValueKind::Object | ValueKind::Array => "muted",
    };
    view! { <div class="cell"><span class=class>{value.preview}</span>{eye}</div> }
}

fn pager(here: &Link, skip: usize, shown: usize, total: usize, remark: &'static str) -> Option<impl IntoView + use<>> {
    const ROWS: usize = 50;
    let turn = |to: usize, label: &'static str| {
        choice(here.clone().without(&["value"]).with("row", to), false, "button small", label)
    };
    let [first, last, all] = [skip + 1, skip + shown, total].map(|number| grouped(number as i64));
    (shown < total || !remark.is_empty()).then(|| {
        view! {
            <div class="pager">
                <span class="muted">{format!("{first}–{last} of {all}{remark}")}</span>
                {(skip > 0).then(|| turn(skip.saturating_sub(ROWS), "Previous"))}
                {(skip + shown < total).then(|| turn(skip + shown, "Next"))}
            </div>
        }
    })
}

pub(super) fn table(here: &Link, Table { columns, has_more_columns, rows, total_rows }: Table, skip: usize) -> AnyView {
    if rows.is_empty() {
        return view! { <p class="data-note muted">"It is empty."</p> }.into_any();
    }
    let pager =
        pager(here, skip, rows.len(), total_rows, if has_more_columns { ". The tree has more fields" } else { "" });
    let rows = rows.into_iter().map(|row| {
        let cells = row.cells.into_iter().map(|value| view! { <td>{value.map(|value| cell(here, value))}</td> });
        view! { <tr><th scope="row" class="muted">{row.label}</th>{cells.collect_view()}</tr> }
    });
    view! {
        <div class="data-table" tabindex="0">
            <table>
                <thead><tr><td></td>{columns.into_iter().map(|name| view! { <th scope="col">{name}</th> }).collect_view()}</tr></thead>
                <tbody>{rows.collect_view()}</tbody>
            </table>
        </div>
        {pager}
    }
    .into_any()
}

pub(super) fn matches(here: &Link, Found { matches, total }: Found, skip: usize) -> AnyView {
    let pager = pager(here, skip, matches.len(), total, "");
    let rows = matches
        .into_iter()
        .map(|found| view! { <tr><th scope="row">{found.value.label.clone()}</th><td>{cell(here, found)}</td></tr> });
    let count = if total == 1 { "1 match".into() } else { format!("{} matches", grouped(total as i64)) };
    view! { <p class="data-note muted">{count}</p><div class="data-table" tabindex="0"><table><tbody>{rows.collect_view()}</tbody></table></div>{pager} }.into_any()
}
