//! The panel in the corner of every page: the latest runs since signing in.

use leptos::prelude::*;
use model::action::{Action, Verdict};
use model::history::NamedRun;
use model::step::Step;
use model::text::{duration, grouped};
use model::{Result, State};

use super::badge::Look;
use super::controls::{back_field, choice};
use crate::Viewer;
use crate::icon::Icon;
use crate::links::{Link, served};

const STEPS_SHOWN: usize = 50;

pub struct Tasks {
    runs: Vec<NamedRun>,
    /// Of the run that is unfolded.
    steps: Vec<Step>,
}

impl Tasks {
    pub async fn load(viewer: &Viewer) -> Result<Self> {
        let runs = viewer.engine.tasks().await?;
        let steps = match viewer.panel.unfolded.filter(|id| runs.iter().any(|named| named.run.id == *id)) {
            Some(id) => viewer.engine.run(id).await?.steps,
            None => Vec::new(),
        };
        Ok(Self { runs, steps })
    }

    pub fn view(self, viewer: &Viewer, here: &Link) -> AnyView {
        let (is_open, here) = (viewer.panel.is_open, here.clone().without_dialog());
        let count = |tone: &'static str, icon: Icon, noun: &'static str, counts: fn(&NamedRun) -> bool| {
            let count = self.runs.iter().filter(|named| counts(named)).count();
            (count > 0).then(
                || view! { <span class=tone>{icon.view()}" "{count}<span class="for-readers">" "{noun}</span></span> },
            )
        };
        let summary = view! {
            "Tasks"
            {count("busy", Icon::Busy, "open", |named| matches!(named.run.state(), State::Queued | State::Running))}
            {count("bad", Icon::Failure, "went wrong", |named| Look::of_run(&named.run).tone == "bad")}
            {Icon::Down.view()}
        };
        let list = is_open.then(|| {
            if self.runs.is_empty() {
                return view! { <p class="muted">"No run has begun since you signed in."</p> }.into_any();
            }
            view! { <ul data-steady>{self.runs.iter().map(|named| self.row(viewer, &here, named)).collect_view()}</ul> }
                .into_any()
        });
        let toggle = arrange(&here, if is_open { "closed".into() } else { "open".into() }, is_open, summary);
        view! { <aside id="tasks" aria-label="Tasks">{toggle}{list}</aside> }.into_any()
    }

    fn row(&self, viewer: &Viewer, here: &Link, NamedRun { job, run }: &NamedRun) -> AnyView {
        let (id, is_unfolded) = (run.id, viewer.panel.unfolded == Some(run.id));
        let fold = view! { {Icon::Right.view()}<span class="for-readers">{format!("Steps of run #{id}")}</span> };
        let cancel = (Action::Cancel.verdict(run) == Verdict::Allowed).then(|| here.clone().opening("cancel", id));
        let button = cancel.clone().map(|link| view! { <a class="icon-button" href=link.to_string() aria-label=format!("Cancel run #{id}") title="Cancel">{Icon::Cancel.view()}</a> });
        view! {
            <li id=format!("task-{id}") data-context>
                <div class="task">
                    {arrange(here, if is_unfolded { "open".into() } else { id.to_string() }, is_unfolded, fold)}
                    {state_icon(Look::of_run(run))}
                    <a class="name" href=Link::run(id).to_string()>{job.clone()}<span class="muted">{format!(" #{id}")}</span></a>
                    <span class="muted">{run.execution.exec_ms().map_or(viewer.time(run.scheduled_at), duration)}</span>
                    {button}
                </div>
                <details class="menu">
                    <summary hidden>"Actions"</summary>
                    <div class="menu-body">{choice(Link::run(id), false, "menu-item", "Open the run")}{cancel.map(|link| choice(link, false, "menu-item", "Cancel…"))}</div>
                </details>
                {is_unfolded.then(|| self.step_list())}
            </li>
        }
        .into_any()
    }

    fn step_list(&self) -> AnyView {
        let reached: Vec<&Step> = self.steps.iter().filter(|step| step.execution.state != State::Scheduled).collect();
        let earlier = reached.len().saturating_sub(STEPS_SHOWN);
        let note = if reached.is_empty() {
            Some("No steps so far".to_owned())
        } else {
            (earlier > 0).then(|| format!("{} more before these", grouped(earlier as i64)))
        };
        let step = |step: &&Step| {
            view! { <li class="task">{state_icon(Look::of(step.execution.state))}<span class="name">{step.name.clone()}</span><span class="muted">{step.execution.exec_ms().map(duration)}</span></li> }
        };
        view! { <ol>{note.map(|note| view! { <li class="muted">{note}</li> })}{reached[earlier..].iter().map(step).collect_view()}</ol> }.into_any()
    }
}

fn state_icon(look: Look) -> AnyView {
    view! { <span class=look.tone role="img" aria-label=look.label title=look.label>{look.icon.view()}</span> }
        .into_any()
}

/// `data-filter` leaves what was typed elsewhere on the page as it is.
fn arrange(here: &Link, next: String, is_expanded: bool, content: impl IntoView + 'static) -> AnyView {
    view! {
        <form method="post" action=served("/tasks") data-filter>
            <input type="hidden" name="panel" value=next />{back_field(here)}
            <button aria-expanded=is_expanded.to_string()>{content}</button>
        </form>
    }
    .into_any()
}
