//! A query's answer: a table, and a chart if its shape suits one.

use chrono::{NaiveDate, NaiveDateTime};
use leptos::prelude::*;
use model::Timestamp;
use model::query::Answer;
use model::text::{counted, duration, grouped, shorten};
use serde_json::Value;

use crate::components::chart;
use crate::components::controls::icon_menu;
use crate::icon::Icon;
use crate::links::{Link, QUERY_EXPORT};

/// A browser shows this many with ease.
const CELLS_SHOWN: usize = 6000;
const MOST_BARS: usize = 30;
const MOST_POINTS: usize = 750;

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| shorten(text, 500).into_owned())
}

pub(super) fn view(sql: &str, answer: &Answer, took_ms: i64) -> AnyView {
    let Answer { columns, rows, truncated } = answer;
    let shown = &rows[..rows.len().min(CELLS_SHOWN / columns.len().max(6))];
    let count = format!(
        "{}{} in {}",
        if *truncated { "More than " } else { "" },
        counted(rows.len() as i64, "row"),
        duration(took_ms)
    );
    let part = (shown.len() < rows.len()).then(|| {
        format!(
            "The first {} are shown. {}",
            grouped(shown.len() as i64),
            if *truncated { "To export, narrow the query or give it a LIMIT." } else { "An export has them all." }
        )
    });
    let export = |(format, label): (&str, &'static str)| {
        view! { <a class="menu-item" href=Link::to(QUERY_EXPORT).with("sql", sql).with("format", format).to_string() download>{label}</a> }
    };
    let is_number = |column: usize| shown.iter().any(|row| row[column].is_number()).then_some("number");
    let classes: Vec<_> = (0..columns.len()).map(is_number).collect();
    let cell = |(value, class): (&Value, &Option<&'static str>)| view! { <td class=format!("{} {}", class.unwrap_or_default(), if value.is_null() { "muted" } else { "" })>{text(value)}</td> };
    view! {
        {(!truncated).then(|| graph(answer))}
        <section class="card result" aria-label="Result">
            <header class="toolbar">
                <h2>{count}</h2><small>{part}</small>
                <div class="tools">{(!truncated).then(|| icon_menu("export-menu", Icon::Download, "Export", [("csv", "Export as CSV"), ("json", "Export as JSON")].map(export)))}</div>
            </header>
            <div class="scroller" tabindex="0" role="group" aria-label="Rows">
                <table>
                    <thead><tr>{columns.iter().zip(&classes).map(|(name, class)| view! { <th scope="col" class=*class>{name.clone()}</th> }).collect_view()}</tr></thead>
                    <tbody>{shown.iter().map(|row| view! { <tr>{row.iter().zip(&classes).map(cell).collect_view()}</tr> }).collect_view()}</tbody>
                </table>
            </div>
        </section>
    }
    .into_any()
}

fn time_in(label: &str) -> Option<Timestamp> {
    let time = NaiveDateTime::parse_from_str(label, "%Y-%m-%d %H:%M:%S%.f")
        .or_else(|_| label.parse::<NaiveDate>().map(NaiveDateTime::from));
    time.ok().map(|time| Timestamp(time.and_utc().timestamp_millis()))
}

/// For one or two columns that tell the rows apart, followed by an amount.
fn graph(Answer { columns, rows, .. }: &Answer) -> Option<AnyView> {
    let amount = rows
        .first()?
        .iter()
        .position(Value::is_number)
        .filter(|column| (1..=2).contains(column) && !columns[*column].ends_with("id"))?;
    let point = |row: &Vec<Value>| {
        Some((
            row[..amount].iter().map(text).collect::<Vec<_>>().join(" · "),
            row[amount].as_f64().filter(|value| *value >= 0.0)?,
        ))
    };
    let points: Vec<(String, f64)> = rows.iter().map(point).collect::<Option<_>>()?;
    let labels: std::collections::BTreeSet<&str> = points.iter().map(|(label, _)| label.as_str()).collect();
    let (first, last) = labels
        .first()
        .zip(labels.last())
        .filter(|_| labels.len() == points.len() && (2..=MOST_POINTS).contains(&points.len()))?;
    let figure = |value: f64| if value.fract() == 0.0 { grouped(value as i64) } else { format!("{value:.2}") };
    let title = format!("{} by {}", columns[amount], columns[..amount].join(" and "));
    let content = match points.iter().map(|(label, value)| Some((time_in(label)?, *value))).collect::<Option<Vec<_>>>()
    {
        Some(timed) => {
            let highest = timed.iter().map(|(_, value)| *value).fold(0.0, f64::max);
            view! { <small>{format!("up to {}", figure(highest))}</small>{chart::over_time(title.clone(), &timed)}<div class="axis"><span>{first.to_string()}</span><span>{last.to_string()}</span></div> }.into_any()
        }
        None if points.len() <= MOST_BARS => {
            chart::bars(points.iter().map(|(label, value)| (label.clone(), *value, figure(*value))).collect())
        }
        None => return None,
    };
    Some(view! { <figure class="card"><figcaption><strong>{title}</strong></figcaption>{content}</figure> }.into_any())
}
