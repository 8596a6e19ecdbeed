//! The Jobs page: one row a job, problems first.

mod filters;
mod query;
mod row;

use std::collections::BTreeMap;

use leptos::prelude::*;
use model::Result;
use model::areas::Troubles;
use model::job::{Job, JobStatus};
use model::text::{counted, grouped};

use self::query::{Column, FILTERS, JobsQuery};
use super::layout::Page;
use crate::components::badge::Look;
use crate::components::chart;
use crate::components::controls::{apply_button, banner, checkbox, choice, menu, search_field};
use crate::components::filters::{chip, open_button, problems};
use crate::components::first_job::first_job;
use crate::icon::Icon;
use crate::links::{JOBS, Link, served};
use crate::{Viewer, dialogs};

const PAGE_JOBS: usize = 50;
const PROBLEMS_SHOWN: usize = 10;

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let (query, engine) = (JobsQuery::parse(query, viewer)?, &viewer.engine);
    let (jobs, troubles, dialog) =
        futures_util::try_join!(engine.jobs(), engine.troubles(), dialogs::load(viewer, &query.link))?;
    let dialog =
        dialog.or((query.link.get("dialog") == Some("filters")).then(|| filters::dialog(viewer, &query, &jobs)));
    let (job_count, mut statuses) = (jobs.len(), BTreeMap::new());
    jobs.iter().for_each(|job| *statuses.entry(job.status()).or_insert(0) += 1);
    let matching = query.narrowed_and_sorted(&jobs, viewer.now);
    let page_number = query.page.min(matching.len().div_ceil(PAGE_JOBS)).max(1);
    let shown =
        Vec::from_iter(matching.iter().skip((page_number - 1) * PAGE_JOBS).take(PAGE_JOBS).map(|job| Job::clone(job)));
    let shares_name = |job: &Job| {
        let lowered = job.name.to_lowercase();
        let from_it = jobs[jobs.partition_point(|other| other.name.to_lowercase() < lowered)..].iter();
        from_it
            .take_while(|other| other.name.to_lowercase() == lowered)
            .any(|other| other.name == job.name && other.id != job.id)
    };
    let graphs = viewer.engine.graphs(&shown, query.graphs).await?;

    Ok(Page { section: JOBS, title: "Jobs".into(), here: &query.link }.render(viewer, || {
        let rows = shown.iter().zip(graphs).map(|(job, graph)| row::view(viewer, &query.link, job, shares_name(job), graph));
        let content = match (job_count, shown.len()) {
            (0, _) => first_job(viewer, "No jobs yet"),
            (_, 0) => no_match(&query, job_count),
            _ => view! {
                <div class="card jobs">
                    <table>
                        <thead><tr>{headings(&query)}</tr></thead>
                        <tbody data-steady>{rows.collect_view()}</tbody>
                    </table>
                    {pager(&query.link, page_number, matching.len())}
                </div>
            }
            .into_any(),
        };
        let main = view! { <main id="jobs">{toolbar(&query, statuses)}{problems(&query.problems)}{banners(viewer, troubles)}{content}</main> };
        (main.into_any(), dialog)
    }).await)
}

fn toolbar(query: &JobsQuery, mut statuses: BTreeMap<JobStatus, i64>) -> impl IntoView + use<> {
    // A ticked status stays listed, so that it can be unticked.
    query.statuses.iter().for_each(|status| _ = statuses.entry(*status).or_insert(0));
    let status = |(status, count): (JobStatus, i64)| {
        let content = view! { {Look::of_job(status).badge()}<span class="count">{grouped(count)}</span> };
        checkbox("status", status.as_str(), query.statuses.contains(&status), content)
    };
    let chips = FILTERS.iter().filter(|(key, _)| query.link.get(key).is_some()).map(|(key, label)| {
        chip(
            &format!("{label} {}", query.link.all(key).collect::<Vec<_>>().join(" or ")),
            query.link.clone().without(&[key, "page"]),
        )
    });
    let ticked = (!query.statuses.is_empty()).then(|| view! { <span class="count">{query.statuses.len()}</span> });
    view! {
        <div class="toolbar">
            <h1>"Jobs"</h1>
            <form class="filters" action=served(JOBS) data-filter>
                {search_field("q", "Job name", query.link.get("q"))}
                {(!statuses.is_empty()).then(|| menu("status-menu", ("Status", ticked), statuses.into_iter().map(status).collect_view()))}
                {apply_button()}
                {query.link.clone().without_dialog().without(&["q", "status", "page"]).hidden_fields()}
            </form>
            {open_button(&query.link)}
            {chips.collect_view()}
            <div class="tools">{chart::span_switch(&query.link, query.graphs)}</div>
        </div>
    }
}

fn headings(query: &JobsQuery) -> impl IntoView + use<> {
    let heading = |column: Column| {
        let descends = (query.sort == column).then_some(column.descends() != query.reversed);
        let order = descends.map(|descends| if descends { "descending" } else { "ascending" });
        let link = query.link.clone().without(&["page", "order"]).with("sort", column.key());
        let link = if query.sort == column && !query.reversed { link.with("order", "reverse") } else { link };
        let arrow = descends.map(|descends| if descends { Icon::Descending } else { Icon::Ascending }.view());
        view! { <th scope="col" class=column.key() aria-sort=order><a href=link.to_string()>{column.label()}{arrow}</a></th> }
    };
    view! { {Column::ALL.map(heading)}<th scope="col" class="actions"><span class="for-readers">"Actions"</span></th> }
}

fn pager(here: &Link, page: usize, total: usize) -> Option<impl IntoView + use<>> {
    let (first, last) = ((page - 1) * PAGE_JOBS + 1, (page * PAGE_JOBS).min(total));
    let turn = |to: usize, label: &'static str| choice(here.clone().with("page", to), false, "button small", label);
    (total > PAGE_JOBS).then(|| {
        view! {
            <nav class="pager" aria-label="Pages">
                <span class="muted">{format!("{}–{} of {}", grouped(first as i64), grouped(last as i64), grouped(total as i64))}</span>
                {(page > 1).then(|| turn(page - 1, "Previous"))}
                {(last < total).then(|| turn(page + 1, "Next"))}
            </nav>
        }
    })
}

fn no_match(query: &JobsQuery, job_count: usize) -> AnyView {
    let all = query.link.clone().without(&["q", "status", "page"]).without(&FILTERS.map(|(key, _)| key));
    view! {
        <section class="card empty">
            <h2>"No job matches"</h2>
            <p>{format!("The filters hide {}.", counted(job_count as i64, "job"))}</p>
            {choice(all, false, "button", "Clear the filters")}
        </section>
    }
    .into_any()
}

fn banners(viewer: &Viewer, Troubles { folder, messages, leaderless, clock_set_back }: Troubles) -> Vec<AnyView> {
    let problems = folder.problems;
    let more = problems.len().saturating_sub(PROBLEMS_SHOWN);
    let content = view! {
        <strong>"Some job files cannot be used. A job that had a good version goes on with it."</strong>
        {problems.iter().take(PROBLEMS_SHOWN).map(|problem| view! { <code>{problem.to_string()}</code> }).collect_view()}
        {(more > 0).then(|| view! { <span>{format!("And {more} more, which ")}<code>"runboard check"</code>" lists."</span> })}
    };
    let files = (!problems.is_empty()).then(|| banner("bad", Icon::Failure, content));
    let messages = messages.into_iter().take(PROBLEMS_SHOWN).map(|(job, why)| {
        banner(
            "bad",
            Icon::Failure,
            format!("{job} cannot take messages from SQS, and tries again every few seconds: {why}"),
        )
    });
    let clock = clock_set_back.map(|times| {
        let [from, to] = times.map(|at| viewer.date_and_minute(at));
        banner(
            "warn",
            Icon::Warning,
            format!("The server's clock was set back from {from} to {to}. Check the runs from around that time."),
        )
    });
    let leaderless = leaderless.into_iter().map(|(job, leader)| {
        banner(
            "warn",
            Icon::Warning,
            format!("{job} runs after “{leader}”, and no job has that name yet. Check its spelling."),
        )
    });
    files.into_iter().chain(messages).chain(leaderless).chain(clock).collect()
}
