//! Logs: as they are captured and stored (chunks), and as they are read (pages of lines).

mod ansi;
mod chunk;
mod level;
mod page;

pub use ansi::{plain, spans};
pub use chunk::*;
pub use level::Level;
pub use page::*;
