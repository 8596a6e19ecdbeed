//! Which runs to show. The dashboard's addresses and the API spell a filter with the same keys.

use crate::run::{RunKind, Trigger};
use crate::time::Zone;
use crate::typed::{parse_count, parse_day, parse_duration, parse_time};
use crate::{Error, JobId, Outcome, Result, State, Status, Timestamp};

const MAX_JOBS: usize = 20;
const MAX_TEXT_CHARS: usize = 500;

/// Empty parts do not narrow.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunFilter {
    pub jobs: Vec<String>,
    /// Tells apart an own and a watched job of one name.
    pub job_id: Option<JobId>,
    pub statuses: Vec<Status>,
    pub outcomes: Vec<Outcome>,
    /// On `scheduled_at`: `from` is in the range, `to` is not.
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// Besides main runs.
    pub also: Vec<RunKind>,
    /// No index serves these, so runs are looked through, a bounded number at a time.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Trigger(Vec<Trigger>),
    Queue(Vec<String>),
    Cluster(Vec<String>),
    AtLeast(Measure, i64),
    Below(Measure, i64),
    /// In any letter case.
    Contains(TextField, String),
    Incident(i64),
    /// It was missed, found no data, or raised an incident for its volume.
    Gap,
}

words! {
    Measure as "measure" {
        Started = "started",
        Finished = "finished",
        Window = "window",
        Wait = "wait",
        Exec = "exec",
        Items = "items",
        Rejected = "rejected",
    }
}

words! {
    TextField as "text field" {
        Error = "error",
        Id = "id",
        Agent = "agent",
        Input = "input",
        Log = "logged",
    }
}

impl Measure {
    pub fn is_time(self) -> bool {
        self <= Self::Window
    }

    /// The keys are the measure's name, an underscore and one of these.
    pub fn comparisons(self) -> &'static [&'static str] {
        if self.is_time() { &["after", "before", "on"] } else { &["over", "under"] }
    }

    fn conditions(self, comparison: &str, text: &str, zone: &dyn Zone) -> Result<Vec<Condition>> {
        let amount = || if matches!(self, Self::Wait | Self::Exec) { parse_duration(text) } else { parse_count(text) };
        Ok(match comparison {
            "after" => vec![Condition::AtLeast(self, parse_time(text, zone, false)?.0)],
            "before" => vec![Condition::Below(self, parse_time(text, zone, false)?.0)],
            "on" => parse_day(text, zone)
                .map(|[from, to]| vec![Condition::AtLeast(self, from.0), Condition::Below(self, to.0)])?,
            "over" => vec![Condition::AtLeast(self, amount()?.saturating_add(1))],
            _ => vec![Condition::Below(self, amount()?)],
        })
    }
}

/// Every key, with what it means.
pub fn keys() -> Vec<(String, String)> {
    let plain = [
        ("job", "A job's name. May be repeated, up to 20 times."),
        ("job_id", "Tells apart an own and a watched job of one name."),
        ("status", "Statuses, separated by commas."),
        ("outcome", "Outcomes, separated by commas."),
        ("from", "Scheduled at or after this time. Default: all time."),
        ("to", "Scheduled before this time."),
        ("on", "Scheduled on this date."),
        ("children", "`true` to include called runs, reported child runs and shards."),
        ("debug", "`true` to include debug runs."),
        ("trigger", "Triggers, separated by commas."),
        ("queue", "A queue's name. May be repeated."),
        ("cluster", "A cluster's name. May be repeated."),
        ("incident", "An incident's id."),
        ("gaps", "`true` for the runs that were missed, or had no data or far too little."),
    ];
    let texts = TextField::ALL.iter().map(|field| {
        (
            field.to_string(),
            format!("Text in the run's {}, in any letter case.", field.as_str().trim_end_matches("ged")),
        )
    });
    let compared = Measure::ALL.iter().flat_map(|measure| {
        let example = match measure {
            Measure::Wait | Measure::Exec => "A duration, such as `90s`.",
            Measure::Items | Measure::Rejected => "A number.",
            _ => "A time, or a date.",
        };
        measure.comparisons().iter().map(move |comparison| (format!("{measure}_{comparison}"), example.to_owned()))
    });
    plain.into_iter().map(|(key, meaning)| (key.to_owned(), meaning.to_owned())).chain(texts).chain(compared).collect()
}

fn words<T: std::str::FromStr<Err = Error>>(text: &str) -> Result<Vec<T>> {
    text.split(',').filter(|word| !word.trim().is_empty()).map(str::parse).collect()
}

impl RunFilter {
    pub fn admits(&self, state: State) -> bool {
        (self.statuses.is_empty() || self.statuses.contains(&state.status()))
            && (self.outcomes.is_empty() || state.outcome().is_some_and(|outcome| self.outcomes.contains(&outcome)))
    }

    pub fn incident(&self) -> Option<i64> {
        self.conditions
            .iter()
            .find_map(|condition| if let Condition::Incident(id) = condition { Some(*id) } else { None })
    }

    /// What the runs' logs are searched for.
    pub fn logged(&self) -> Option<&str> {
        self.conditions.iter().find_map(|condition| match condition {
            Condition::Contains(TextField::Log, text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// Narrows by one pair of an address, and says whether the key is a filter's. An error changes nothing.
    pub fn narrow(&mut self, key: &str, text: &str, zone: &dyn Zone) -> Result<bool> {
        if text.chars().count() > MAX_TEXT_CHARS {
            return Err(Error::Invalid(format!("Filter by at most {MAX_TEXT_CHARS} characters.")));
        }
        let is_on = || text.trim().to_lowercase().parse::<bool>().map_err(|_| Error::invalid("Use true or false."));
        let compared = key.split_once('_').and_then(|(measure, comparison)| {
            Some((
                measure.parse::<Measure>().ok().filter(|measure| measure.comparisons().contains(&comparison))?,
                comparison,
            ))
        });
        match key {
            "job" if self.jobs.len() == MAX_JOBS => {
                return Err(Error::Invalid(format!("Filter by at most {MAX_JOBS} jobs.")));
            }
            "job" => self.jobs.push(text.to_owned()),
            "job_id" => self.job_id = Some(text.trim().parse()?),
            "status" => self.statuses.extend(words::<Status>(text)?),
            "outcome" => self.outcomes.extend(words::<Outcome>(text)?),
            "from" => self.from = Some(parse_time(text, zone, false)?),
            "to" => self.to = Some(parse_time(text, zone, true)?),
            "on" => [self.from, self.to] = parse_day(text, zone)?.map(Some),
            "children" => self.also.extend([RunKind::Child, RunKind::Shard].iter().take(if is_on()? { 2 } else { 0 })),
            "debug" => self.also.extend(is_on()?.then_some(RunKind::Debug)),
            "incident" => self.conditions.push(Condition::Incident(parse_count(text.trim().trim_start_matches('#'))?)),
            "gaps" => self.conditions.extend(is_on()?.then_some(Condition::Gap)),
            "trigger" => self.allow(Condition::Trigger(words(text)?)),
            "queue" => self.allow(Condition::Queue(vec![text.to_owned()])),
            "cluster" => self.allow(Condition::Cluster(vec![text.to_owned()])),
            _ if let Some((measure, comparison)) = compared => {
                self.conditions.extend(measure.conditions(comparison, text, zone)?)
            }
            _ if let Ok(field) = key.parse() => {
                self.conditions.push(Condition::Contains(field, text.trim().to_owned()))
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Several values for one list are alternatives.
    fn allow(&mut self, more: Condition) {
        for condition in &mut self.conditions {
            match (condition, &more) {
                (Condition::Trigger(list), Condition::Trigger(more)) => return list.extend(more),
                (Condition::Queue(list), Condition::Queue(more))
                | (Condition::Cluster(list), Condition::Cluster(more)) => return list.extend_from_slice(more),
                _ => {}
            }
        }
        self.conditions.extend(Some(more).filter(|more| *more != Condition::Trigger(Vec::new())));
    }
}
