//! Outside systems, a module for each. Nothing here knows the store.

pub mod sqs;
