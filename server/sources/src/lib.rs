//! Outside systems, a module for each: their events become updates, and actions become calls. Nothing here knows the store.

mod connection;
mod kind;
mod text;

pub mod airflow;
pub mod alerts;
pub mod celery;
pub mod http;
pub mod import;
pub mod oidc;
pub mod openlineage;
pub mod pings;
pub mod reports;
pub mod sqs;
pub mod webhook;

pub use connection::{Connection, Restart, Sink};
pub use kind::{Intake, Kind, Setting, Way};
pub use text::{is_secret_variable, without_credentials};

/// In the order of the Sources page.
pub const KINDS: &[Kind] = &[celery::KIND, openlineage::KIND, airflow::KIND, pings::KIND, reports::KIND, import::KIND];

pub fn kind(word: &str) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.guide.word == word)
}

/// Lets the model find each source by its word.
pub fn introduce() {
    model::source::introduce(KINDS.iter().flat_map(|kind| kind.jobs).copied());
}
