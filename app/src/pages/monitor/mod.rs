//! The Monitor: what is active, what has just completed, and the queues.

mod active;
mod broker_queues;
mod completed;
mod queues;

use leptos::prelude::*;
use model::{Error, Result};

use super::layout::Page;
use crate::components::controls::choice;
use crate::links::{Link, MONITOR};
use crate::{Viewer, dialogs};

const TABS: [(&str, &str); 3] = [("active", "Active"), ("completed", "Completed"), ("queues", "Queues")];

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let here = Link::parse(MONITOR, query);
    let (tab, page) = (here.get("tab").unwrap_or("active"), here.parsed::<u16>("page")?.map_or(1, usize::from).max(1));
    let content = async {
        match (tab, here.parsed("job")?, here.get("queue")) {
            ("active", Some(job), _) => active::of_job(viewer, &here, job).await,
            ("active", ..) => active::groups(viewer, &here, page).await,
            ("completed", ..) => completed::list(viewer).await,
            ("queues", _, Some(queue)) => queues::one(viewer, &here, queue).await,
            ("queues", ..) => queues::all(viewer, &here, page).await,
            _ => Err(Error::invalid("tab: use active, completed or queues")),
        }
    };
    let (content, dialog) = futures_util::try_join!(content, dialogs::load(viewer, &here))?;
    let tabs = TABS.map(|(key, label)| choice(Link::to(MONITOR).with("tab", key), key == tab, "button", label));
    let main = view! { <main id="monitor"><div class="toolbar"><h1>"Monitor"</h1><nav class="tabs" aria-label="Monitor">{tabs}</nav></div>{content}</main> }.into_any();
    Ok(Page { section: MONITOR, title: "Monitor".into(), here: &here }.render(viewer, || (main, dialog)).await)
}

/// At phone width each row becomes a block, and each cell shows its `data-label`.
pub(super) fn table(headings: &[&'static str], rows: Vec<AnyView>, footer: Option<AnyView>) -> AnyView {
    let heading = |label: &&'static str| view! { <th scope="col"><span class=(*label == "Actions").then_some("for-readers")>{*label}</span></th> };
    view! { <div class="card listing"><table><thead><tr>{headings.iter().map(heading).collect_view()}</tr></thead><tbody data-steady>{rows}</tbody></table>{footer}</div> }.into_any()
}

pub(super) fn nothing(title: &'static str, more: &'static str) -> AnyView {
    view! { <section class="card empty"><h2>{title}</h2><p>{more}</p></section> }.into_any()
}

fn pager(here: &Link, page: usize, has_more: bool) -> Option<AnyView> {
    let turn = |to: usize, label: &'static str| {
        choice(here.clone().without_dialog().with("page", to), false, "button small", label)
    };
    (page > 1 || has_more).then(|| view! { <nav class="pager" aria-label="Pages">{(page > 1).then(|| turn(page - 1, "Previous"))}{has_more.then(|| turn(page + 1, "Next"))}</nav> }.into_any())
}

fn queue_cell(queue: Option<String>) -> AnyView {
    let content = queue.map_or_else(
        || view! { <span class="muted">"Watched"</span> }.into_any(),
        |queue| choice(Link::queue(&queue), false, "queue-name", queue),
    );
    view! { <td data-label="Queue">{content}</td> }.into_any()
}
