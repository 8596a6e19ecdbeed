//! The systems that a server connects to. Their addresses may hold passwords, so they are never stored.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use sources::Connection;
use sources::airflow::Airflow;
use sources::celery::Celery;

#[derive(clap::Args)]
pub struct Connections {
    /// A Celery broker to watch: redis://... or amqp://... Prefer the variable if it has a password
    #[arg(long, env = "RUNBOARD_CELERY", value_name = "[NAME=]URL", value_delimiter = ' ', hide_env_values = true)]
    celery: Vec<String>,
    /// Its Redis result backend, if that is not the broker's own database
    #[arg(
        long,
        env = "RUNBOARD_CELERY_RESULTS",
        value_name = "[NAME=]URL",
        value_delimiter = ' ',
        hide_env_values = true
    )]
    celery_results: Vec<String>,
    /// An Airflow 3 that sends OpenLineage events, for Restart, Cancel and logs: https://USER:PASSWORD@HOST
    #[arg(
        long,
        env = "RUNBOARD_AIRFLOW",
        value_name = "[NAMESPACE=]URL",
        value_delimiter = ' ',
        hide_env_values = true
    )]
    airflow: Vec<String>,
}

impl Connections {
    pub fn all(&self) -> Result<Vec<Arc<dyn Connection>>> {
        let given =
            |settings: &[String]| Vec::from_iter(settings.iter().filter(|setting| !setting.is_empty()).cloned());
        let mut all: Vec<Arc<dyn Connection>> = Vec::new();
        for celery in Celery::all(&given(&self.celery), &given(&self.celery_results)).context("--celery")? {
            all.push(Arc::new(celery));
        }
        for setting in given(&self.airflow) {
            all.push(Arc::new(Airflow::new(&setting).context("--airflow")?));
        }
        let mut names = HashSet::new();
        for (kind, name) in all.iter().map(|connection| (connection.kind(), connection.name())) {
            ensure!(names.insert((kind, name)), "two of --{kind} are named \"{name}\"; write each as NAME=URL");
        }
        Ok(all)
    }
}
