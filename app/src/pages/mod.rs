//! A page is a function from a viewer and an address to HTML: it loads all that it shows, and then renders at once.

pub mod clusters;
pub mod history;
pub mod incidents;
pub mod job;
pub mod jobs;
mod layout;
pub mod monitor;
pub mod problem;
pub mod query;
pub mod settings;
pub mod sign_in;
pub mod sources;
