//! The numbers on the tabs, and the histogram. With a filter that needs a search they come after the rows.

use leptos::prelude::*;
use model::filter::RunFilter;
use model::history::{Histogram, Tally};
use model::text::grouped;
use model::{Result, State, Timestamp};

use super::query::HistoryQuery;
use crate::Viewer;
use crate::components::chart;
use crate::components::controls::choice;

pub(super) struct Counts {
    /// Of every status. `None` until the browser asks again, which it does as soon as it has shown the rows.
    counted: Option<(Tally, Histogram)>,
    stopped_at: Option<Timestamp>,
    /// Names what is counted, so that the browser can keep the last numbers until new ones come.
    subject: String,
}

impl Counts {
    pub async fn load(viewer: &Viewer, query: &HistoryQuery) -> Result<Self> {
        let (engine, filter) = (&viewer.engine, &query.filter);
        let every_state = RunFilter { statuses: Vec::new(), outcomes: Vec::new(), ..filter.clone() };
        let mut counts =
            Self { counted: None, stopped_at: None, subject: query.view_link().without(&["column"]).to_string() };
        if filter.conditions.is_empty() {
            counts.counted = Some(futures_util::try_join!(engine.tally(&every_state), engine.histogram(filter))?);
        } else if viewer.is_refreshing || query.link.get("count").is_some() {
            let mut survey = engine
                .survey(&every_state, query.link.parsed("count")?.unwrap_or(model::history::Effort::Usual))
                .await?;
            survey.histogram.tallies.iter_mut().for_each(|tally| tally.0.retain(|state, _| filter.admits(*state)));
            (counts.counted, counts.stopped_at) = (Some((survey.tally, survey.histogram)), survey.stopped_at);
        }
        Ok(counts)
    }

    pub fn count(&self, admits: impl Fn(State) -> bool) -> i64 {
        self.counted.as_ref().map_or(0, |(tally, _)| tally.count(admits))
    }

    pub fn number(&self, class: &'static str, admits: impl Fn(State) -> bool) -> AnyView {
        let text = match (&self.counted, self.stopped_at) {
            (None, _) => "…".to_owned(),
            (_, Some(_)) => format!("at least {}", grouped(self.count(admits))),
            (_, None) => grouped(self.count(admits)),
        };
        view! { <span class=class data-of=self.subject.clone() data-pending=self.counted.is_none()>{text}</span> }
            .into_any()
    }

    pub fn histogram(&self, viewer: &Viewer, query: &HistoryQuery) -> AnyView {
        let effort = query.link.parsed("count").ok().flatten().unwrap_or(model::history::Effort::Usual);
        let count_on = self.stopped_at.map(|reached| {
            let further = effort.next().map(|more| choice(query.link.clone().with("count", more), false, "link", "Count on"));
            view! { <p class="muted partial">{format!("Counted back to {}. ", viewer.date_and_minute(reached))}{further}</p> }
        });
        let content = match &self.counted {
            Some((_, histogram)) => (
                chart::runs(histogram, query.list_link()),
                chart::axis(viewer, histogram.buckets, query.filter.to.is_none()),
                count_on,
            )
                .into_any(),
            None => choice(query.link.clone().with("count", effort), false, "link", "Count the runs that match"),
        };
        view! { <div id="histogram" class="card histogram" data-of=self.subject.clone() data-pending=self.counted.is_none()>{content}</div> }.into_any()
    }
}
