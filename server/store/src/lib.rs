//! The database wrapper and all SQL, a file for each subject. Each query is written once, for both databases.

#[macro_use]
mod sql;

mod codes;
mod connect;
mod db;
mod plans;
mod sqlite;
mod wal;

pub mod alerts;
pub mod audit;
pub mod backup;
pub mod bulks;
pub mod clock;
pub mod clusters;
pub mod credentials;
pub mod definitions;
pub mod dispatch;
pub mod history;
pub mod ids;
pub mod incidents;
pub mod jobs;
pub mod logs;
pub mod monitor;
pub mod people;
pub mod planned;
pub mod query;
pub mod queues;
pub mod relay;
pub mod removal;
pub mod retention;
pub mod rollups;
pub mod runs;
pub mod snapshots;
pub mod sources;
pub mod space;
pub mod stats;
pub mod steps;
pub mod summaries;
pub mod tasks;
pub mod transfer;
pub mod usual;
pub mod views;
pub mod watched;

pub use connect::Location;
pub use db::{Conn, Db, Tx};
pub use sql::{Arg, Row, Sql};
