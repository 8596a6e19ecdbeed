//! A click on a hole in a job's graph opens the run behind it, at its first empty step.

use model::filter::{Condition, RunFilter};
use model::history::Effort;
use model::{Outcome, Result, State};

use super::query::HistoryQuery;
use crate::Viewer;

pub(super) async fn open(viewer: &Viewer, mut query: HistoryQuery) -> Result<HistoryQuery> {
    let is_asked = query.link.get("open") == Some("gap") && query.filter.to.is_some() && query.run.is_none();
    query.link = query.link.without(&["open"]);
    if !is_asked {
        return Ok(query);
    }
    let gaps = RunFilter { conditions: vec![Condition::Gap], ..query.filter.clone() };
    let Some(found) = viewer.engine.runs(&gaps, None, 1, Effort::Usual).await?.runs.pop() else { return Ok(query) };
    let (steps, link) = (viewer.engine.run(found.run.id).await?.steps, query.link.selecting(found.run.id));
    let empty = steps.iter().find(|step| step.execution.state == State::Ended(Outcome::NoData));
    HistoryQuery::parse(&empty.into_iter().fold(link, |link, step| link.with("step", &step.name)).query(), viewer)
}
