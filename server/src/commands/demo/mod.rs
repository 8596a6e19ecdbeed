//! `runboard demo`: a server whose job folder holds the examples.

mod history;

use std::fs;

use anyhow::ensure;
use engine::job_file::JobFile;
use model::areas::Jobs;
use model::run::Trigger;

use super::serve::{Options, Server};

macro_rules! examples {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../../../../examples/", $name)))),+]
    };
}

const EXAMPLES: [(&str, &str); 12] = examples![
    "clickstream.toml",
    "regions-report.toml",
    "invoice-export.toml",
    "orders-load.toml",
    "orders.py",
    "partner-sync.toml",
    "rotate-password.toml",
    "search-reindex.toml",
    "warehouse-customers.toml",
    "warehouse-payments.toml",
    "warehouse-stock.toml",
    "warehouse.sh"
];

const SHOPS: usize = 12;

#[derive(clap::Args)]
#[command(mut_arg("data", |data| data.default_value("runboard-demo")))]
pub struct Demo {
    #[command(flatten)]
    options: Options,
}

impl Demo {
    pub fn run(self) -> super::Exit {
        super::block_on(async {
            let folder = self.options.storage.data.join("demo-jobs");
            let mut server = Server::open(self.options).await?;
            let engine = server.engine.clone();
            let session = engine.local_session("demo");
            let is_new = session.jobs().await?.is_empty();
            ensure!(
                is_new || folder.exists(),
                "that database has jobs of its own, and the demo would mix generated runs in. Pass another --data."
            );

            fs::create_dir_all(&folder)?;
            // A file that is there may have been edited, to see what happens.
            for (name, text) in EXAMPLES.into_iter().filter(|(name, _)| is_new && !folder.join(name).exists()) {
                fs::write(folder.join(name), text)?;
            }
            server.load_jobs(&folder).await?;
            for profile in history::PROFILES.iter().filter(|_| is_new) {
                let Ok(definition) = JobFile::read(&folder.join(profile.job).with_extension("toml")).definition else {
                    continue;
                };
                let (runs, window_ms) = profile.month_before(engine.now(), &definition);
                engine.store_generated(profile.job, runs, window_ms).await?;
                if window_ms.is_none() {
                    session.trigger(profile.job, Trigger::Manual).await?;
                }
            }
            let loads = EXAMPLES.iter().filter_map(|(name, _)| {
                name.strip_suffix(".toml").filter(|job| is_new && job.starts_with("warehouse"))
            });
            for (job, shop) in loads.flat_map(|job| (1..=SHOPS).map(move |shop| (job, shop))) {
                let input = model::snapshot::typed_json(&format!(r#"{{"shop": {shop}}}"#))?;
                session.trigger(job, engine::Request { input, ..Trigger::Api.into() }).await?;
            }
            server.run(true).await
        })
    }
}
