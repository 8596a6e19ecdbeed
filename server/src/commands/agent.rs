//! `runboard agent`: runs a cluster's work for a server elsewhere.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use model::Error;
use model::agent::AgentName;
use runner::remote::Remote;
use runner::{Setting, Shutdown};

use super::StopSignals;
use super::client::{DEFAULT_URL, server_url};
use super::data_folder::DataFolder;

#[derive(clap::Args)]
pub struct Agent {
    /// The cluster whose jobs it runs
    #[arg(long, env = "RUNBOARD_CLUSTER", value_name = "NAME")]
    cluster: String,
    /// The server. Of several that share a database, name any number, with commas between
    #[arg(long, env = "RUNBOARD_URL", default_value = DEFAULT_URL, value_delimiter = ',', value_parser = server_url)]
    url: Vec<String>,
    /// A token for this cluster, or an admin's. Prefer the variable: other users of the machine can see arguments
    #[arg(long, env = "RUNBOARD_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// The most runs that it executes at once
    #[arg(long, env = "RUNBOARD_SLOTS", value_name = "N", default_value = "16", value_parser = super::slots)]
    slots: usize,
    /// Folder for its name, its spool and the files of running steps [default: the first free one of ./runboard-agent/CLUSTER-N]
    #[arg(long, env = "RUNBOARD_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where steps run if this machine lacks their job's own folder
    #[arg(long, env = "RUNBOARD_JOBS", value_name = "DIR", default_value = ".")]
    jobs: PathBuf,
    #[command(flatten)]
    logging: super::logging::Logging,
}

impl Agent {
    pub fn run(self) -> super::Exit {
        self.logging.start();
        let cluster = self.cluster.trim().to_owned();
        model::report::check_name("--cluster", &cluster)?;
        ensure!(self.slots > 0, "an agent needs at least one slot");
        ensure!(self.jobs.is_dir(), "there is no folder {}", self.jobs.display());
        let no_token = || {
            format!(
                "RUNBOARD_TOKEN is not set. Make one on the server with `runboard token create NAME --cluster {cluster}`"
            )
        };
        let token = self.token.with_context(no_token)?.trim().to_owned();
        let (data, folder) = match self.data {
            Some(data) => DataFolder::claim(&data).map(|folder| (data, folder))?,
            None => first_free_folder(&cluster)?,
        };
        let name = AgentName { cluster, name: folder.agent_name.clone() };
        super::block_on(async {
            let (mut signals, remote) =
                (StopSignals::listen()?, Remote::new(&self.url, token, &name, data.join("spool"))?);
            if let Err(refusal @ Error::Forbidden(_)) = remote.greet().await {
                bail!(refusal);
            }
            println!("The agent {name} works for {}.", self.url.join(" and "));
            let (setting, shutdown) = (
                Setting { name, slots: self.slots, work_dir: data.join("work"), jobs_dir: self.jobs },
                Shutdown::default(),
            );
            let work = runner::Agent::new(setting, Arc::new(remote))?.work(shutdown.clone());
            let obey = async {
                signals.next().await;
                tracing::info!("Draining: runs in progress may finish. A second signal ends them.");
                shutdown.drain();
                signals.next().await;
                tracing::info!("Ending the runs in progress. A third signal exits at once.");
                shutdown.halt();
                signals.next().await;
            };
            tokio::select! {
                () = work => Ok(()),
                () = obey => bail!("stopped without waiting for runs to end"),
            }
        })
    }
}

/// So that several agents can be started in one place, and each finds its spool again.
fn first_free_folder(cluster: &str) -> anyhow::Result<(PathBuf, DataFolder)> {
    let plain: String = form_urlencoded::byte_serialize(cluster.as_bytes()).take(100).collect();
    let claim = |number: usize| {
        let data = PathBuf::from("runboard-agent").join(format!("{plain}-{number}"));
        DataFolder::claim(&data).map(|folder| (data, folder))
    };
    (1..=1000).map(claim).find(Result::is_ok).unwrap_or_else(|| claim(1))
}
