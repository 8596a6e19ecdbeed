//! Outside systems, a module for each: their events become updates, and actions become calls. Nothing here knows the store.

mod connection;
mod text;

pub mod airflow;
pub mod alerts;
pub mod celery;
pub mod http;
pub mod import;
pub mod oidc;
pub mod openlineage;
pub mod pings;
pub mod sqs;
pub mod webhook;

pub use connection::{Connection, Restart, Sink};
pub use text::{is_secret_variable, without_credentials};
