//! Use cases, a file for each subject.

pub mod actions;
mod cancel;
mod clusters;
mod debug;
mod definitions;
mod history;
mod holds;
pub mod imports;
mod jobs;
mod logs;
pub mod monitor;
mod outside;
pub mod outside_logs;
pub mod pings;
mod queries;
mod queue_reports;
mod queues;
pub mod reports;
mod search;
mod snapshots;
pub mod sources;
mod timings;
pub mod triggers;
mod views;
mod watch;
pub mod webhooks;
