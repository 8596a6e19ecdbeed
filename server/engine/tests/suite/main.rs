//! The store and engine suite. Each test runs on SQLite and on PostgreSQL, with a clock of its own.

#[macro_use]
mod app;

mod access;
mod actions;
mod agents;
mod alerts;
mod apply;
mod bulks;
mod clusters;
mod history;
mod holds;
mod incidents;
mod logs;
mod losses;
mod monitor;
mod promises;
mod queries;
mod queues;
mod reports;
mod retention;
mod schedules;
mod schema;
mod search;
mod snapshots;
mod tasks;
mod volume;
mod watched;
mod windows;
