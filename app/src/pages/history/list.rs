//! The list of runs: a table at full width, and compact rows beside a selected run. CSS makes the difference.

use leptos::prelude::*;
use model::Result;
use model::history::{NamedRun, RunFilter, RunPage, Tally};
use model::run::{Run, Trigger};
use model::text::{counted, duration, grouped, shorten};

use super::query::{HistoryQuery, RANGE_KEYS};
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::choice;
use crate::links::{HISTORY, Link};

/// For an empty list: how many runs there would be without each filter.
pub(super) struct Hidden {
    by_status: i64,
    by_range: i64,
    in_all: i64,
}

impl Hidden {
    pub async fn count(viewer: &Viewer, query: &HistoryQuery, in_range: &Tally) -> Result<Self> {
        Ok(Self {
            by_status: in_range.total(),
            by_range: viewer.engine.tally(&RunFilter { from: None, to: None, ..query.filter.clone() }).await?.total(),
            in_all: viewer.engine.tally(&RunFilter::default()).await?.total(),
        })
    }

    pub fn nothing_exists(&self) -> bool {
        self.in_all == 0
    }

    fn view(&self, query: &HistoryQuery) -> impl IntoView + use<> {
        let way_out = |hidden: i64, by: &str, link: Link, label: &'static str| {
            (hidden > 0).then(
                || view! { <p>{format!("{by} {}. ", counted(hidden, "run"))}{choice(link, false, "link", label)}</p> },
            )
        };
        let (here, stuck) = (query.list_link(), self.by_status == 0 && self.by_range == 0);
        view! {
            <div class="empty">
                <h2>{if query.cursor.is_some() { "No older runs" } else { "No runs match" }}</h2>
                {query.cursor.is_none().then(|| view! {
                    {way_out(self.by_status, "The status tab hides", here.clone().without(&["status", "outcome"]), "Show every status")}
                    {way_out(self.by_range, "The time range hides", here.clone().without(&RANGE_KEYS).with("range", "all"), "Show all time")}
                    {way_out(if stuck { self.in_all } else { 0 }, "Together the filters hide", Link::to(HISTORY).with("range", "all"), "Show every run")}
                })}
            </div>
        }
    }
}

pub(super) fn view(
    viewer: &Viewer,
    query: &HistoryQuery,
    page: RunPage,
    hidden: Option<Hidden>,
) -> impl IntoView + use<> {
    let selected = page.runs.iter().position(|named| Some(named.run.id) == query.run);
    let (previous, next) = (selected.and_then(|index| index.checked_sub(1)), selected.map_or(0, |index| index + 1));
    let key = |index: usize| {
        [(Some(index) == previous, "k"), (index == next, "j")]
            .into_iter()
            .find_map(|(applies, key)| applies.then_some(key))
    };
    let rows =
        page.runs.into_iter().enumerate().map(|(index, named)| row(viewer, query, named, key(index))).collect_view();
    let headings = [
        ("status", "Status"),
        ("job", "Job"),
        ("trigger", "Trigger"),
        ("time", "Scheduled"),
        ("wait", "Wait time"),
        ("exec", "Exec time"),
        ("items", "Items"),
        ("error", "Error"),
    ];
    let table = view! {
        <table>
            <thead><tr>{headings.map(|(class, label)| view! { <th scope="col" class=class>{label}</th> })}</tr></thead>
            <tbody data-steady>{rows}</tbody>
        </table>
    };
    let pager = view! {
        <nav class="pager" aria-label="Pages">
            {query.cursor.map(|_| choice(query.list_link(), false, "button small", "Newest"))}
            {page.next.map(|next| choice(query.link.clone().with("cursor", next), false, "button small", "Older"))}
        </nav>
    };
    view! {
        <section id="runs" class=if query.filter.job.is_some() { "card runs of-one-job" } else { "card runs" } aria-label="Runs">
            <header><h2>"Runs"</h2><span class="muted">"Newest first"</span></header>
            <div class="scroller" data-top-on-change=query.link.clone().without(&["run", "log", "level", "step", "q", "line", "data", "view"]).to_string()>
                {hidden.map_or_else(|| table.into_any(), |hidden| hidden.view(query).into_any())}
                {(query.cursor.is_some() || page.next.is_some()).then_some(pager)}
            </div>
        </section>
    }
}

pub(super) fn trigger_label(run: &Run) -> &'static str {
    match run.trigger {
        _ if run.generated => "Generated",
        _ if run.restart_of.is_some() => "Restart",
        Trigger::Manual => "Manual",
        Trigger::Scheduled => "Scheduled",
        Trigger::Api => "API",
        Trigger::External => "External",
    }
}

fn row(
    viewer: &Viewer,
    query: &HistoryQuery,
    NamedRun { job, run }: NamedRun,
    key: Option<&'static str>,
) -> impl IntoView + use<> {
    let timing =
        |class: &'static str, milliseconds: Option<i64>| view! { <td class=class>{milliseconds.map(duration)}</td> };
    let exact = [("Waited", run.wait_ms()), ("Ran", run.execution.exec_ms())];
    let exact: Vec<_> =
        exact.into_iter().filter_map(|(verb, time)| Some(format!("{verb} {} ms", grouped(time?)))).collect();
    let so_far = run.execution.started_at.filter(|_| !run.state().has_ended()).map(|started| viewer.now.since(started));
    let error =
        run.execution.error.as_deref().map(|error| shorten(error.lines().next().unwrap_or_default(), 200).into_owned());
    view! {
        <tr id=format!("run-{}", run.id) data-run-id=run.id.0 aria-current=(query.run == Some(run.id)).then_some("true")>
            <td class="status"><a href=query.link.clone().selecting(run.id).to_string() data-key=key title=exact.join("\n")>{Look::of_run(&run).badge()}</a></td>
            <td class="job"><strong>{job}</strong><span class="muted">{format!(" #{}", run.id)}</span></td>
            <td class="trigger">{trigger_label(&run)}</td>
            <td class="time">{viewer.time_beside(run.scheduled_at, viewer.now)}</td>
            {timing("wait", run.wait_ms())}
            {timing("exec", run.execution.exec_ms().or(so_far))}
            <td class="items">{run.execution.counts.items.map(grouped)}</td>
            <td class="error">{error}</td>
        </tr>
    }
}
