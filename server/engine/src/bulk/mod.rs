//! One action on many runs: choosing the runs, and then giving each its turn.

mod choice;
mod outside;
mod turns;

pub(crate) use choice::{Choice, dropped_by};
pub(crate) use outside::call_outside;
pub(crate) use turns::Advance;
