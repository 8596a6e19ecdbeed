//! Use cases, a file for each subject.

pub mod actions;
mod debug;
mod definitions;
mod history;
mod holds;
mod jobs;
mod logs;
mod queues;
mod reports;
mod search;
mod snapshots;
mod timings;
pub mod triggers;
mod views;
pub mod webhooks;
