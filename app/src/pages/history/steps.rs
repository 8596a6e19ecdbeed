//! The selected run's steps, on a timeline.

use leptos::prelude::*;
use model::areas::RunDetail;
use model::definition::StepDefinition;
use model::step::Step;
use model::text::{byte_size, counted, duration, grouped};
use model::{State, Timestamp};

use crate::Viewer;
use crate::components::badge::Look;
use crate::components::controls::choice;
use crate::icon::Icon;
use crate::links::Link;

pub(super) fn view(viewer: &Viewer, here: &Link, detail: &RunDetail) -> AnyView {
    let RunDetail { run, steps, definition, .. } = detail;
    if steps.is_empty() {
        return view! { <p class="empty muted">"No steps were reported."</p> }.into_any();
    }
    let executions = || steps.iter().map(|step| &step.execution).chain([&run.execution]);
    let start = executions().filter_map(|execution| execution.started_at).min().unwrap_or(viewer.now);
    let end =
        if run.state().has_ended() { executions().filter_map(|execution| execution.finished_at).max() } else { None };
    let timeline = (start, end.unwrap_or(viewer.now));

    let detailed = here.get("view") == Some("detail");
    let mut has_data = detail.input_bytes.is_some();
    let item = |step: &Step| {
        has_data |= step.output_bytes.is_some();
        let planned = definition
            .as_ref()
            .filter(|_| detailed)
            .and_then(|job| job.steps.iter().find(|planned| planned.name == step.name));
        step_view(here, step, run.state().has_ended(), timeline, has_data, planned)
    };
    let views = definition.is_some().then(|| {
        let switch = |link, current, label: &'static str| choice(link, current, "button small", label);
        (
            switch(here.clone().without(&["view"]), !detailed, "Normal"),
            switch(here.clone().with("view", "detail"), detailed, "Detail"),
        )
    });
    view! {
        <header class="steps-head"><h3>"Steps"</h3>{views}</header>
        <ol class="steps">{steps.iter().map(item).collect_view()}</ol>
    }
    .into_any()
}

fn step_view(
    here: &Link,
    step: &Step,
    run_ended: bool,
    (start, end): (Timestamp, Timestamp),
    has_data: bool,
    planned: Option<&StepDefinition>,
) -> impl IntoView + use<> {
    let execution = &step.execution;
    let unreached = execution.state == State::Scheduled;
    let look = match (unreached, run_ended) {
        (true, true) => Look { tone: "muted", icon: Icon::Skipped, label: "skipped" },
        (true, false) => Look { tone: "muted", icon: Icon::Scheduled, label: "not started" },
        _ => Look::of(execution.state),
    };
    let remarks = [
        step.stage.clone(),
        unreached.then(|| look.label.to_owned()),
        execution.counts.items.map(|items| counted(items, "item")),
        execution
            .counts
            .rejected
            .filter(|rejected| *rejected > 0)
            .map(|rejected| format!("{} rejected", grouped(rejected))),
        execution.counts.bytes.map(byte_size),
        step.progress
            .filter(|_| execution.state == State::Running)
            .map(|thousandths| format!("{}% done", thousandths / 10)),
        (step.attempt > 1).then(|| format!("attempt {}", step.attempt)),
        step.exit_code.filter(|code| *code != 0).map(|code| format!("exit code {code}")),
    ];
    let span = execution.started_at.map(|started| (started, execution.finished_at.unwrap_or(end)));
    let bar = span.map(|(from, to)| {
        let percent = |milliseconds: i64| milliseconds as f64 * 100.0 / end.since(start).max(1) as f64;
        let width = percent(to.since(from)).max(3.0);
        view! { <rect x=format!("{:.1}%", percent(from.since(start)).min(100.0 - width)) width=format!("{width:.1}%") height="100%" rx="4" /> }
    });
    let took = span.map(|(from, to)| to.since(from));
    let chosen = here.get("step") == Some(&step.name);
    let its_log = here.clone().without(&["step", "line", "log"]);
    let its_log = if chosen { its_log } else { its_log.with("step", &step.name) };
    let data_label = format!("Data after {}", step.name);
    let data = if has_data && !unreached {
        view! { <a class="button small" href=here.clone().with("data", &step.name).to_string() aria-label=data_label>{Icon::Table.view()}"Data"</a> }.into_any()
    } else {
        let why = if unreached {
            "This step did not run."
        } else {
            "The run had no input, and no step wrote output up to here."
        };
        view! { <button class="button small" disabled title=why aria-label=data_label>{Icon::Table.view()}"Data"</button> }.into_any()
    };
    view! {
        <li class="step" data-step-name=step.name.clone() aria-current=chosen.then_some("true")>
            <span class=look.tone role="img" aria-label=look.label title=look.label>{look.icon.view()}</span>
            <div class="step-name">
                <a href=its_log.to_string() title=if chosen { "Show the whole log" } else { "Show only this step's log" }>{step.name.clone()}</a>
                <small>{remarks.into_iter().flatten().collect::<Vec<_>>().join(" · ")}</small>
            </div>
            <svg class=format!("timeline {}", look.tone) aria-hidden="true">{bar}</svg>
            <span class="took muted" title=took.map(|exact| format!("{} ms", grouped(exact)))>{took.map(duration)}</span>
            {data}
            {execution.error.clone().map(|error| view! { <p class="error-text">{error}</p> })}
            {planned.map(configuration)}
        </li>
    }
}

fn configuration(step: &StepDefinition) -> impl IntoView + use<> {
    let variables = step.env.iter().map(|(name, template)| (format!("env.{name}"), template.clone()));
    let timeout = step.timeout_ms.map(|limit| ("timeout".to_owned(), duration(limit)));
    let settings = [("run".to_owned(), step.run.trim().to_owned())].into_iter().chain(variables).chain(timeout);
    view! { <dl class="configuration">{settings.map(|(name, value)| view! { <dt>{name}</dt><dd>{value}</dd> }).collect_view()}</dl> }
}
