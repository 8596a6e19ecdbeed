//! The list of runs: a table at full width, and compact rows beside a selected run. CSS makes the difference.

use std::collections::HashMap;

use leptos::prelude::*;
use model::filter::{RunFilter, TextField};
use model::history::{Effort, NamedRun, RunPage};
use model::log::{LogFilter, LogLine, LogWindow};
use model::text::{counted, grouped};
use model::{Result, RunId};

use super::columns::{Column, Filter};
use super::query::{HistoryQuery, RANGE_KEYS};
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::choice;
use crate::icon::Icon;
use crate::links::{HISTORY, Link};

const PAGE_RUNS: usize = 50;
/// With many jobs, their next runs would otherwise fill the first pages.
const COMING_RUNS: usize = 3;

pub(super) struct List {
    page: RunPage,
    leaves_out_coming: bool,
    inputs: HashMap<RunId, String>,
    /// For a search of the logs, the first line of each that matches.
    found: HashMap<RunId, LogLine>,
    /// For an empty list: how many runs there would be without each kind of filter.
    hidden: Option<Hidden>,
}

struct Hidden {
    by_columns: i64,
    by_status: i64,
    by_range: i64,
    in_all: i64,
    /// The one job that is asked for, if there is none of that name.
    unknown_job: Option<String>,
}

impl List {
    pub async fn load(viewer: &Viewer, query: &HistoryQuery) -> Result<Self> {
        let (engine, filter) = (&viewer.engine, &query.filter);
        let is_mixed = query.tab.is_none() && query.preset.is_some() && filter.conditions.is_empty();
        let start =
            if is_mixed && query.cursor.is_none() { engine.past_coming(filter, COMING_RUNS).await? } else { None };
        let page = engine.runs(filter, query.cursor.or(start), PAGE_RUNS, query.effort).await?;
        let shows_input = query.columns.iter().any(|column| column.key == "input");
        let with_input: Vec<RunId> = page.runs.iter().map(|named| named.run.id).filter(|_| shows_input).collect();
        let (search, mut found) =
            (LogFilter { text: filter.logged().map(str::to_owned), ..LogFilter::default() }, HashMap::new());
        for id in page.runs.iter().map(|named| named.run.id).filter(|_| search.text.is_some()) {
            found.extend(engine.log(id, &search, LogWindow::START, 1).await?.lines.pop().map(|line| (id, line)));
        }
        let mut list = Self {
            found,
            inputs: engine.input_previews(&with_input).await?,
            hidden: None,
            leaves_out_coming: start.is_some(),
            page,
        };
        if list.page.runs.is_empty() {
            let total = async |filter: RunFilter| engine.tally(&filter).await.map(|tally| tally.total());
            let unknown_job = match &filter.jobs[..] {
                [name] if matches!(engine.job_named(name).await, Err(model::Error::NotFound(_))) => Some(name.clone()),
                _ => None,
            };
            list.hidden = Some(Hidden {
                unknown_job,
                by_columns: total(filter.clone()).await?,
                by_status: total(RunFilter { statuses: Vec::new(), outcomes: Vec::new(), ..filter.clone() }).await?,
                by_range: total(RunFilter { from: None, to: None, ..filter.clone() }).await?,
                in_all: total(RunFilter::default()).await?,
            });
        }
        Ok(list)
    }

    pub fn nothing_exists(&self) -> bool {
        self.hidden.as_ref().is_some_and(|hidden| hidden.in_all == 0)
    }

    pub fn view(self, viewer: &Viewer, query: &HistoryQuery) -> impl IntoView + use<> {
        let Self { page: RunPage { runs, next, is_partial }, inputs, found, hidden, leaves_out_coming } = self;
        let later = leaves_out_coming.then(|| {
            choice(query.list_link().with("status", "scheduled"), false, "later link", "Later runs are under Scheduled")
        });
        let selected = runs.iter().position(|named| Some(named.run.id) == query.run);
        let (previous, following) =
            (selected.and_then(|index| index.checked_sub(1)), selected.map_or(0, |index| index + 1));
        let key = |index: usize| {
            [(Some(index) == previous, "k"), (index == following, "j")]
                .into_iter()
                .find_map(|(applies, key)| applies.then_some(key))
        };
        let rows = runs.iter().enumerate().map(|(index, named)| {
            row(viewer, query, named, (inputs.get(&named.run.id), found.get(&named.run.id)), key(index))
        });
        let content = match hidden {
            Some(hidden) => hidden.view(query, is_partial),
            None => view! {
                <table>
                    <thead><tr>{query.run.is_none().then(|| view! { <th scope="col" class="tick"><span class="for-readers">"Ticked"</span></th> })}{query.columns.iter().map(|column| heading(query, column)).collect_view()}</tr></thead>
                    <tbody data-steady>{rows.collect_view()}</tbody>
                </table>
            }
            .into_any(),
        };
        let onward = next.map(|next| {
            let link = query.link.clone().with("cursor", next);
            if is_partial {
                choice(link.with("effort", Effort::More), false, "button small", "Search further back")
            } else {
                choice(link, false, "button small", "Older")
            }
        });
        let reached = next.filter(|_| is_partial).map(|next| view! { <span class="muted">{format!("Searched back to {}", viewer.date_and_minute(next.scheduled_at))}</span> });
        let newest = query.cursor.map(|_| choice(query.list_link(), false, "button small", "Newest"));
        let pager = (newest.is_some() || onward.is_some())
            .then(|| view! { <nav class="pager" aria-label="Pages">{reached}{newest}{onward}</nav> });
        let place = format!("{} {:?}", query.view_link(), query.cursor);
        view! {
            <section id="runs" class=if query.filter.jobs.len() == 1 { "card runs of-one-job" } else { "card runs" } aria-label="Runs">
                <header><h2>"Runs"</h2><span class="muted">"Newest first"</span></header>
                <div class="scroller" data-top-on-change=place>{later}{content}{pager}</div>
            </section>
        }
    }
}

impl Hidden {
    fn view(&self, query: &HistoryQuery, is_partial: bool) -> AnyView {
        let way_out = |hidden: i64, by: &str, link: Link, label: &'static str| {
            (hidden > 0).then(
                || view! { <p>{format!("{by} {}. ", counted(hidden, "run"))}{choice(link, false, "link", label)}</p> },
            )
        };
        let here = query.list_link();
        let ways_out = [
            way_out(
                if is_partial { 0 } else { self.by_columns },
                "The columns' filters hide",
                query.without_conditions(),
                "Remove them",
            ),
            way_out(
                self.by_status - self.by_columns,
                "The status tab hides",
                here.clone().without(&["status", "outcome"]),
                "Show every status",
            ),
            way_out(
                self.by_range - self.by_columns,
                "The time range hides",
                here.without(&RANGE_KEYS).with("range", "all"),
                "Show all time",
            ),
            way_out(
                if self.by_status + self.by_range == 0 { self.in_all } else { 0 },
                "Together the filters hide",
                Link::to(HISTORY).with("range", "all"),
                "Show every run",
            ),
        ];
        let title = match (is_partial, query.cursor) {
            (true, _) => "No match so far",
            (false, Some(_)) => "No older runs",
            (false, None) => "No runs match",
        };
        let unknown = self
            .unknown_job
            .as_ref()
            .map(|name| view! { <p>{format!("No job is named “{name}”. It may have been deleted.")}</p> });
        view! { <div class="empty"><h2>{title}</h2>{unknown}{query.cursor.is_none().then_some(ways_out)}</div> }
            .into_any()
    }
}

fn heading(query: &HistoryQuery, column: &Column) -> impl IntoView + use<> {
    let is_set = column.filter.keys().iter().any(|(key, _)| query.link.get(key).is_some());
    let link = query.link.clone().opening("filters", column.key).to_string();
    view! {
        <th scope="col" class=column.key>
            <a href=link aria-current=is_set.then_some("true") title=format!("Filter by {}", column.label.to_lowercase())>{column.label}{Icon::Filter.view()}</a>
        </th>
    }
}

fn row(
    viewer: &Viewer,
    query: &HistoryQuery,
    named: &NamedRun,
    (input, found): (Option<&String>, Option<&LogLine>),
    key: Option<&'static str>,
) -> impl IntoView + use<> {
    let run = &named.run;
    let cell = |column: &&Column| {
        match column.filter {
        Filter::Status => {
            let exact = [("Waited", run.wait_ms()), ("Ran", run.execution.exec_ms())];
            let exact: Vec<_> = exact.into_iter().filter_map(|(verb, time)| Some(format!("{verb} {} ms", grouped(time?)))).collect();
            let link = query.link.clone().selecting(run.id);
 let link = found.into_iter().fold(link, |link, line| link.with("line", line.number)).to_string();
            view! { <td class="status"><a href=link data-key=key title=exact.join("\n")>{Look::of_run(run).badge()}</a></td> }.into_any()
        }
        Filter::Text(TextField::Log) => view! { <td class="logged">{found.map(around_match)}</td> }.into_any(),
        Filter::Job => view! { <td class="job"><strong>{named.job.clone()}</strong><span class="muted">{format!(" #{}", run.id)}</span></td> }.into_any(),
        _ => {
            let text = if column.key == "input" { input.cloned() } else { (column.text)(viewer, named) };
            match text {
                Some(text) => view! { <td class=column.key data-label=(!column.is_usual).then_some(column.label)>{text}</td> }.into_any(),
                None => view! { <td class=column.key></td> }.into_any(),
            }
        }
    }
    };
    view! {
        <tr id=format!("run-{}", run.id) data-run-id=run.id.0 aria-current=(query.run == Some(run.id)).then_some("true")>
            {query.run.is_none().then(|| super::bulk::tick(query, run.id))}
            {query.columns.iter().map(cell).collect_view()}
        </tr>
    }
}

fn around_match(line: &LogLine) -> impl IntoView + use<> {
    let text = |spans: &[model::log::Span]| spans.iter().map(|span| span.text.as_str()).collect::<String>();
    let start = line.spans.iter().take_while(|span| !span.found).count();
    let end = start + line.spans[start..].iter().take_while(|span| span.found).count();
    let before = text(&line.spans[..start]);
    let before = before.char_indices().nth_back(30).map_or(before.clone(), |(cut, _)| format!("…{}", &before[cut..]));
    view! { {before}<mark>{text(&line.spans[start..end])}</mark>{model::text::shorten(&text(&line.spans[end..]), 160).into_owned()} }
}
