//! Work that happens with time. Each loop's body is a method that tests call with a clock of their own.

mod agents;
pub mod folder;
mod leases;
mod messages;
mod relay;
mod removals;
mod scheduler;
mod upkeep;
