//! Work that happens with time. Each loop's body is a method that tests call with a clock of their own.

mod agents;
mod bulks;
mod conditions;
mod expectations;
pub mod folder;
mod learning;
mod leases;
mod messages;
pub mod outbox;
mod relay;
mod removals;
pub mod retention;
mod scheduler;
mod sources;
mod upkeep;
