//! The database wrapper and all SQL, a file for each subject. Each query is written once, for both databases.

#[macro_use]
mod sql;

mod codes;
mod connect;
mod db;

pub mod credentials;
pub mod dispatch;
pub mod history;
pub mod ids;
pub mod jobs;
pub mod logs;
pub mod rollups;
pub mod runs;
pub mod snapshots;
pub mod steps;
pub mod summaries;

pub use connect::Location;
pub use db::{Conn, Db, Tx};
pub use sql::{Arg, Row, Sql};
