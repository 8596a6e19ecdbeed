//! What is usual for a job, by weekday where its history allows.

use leptos::prelude::*;
use model::job::Job;
use model::text::{duration, rough_count};
use model::usual::{Norm, WEEKDAYS};

pub(super) fn view(job: &Job) -> Option<AnyView> {
    let profile = job.summary.activity.usual.as_ref()?;
    let days = [("Any day", profile.overall)].into_iter().chain(WEEKDAYS.into_iter().zip(profile.weekdays));
    let day = |(name, norm): (&'static str, Option<Norm>)| {
        let Norm { items, median_ms, longest_ms, is_often_empty, .. } = norm?;
        let figures = [
            (items > 0).then(|| format!("{} items", rough_count(items))),
            (longest_ms > 0).then(|| duration(median_ms)),
            is_often_empty.then(|| "often empty".into()),
        ];
        let figures = figures.into_iter().flatten().reduce(|all, figure| all + " · " + &figure)?;
        Some(view! { <div><dt>{name}</dt><dd>{figures}</dd></div> })
    };
    let days: Vec<_> = days.filter_map(day).collect();
    (!days.is_empty()).then(|| {
        super::card(
            "A usual run",
            view! { <dl class="about">{days}</dl><small>"Medians over the last five weeks"</small> },
        )
    })
}
