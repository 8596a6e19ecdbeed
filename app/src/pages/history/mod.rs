//! The History view: runs under a histogram; with one selected, also that run and its log.

mod actions;
mod bulk;
mod columns;
mod counts;
mod data;
mod debug;
mod filters;
mod gap;
mod list;
mod log;
mod query;
mod run;
mod step_row;
mod steps;
mod toolbar;
mod tools;

use futures_util::try_join;
use leptos::prelude::*;
use model::Result;
use model::filter::RunFilter;

use self::counts::Counts;
use self::data::DataDialog;
use self::list::List;
use self::log::LogPane;
use self::query::HistoryQuery;
use super::layout::Page;
use crate::components::filters::problems;
use crate::components::first_job::first_job;
use crate::links::HISTORY;
use crate::{Viewer, dialogs};

/// The runs that an address of this view lists. A filter that cannot be read is an error: without it, there would be more.
pub fn filter(viewer: &Viewer, query: &str) -> Result<RunFilter> {
    let query = HistoryQuery::parse(query, viewer)?;
    if query.problems.is_empty() { Ok(query.filter) } else { Err(model::Error::Invalid(query.problems.join(" "))) }
}

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let query = gap::open(viewer, HistoryQuery::parse(query, viewer)?).await?;
    let (here, engine) = (&query.link, &viewer.engine);
    let selected = async {
        let Some(id) = query.run else { return Ok(None) };
        let detail = engine.run(id).await?;
        let parts = try_join!(
            LogPane::load(viewer, here, &detail),
            DataDialog::load(viewer, here, &detail),
            debug::beside_original(viewer, here, &detail)
        )?;
        Ok(Some((detail, parts)))
    };
    let dialog = async {
        match here.get("dialog") {
            Some("filters") => filters::dialog(viewer, &query).await.map(Some),
            Some("bulk") => bulk::dialog(viewer, &query).await.map(Some),
            _ => dialogs::load(viewer, here).await,
        }
    };
    let (list, counts, selected, views, dialog) = try_join!(
        List::load(viewer, &query),
        Counts::load(viewer, &query),
        selected,
        engine.saved_views(model::history::Shelf::View),
        dialog
    )?;
    let title = match (&selected, &query.filter.jobs[..]) {
        (Some((detail, _)), _) => format!("{} #{}", detail.job.name, detail.run.id),
        (None, [job]) => format!("History of {job}"),
        (None, _) => "History".into(),
    };

    Ok(Page { section: HISTORY, title, here }.render(viewer, || {
        let (run, log, data) = match selected {
            Some((detail, (log, data, beside))) => (
                Some(run::view(viewer, here, &detail, log.is_some(), beside)),
                log.map(|log| log.view(here, &detail)),
                data.map(|data| data.view(here, &detail)),
            ),
            None => (None, None, None),
        };
        let content = if run.is_none() && list.nothing_exists() {
            first_job(viewer, "No runs yet")
        } else {
            let class = ["panes", "panes with-run", "panes with-run with-log"][usize::from(run.is_some()) + usize::from(log.is_some())];
            view! { {counts.histogram(viewer, &query)}<div id="panes" class=class>{list.view(viewer, &query)}{run}{log}</div> }.into_any()
        };
        let toolbar = toolbar::view(viewer, &query, &counts, tools::view(&query, views));
        (view! { <main id="history">{toolbar}{problems(&query.problems)}{content}</main> }.into_any(), dialog.or(data))
    }).await)
}
