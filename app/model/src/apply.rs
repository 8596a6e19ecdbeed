//! Job files that are sent to a server, and what they change.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct JobSet {
    /// A job that was last applied under this name, and is not in `files`, is retired.
    pub name: String,
    /// The text of each job's file, by the job's name.
    pub files: std::collections::BTreeMap<String, String>,
    /// Only say what would change.
    #[serde(default)]
    pub preview: bool,
}

words! {
    Effect as "effect" {
        Add = "add",
        Change = "change",
        /// Its schedule stops, and its history stays.
        Retire = "retire",
        Restore = "restore",
        /// The job was deleted, and its file is as it was then.
        Ignore = "ignore",
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JobChange {
    pub job: String,
    pub effect: Effect,
    /// The text of its file until now.
    pub before: Option<String>,
    /// The folder or set that defined it until now, if that is another.
    pub taken_from: Option<String>,
}
