//! Addresses. A page's whole state is in its query, so a link is the current address with a few changes.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::OnceLock;

use leptos::prelude::*;
use model::incident::{Incident, IncidentKind};
use model::job::Job;
use model::{Error, JobId, Result, RunId};

pub const JOBS: &str = "/jobs";
pub const HISTORY: &str = "/history";
pub const MONITOR: &str = "/monitor";
pub const INCIDENTS: &str = "/incidents";
pub const BULK: &str = "/bulk";
pub const ALERTS: &str = "/alerts";
pub const SETTINGS: &str = "/settings";
pub const AUDIT_EXPORT: &str = "/settings/audit";
pub const CLUSTERS: &str = "/clusters";
pub const SOURCES: &str = "/sources";
pub const UPLOAD: &str = "/sources/upload";
pub const QUERY: &str = "/query";
pub const QUERY_EXPORT: &str = "/query/export";
pub const EXPORT: &str = "/history/export";

/// The keys of the snapshot viewer, and those that mean something for one run only.
pub(crate) const DATA_KEYS: [&str; 6] = ["data", "as", "find", "part", "row", "value"];
const RUN_KEYS: [&str; 5] = ["step", "line", "flip", "within", "skip"];

static BASE: OnceLock<String> = OnceLock::new();

/// Puts every address under a path, such as `/ops/jobs`. A process serves one site.
pub fn serve_under(base: &str) {
    BASE.get_or_init(|| base.trim_end_matches('/').to_owned());
}

pub fn base() -> &'static str {
    BASE.get().map_or("", String::as_str)
}

/// A path as a browser must ask for it.
pub fn served(path: &str) -> String {
    format!("{}{path}", base())
}

/// The reverse, if it lies under the base.
pub fn unserved(address: &str) -> Option<&str> {
    address.strip_prefix(base()).filter(|rest| rest.is_empty() || rest.starts_with(['/', '?']))
}

/// `secret` is a check's UUID, or the ping key.
pub fn ping(origin: &str, secret: &str) -> String {
    format!("{origin}/ping/{secret}")
}

pub fn webhook(origin: &str, secret: &str) -> String {
    format!("{origin}/hooks/{secret}")
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    path: String,
    pairs: Vec<(String, String)>,
}

impl Link {
    pub fn to(path: &str) -> Self {
        Self::parse(path, "")
    }

    /// Empty values, as blank form fields send them, are left out.
    pub fn parse(path: &str, query: &str) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes()).into_owned().filter(|(_, value)| !value.is_empty());
        Self { path: path.to_owned(), pairs: pairs.collect() }
    }

    /// An address on this server, as a form sent it. Anything else gives the Jobs page, so it cannot lead off-site.
    pub fn local(address: &str) -> Self {
        let address = unserved(address).unwrap_or(address);
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let is_one = path
            .rsplit_once('/')
            .is_some_and(|(list, id)| [JOBS, INCIDENTS].contains(&list) && id.parse::<u64>().is_ok());
        if is_one
            || [JOBS, HISTORY, MONITOR, INCIDENTS, BULK, ALERTS, SETTINGS, CLUSTERS, SOURCES, QUERY].contains(&path)
        {
            Self::parse(path, query)
        } else {
            Self::to(JOBS)
        }
    }

    pub fn run(id: RunId) -> Self {
        Self::to(HISTORY).with("run", id)
    }

    pub fn queue(name: &str) -> Self {
        Self::to(MONITOR).with("tab", "queues").with("queue", name)
    }

    pub fn cluster(name: &str) -> Self {
        Self::to(CLUSTERS).with("cluster", name)
    }

    pub fn job(id: JobId) -> Self {
        Self::to(&format!("{JOBS}/{id}"))
    }

    pub fn incident(id: i64) -> Self {
        Self::to(&format!("{INCIDENTS}/{id}"))
    }

    pub fn runs_of(incident: &Incident) -> Self {
        let link = Self::to(HISTORY).with("incident", incident.id).with("range", "all");
        match incident.kind {
            IncidentKind::Failure | IncidentKind::Missed => link.with("status", "failed"),
            IncidentKind::Volume => link.with("status", "finished").with("gaps", true),
            _ => link,
        }
    }

    /// The id is needed only where another job may have the same name.
    pub fn history_of(job: &Job, with_id: bool) -> Self {
        let link = Self::to(HISTORY).with("job", &job.name);
        if with_id { link.with("job_id", job.id) } else { link }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn query(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.pairs).finish()
    }

    pub fn pairs(&self) -> &[(String, String)] {
        &self.pairs
    }

    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        self.pairs.iter().filter(move |(found, _)| found == key).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        self.get(key).map(|value| parse(key, value)).transpose()
    }

    /// Values given as `key=a&key=b` or `key=a,b`.
    pub fn list<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Vec<T>> {
        self.all(key).flat_map(|values| values.split(',')).map(|value| parse(key, value)).collect()
    }

    pub fn with(self, key: &str, value: impl Display) -> Self {
        let mut link = self.without(&[key]);
        link.pairs.push((key.to_owned(), value.to_string()));
        link
    }

    pub fn without(mut self, keys: &[&str]) -> Self {
        self.pairs.retain(|(key, _)| !keys.contains(&key.as_str()));
        self
    }

    /// Adds the value to those of `key`, or takes it away if it is among them.
    pub fn toggling(mut self, key: &str, value: &str) -> Self {
        if self.pairs.extract_if(.., |pair| (pair.0.as_str(), pair.1.as_str()) == (key, value)).count() == 0 {
            self.pairs.push((key.to_owned(), value.to_owned()));
        }
        self
    }

    pub fn opening(self, dialog: &str, of: impl Display) -> Self {
        self.with("dialog", dialog).with("of", of)
    }

    pub fn without_dialog(self) -> Self {
        self.without(&["dialog", "of", "scope"])
    }

    pub fn without_run(self) -> Self {
        self.without_dialog().without(&RUN_KEYS).without(&DATA_KEYS).without(&["run"])
    }

    /// Opens another run in the same list, forgetting what was particular to the last.
    pub fn selecting(self, run: RunId) -> Self {
        self.without_run().with("run", run)
    }

    /// The query as fields, for a form that adds to it.
    pub(crate) fn hidden_fields(self) -> impl IntoView {
        self.pairs
            .into_iter()
            .map(|(name, value)| view! { <input type="hidden" name=name value=value /> })
            .collect_view()
    }
}

fn parse<T: FromStr<Err: Display>>(key: &str, value: &str) -> Result<T> {
    value.trim().parse().map_err(|error| Error::Invalid(format!("{key}: {error}")))
}

impl Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let query = self.query();
        write!(f, "{}{}{}{query}", base(), self.path, if query.is_empty() { "" } else { "?" })
    }
}

/// Text as one segment of a path.
pub(crate) fn segment(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_return_address_never_leads_off_site() {
        for address in [
            "//other.test/jobs",
            "/jobs/../..//other.test",
            "https://other.test",
            "/\\other.test",
            "javascript:alert(1)",
            "",
        ] {
            assert_eq!(Link::local(address).to_string(), "/jobs");
        }
        assert_eq!(Link::local("/history?job=a%26b&q=\r\n").to_string(), "/history?job=a%26b&q=%0D%0A");
    }
}
