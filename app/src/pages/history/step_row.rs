//! One step, or one shard, on its run's timeline.

use leptos::prelude::*;
use model::areas::RunDetail;
use model::execution::Execution;
use model::plan::{self, StepDefinition};
use model::run::Run;
use model::step::Step;
use model::text::{byte_size, counted, duration, grouped};
use model::{State, Timestamp};

use crate::components::badge::Look;
use crate::icon::Icon;
use crate::links::Link;
use crate::rights;
use model::access::Permission;

#[derive(Clone, Copy)]
pub(super) struct Timeline {
    start: Timestamp,
    end: Timestamp,
}

impl Timeline {
    pub fn of(RunDetail { run, steps, .. }: &RunDetail, now: Timestamp) -> Self {
        let executions = || {
            steps.iter().filter(|step| step.reused_from.is_none()).map(|step| &step.execution).chain([&run.execution])
        };
        let end =
            executions().filter_map(|execution| execution.finished_at).max().filter(|_| run.state() != State::Running);
        Self {
            start: executions().filter_map(|execution| execution.started_at).min().unwrap_or(now),
            end: end.unwrap_or(now),
        }
    }

    fn cells(self, execution: &Execution, tone: &str) -> impl IntoView + use<> {
        let span = execution.started_at.map(|started| (started, execution.finished_at.unwrap_or(self.end)));
        let bar = span.filter(|(from, _)| *from >= self.start).map(|(from, to)| {
            let percent = |milliseconds: i64| milliseconds as f64 * 100.0 / self.end.since(self.start).max(1) as f64;
            let width = percent(to.since(from)).max(3.0);
            view! { <rect x=format!("{:.1}%", percent(from.since(self.start)).min(100.0 - width)) width=format!("{width:.1}%") height="100%" rx="4" /> }
        });
        let took = span.map(|(from, to)| to.since(from));
        view! {
            <svg class=format!("timeline {tone}") aria-hidden="true">{bar}</svg>
            <span class="took muted" title=took.map(|exact| format!("{} ms", grouped(exact)))>{took.map(duration)}</span>
        }
    }
}

fn mark(look: Look) -> impl IntoView {
    view! { <span class=look.tone role="img" aria-label=look.label title=look.label>{look.icon.view()}</span> }
}

fn error_text(execution: &Execution) -> Option<impl IntoView + use<>> {
    execution.error.clone().map(|error| view! { <p class="error-text">{error}</p> })
}

/// A shard, or a run that this one started.
pub(super) fn part_view(here: &Link, label: String, part: &Run, timeline: Timeline) -> impl IntoView + use<> {
    let (look, items) = (Look::of_run(part), part.execution.counts.items.map(|items| counted(items, "item")));
    let remarks = [Some(format!("#{}", part.id)), items, part.agent.clone()];
    view! {
        <li class="step">
            {mark(look)}
            <div class="step-name">
                <a href=here.clone().selecting(part.id).to_string()>{label}</a>
                <small>{remarks.into_iter().flatten().collect::<Vec<_>>().join(" · ")}</small>
            </div>
            {timeline.cells(&part.execution, look.tone)}
            {error_text(&part.execution)}
        </li>
    }
}

pub(super) struct Row<'a> {
    pub step: &'a Step,
    pub depth: usize,
    /// `None` if there are no steps within it.
    pub is_open: Option<bool>,
    pub shows_error: bool,
    pub has_data: bool,
}

impl Row<'_> {
    pub fn view(&self, here: &Link, detail: &RunDetail, timeline: Timeline) -> AnyView {
        let (step, name) = (self.step, self.step.name.as_str());
        let planned = detail.definition.as_ref().and_then(|job| plan::follow(&job.steps, name)?.pop());
        let look = match step.execution.state {
            State::Scheduled if detail.run.state().has_ended() || step.note.is_some() => {
                Look { tone: "muted", icon: Icon::Skipped, label: "skipped" }
            }
            State::Scheduled => Look { tone: "muted", icon: Icon::Scheduled, label: "not started" },
            State::Queued if step.attempt > 1 => Look { tone: "busy", icon: Icon::Restart, label: "waiting to retry" },
            state => Look::of(state),
        };
        let linking = |lead: &'static str, run| view! { <small>{lead}<a href=here.clone().selecting(run).to_string()>{format!("#{run}")}</a></small> };
        let toggle = self.is_open.map(|is_open| {
            let (link, label) = (here.clone().toggling("flip", name).to_string(), format!("{} {name}", if is_open { "Collapse" } else { "Expand" }));
            view! { <a class="fold" href=link aria-label=label>{if is_open { Icon::Down } else { Icon::Right }.view()}</a> }
        });
        let chosen = here.get("step") == Some(name);
        let its_log = here.clone().without(&["line", "log"]);
        let its_log = if chosen { its_log.without(&["step"]) } else { its_log.with("step", name) };
        let settings = planned
            .filter(|level| here.get("view") == Some("detail") && level.item.is_none())
            .map(|level| configuration(level.step));
        view! {
            <li class=format!("step depth-{}", self.depth.min(6)) data-step-name=name.to_owned() aria-current=chosen.then_some("true")>
                {mark(look)}
                <div class="step-name">
                    <a href=its_log.to_string() title=if chosen { "Show the whole log" } else { "Show only this step's log" }>{step.label().to_owned()}</a>
                    {toggle}
                    <small>{remarks(step, look, planned.map(|level| level.step))}</small>
                    {step.reused_from.map(|run| linking("reused from ", run))}
                    {step.called_run.map(|run| linking("called ", run))}
                </div>
                {timeline.cells(&step.execution, look.tone)}
                <div class="step-tools">{self.data_button(here)}{self.debug_button(here, detail)}</div>
                {error_text(&step.execution).filter(|_| self.shows_error)}
                {settings}
            </li>
        }
        .into_any()
    }

    fn data_button(&self, here: &Link) -> AnyView {
        let why_not = match self.step.execution.state {
            State::Scheduled => Some("This step did not run."),
            _ => (!self.has_data).then_some("The run had no input, and no step wrote output up to here."),
        };
        tool(
            here.clone().with("data", &self.step.name),
            format!("Data after {}", self.step.name),
            rights::why_not(Permission::Snapshots).or(why_not.map(str::to_owned)),
            (Icon::Table.view(), "Data"),
        )
    }

    fn debug_button(&self, here: &Link, RunDetail { run, job, .. }: &RunDetail) -> AnyView {
        let is_within_debugged = run.debug_step.as_ref().is_some_and(|debugged| *debugged != self.step.name);
        let why_not = match self.step.execution.state {
            _ if run.generated => Some("This run never executed, so it has no recorded input."),
            _ if is_within_debugged => Some("Debug it from the original run."),
            State::Ended(_) => None,
            _ => Some("It can be debugged once it has run."),
        };
        tool(
            here.clone().opening("debug", &self.step.name),
            format!("Debug {}", self.step.name),
            rights::why_not(Permission::Debug).or(job.why_not_own().or(why_not).map(str::to_owned)),
            Icon::Debug.view(),
        )
    }
}

fn tool(link: Link, label: String, why_not: Option<String>, content: impl IntoView + 'static) -> AnyView {
    match why_not {
        None => {
            view! { <a class="button small" href=link.to_string() title=label.clone() aria-label=label>{content}</a> }
                .into_any()
        }
        Some(why) => {
            view! { <button class="button small" disabled title=why aria-label=label>{content}</button> }.into_any()
        }
    }
}

fn remarks(step: &Step, look: Look, planned: Option<&StepDefinition>) -> impl IntoView + use<> {
    let (state, counts) = (step.execution.state, step.execution.counts);
    let attempts = planned.map(|planned| planned.retries.count + 1).filter(|most| step.attempt <= *most);
    let remarks = [
        planned.filter(|planned| planned.always).map(|_| "clean-up".into()),
        state.is_waiting().then(|| look.label.to_owned()),
        step.note.clone(),
        counts.items.map(|items| counted(items, "item")),
        counts.rejected.filter(|rejected| *rejected > 0).map(|rejected| format!("{} rejected", grouped(rejected))),
        counts.bytes.map(byte_size),
        step.progress.filter(|_| state == State::Running).map(|thousandths| format!("{}% done", thousandths / 10)),
        (step.attempt > 1).then(|| {
            format!("attempt {}{}", step.attempt, attempts.map(|most| format!(" of {most}")).unwrap_or_default())
        }),
        step.exit_code.filter(|code| *code != 0).map(|code| format!("exit code {code}")),
        step.tolerated.then(|| "the run went on".into()),
        step.cpu_ms.map(|cpu| format!("CPU {}", duration(cpu))),
        step.peak_bytes.map(|peak| format!("peak {}", byte_size(peak))),
    ];
    let stage = step.stage.clone().filter(|_| !step.name.ends_with(']'));
    let about = stage.as_deref().and_then(model::stage::Stage::named).map(|known| known.description);
    let remarks = remarks.into_iter().flatten().map(|remark| view! { <span>{remark}</span> }).collect_view();
    (stage.map(|stage| view! { <span title=about>{stage}</span> }), remarks)
}

fn configuration(step: &StepDefinition) -> impl IntoView + use<> {
    view! { <dl class="configuration">{step.settings().into_iter().map(|(name, value)| view! { <dt>{name}</dt><dd>{value}</dd> }).collect_view()}</dl> }
}
