//! Graphs, drawn by plotters as SVG that stretches to fit. The browser adds hover and zoom from the `data-` attributes.

use leptos::prelude::*;
use model::history::{Buckets, Graph, Histogram, Tally};
use model::{Outcome, State, Status};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use crate::links::Link;

type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

const SIZE: (u32, u32) = (2000, 200);
/// Stand-ins, which `style/chart.css` replaces with the theme's colours.
const LINE: RGBColor = RGBColor(0, 0, 1);
const LAYERS: [(&str, RGBColor); 5] = [
    ("finished", RGBColor(0, 0, 2)),
    ("in progress", RGBColor(0, 0, 3)),
    ("waiting", RGBColor(0, 0, 4)),
    ("cancelled", RGBColor(0, 0, 4)),
    ("failed", RGBColor(0, 0, 5)),
];

fn layer_of(state: State) -> usize {
    match state.status() {
        Status::Finished => 0,
        Status::Running => 1,
        Status::Scheduled | Status::Queued | Status::Parked => 2,
        Status::Failed if state == State::Ended(Outcome::Cancelled) => 3,
        Status::Failed => 4,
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

/// A click leads to `history`, narrowed to the moment under the pointer.
pub fn events(graph: Graph, history: Link) -> impl IntoView {
    let Graph { buckets, values, counts_items } = graph;
    let noun = if counts_items { "event" } else { "run" };
    let shapes = shapes(buckets.count, values.iter().copied().max().unwrap_or(0), |chart| {
        let points = values.iter().enumerate().map(|(index, value)| (index as f64 + 0.5, *value as f64));
        _ = chart.draw_series(AreaSeries::new(points, 0.0, LINE.mix(0.15)).border_style(LINE));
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
