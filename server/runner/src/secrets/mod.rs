//! A job's secrets. They are read where its steps run, and masked before anything is reported.

mod mask;

use std::collections::BTreeMap;

pub use mask::Mask;
pub(crate) use mask::MaskedStream;
use model::definition::{JobDefinition, SecretSource};

const MAX_BYTES: u64 = 64 << 10;

pub fn read(job: &JobDefinition, name: &str) -> Result<String, String> {
    let value = match job.secrets.get(name) {
        Some(SecretSource::Env(variable)) => {
            std::env::var(variable).map_err(|_| format!("the variable {variable} is not set"))
        }
        Some(SecretSource::File(file)) => {
            let path = job.directory.join(file);
            let text = match path.metadata() {
                Ok(metadata) if metadata.len() > MAX_BYTES => Err(std::io::Error::other("it is larger than 64 KiB")),
                _ => std::fs::read_to_string(&path),
            };
            // Editors end a file with a newline, and some begin it with a mark.
            let bare = |text: String| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned();
            text.map(bare).map_err(|error| format!("{}: {error}", path.display()))
        }
        None => Err("the job does not name it".into()),
    };
    let value = value.and_then(|value| if value.is_empty() { Err("it is empty".into()) } else { Ok(value) });
    value.map_err(|why| format!("The secret {name} is missing: {why}."))
}

/// As they were when a run began. One that is missing fails only the steps that use it.
#[derive(Debug, Default)]
pub(crate) struct Secrets {
    pub values: BTreeMap<String, Result<String, String>>,
    pub mask: Mask,
}

impl Secrets {
    pub fn of(job: &JobDefinition) -> Self {
        let values: BTreeMap<_, _> = job.secrets.keys().map(|name| (name.clone(), read(job, name))).collect();
        Self { mask: Mask::new(values.values().flatten().map(String::as_str)), values }
    }
}
