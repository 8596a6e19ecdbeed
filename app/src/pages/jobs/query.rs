//! The Jobs page's address: its filters and its order.

use std::cmp::Reverse;
use std::ops::Range;

use model::definition::Endpoint;
use model::history::GraphSpan;
use model::job::{Job, JobStatus, Listed, UP_TO_DATE_MS};
use model::summary::{Activity, RecentRun};
use model::time::{DAY, HOUR};
use model::typed::{parse_day, parse_duration, parse_time};
use model::{Error, Result, Timestamp};

use crate::Viewer;
use crate::links::{JOBS, Link};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Column {
    Job,
    Status,
    Backlog,
    Events,
    Recent,
    Next,
    Created,
    Cluster,
    Source,
    Target,
}

impl Column {
    pub const ALL: [Self; 10] = [
        Self::Job,
        Self::Status,
        Self::Backlog,
        Self::Events,
        Self::Recent,
        Self::Next,
        Self::Created,
        Self::Cluster,
        Self::Source,
        Self::Target,
    ];

    /// Its key, in the address and as a CSS class, and its label.
    fn words(self) -> [&'static str; 2] {
        match self {
            Self::Job => ["job", "Job"],
            Self::Status => ["status", "Status"],
            Self::Backlog => ["backlog", "Backlog"],
            Self::Events => ["events", "Events over time"],
            Self::Recent => ["recent", "Recent runs"],
            Self::Next => ["next", "Next run"],
            Self::Created => ["created", "Created"],
            Self::Cluster => ["cluster", "Cluster"],
            Self::Source => ["source", "Source"],
            Self::Target => ["target", "Target"],
        }
    }

    /// Whether its natural order begins with the most.
    pub fn descends(self) -> bool {
        matches!(self, Self::Status | Self::Backlog | Self::Events | Self::Recent | Self::Created)
    }

    pub fn key(self) -> &'static str {
        self.words()[0]
    }

    pub fn label(self) -> &'static str {
        self.words()[1]
    }
}

/// The keys that only the panel sets, each with the words that lead up to its value.
pub(super) const FILTERS: [(&str, &str); 8] = [
    ("backlog_over", "Backlog more than"),
    ("backlog_under", "Backlog less than"),
    ("created_after", "Created after"),
    ("created_before", "Created before"),
    ("created_on", "Created on"),
    ("cluster", "Cluster is"),
    ("source", "Source is"),
    ("target", "Target is"),
];

type Place = (&'static str, &'static str, fn(&Job) -> Option<&str>);

pub(super) const PLACES: [Place; 3] = [
    ("cluster", "Cluster", Job::place),
    ("source", "Source", |job| Some(&job.reads.as_ref()?.name)),
    ("target", "Target", |job| Some(&job.writes.as_ref()?.name)),
];

pub(super) struct JobsQuery {
    pub link: Link,
    pub statuses: Vec<JobStatus>,
    pub graphs: GraphSpan,
    pub sort: Column,
    pub reversed: bool,
    pub page: usize,
    backlog: Range<i64>,
    created: Range<Timestamp>,
    /// Filters that could not be read, and are left out.
    pub problems: Vec<String>,
}

impl JobsQuery {
    pub fn parse(query: &str, viewer: &Viewer) -> Result<Self> {
        let link = Link::parse(JOBS, query);
        let sort = link
            .get("sort")
            .map_or(Some(Column::Status), |key| Column::ALL.into_iter().find(|column| column.key() == key));
        let (mut backlog, mut created, mut problems, zone) =
            (0..i64::MAX, Timestamp::MIN..Timestamp::MAX, Vec::new(), &*viewer.zone);
        for (key, label, text) in FILTERS.iter().filter_map(|(key, label)| Some((*key, label, link.get(key)?))) {
            let read = match key {
                "backlog_over" => parse_duration(text).map(|least| backlog.start = least + 1),
                "backlog_under" => parse_duration(text).map(|bound| backlog.end = bound),
                "created_after" => parse_time(text, zone, false).map(|at| created.start = at),
                "created_before" => parse_time(text, zone, false).map(|at| created.end = at),
                "created_on" => {
                    parse_day(text, zone).map(|[from, to]| created = from.max(created.start)..to.min(created.end))
                }
                _ => Ok(()),
            };
            problems.extend(read.err().map(|why| format!("{label}: {why}")));
        }
        Ok(Self {
            backlog,
            created,
            problems,
            statuses: link.list("status")?,
            graphs: link.parsed("graphs")?.unwrap_or(GraphSpan::SinceStart),
            sort: sort.ok_or_else(|| Error::invalid("sort: there is no such column"))?,
            reversed: link.get("order") == Some("reverse"),
            page: link.parsed("page")?.unwrap_or(1),
            link,
        })
    }

    /// Each column's natural order puts first what most needs a look. Names, by which `all` is sorted, break ties.
    pub fn narrowed_and_sorted<'a>(&self, all: &'a [Listed], now: Timestamp) -> Vec<&'a Listed> {
        let mut jobs = Vec::from_iter(all);
        let search = self.link.get("q").unwrap_or_default().to_lowercase();
        let words = Vec::from_iter(search.split_whitespace());
        let places = Vec::from_iter(PLACES.iter().filter(|(key, ..)| self.link.get(key).is_some()));
        jobs.retain(|job| {
            (self.statuses.is_empty() || self.statuses.contains(&job.status()))
                && self.backlog.contains(&job.backlog_ms(now))
                && self.created.contains(&job.created_at)
                && places.iter().all(|(key, _, of)| self.link.all(key).any(|name| of(job) == Some(name)))
                && words.iter().all(|word| job.name.to_lowercase().contains(word))
        });
        let backlog = |job: &Listed| Reverse(job.backlog_ms(now) / UP_TO_DATE_MS);
        let by_name = |endpoint: Option<&Endpoint>| endpoint.map(|endpoint| endpoint.name.to_lowercase());
        match self.sort {
            Column::Job => {}
            Column::Status => jobs.sort_by_cached_key(|job| (job.status(), backlog(job) == Reverse(0))),
            Column::Backlog => jobs.sort_by_cached_key(|job| backlog(job)),
            Column::Events => jobs.sort_by_cached_key(|job| Reverse(recent_rate(&job.summary.activity, now))),
            Column::Recent => jobs.sort_by_cached_key(|job| {
                Reverse(job.summary.activity.recent.iter().filter(|run| run.has_failed()).count())
            }),
            Column::Next => jobs.sort_by_cached_key(|job| job.next_run_at()),
            Column::Created => jobs.sort_by_cached_key(|job| Reverse(job.created_at)),
            Column::Cluster => jobs.sort_by_cached_key(|job| job.place().map(str::to_lowercase)),
            Column::Source => jobs.sort_by_cached_key(|job| by_name(job.reads.as_ref())),
            Column::Target => jobs.sort_by_cached_key(|job| by_name(job.writes.as_ref())),
        }
        if self.reversed {
            jobs.reverse();
        }
        let is_blank: fn(&Job) -> bool = match self.sort {
            Column::Next => |job| job.next_run_at().is_none(),
            Column::Cluster => |job| job.place().is_none(),
            Column::Source => |job| job.reads.is_none(),
            Column::Target => |job| job.writes.is_none(),
            _ => return jobs,
        };
        jobs.sort_by_cached_key(|job| is_blank(job));
        jobs
    }
}

/// Since the first of its recent runs. Jobs that count items rank above those that count only runs.
fn recent_rate(Activity { recent, reports_items, .. }: &Activity, now: Timestamp) -> (bool, i64) {
    let events =
        |run: &RecentRun| if *reports_items { run.items.filter(|_| !run.has_failed()).unwrap_or(0) } else { 1 };
    let days = recent.first().map_or(0, |first| now.since(first.scheduled_at)).max(HOUR) as f64 / DAY as f64;
    (*reports_items, (recent.iter().map(events).sum::<i64>() as f64 * 365.0 / days) as i64)
}
