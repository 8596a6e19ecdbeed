//! Use cases, a file for each subject.

pub mod actions;
mod agents;
pub mod definitions;
mod history;
mod jobs;
mod logs;
mod reports;
mod snapshots;
