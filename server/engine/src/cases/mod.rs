//! Use cases, a file for each subject.

pub mod actions;
mod cancel;
mod clusters;
mod debug;
mod definitions;
mod history;
mod holds;
mod jobs;
mod logs;
pub mod monitor;
mod queries;
mod queue_reports;
mod queues;
mod reports;
mod search;
mod snapshots;
mod timings;
pub mod triggers;
mod views;
pub mod webhooks;
