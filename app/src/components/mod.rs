//! Pieces that several pages use.

pub mod badge;
pub mod chart;
pub mod controls;
pub mod first_job;
