//! What a source's module says about itself, for the engine and the pages that do not know it.

use std::sync::OnceLock;

use crate::Result;

/// Who runs a job. A job is keyed by source, namespace and name, so no reporter can write into an own job.
pub type Source = &'static Nature;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Nature {
    /// In the API and in the database.
    pub word: &'static str,
    pub label: &'static str,
    pub is_import: bool,
    /// Its events say when things happened, so their arrival says nothing.
    pub gives_times: bool,
    /// Runboard connects to it for its runs, and shows each connection's workers as a cluster.
    pub has_workers: bool,
    /// A run that another started is a part of that one, and not a whole run.
    pub has_parts: bool,
    pub ids: IdsAreUnique,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum IdsAreUnique {
    InJob,
    InNamespace,
    Everywhere,
}

impl Nature {
    pub const fn new(word: &'static str, label: &'static str) -> Self {
        let ids = IdsAreUnique::InJob;
        Self { word, label, is_import: false, gives_times: true, has_workers: false, has_parts: false, ids }
    }

    pub fn in_words(&self, namespace: &str) -> String {
        let is_telling = !["", "default", self.word].contains(&namespace);
        if is_telling { format!("{} · {namespace}", self.label) } else { self.label.into() }
    }
}

pub const OWN: Source = &Nature::new("own", "Runboard");
pub const REPORT: Source = &Nature { gives_times: false, ..Nature::new("report", "Reported") };

static KNOWN: OnceLock<Vec<Source>> = OnceLock::new();

/// Tells [`named`] of the sources, which are in a crate that the store does not know.
pub fn introduce(sources: impl Iterator<Item = Source>) {
    KNOWN.get_or_init(|| sources.collect());
}

pub fn named(word: &str) -> Result<Source> {
    let found = [OWN].iter().chain(KNOWN.get().into_iter().flatten()).copied().find(|source| source.word == word);
    found.ok_or_else(|| crate::Error::Storage(format!("unknown source {word}")))
}

/// A card on the Sources page.
#[derive(Debug)]
pub struct Guide {
    /// Its `kind` in the API.
    pub word: &'static str,
    pub title: &'static str,
    pub about: &'static str,
    /// How to connect it. In the lines to paste, `{origin}` and `{ping_key}` are filled in.
    pub steps: &'static [(&'static str, &'static str)],
}
