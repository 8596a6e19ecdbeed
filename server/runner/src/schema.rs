//! JSON Schemas for inputs and outputs. A `$ref` reaches only into the schema itself.

use std::path::Path;

use jsonschema::Validator;
use model::Outcome;
use model::definition::JobDefinition;
use model::plan::Schema;
use model::snapshot::Json;
use model::text::shorten;
use serde_json::Value;

use crate::failure::Failure;

const FAULTS_SHOWN: usize = 5;

fn compile(schema: &Schema, directory: &Path) -> Result<Validator, String> {
    let value = match schema {
        Schema::Inline(value) => value.clone(),
        Schema::File(file) => {
            let text = std::fs::read_to_string(directory.join(file))
                .map_err(|error| format!("{}: {error}", file.display()))?;
            serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .map_err(|error| format!("{} is not JSON: {error}", file.display()))?
        }
    };
    jsonschema::validator_for(&value).map_err(|error| format!("it is not a valid JSON Schema: {error}"))
}

/// A job that was sent as text has no folder here, so only its agent has its files.
fn is_elsewhere(schema: &Schema, directory: &Path) -> bool {
    matches!(schema, Schema::File(_)) && directory.as_os_str().is_empty()
}

/// Says what is wrong with a schema, before any run needs it.
pub fn check(schema: &Schema, directory: &Path) -> Result<(), String> {
    if is_elsewhere(schema, directory) { Ok(()) } else { compile(schema, directory).map(drop) }
}

/// `side` is `Outcome::Input` or `Outcome::Output`.
pub(crate) async fn enforce(schema: &Schema, directory: &Path, json: String, side: Outcome) -> Result<(), Failure> {
    let (schema, directory) = (schema.clone(), directory.to_owned());
    let faults = crate::sized_work(json.len(), move || {
        let validator =
            compile(&schema, &directory).map_err(|why| format!("The {side}'s schema cannot be used: {why}"))?;
        let data: Value =
            serde_json::from_str(&json).map_err(|error| format!("The {side} cannot be checked: {error}"))?;
        // Without the values, which may be large or private. The snapshot has them.
        let fault = |fault: jsonschema::ValidationError| {
            let place = Some(fault.instance_path().to_string()).filter(|place| !place.is_empty());
            shorten(&fault.masked_with(place.unwrap_or("it".into())).to_string(), 500).into_owned()
        };
        let faults: Vec<String> = validator.iter_errors(&data).take(FAULTS_SHOWN).map(fault).collect();
        if faults.is_empty() {
            Ok(())
        } else {
            Err(format!("The {side} does not match its schema: {}.", faults.join("; ")))
        }
    });
    faults.await.map_err(|why| Failure::new(side, why))
}

/// What a run would be failed for. A schema that only the run's agent can read says nothing here.
pub async fn check_input(job: &JobDefinition, input: Option<&Json>) -> Result<(), String> {
    let Some(schema) = job.input_schema.as_ref().filter(|schema| !is_elsewhere(schema, &job.directory)) else {
        return Ok(());
    };
    enforce_input(schema, &job.directory, input).await.map_err(|failure| failure.message)
}

pub(crate) async fn enforce_input(schema: &Schema, directory: &Path, input: Option<&Json>) -> Result<(), Failure> {
    // Templates, too, read no input as an empty object.
    enforce(schema, directory, input.map_or("{}", |input| input.get()).to_owned(), Outcome::Input).await
}
