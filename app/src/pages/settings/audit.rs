//! Who did what.

use leptos::prelude::*;
use model::access::{AuditEntry, AuditFilter};

use super::Tab;
use crate::Viewer;
use crate::components::controls::{choice, hidden};
use crate::components::filters::problems;
use crate::links::{AUDIT_EXPORT, Link, SETTINGS, served};
use crate::pages::monitor::{nothing, table};

const PAGE_ENTRIES: usize = 100;

pub(super) async fn view(viewer: &Viewer, here: &Link) -> Tab {
    let filter = AuditFilter::read(|key| here.get(key).map(str::to_owned), &*viewer.zone);
    let problem = Vec::from_iter(filter.as_ref().err().map(ToString::to_string));
    let page = viewer.engine.audit(&filter.unwrap_or_default(), PAGE_ENTRIES).await?;
    let field = |(key, label): (&'static str, &'static str)| view! { <label class="field"><input name=key value=here.get(key).map(str::to_owned) placeholder=label aria-label=label autocomplete="off" /></label> };
    let export = |(format, label): (&str, &'static str)| {
        let link = Link::parse(AUDIT_EXPORT, &here.clone().without(&["tab", "cursor"]).query()).with("format", format);
        view! { <a class="button" href=link.to_string() download>{label}</a> }
    };
    let older = page.next.map(|next| view! { <nav class="pager" aria-label="Pages">{choice(here.clone().with("cursor", next), false, "button small", "Older")}</nav> }.into_any());
    let list = match (&page.items[..], older) {
        ([], None) => nothing("Nothing matches", "Every change that a person or a token makes is listed here."),
        (entries, older) => table(
            &["Time", "Who", "Action", "On", "Detail"],
            entries.iter().map(|entry| row(viewer, entry)).collect(),
            older,
        ),
    };
    let content = view! {
        <div class="toolbar">
            <form class="filters audit-filters" action=served(SETTINGS)>
                {hidden("tab", "audit")}
                {[("who", "Who"), ("action", "Action"), ("text", "Subject or detail"), ("from", "From"), ("to", "To")].map(field)}
                <button class="button">"Filter"</button>
            </form>
            <div class="tools">{[("csv", "Export as CSV"), ("json", "Export as JSON")].map(export)}</div>
        </div>
        {problems(&problem)}
        {list}
    };
    Ok((content.into_any(), None))
}

fn row(viewer: &Viewer, AuditEntry { id, at, who, action, subject, detail }: &AuditEntry) -> AnyView {
    view! {
        <tr id=format!("entry-{id}")>
            <td>{viewer.time_beside(*at, viewer.now)}</td>
            <th scope="row" class="name">{who.clone()}</th>
            <td><code>{action.clone()}</code></td>
            <td class="subject">{subject.clone()}</td>
            <td class="progress muted">{model::text::shorten(detail, 300).into_owned()}</td>
        </tr>
    }
    .into_any()
}
