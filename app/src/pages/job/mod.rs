//! One job's page: how it has behaved, what is coming, and how it is defined.

mod definition;
mod graphs;
mod usual;
mod watch;

use futures_util::try_join;
use leptos::prelude::*;
use model::areas::JobPlans;
use model::filter::RunFilter;
use model::history::{Effort, GraphSpan, NamedRun};
use model::job::{Job, UP_TO_DATE_MS};
use model::run::RunKind;
use model::text::{duration, grouped, rough_duration, shorten};
use model::{Outcome, Result, State, Status};

use super::layout::Page;
use crate::components::badge::Look;
use crate::components::controls::{banner, choice, copy_button};
use crate::components::{chart, job_actions};
use crate::icon::Icon;
use crate::links::{self, JOBS, Link};
use crate::{Viewer, dialogs};

const LATEST_RUNS: usize = 8;
const LATEST_ERRORS: usize = 5;

/// `job` is an id or a name.
pub async fn page(viewer: &Viewer, job: &str, query: &str) -> Result<String> {
    let engine = &viewer.engine;
    let job = match job.parse() {
        Ok(id) => engine.job(id).await?,
        Err(_) => engine.job_named(job).await?,
    };
    let here = Link::parse(Link::job(job.id).path(), query);
    let span = here.parsed("graphs")?.unwrap_or(GraphSpan::Week);
    let all = RunFilter {
        job_id: Some(job.id),
        also: vec![RunKind::Child],
        to: Some(viewer.now + 1),
        ..RunFilter::default()
    };
    let is_error = |outcome: &Outcome| {
        (outcome.status() == Status::Failed && *outcome != Outcome::Cancelled) || *outcome == Outcome::WithErrors
    };
    let failed = RunFilter { outcomes: Outcome::ALL.iter().copied().filter(is_error).collect(), ..all.clone() };
    let (mut throughput, timings, stages, plans, latest, errors, versions, ping_id, dialog) = try_join!(
        engine.graphs(std::slice::from_ref(&job), span),
        engine.timings(&job, span),
        engine.stage_times(job.id),
        engine.plans(job.id),
        engine.runs(&all, None, LATEST_RUNS, Effort::Usual),
        engine.runs(&failed, None, LATEST_ERRORS, Effort::Usual),
        engine.versions(job.id, here.parsed("version")?.unwrap_or(i64::MAX), 2),
        engine.ping_id(job.id),
        dialogs::load(viewer, &here),
    )?;
    let history = Link::history_of(&job, true);
    Ok(Page { section: JOBS, title: job.name.clone(), here: &here }
        .render(viewer, || {
            let holds = job_actions::holds_in_words(viewer, &job);
            let holds = (!holds.is_empty()).then(|| {
                let sentences = holds.into_iter().map(|hold| view! { <span>{hold + "."}</span> }).collect_view();
                banner("warn", Icon::Pause, (sentences, job_actions::releases(&here, &job)))
            });
            let main = view! {
                <main id="job">
                    <div class="toolbar">
                        <h1>{job.name.clone()}</h1>
                        {Look::of_job(job.status()).badge()}
                        <div class="tools">
                            {chart::span_switch(&here, span)}
                            {choice(history.clone(), false, "button", "History")}
                            {job_actions::run_button(&here, &job, "button primary", true)}
                            {job_actions::menu(&here, &job)}
                        </div>
                    </div>
                    {holds}
                    {job_actions::warning(&job).map(|why| banner("warn", Icon::Warning, why + "."))}
                    {job.shortfall().map(|shortfall| job_actions::shortfall(&here, &job, shortfall))}
                    {about(viewer, &job)}
                    <div class="cards">
                        {graphs::over_time(viewer, throughput.remove(0), &timings, &history)}
                        {card("Latest runs", runs(viewer, &history, latest.runs, false))}
                        {card("Recent errors", runs(viewer, &history, errors.runs, true))}
                        {card("Time by stage", graphs::stages(stages))}
                        {card("Coming runs", plans.map_or_else(|| watch::view(viewer, &here, &job, ping_id), |plans| coming(viewer, &here, &job, plans)))}
                    </div>
                    {usual::view(&job)}
                    {definition::view(viewer, &here, &job, versions)}
                </main>
            };
            (main.into_any(), dialog)
        })
        .await)
}

fn card(title: &'static str, content: impl IntoView + 'static) -> AnyView {
    view! { <section class="card panel"><h2>{title}</h2>{content}</section> }.into_any()
}

fn nothing(text: &'static str) -> AnyView {
    view! { <p class="nothing muted">{text}</p> }.into_any()
}

fn about(viewer: &Viewer, job: &Job) -> impl IntoView + use<> {
    let (own, backlog) = (job.own.as_ref(), job.backlog_ms(viewer.now));
    let endpoint = |endpoint: &model::definition::Endpoint| format!("{} ({})", endpoint.name, endpoint.kind);
    let facts = [
        ("Backlog", Some(if backlog < UP_TO_DATE_MS { "Up to date".into() } else { rough_duration(backlog) })),
        ("Windows done to", job.progress.map(|progress| viewer.date_and_minute(progress.done_to))),
        ("Queue", own.map(|own| own.queue.clone())),
        ("Comes from", own.is_none().then(|| job.origin())),
        (if job.cluster().is_some() { "Cluster" } else { "Host" }, job.place().map(str::to_owned)),
        ("Source", job.reads.as_ref().map(endpoint)),
        ("Target", job.writes.as_ref().map(endpoint)),
        ("Created", Some(viewer.date_and_minute(job.created_at))),
    ];
    let facts = facts
        .into_iter()
        .filter_map(|(name, value)| value.map(|value| view! { <div><dt>{name}</dt><dd>{value}</dd></div> }));
    view! {
        <section class="card panel" aria-label="About this job">
            {own.and_then(|own| own.description.clone()).map(|description| view! { <p>{description}</p> })}
            <dl class="about">{facts.collect_view()}</dl>
        </section>
    }
}

fn runs(viewer: &Viewer, history: &Link, runs: Vec<NamedRun>, with_errors: bool) -> AnyView {
    if runs.is_empty() {
        return nothing(if with_errors { "No run has failed." } else { "It has not run yet." });
    }
    let row = |NamedRun { run, .. }: NamedRun| {
        let detail = match &run.execution.error {
            Some(error) if with_errors => {
                view! { <code class="bad">{shorten(error, 200).into_owned()}</code> }.into_any()
            }
            _ => {
                let parts = [
                    run.execution.exec_ms().map(duration),
                    run.execution.counts.items.map(|items| grouped(items) + " items"),
                ];
                view! { <span class="muted">{parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")}</span> }
                    .into_any()
            }
        };
        let is_recent = viewer.now.since(run.scheduled_at) < model::time::DAY && run.state() != State::Scheduled;
        let link = if is_recent { history.clone() } else { history.clone().with("range", "all") }.with("run", run.id);
        view! { <li id=format!("{}-{}", if with_errors { "error" } else { "run" }, run.id)><a href=link.to_string()>{Look::of_run(&run).badge()}{detail}<time>{viewer.time_beside(run.scheduled_at, viewer.now)}</time></a></li> }
    };
    view! { <ul class="run-list" data-steady>{runs.into_iter().map(row).collect_view()}</ul> }.into_any()
}

fn coming(
    viewer: &Viewer,
    here: &Link,
    job: &Job,
    JobPlans { definition, coming, webhook_secret }: JobPlans,
) -> AnyView {
    let starts = job.why_not_runnable().map(str::to_owned).or(job.starts());
    let time = |at: model::Timestamp| view! { <li>{format!("{}, {}", viewer.date(at), viewer.time(at))}<span class="muted">{format!("in {}", rough_duration(at.since(viewer.now)))}</span></li> };
    let webhook = webhook_secret.zip(definition.webhook).map(|(secret, webhook)| {
        let methods = webhook.methods.iter().map(|method| method.as_str()).collect::<Vec<_>>().join(", ");
        let address = links::webhook(&viewer.origin, &secret);
        view! {
            <details class="webhook">
                <summary>{format!("Webhook address ({methods}). Whoever has it can run the job.")}</summary>
                <code>{address.clone()}</code>
                <div class="tools">{copy_button("Copy", "data-copy", address)}{choice(here.clone().opening("renew-webhook", job.id), false, "button small", "New address…")}</div>
            </details>
        }
    });
    view! {
        <p>{starts.unwrap_or("On demand: it runs when someone or something asks.".into())}</p>
        <ul class="coming">{coming.into_iter().map(time).collect_view()}</ul>
        {webhook}
    }
    .into_any()
}
