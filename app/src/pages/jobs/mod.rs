//! The Jobs page: one row a job, problems first.

mod query;
mod row;

use std::collections::{BTreeMap, HashMap};

use leptos::prelude::*;
use model::Result;
use model::history::GraphSpan;
use model::job::{FileProblem, JobStatus};
use model::text::{counted, grouped};

use self::query::{Column, JobsQuery};
use super::layout::Page;
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::{apply_button, banner, checkbox, choice, menu, search_field};
use crate::components::first_job::first_job;
use crate::icon::Icon;
use crate::links::{JOBS, Link};

const PAGE_JOBS: usize = 50;
const PROBLEMS_SHOWN: usize = 10;

pub async fn page(viewer: &Viewer, query: &str) -> Result<String> {
    let query = JobsQuery::parse(query)?;
    let mut jobs = viewer.engine.jobs().await?;
    let (job_count, mut statuses, mut names) = (jobs.len(), BTreeMap::new(), HashMap::new());
    for job in &jobs {
        *statuses.entry(job.summary.status()).or_insert(0) += 1;
        *names.entry(job.name.clone()).or_insert(0) += 1;
    }
    query.narrow_and_sort(&mut jobs, viewer.now);
    let page_number = query.page.min(jobs.len().div_ceil(PAGE_JOBS)).max(1);
    let shown = jobs.chunks(PAGE_JOBS).nth(page_number - 1).unwrap_or_default();
    let graphs = viewer.engine.graphs(shown, query.graphs).await?;

    Ok(Page { section: JOBS, title: "Jobs".into() }.render(viewer, || {
        let rows = shown.iter().zip(graphs).map(|(job, graph)| row::view(viewer, &query.link, job, names[&job.name] > 1, graph));
        let content = match (job_count, shown.len()) {
            (0, _) => first_job(viewer, "No jobs yet"),
            (_, 0) => no_match(&query, job_count),
            _ => view! {
                <div class="card jobs">
                    <table>
                        <thead><tr>{headings(&query)}</tr></thead>
                        <tbody data-steady>{rows.collect_view()}</tbody>
                    </table>
                    {pager(&query.link, page_number, jobs.len())}
                </div>
            }
            .into_any(),
        };
        let main = view! { <main id="jobs">{toolbar(&query, statuses)}{file_problems(viewer.engine.job_folder().problems)}{content}</main> };
        (main.into_any(), None)
    }))
}

fn toolbar(query: &JobsQuery, mut statuses: BTreeMap<JobStatus, i64>) -> impl IntoView + use<> {
    // A ticked status stays listed, so that it can be unticked.
    query.statuses.iter().for_each(|status| _ = statuses.entry(*status).or_insert(0));
    let status = |(status, count): (JobStatus, i64)| {
        let content = view! { {Look::of_job(status).badge()}<span class="count">{grouped(count)}</span> };
        checkbox("status", status.as_str(), query.statuses.contains(&status), content)
    };
    let span = |(span, label): (GraphSpan, &'static str)| {
        choice(query.link.clone().with("graphs", span), span == query.graphs, "button small", label)
    };
    let ticked = (!query.statuses.is_empty()).then(|| view! { <span class="count">{query.statuses.len()}</span> });
    view! {
        <div class="toolbar">
            <h1>"Jobs"</h1>
            <form class="filters" action=JOBS data-filter>
                {search_field("q", "Job name", query.link.get("q"))}
                {(!statuses.is_empty()).then(|| menu("status-menu", ("Status", ticked), statuses.into_iter().map(status).collect_view()))}
                {apply_button()}
                {query.link.clone().without(&["q", "status", "page"]).hidden_fields()}
            </form>
            <div class="graph-spans" role="group" aria-label="Graphs">
                <span class="muted">"Graphs"</span>
                {[(GraphSpan::Day, "24 h"), (GraphSpan::Week, "7 d"), (GraphSpan::SinceStart, "Since start")].map(span)}
            </div>
        </div>
    }
}

fn headings(query: &JobsQuery) -> impl IntoView + use<> {
    let heading = |column: Column| {
        let order = (query.sort == column).then_some(if query.reversed { "descending" } else { "ascending" });
        let link = query.link.clone().without(&["page", "order"]).with("sort", column.key());
        let link = if order == Some("ascending") { link.with("order", "reverse") } else { link };
        let arrow = order.map(|_| if query.reversed { Icon::Ascending } else { Icon::Descending }.view());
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
    let all = query.link.clone().without(&["q", "status", "page"]);
    view! {
        <section class="card empty">
            <h2>"No job matches"</h2>
            <p>{format!("The filters hide {}.", counted(job_count as i64, "job"))}</p>
            {choice(all, false, "button", "Clear the filters")}
        </section>
    }
    .into_any()
}

fn file_problems(problems: Vec<FileProblem>) -> Option<AnyView> {
    let more = problems.len().saturating_sub(PROBLEMS_SHOWN);
    let content = view! {
        <strong>"Some job files cannot be used. A job that had a good version goes on with it."</strong>
        {problems.iter().take(PROBLEMS_SHOWN).map(|problem| view! { <code>{problem.to_string()}</code> }).collect_view()}
        {(more > 0).then(|| view! { <span>{format!("And {more} more, which ")}<code>"runboard check"</code>" lists."</span> })}
    };
    (!problems.is_empty()).then(|| banner("bad", Icon::Failure, content))
}
