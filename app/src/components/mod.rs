//! Pieces that several pages use.

pub mod badge;
pub mod bulk;
pub mod chart;
pub mod controls;
pub mod dialog;
pub mod diff;
pub mod filters;
pub mod first_job;
pub mod job_actions;
pub mod saved;
pub mod task_panel;
