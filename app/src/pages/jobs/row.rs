//! A job's row.

use leptos::prelude::*;
use model::definition::Endpoint;
use model::history::Graph;
use model::job::{Job, JobStatus, UP_TO_DATE_MS};
use model::summary::{Activity, RecentRun};
use model::text::{duration, rough_duration};
use model::time::{DAY, HOUR, MINUTE, SECOND};

use crate::Viewer;
use crate::components::badge::Look;
use crate::components::{chart, job_actions};
use crate::icon::Icon;
use crate::links::Link;

pub(super) fn view(viewer: &Viewer, here: &Link, job: &Job, shares_name: bool, graph: Graph) -> impl IntoView + use<> {
    let history = Link::history_of(job, shares_name);
    // A job that has been quiet would otherwise open on an empty list.
    let quiet = job.summary.activity.recent.last().is_some_and(|run| viewer.now.since(run.scheduled_at) > DAY - HOUR);
    let all_runs = if quiet { history.clone().with("range", "all") } else { history.clone() };
    let (own, status) = (job.own.as_ref(), job.status());
    let how = match own {
        None => [job.origin()].into_iter().chain(job.starts()).collect::<Vec<_>>().join(" · "),
        Some(own) if own.retired => "Job file removed".to_owned(),
        Some(own) => own.starts.clone().unwrap_or("On demand".into()),
    };
    let badge = Look::of_job(status).badge();
    let badge = match job.summary.activity.deciding.filter(|_| status <= JobStatus::Warnings) {
        Some(run) => view! { <a href=all_runs.clone().with("run", run.id).to_string() title="Open the run behind this">{badge}</a> }.into_any(),
        None if status == JobStatus::ClusterStopped => view! { <a href=Link::cluster(job.place().unwrap_or_default()).to_string()>{badge}</a> }.into_any(),
        None => badge.into_any(),
    };
    let next = job.next_run_at();
    let shortfall =
        job.shortfall().filter(|shortfall| shortfall.usual.is_some()).map(|shortfall| shortfall.to_string());
    let holds = job_actions::holds_in_words(viewer, job)
        .into_iter()
        .chain(job_actions::warning(job))
        .chain(shortfall)
        .reduce(|all, more| all + ". " + &more);
    let place = job.place().unwrap_or("—").to_owned();
    let cluster = match own {
        None if job.cluster().is_some() && job.is_connected => {
            view! { <a href=Link::cluster(&place).to_string()>{place.clone()}</a> }.into_any()
        }
        None => place.into_any(),
        Some(_) => {
            let (class, label) = if job.is_stranded { ("dot off", "Takes no work") } else { ("dot good", "Running") };
            view! { <a href=Link::cluster(&place).to_string()><span class=class role="img" aria-label=label title=label></span>{place.clone()}</a> }.into_any()
        }
    };
    view! {
        <tr id=format!("job-{}", job.id) data-job=job.name.clone()>
            <th scope="row" class="job">
                <a href=Link::job(job.id).to_string() data-row title=own.and_then(|own| own.description.clone()).unwrap_or(job.name.clone())>{job.name.clone()}</a>
                <small>{how}</small>
            </th>
            <td class="status">{badge}{holds.map(|holds| view! { <small title=holds.clone()>{holds.clone()}</small> })}</td>
            {backlog(job.backlog_ms(viewer.now), status)}
            <td class="events">{chart::events(graph, history)}</td>
            <td class="recent">{recent_runs(viewer, &job.summary.activity, &all_runs)}</td>
            <td class="next muted" title=next.map(|next| viewer.typed(next))>{next.map_or("—".into(), |next| if next < viewer.now && own.is_none() { "Late".into() } else { coming_in(next.since(viewer.now)) })}</td>
            <td class="created muted" title=viewer.typed(job.created_at)>{age(viewer.now.since(job.created_at))}</td>
            <td class="cluster">{cluster}</td>
            <td class="source">{endpoint(job.reads.as_ref())}</td>
            <td class="target">{endpoint(job.writes.as_ref())}</td>
            <td class="actions">
                <div>
                    <a class="icon-button" href=all_runs.to_string() title="History" aria-label=format!("History of {}", job.name)>{Icon::Table.view()}</a>
                    {job_actions::run_button(here, job, "icon-button", false)}
                    {job_actions::menu(here, job)}
                </div>
            </td>
        </tr>
    }
}

fn backlog(milliseconds: i64, status: JobStatus) -> impl IntoView {
    let (class, text) = match (milliseconds, status) {
        (..UP_TO_DATE_MS, _) => ("backlog", "Up to date".into()),
        (_, JobStatus::Failed | JobStatus::Retrying) => ("backlog behind bad", rough_duration(milliseconds)),
        _ => ("backlog behind warn", rough_duration(milliseconds)),
    };
    view! { <td class=class>{text}</td> }
}

fn coming_in(milliseconds: i64) -> String {
    let (unit, name) = [(2 * DAY, DAY, "days"), (HOUR, HOUR, "h"), (MINUTE, MINUTE, "min")]
        .into_iter()
        .find_map(|(from, unit, name)| (milliseconds >= from).then_some((unit, name)))
        .unwrap_or((SECOND, "s"));
    format!("in {} {name}", (milliseconds + unit / 2) / unit)
}

fn age(milliseconds: i64) -> String {
    if milliseconds < MINUTE { "just now".into() } else { format!("{} ago", rough_duration(milliseconds)) }
}

/// A bar for each run: its colour is the outcome, and its height the time taken.
fn recent_runs(viewer: &Viewer, activity: &Activity, history: &Link) -> impl IntoView + use<> {
    let runs = &activity.recent;
    let longest = runs.iter().filter_map(|run| run.exec_ms).max().unwrap_or(0).max(1);
    let history = history.to_string();
    let bar = |run: &RecentRun| {
        let (look, height) = (Look::of(run.state), run.exec_ms.map_or(3, |took| (took * 3 + longest / 2) / longest));
        let took = run.exec_ms.map(|took| format!(", {}", duration(took))).unwrap_or_default();
        let title = format!("{}, {}{took}", look.label, viewer.time_beside(run.scheduled_at, viewer.now));
        let tone = if activity.shortfall(run).is_some() { "warn" } else { look.tone };
        view! { <a class=format!("{tone} h{height}") href=format!("{history}&run={}", run.id) title=title tabindex="-1"></a> }
    };
    view! { <div class="bars">{runs.iter().map(bar).collect_view()}</div> }
}

fn endpoint(endpoint: Option<&Endpoint>) -> AnyView {
    let Some(Endpoint { kind, name }) = endpoint.cloned() else {
        return view! { <span class="muted">"—"</span> }.into_any();
    };
    let icon = match kind.as_str() {
        "s3" | "gcs" | "azure" | "bucket" => Icon::Cloud,
        "file" | "hdfs" | "csv" | "json" | "sftp" | "folder" => Icon::File,
        "http" | "api" | "webhook" => Icon::Web,
        "kafka" | "kinesis" | "sqs" | "rabbitmq" | "queue" => Icon::Stream,
        "elasticsearch" | "opensearch" | "search" => Icon::Search,
        "snowflake" => Icon::Snowflake,
        _ => Icon::Database,
    };
    view! { <span title=format!("{kind}: {name}")>{icon.view()}{name.clone()}</span> }.into_any()
}
