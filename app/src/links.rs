//! Addresses. A page's whole state is in its query, so a link is the current address with a few changes.

use std::fmt::{self, Display};
use std::str::FromStr;

use leptos::prelude::*;
use model::{Error, Result, RunId};

pub const JOBS: &str = "/jobs";
pub const HISTORY: &str = "/history";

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
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        if [JOBS, HISTORY].contains(&path) { Self::parse(path, query) } else { Self::to(JOBS) }
    }

    pub fn run(id: RunId) -> Self {
        Self::to(HISTORY).with("run", id)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.pairs.iter().map(|(key, _)| key.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|(found, _)| found == key).map(|(_, value)| value.as_str())
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Option<T>> {
        self.get(key).map(|value| parse(key, value)).transpose()
    }

    /// Values given as `key=a&key=b` or `key=a,b`.
    pub fn list<T: FromStr<Err: Display>>(&self, key: &str) -> Result<Vec<T>> {
        let values = self.pairs.iter().filter(|(found, _)| found == key).flat_map(|(_, values)| values.split(','));
        values.map(|value| parse(key, value)).collect()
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

    /// Opens another run in the same list, forgetting what was particular to the last.
    pub fn selecting(self, run: RunId) -> Self {
        self.without(&["step", "line", "data"]).with("run", run)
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
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.pairs).finish();
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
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
        for address in ["//other.test/jobs", "https://other.test", "/\\other.test", "javascript:alert(1)", ""] {
            assert_eq!(Link::local(address).to_string(), "/jobs");
        }
        assert_eq!(Link::local("/history?job=a%26b&q=\r\n").to_string(), "/history?job=a%26b&q=%0D%0A");
    }
}
