//! Work that happens with time. Each loop's body is a method that tests call with a clock of their own.

pub mod folder;
mod leases;
mod messages;
mod removals;
mod scheduler;
mod upkeep;
