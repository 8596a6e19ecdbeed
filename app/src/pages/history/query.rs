//! The History view's address.

use model::history::{Cursor, RunFilter};
use model::time::{DAY, HOUR, MINUTE};
use model::{Error, Result, RunId, Status, Timestamp};

use crate::Viewer;
use crate::links::{HISTORY, Link};
use crate::viewer::parse_time;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Preset {
    pub key: &'static str,
    pub label: &'static str,
    length: Option<i64>,
}

const fn preset(key: &'static str, label: &'static str, length: i64) -> Preset {
    Preset { key, label, length: Some(length) }
}

pub(super) const PRESETS: [Preset; 10] = [
    preset("1m", "Last minute", MINUTE),
    preset("5m", "Last 5 minutes", 5 * MINUTE),
    preset("10m", "Last 10 minutes", 10 * MINUTE),
    preset("1h", "Last hour", HOUR),
    preset("3h", "Last 3 hours", 3 * HOUR),
    preset("12h", "Last 12 hours", 12 * HOUR),
    preset("24h", "Last 24 hours", DAY),
    preset("7d", "Last week", 7 * DAY),
    preset("30d", "Last 30 days", 30 * DAY),
    Preset { key: "all", label: "All time", length: None },
];
pub(super) const RANGE_KEYS: [&str; 3] = ["range", "from", "to"];

pub(super) struct HistoryQuery {
    pub link: Link,
    pub filter: RunFilter,
    /// `None` for a custom range.
    pub preset: Option<Preset>,
    /// What is wrong with the custom range that was typed. The default range is shown in its place.
    pub range_problem: Option<String>,
    /// The chosen tab; `None` for All.
    pub tab: Option<Status>,
    pub cursor: Option<Cursor>,
    pub run: Option<RunId>,
}

impl HistoryQuery {
    pub fn parse(query: &str, viewer: &Viewer) -> Result<Self> {
        let mut link = Link::parse(HISTORY, query);
        let (custom, range_problem) = match custom_range(&link, viewer) {
            Ok(custom) => (Some(custom).filter(|ends| *ends != [None, None]), None),
            Err(problem) => (None, Some(problem.to_string())),
        };
        // In UTC from here on, so that a link means the same to someone in another zone.
        for (key, at) in ["from", "to"].into_iter().zip(custom.unwrap_or_default()) {
            link = at.map_or(link.clone(), |at| link.with(key, at));
        }
        let named = PRESETS.into_iter().find(|preset| preset.key == link.get("range").unwrap_or("24h"));
        let named = named.ok_or_else(|| Error::invalid("range: use 1m, 5m, 10m, 1h, 3h, 12h, 24h, 7d, 30d or all"))?;
        let [from, to] = custom.unwrap_or([named.length.map(|length| viewer.now - length), None]);

        let outcomes: Vec<model::Outcome> = link.list("outcome")?;
        let tab = link.parsed("status")?.or(outcomes.first().map(|outcome| outcome.status()));
        let filter = RunFilter {
            job: link.get("job").map(str::to_owned),
            job_id: link.parsed("job_id")?,
            statuses: tab.map(statuses_in_tab).unwrap_or_default(),
            outcomes,
            from,
            to,
            children: link.get("children") == Some("true"),
        };
        let (cursor, run) = (link.parsed("cursor")?, link.parsed("run")?);
        Ok(Self { link, filter, preset: custom.is_none().then_some(named), range_problem, tab, cursor, run })
    }

    /// This address on the first page: the start of any link that changes a filter.
    pub fn list_link(&self) -> Link {
        self.link.clone().without(&["cursor"])
    }
}

pub(super) fn statuses_in_tab(tab: Status) -> Vec<Status> {
    if tab == Status::Scheduled { vec![Status::Scheduled, Status::Queued] } else { vec![tab] }
}

fn custom_range(link: &Link, viewer: &Viewer) -> Result<[Option<Timestamp>; 2]> {
    let end = |key: &str| link.get(key).map(|text| parse_time(text, &*viewer.zone, key == "to")).transpose();
    match [end("from")?, end("to")?] {
        [Some(from), Some(to)] if to <= from => Err(Error::invalid("The range ends before it starts.")),
        ends => Ok(ends),
    }
}
