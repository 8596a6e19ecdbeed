//! The selected run's tree of steps, or its shards. However large the tree, a page holds a bounded part of it.

use std::collections::{HashMap, HashSet};

use leptos::prelude::*;
use model::areas::RunDetail;
use model::step::Step;
use model::text::{counted, grouped};
use model::{Outcome, State};

use super::step_row::{Row, Timeline, part_view};
use crate::Viewer;
use crate::components::controls::choice;
use crate::links::Link;

/// Of one list of steps: how many are shown in order, and how many more because they failed or are in progress.
const PAGE_STEPS: usize = 50;
const NOTABLE_STEPS: usize = 20;
/// Past this many rows, groups start closed.
const MOST_ROWS: usize = 200;

pub(super) fn view(viewer: &Viewer, here: &Link, detail: &RunDetail) -> AnyView {
    let (timeline, (children, has_more)) = (Timeline::of(detail, viewer.now), &detail.children);
    let started = (!children.is_empty()).then(|| {
        let prefix = format!("{}.", detail.job.name);
        let rows = children.iter().map(|child| part_view(here, child.job.strip_prefix(&prefix).unwrap_or(&child.job).to_owned(), &child.run, timeline));
        let note = has_more.then(|| view! { <span class="muted">{format!("{} of them, failures first", children.len())}</span> });
        view! { <header class="steps-head"><h3>"Runs that it started"</h3>{note}</header><ol class="steps">{rows.collect_view()}</ol> }
    });
    ((started.is_none() || !detail.steps.is_empty()).then(|| own_parts(here, detail, timeline)), started).into_any()
}

fn own_parts(here: &Link, detail: &RunDetail, timeline: Timeline) -> AnyView {
    if !detail.shards.is_empty() {
        let rows = detail
            .shards
            .iter()
            .map(|shard| part_view(here, format!("Shard {}", shard.shard.unwrap_or(0)), shard, timeline))
            .collect_view();
        let done_before = detail.run.total_shards.unwrap_or(0) - detail.shards.len() as i64;
        let note = (done_before > 0).then(|| view! { <span class="muted">{format!("{} had finished in an earlier run", counted(done_before, "shard"))}</span> });
        return view! { <header class="steps-head"><h3>"Shards"</h3>{note}</header><ol class="steps">{rows}</ol> }
            .into_any();
    } else if detail.steps.is_empty() {
        return view! { <p class="empty muted">"No steps were reported."</p> }.into_any();
    }
    let mut tree =
        Tree { here, detail, timeline, children: HashMap::new(), has_data: HashSet::new(), rows: Vec::new() };
    let mut has_data = detail.input_bytes.is_some();
    for step in &detail.steps {
        has_data |= step.kept.is_some();
        tree.has_data.extend(has_data.then_some(step.name.as_str()));
        tree.children.entry(step.parent.as_deref()).or_default().push(step);
    }
    tree.add_list(None, 0);
    let views = detail.definition.is_some().then(|| {
        let detailed = here.get("view") == Some("detail");
        [
            (here.clone().without(&["view"]), !detailed, "Normal"),
            (here.clone().with("view", "detail"), detailed, "Detail"),
        ]
        .map(|(link, current, label)| choice(link, current, "button small", label))
    });
    view! { <header class="steps-head"><h3>"Steps"</h3>{views}</header><ol class="steps">{tree.rows}</ol> }.into_any()
}

fn is_notable(step: &Step) -> bool {
    let state = step.execution.state;
    matches!(state, State::Running | State::Queued | State::Ended(Outcome::WithErrors))
        || (state.has_failed() && state != State::Ended(Outcome::Cancelled))
}

struct Tree<'a> {
    here: &'a Link,
    detail: &'a RunDetail,
    timeline: Timeline,
    children: HashMap<Option<&'a str>, Vec<&'a Step>>,
    /// The steps up to which there is data to see.
    has_data: HashSet<&'a str>,
    rows: Vec<AnyView>,
}

impl<'a> Tree<'a> {
    fn add_list(&mut self, parent: Option<&'a str>, depth: usize) {
        let steps = self.children.remove(&parent).unwrap_or_default();
        let is_paged_here = self.here.get("within") == parent;
        let skip = self
            .here
            .parsed::<usize>("skip")
            .ok()
            .flatten()
            .filter(|skip| is_paged_here && *skip < steps.len())
            .unwrap_or(0);
        let (page, mut room) = (skip..steps.len().min(skip + PAGE_STEPS), NOTABLE_STEPS);
        for (index, step) in steps.iter().enumerate() {
            if page.contains(&index) {
                self.add(step, depth);
            } else if skip == 0 && room > 0 && is_notable(step) {
                room -= 1;
                self.add(step, depth);
            }
        }
        if page.len() < steps.len() {
            let from = parent
                .map_or(self.here.clone().without(&["within"]), |parent| self.here.clone().with("within", parent));
            let turn =
                |to: usize, label: &'static str| choice(from.clone().with("skip", to), false, "button small", label);
            let [first, last, all] = [page.start + 1, page.end, steps.len()].map(|number| grouped(number as i64));
            let also = if room < NOTABLE_STEPS { ", and some that failed or are in progress" } else { "" };
            let (previous, next) = (
                (skip > 0).then(|| turn(skip.saturating_sub(PAGE_STEPS), "Previous")),
                (page.end < steps.len()).then(|| turn(page.end, "Next")),
            );
            self.rows.push(view! { <li class="pager"><span class="muted">{format!("{first}–{last} of {all}{also}")}</span>{previous}{next}</li> }.into_any());
        }
    }

    fn add(&mut self, step: &'a Step, depth: usize) {
        let within = self.children.get(&Some(step.name.as_str()));
        let starts_open = self.rows.len() < MOST_ROWS && depth < 20 && (depth == 0 || is_notable(step));
        let is_open = within.map(|_| starts_open != self.here.all("flip").any(|flipped| flipped == step.name));
        // A failure is shown where it began, unless that is out of sight.
        let is_shown_within = is_open == Some(true)
            && within.is_some_and(|within| within.iter().any(|part| part.execution.error == step.execution.error));
        let row = Row {
            step,
            depth,
            is_open,
            shows_error: !is_shown_within,
            has_data: self.has_data.contains(step.name.as_str()),
        };
        self.rows.push(row.view(self.here, self.detail, self.timeline));
        if is_open == Some(true) {
            self.add_list(Some(&step.name), depth + 1);
        }
    }
}
