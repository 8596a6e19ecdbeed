//! The stages that Runboard knows by name. Any other text is a stage too.

words! {
    /// What a step's work is for.
    Class as "classification" {
        Input = "input",
        Metadata = "metadata",
        System = "system",
        User = "user",
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Stage {
    pub name: &'static str,
    pub class: Class,
    pub description: &'static str,
}

const fn stage(class: Class, name: &'static str, description: &'static str) -> Stage {
    Stage { name, class, description }
}

pub const KNOWN: [Stage; 28] = [
    stage(Class::Input, "file discovery", "Lists the new files in a store"),
    stage(Class::Input, "data ingestion", "Reads from the source"),
    stage(Class::Input, "parse data", "Turns what was read into records"),
    stage(Class::User, "write to storage", "Saves output as objects"),
    stage(Class::User, crate::plan::WRITE_STAGE, "Loads the destination"),
    stage(Class::User, "aggregation", "Keeps the indexes behind aggregated output"),
    stage(Class::User, "build indices", "Makes the index files of materialized views"),
    stage(Class::User, "compact indices", "Merges index files"),
    stage(Class::User, "dedup index", "Keeps the index that spots repeated records"),
    stage(Class::Metadata, "table state maintenance", "Tracks which files make up a table"),
    stage(Class::Metadata, "collect statistics", "Gathers figures on the data"),
    stage(Class::Metadata, "compact statistics", "Merges gathered figures"),
    stage(Class::Metadata, "partition metadata", "Tracks partitions"),
    stage(Class::Metadata, "count distinct metadata", "Counts the distinct values of a field"),
    stage(Class::Metadata, "event type metadata", "Indexes the data by kind of event"),
    stage(Class::Metadata, "upsert metadata", "Tracks where each key lives"),
    stage(Class::Metadata, "monitoring metadata", "Checks that metadata was saved"),
    stage(Class::System, "ingestion state maintenance", "Keeps the books on what was ingested"),
    stage(Class::System, "cleanup", "Removes temporary files"),
    stage(Class::System, "retention", "Removes expired data"),
    stage(Class::System, "partition maintenance", "Adds and drops partitions"),
    stage(Class::System, "partition management", "Adds and drops partitions"),
    stage(Class::System, "coordinate compaction", "Picks the files to merge"),
    stage(Class::System, "compaction", "Merges small files"),
    stage(Class::System, "upsert compaction", "Drops superseded rows"),
    stage(Class::System, "compaction state maintenance", "Keeps the books on what was merged"),
    stage(Class::System, "maintenance", "Does general upkeep"),
    stage(Class::System, "internal task", "Handles outside connections"),
];

impl Stage {
    /// In any letter case.
    pub fn named(name: &str) -> Option<Self> {
        KNOWN.into_iter().find(|stage| stage.name.eq_ignore_ascii_case(name.trim()))
    }
}
