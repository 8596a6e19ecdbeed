//! The History view: runs under a histogram; with one selected, also that run and its log.

mod data;
mod list;
mod log;
mod query;
mod run;
mod steps;
mod toolbar;

use futures_util::try_join;
use leptos::prelude::*;
use model::Result;
use model::history::{Histogram, RunFilter};
use model::time::{DAY, MINUTE};

use self::data::DataDialog;
use self::log::LogPane;
use self::query::HistoryQuery;
use super::layout::Page;
use crate::Viewer;
use crate::components::chart;
use crate::components::controls::banner;
use crate::components::first_job::first_job;
use crate::icon::Icon;
use crate::links::HISTORY;

const PAGE_RUNS: usize = 50;

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let (query, engine) = (HistoryQuery::parse(query, viewer)?, &viewer.engine);
    let every_state = RunFilter { statuses: Vec::new(), outcomes: Vec::new(), ..query.filter.clone() };
    let selected = async {
        let Some(id) = query.run else { return Ok(None) };
        let detail = engine.run(id).await?;
        let (log, data) =
            try_join!(LogPane::load(viewer, &query.link, &detail), DataDialog::load(viewer, &query.link, &detail))?;
        Ok(Some((detail, log, data)))
    };
    let (runs, tally, histogram, selected) = try_join!(
        engine.runs(&query.filter, query.cursor, PAGE_RUNS),
        engine.tally(&every_state),
        engine.histogram(&query.filter),
        selected
    )?;
    let hidden = if runs.runs.is_empty() { Some(list::Hidden::count(viewer, &query, &tally).await?) } else { None };

    let title = match &selected {
        Some((detail, ..)) => format!("{} #{}", detail.job.name, detail.run.id),
        None => query.filter.job.as_ref().map_or("History".into(), |job| format!("History of {job}")),
    };
    Ok(Page { section: HISTORY, title }.render(viewer, || {
        let (run, log, dialog) = match selected {
            Some((detail, log, data)) => (
                Some(run::view(viewer, &query.link, &detail, log.is_some())),
                log.map(|log| log.view(&query.link, &detail)),
                data.map(|data| data.view(&query.link, &detail)),
            ),
            None => (None, None, None),
        };
        let content = if run.is_none() && hidden.as_ref().is_some_and(list::Hidden::nothing_exists) {
            first_job(viewer, "No runs yet")
        } else {
            let class = ["panes", "panes with-run", "panes with-run with-log"]
                [usize::from(run.is_some()) + usize::from(log.is_some())];
            view! {
                {histogram_view(viewer, &query, &histogram)}
                <div id="panes" class=class>{list::view(viewer, &query, runs, hidden)}{run}{log}</div>
            }
            .into_any()
        };
        let problem = query
            .range_problem
            .clone()
            .map(|problem| banner("bad", Icon::Failure, view! { <span role="alert">{problem}</span> }));
        (
            view! { <main id="history">{toolbar::view(viewer, &query, &tally)}{problem}{content}</main> }.into_any(),
            dialog,
        )
    }))
}

fn histogram_view(viewer: &Viewer, query: &HistoryQuery, histogram: &Histogram) -> impl IntoView + use<> {
    let (buckets, length) = (histogram.buckets, histogram.buckets.end().since(histogram.buckets.start));
    let at = |quarter: i64| buckets.start_of(buckets.count * quarter as usize / 4);
    let label = |quarter: i64| match length {
        _ if quarter == 4 && query.filter.to.is_none() => "now".to_owned(),
        _ if length > 10 * DAY => viewer.date(at(quarter)),
        _ if quarter == 0 || !viewer.same_day(at(quarter), at(quarter - 1)) => viewer.date_and_minute(at(quarter)),
        _ if length < 20 * MINUTE => viewer.time(at(quarter)),
        _ => viewer.time(at(quarter))[..5].to_owned(),
    };
    view! {
        <div id="histogram" class="card histogram">
            {chart::runs(histogram, query.list_link())}
            <div class="axis" aria-hidden="true">{[0, 1, 2, 3, 4].map(|quarter| view! { <span>{label(quarter)}</span> })}</div>
        </div>
    }
}
