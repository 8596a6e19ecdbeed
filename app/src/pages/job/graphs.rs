use leptos::prelude::*;
use model::history::{Buckets, Graph};
use model::stats::{StageTime, Timings};
use model::text::{counted, duration};

use super::nothing;
use crate::Viewer;
use crate::components::chart;
use crate::links::Link;

const NONE_ENDED: &str = "No run ended in this time.";

pub(super) fn over_time(viewer: &Viewer, throughput: Graph, timings: &Timings, history: &Link) -> AnyView {
    let Timings { buckets, exec_ms, wait_ms, backlog_ms, sampled } = timings;
    let sampled = sampled.map(|runs| format!("From the latest {runs} runs of each period"));
    let times = |title: &'static str, if_empty, lines: &[(&'static str, &Vec<Option<i64>>)]| {
        let highest = lines.iter().flat_map(|(_, values)| values.iter().flatten()).max().copied();
        let legend = lines.iter().map(|(name, _)| view! { <span>{*name}</span> }).collect_view();
        let chart = highest.map(|_| chart::times(title, *buckets, lines, history.clone()));
        figure(
            viewer,
            title,
            *buckets,
            highest.map(|highest| format!("up to {}", duration(highest))),
            (legend.into_any(), sampled.clone()),
            chart.ok_or(if_empty),
        )
    };
    let (total, noun) = (throughput.values.iter().sum::<i64>(), if throughput.counts_items { "event" } else { "run" });
    let has_runs = total > 0 || wait_ms[0].iter().any(Option::is_some);
    let events = has_runs.then(|| chart::events(throughput, history.clone()).into_any()).ok_or(NONE_ENDED);
    view! {
        {figure(viewer, "Throughput", *buckets, has_runs.then(|| counted(total, noun)), (().into_any(), None), events)}
        {times("Duration", "No run finished in this time.", &[("p50", &exec_ms[0]), ("p95", &exec_ms[1])])}
        {times("Wait time", NONE_ENDED, &[("p50", &wait_ms[0]), ("p95", &wait_ms[1])])}
        {times("Backlog", NONE_ENDED, &[("peak", backlog_ms)])}
    }
    .into_any()
}

fn figure(
    viewer: &Viewer,
    title: &'static str,
    buckets: Buckets,
    headline: Option<String>,
    (legend, caveat): (AnyView, Option<String>),
    chart: Result<AnyView, &'static str>,
) -> AnyView {
    let content = chart.map(|chart| view! { {chart}{chart::axis(viewer, buckets, true)}{caveat.map(|caveat| view! { <small>{caveat}</small> })} }.into_any());
    view! {
        <section class="card panel figure">
            <header><h2>{title}</h2><span class="muted">{headline}</span><span class="legend">{legend}</span></header>
            {content.unwrap_or_else(nothing)}
        </section>
    }
    .into_any()
}

pub(super) fn stages(stages: Vec<StageTime>) -> AnyView {
    if stages.is_empty() {
        return nothing("No finished run has reported steps.");
    }
    let bar = |StageTime { stage, average_ms }| (stage, average_ms as f64, duration(average_ms));
    view! { {chart::bars(stages.into_iter().map(bar).collect())}<small>"The average over the latest 20 finished runs"</small> }.into_any()
}
