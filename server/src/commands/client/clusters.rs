//! Commands about clusters.

use model::cluster::{Agent, Cluster, ClusterAction};
use model::text::{grouped, rough_duration};
use reqwest::Method;

use super::{Options, print};
use crate::api::Page;
use crate::commands::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List clusters and their agents
    Clusters(Options),
    /// Start, stop or drain a cluster
    Cluster {
        name: String,
        /// start; stop, which ends its runs in progress; or drain, which lets them finish
        action: ClusterAction,
        #[command(flatten)]
        options: Options,
    },
}

impl Command {
    pub fn run(self) -> Exit {
        match self {
            Self::Clusters(options) => {
                let api = options.open()?;
                api.show(&api.get::<Page<Cluster>>(&["clusters"], &[])?.items, |clusters, _| table(clusters))
            }
            Self::Cluster { name, action, options } => {
                let api = options.open()?;
                api.show(&api.call(Method::POST, &["clusters", &name, action.as_str()], &())?, |cluster, _| {
                    table(std::slice::from_ref(cluster))
                })
            }
        }
    }
}

fn table(clusters: &[Cluster]) -> String {
    let agent = |agent: &Agent| {
        let state =
            if agent.live || agent.state == model::agent::AgentState::Gone { agent.state.as_str() } else { "silent" };
        let note = format!(
            "{}, load {:.2}, heard {} ago",
            agent.version,
            agent.load,
            rough_duration(runner::now().since(agent.seen_at))
        );
        vec![
            format!("  {}", agent.name),
            state.into(),
            format!("{} of {}", agent.running, agent.slots),
            String::new(),
            note,
        ]
    };
    let rows = clusters.iter().flat_map(|cluster| {
        let note = cluster.halt.as_ref().map(|halt| format!("by {}", halt.by)).unwrap_or_default();
        let row = vec![
            cluster.name.clone(),
            cluster.state.to_string(),
            grouped(cluster.running),
            grouped(cluster.queued),
            note,
        ];
        [row].into_iter().chain(cluster.agents.iter().map(agent))
    });
    print::headed(&["CLUSTER", "STATE", "RUNNING", "QUEUED", "NOTE"], rows)
}
