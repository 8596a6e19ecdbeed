//! Runboard's pages. They are rendered on the server, and work as plain links and forms. Only the islands, which
//! hold state of their own, are compiled to WASM.

// `cargo install` reads no `.cargo/config.toml`, and without its flag the types of views nest deeply.
#![recursion_limit = "512"]

pub mod icon;
pub mod islands;

#[cfg(feature = "ssr")]
mod components;
#[cfg(feature = "ssr")]
mod dialogs;
#[cfg(feature = "ssr")]
pub mod links;
#[cfg(feature = "ssr")]
pub mod pages;
#[cfg(feature = "ssr")]
pub mod rights;
#[cfg(feature = "ssr")]
mod viewer;

#[cfg(feature = "ssr")]
pub use viewer::{Notice, Panel, Site, Viewer};
