//! Work that happens with time. Each loop's body is a method that tests call with a clock of their own.

mod agents;
mod expectations;
pub mod folder;
mod leases;
mod messages;
mod relay;
mod removals;
mod scheduler;
mod sources;
mod upkeep;
