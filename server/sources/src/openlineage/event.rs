//! The parts of an OpenLineage event that Runboard reads. All else is passed over, and so is never stored.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an OpenLineage event, which is a JSON object")]
pub(super) struct Event<'a> {
    pub event_type: Option<String>,
    pub event_time: Option<String>,
    #[serde(borrow)]
    pub run: Option<Run<'a>>,
    pub job: Option<Job>,
    pub dataset: Option<serde::de::IgnoredAny>,
    pub inputs: Option<Vec<Dataset>>,
    pub outputs: Option<Vec<Dataset>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Run<'a> {
    pub run_id: String,
    #[serde(borrow)]
    pub facets: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RunFacets {
    /// Early Airflow integrations used the other name.
    pub parent: Facet<Parent>,
    pub parent_run: Facet<Parent>,
    pub nominal_time: Facet<NominalTime>,
    pub error_message: Facet<ErrorMessage>,
    pub airflow: Facet<Airflow>,
    pub airflow_dag_run: Facet<Airflow>,
    pub airflow_state: Facet<AirflowState>,
}

/// One that is not as its schema says counts as missing: the rest of the event is still worth having.
pub(super) struct Facet<T>(pub Option<T>);

impl<T> Default for Facet<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Facet<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(serde_json::from_str(<&RawValue>::deserialize(deserializer)?.get()).ok()))
    }
}

#[derive(Deserialize)]
pub(super) struct Parent {
    pub run: ParentRun,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ParentRun {
    pub run_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct NominalTime {
    pub nominal_start_time: String,
    pub nominal_end_time: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ErrorMessage {
    pub message: String,
    pub stack_trace: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Airflow {
    pub dag: AirflowIds,
    pub dag_run: AirflowIds,
    pub task: Option<AirflowIds>,
    pub task_instance: Option<AirflowIds>,
}

/// Each of Airflow's objects has those that are its own.
#[derive(Deserialize)]
pub(super) struct AirflowIds {
    pub dag_id: Option<String>,
    pub run_id: Option<String>,
    pub task_id: Option<String>,
    pub try_number: Option<i64>,
    pub map_index: Option<i64>,
    pub region_id: Option<String>,
    pub region_index: Option<i64>,
    pub r#loop: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AirflowState {
    pub tasks_state: std::collections::BTreeMap<String, Option<String>>,
}

#[derive(Deserialize)]
pub(super) struct Job {
    pub namespace: String,
    pub name: String,
    #[serde(default)]
    pub facets: Facet<JobFacets>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct JobFacets {
    pub job_type: JobType,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct JobType {
    pub processing_type: String,
    pub integration: String,
    pub job_type: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Dataset {
    pub namespace: String,
    pub name: String,
    #[serde(default)]
    pub input_facets: Facet<Measured>,
    #[serde(default)]
    pub output_facets: Facet<Measured>,
}

#[derive(Deserialize)]
pub(super) struct Measured {
    #[serde(rename = "outputStatistics", alias = "inputStatistics")]
    pub statistics: Statistics,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Statistics {
    pub row_count: Option<i64>,
    pub size: Option<i64>,
}
