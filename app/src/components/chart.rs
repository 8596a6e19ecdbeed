//! Graphs, drawn by plotters as SVG that stretches to fit. The browser adds hover and zoom from the `data-` attributes.

use leptos::prelude::*;
use model::history::{Buckets, Graph, GraphSpan, Histogram, Tally};
use model::time::{DAY, MINUTE};
use model::{Outcome, State, Status};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::controls::choice;
use crate::Viewer;
use crate::links::Link;

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

const SIZE: (u32, u32) = (2000, 200);
/// Stand-ins, which `style/chart.css` replaces with the theme's colours.
const LINE: RGBColor = RGBColor(0, 0, 1);
const SECOND_LINE: RGBColor = RGBColor(0, 0, 6);
const LAYERS: [(&str, RGBColor); 6] = [
    ("succeeded", RGBColor(0, 0, 2)),
    ("with no data or errors", RGBColor(0, 0, 7)),
    ("in progress", RGBColor(0, 0, 3)),
    ("waiting", RGBColor(0, 0, 4)),
    ("cancelled", RGBColor(0, 0, 4)),
    ("failed", RGBColor(0, 0, 5)),
];

fn layer_of(state: State) -> usize {
    match state.status() {
        Status::Finished if state == State::Ended(Outcome::Success) => 0,
        Status::Finished => 1,
        Status::Running => 2,
        Status::Scheduled | Status::Queued | Status::Parked => 3,
        Status::Failed if state == State::Ended(Outcome::Cancelled) => 4,
        Status::Failed => 5,
    }
}

/// The shapes of a chart that is `width` buckets wide and `height` high.
fn shapes(width: usize, height: i64, draw: impl FnOnce(&mut Chart)) -> String {
    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let chart = ChartBuilder::on(&area).build_cartesian_2d(0.0..width as f64, 0.0..height.max(1) as f64);
        draw(&mut chart.expect("drawing to a string cannot fail"));
    }
    // Plotters' own <svg> has a fixed size.
    svg.split_once('>').and_then(|(_, rest)| rest.rsplit_once("</svg>")).map_or("", |(shapes, _)| shapes).to_owned()
}

fn frame(
    class: &'static str,
    label: String,
    buckets: Buckets,
    series: Vec<(&str, Vec<i64>)>,
    link: Link,
    shapes: String,
) -> impl IntoView + use<> {
    let listed = |(noun, values): &(&str, Vec<i64>)| {
        format!("{noun}:{}", values.iter().map(i64::to_string).collect::<Vec<_>>().join(","))
    };
    let series = series.iter().map(listed).collect::<Vec<_>>().join(";");
    view! {
        <a
            class=class
            href=link.to_string()
            aria-label=label
            draggable="false"
            data-start=buckets.start.0
            data-step=buckets.step
            data-series=series
        >
            <svg viewBox=format!("0 0 {} {}", SIZE.0, SIZE.1) preserveAspectRatio="none" aria-hidden="true" inner_html=shapes />
        </a>
    }
}

/// A click leads to `history`, narrowed to the moment under the pointer. A click on a hole also opens the run behind it.
pub fn events(graph: Graph, history: Link) -> impl IntoView {
    let Graph { buckets, values, counts_items } = graph;
    let (noun, history) = if counts_items { ("event", history.with("open", "gap")) } else { ("run", history) };
    let shapes = shapes(buckets.count, values.iter().copied().max().unwrap_or(0), |chart| {
        let points = values.iter().enumerate().map(|(index, value)| (index as f64 + 0.5, *value as f64));
        // The last bucket is still filling, so a fall into it is drawn faintly: it is no fall in the job's volume.
        let unfilled = usize::from(values.last_chunk().is_some_and(|[before, last]| last < before));
        _ = chart.draw_series(
            AreaSeries::new(points.clone().take(values.len() - unfilled), 0.0, LINE.mix(0.15)).border_style(LINE),
        );
        _ = chart.draw_series(
            (unfilled > 0).then(|| PathElement::new(points.skip(values.len() - 2).collect::<Vec<_>>(), LINE.mix(0.3))),
        );
    });
    let label = format!("{} over time", model::text::counted(values.iter().sum(), noun));
    view! {
        <div class="graph" data-graph=noun>
            {frame("chart", label, buckets, vec![(noun, values)], history, shapes)}
            {(!counts_items).then(|| view! { <span class="graph-unit" title="This job reports no items, so its runs are graphed">"runs"</span> })}
        </div>
    }
}

pub fn runs(histogram: &Histogram, history: Link) -> impl IntoView + use<> {
    let Histogram { buckets, tallies } = histogram;
    let layer =
        |index: usize| tallies.iter().map(|tally| tally.count(|state| layer_of(state) == index)).collect::<Vec<_>>();
    let mut series: Vec<(&str, Vec<i64>)> =
        LAYERS.iter().enumerate().map(|(index, (name, _))| (*name, layer(index))).collect();
    let highest = tallies.iter().map(Tally::total).max().unwrap_or(0);
    let shapes = shapes(buckets.count, highest, |chart| {
        // One failure among thousands of runs must still show.
        let thinnest = highest as f64 / 30.0;
        for bucket in 0..buckets.count {
            let mut top = (tallies[bucket].total() as f64).max(thinnest);
            for ((_, counts), (_, colour)) in
                series.iter().zip(LAYERS).rev().filter(|((_, counts), _)| counts[bucket] > 0)
            {
                let bottom = (top - (counts[bucket] as f64).max(thinnest)).max(0.0);
                _ = chart.draw_series([Rectangle::new(
                    [(bucket as f64 + 0.07, top), (bucket as f64 + 0.93, bottom)],
                    colour.filled(),
                )]);
                top = bottom;
            }
        }
    });
    series.retain(|(_, counts)| counts.iter().any(|count| *count > 0));
    series.insert(0, ("run", tallies.iter().map(Tally::total).collect()));
    frame("chart", "Runs over time. Drag to zoom.".into(), *buckets, series, history, shapes)
}

/// Lines of durations. A bucket without a value is -1 to the browser, and a line passes over it.
pub fn times(title: &str, buckets: Buckets, lines: &[(&'static str, &Vec<Option<i64>>)], history: Link) -> AnyView {
    let highest = lines.iter().flat_map(|(_, values)| values.iter().flatten()).max().copied().unwrap_or(0);
    let shapes = shapes(buckets.count, highest, |chart| {
        for ((_, values), colour) in lines.iter().zip([LINE, SECOND_LINE]).rev() {
            // Each value spans a part of its bucket, so that a single one shows too.
            let level = |(index, value): (usize, &Option<i64>)| {
                value.map(|value| [0.3, 0.7].map(|part| (index as f64 + part, value as f64)))
            };
            _ = chart.draw_series([PathElement::new(
                values.iter().enumerate().filter_map(level).flatten().collect::<Vec<_>>(),
                colour,
            )]);
        }
    });
    let series = lines.iter().map(|(name, values)| (*name, values.iter().map(|value| value.unwrap_or(-1)).collect()));
    frame("chart times", format!("{title} over time"), buckets, series.collect(), history, shapes).into_any()
}

/// Columns for values over time. Each is at its place in time, so a gap shows as one.
pub fn over_time(label: String, points: &[(model::Timestamp, f64)]) -> AnyView {
    let mut times: Vec<i64> = points.iter().map(|(at, _)| at.0).collect();
    times.sort_unstable();
    let step = times.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(1).max(1) as f64;
    let (first, highest) = (times[0], points.iter().map(|(_, value)| *value).fold(f64::MIN_POSITIVE, f64::max));
    let width = (times[times.len() - 1] - first) as f64 / step + 1.0;
    let shapes = shapes(1, 1, |chart| {
        _ = chart.draw_series(points.iter().map(|(at, value)| {
            let place = (at.0 - first) as f64 / step;
            Rectangle::new([((place + 0.07) / width, value / highest), ((place + 0.93) / width, 0.0)], LINE.filled())
        }));
    });
    view! { <div class="chart" role="img" aria-label=label><svg viewBox=format!("0 0 {} {}", SIZE.0, SIZE.1) preserveAspectRatio="none" aria-hidden="true" inner_html=shapes /></div> }.into_any()
}

/// A bar for each name, with its value and how that reads.
pub fn bars(bars: Vec<(String, f64, String)>) -> AnyView {
    let longest = bars.iter().map(|(_, value, _)| *value).fold(f64::MIN_POSITIVE, f64::max);
    let row = |(name, value, text): (String, f64, String)| {
        let width = format!("{:.1}%", (value * 100.0 / longest).max(1.0));
        view! { <li><span>{name}</span><svg class="timeline" aria-hidden="true"><rect width=width height="100%" rx="4" /></svg><span class="muted">{text}</span></li> }
    };
    view! { <ul class="stages">{bars.into_iter().map(row).collect_view()}</ul> }.into_any()
}

pub fn axis(viewer: &Viewer, buckets: Buckets, ends_now: bool) -> AnyView {
    let (length, at) =
        (buckets.end().since(buckets.start), |quarter: usize| buckets.start_of(buckets.count * quarter / 4));
    let label = |quarter: usize| match length {
        _ if quarter == 4 && ends_now => "now".to_owned(),
        _ if length > 5 * DAY => viewer.date(at(quarter)),
        _ if quarter == 0 || !viewer.same_day(at(quarter), at(quarter - 1)) => viewer.date_and_minute(at(quarter)),
        _ if length < 20 * MINUTE => viewer.time(at(quarter)),
        _ => viewer.time(at(quarter))[..5].to_owned(),
    };
    view! { <div class="axis" aria-hidden="true">{[0, 1, 2, 3, 4].map(|quarter| view! { <span>{label(quarter)}</span> })}</div> }.into_any()
}

pub fn span_switch(here: &Link, current: GraphSpan) -> AnyView {
    let span = |(span, label): (GraphSpan, &'static str)| {
        choice(here.clone().with("graphs", span), span == current, "button small", label)
    };
    view! {
        <div class="graph-spans" role="group" aria-label="Graphs">
            <span class="muted">"Graphs"</span>
            {[(GraphSpan::Day, "24 h"), (GraphSpan::Week, "7 d"), (GraphSpan::SinceStart, "Since start")].map(span)}
        </div>
    }
    .into_any()
}
