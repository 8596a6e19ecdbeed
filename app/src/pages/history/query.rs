//! The History view's address.

use model::filter::{RunFilter, TextField};
use model::history::{Cursor, Effort};
use model::run::RunKind;
use model::time::{DAY, HOUR, MINUTE};
use model::{Error, Result, RunId, Status, Timestamp};

use super::columns::{COLUMNS, Column, Filter};
use crate::Viewer;
use crate::links::{HISTORY, Link};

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
pub(super) const RANGE_KEYS: [&str; 4] = ["range", "from", "to", "on"];

pub(super) struct HistoryQuery {
    pub link: Link,
    pub filter: RunFilter,
    /// `None` for a custom range.
    pub preset: Option<Preset>,
    /// Filters that could not be read, and are left out.
    pub problems: Vec<String>,
    /// The chosen tab; `None` for All, and for a mix of statuses that no tab stands for.
    pub tab: Option<Status>,
    pub columns: Vec<&'static Column>,
    pub cursor: Option<Cursor>,
    pub effort: Effort,
    pub run: Option<RunId>,
}

impl HistoryQuery {
    pub fn parse(query: &str, viewer: &Viewer) -> Result<Self> {
        let (mut link, mut filter, mut problems) = (Link::parse(HISTORY, query), RunFilter::default(), Vec::new());
        for (key, text) in link.pairs() {
            let column = COLUMNS.iter().find(|column| column.filter.keys().iter().any(|(found, _)| found == key));
            let label = match key.as_str() {
                "from" => "From",
                "to" => "To",
                key => column.map_or(key, |column| column.label),
            };
            problems.extend(filter.narrow(key, text, &*viewer.zone).err().map(|why| format!("{label}: {why}")));
        }
        if filter.from.zip(filter.to).is_some_and(|(from, to)| to <= from) {
            problems.push("The range ends before it starts.".into());
            (filter.from, filter.to) = (None, None);
        }
        // In UTC from here on, so that a link means the same to someone in another zone.
        for (key, at) in [("from", filter.from), ("to", filter.to)] {
            link = at.map_or(link.clone(), |at| link.without(&["on", "range"]).with(key, at));
        }
        let named = PRESETS.into_iter().find(|preset| preset.key == link.get("range").unwrap_or("24h"));
        let named = named.ok_or_else(|| Error::invalid("range: use 1m, 5m, 10m, 1h, 3h, 12h, 24h, 7d, 30d or all"))?;
        let preset = filter.from.or(filter.to).is_none().then_some(named);
        filter.from = filter.from.or(preset.and_then(|preset| preset.length).map(|length| viewer.now - length));

        let mut statuses =
            filter.statuses.iter().copied().chain(filter.outcomes.iter().map(|outcome| outcome.status()));
        let tab = statuses.next().filter(|first| *first != Status::Queued && statuses.all(|status| status == *first));
        filter.statuses = tab.map_or(filter.statuses, statuses_in_tab);
        // A job that is only ever called would otherwise seem never to have run.
        filter.also.extend((!filter.jobs.is_empty()).then_some(RunKind::Child));

        let (run, chosen) = (link.parsed("run")?, link.list::<String>("column")?);
        let is_shown = |column: &&Column| match column.filter {
            Filter::Status => true,
            Filter::Text(TextField::Log) => filter.logged().is_some(),
            Filter::Text(TextField::Error) if filter.logged().is_some() => false,
            _ if chosen.is_empty() || run.is_some() => column.is_usual,
            _ => chosen.iter().any(|key| key == column.key),
        };
        let columns = COLUMNS.iter().filter(is_shown).collect();
        let (cursor, effort) = (link.parsed("cursor")?, link.parsed("effort")?.unwrap_or(Effort::Usual));
        Ok(Self { link, filter, preset, problems, tab, columns, cursor, effort, run })
    }

    /// This address on the first page: the start of any link that changes a filter.
    pub fn list_link(&self) -> Link {
        self.link.clone().without_dialog().without(&["cursor", "effort", "count", "tick"])
    }

    /// Only the filters and the columns.
    pub fn view_link(&self) -> Link {
        self.list_link().without_run().without(&["log", "level", "q", "view"])
    }

    pub fn without_conditions(&self) -> Link {
        let searched =
            COLUMNS.iter().filter(|column| ![Filter::Status, Filter::Job, Filter::Scheduled].contains(&column.filter));
        searched
            .flat_map(|column| column.filter.keys())
            .fold(self.list_link().without(&["incident", "gaps"]), |link, (key, _)| link.without(&[&key]))
    }

    /// A filter's value for a field: a time in the viewer's zone, and anything else as it was typed.
    pub fn as_typed(&self, viewer: &Viewer, key: &str) -> Option<String> {
        let text = self.link.get(key)?;
        Some(
            text.parse::<Timestamp>()
                .ok()
                .filter(|_| RANGE_KEYS.contains(&key))
                .map_or(text.to_owned(), |at| viewer.typed(at)),
        )
    }
}

pub(super) fn statuses_in_tab(tab: Status) -> Vec<Status> {
    if tab == Status::Scheduled { vec![Status::Scheduled, Status::Queued] } else { vec![tab] }
}
