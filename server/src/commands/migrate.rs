//! `runboard migrate`: moves a SQLite install to PostgreSQL.

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressStyle};
use model::text::counted;
use store::Location;
use store::transfer::Transfer;

use super::storage::Storage;

#[derive(clap::Args)]
pub struct Migrate {
    /// An empty database: postgres://...
    #[arg(long, env = "RUNBOARD_TO", value_name = "URL", hide_env_values = true)]
    to: String,
    #[command(flatten)]
    storage: Storage,
}

impl Migrate {
    pub fn run(self) -> super::Exit {
        super::block_on(async {
            let (Location::Sqlite(file), to @ Location::Postgres(_)) =
                (self.storage.location()?, Location::from_url(&self.to)?)
            else {
                bail!(
                    "this moves a SQLite database to PostgreSQL: --to is a postgres:// URL, and --database-url, if set, is not"
                );
            };
            self.storage.check_exists()?;
            let _only_user = self.storage.claim()?;
            // Brings it to the schema that the target will have.
            self.storage.open().await?.close().await;
            let (transfer, target) = (Transfer::of(&file)?, to.open().await.context("could not open the target")?);
            let style =
                ProgressStyle::with_template("{wide_bar} {human_pos} of {human_len} rows, {eta} left  {msg:14}")?;
            let bar = ProgressBar::new(transfer.rows()).with_style(style);
            let advance = |table: &str, rows| {
                bar.set_message(table.to_owned());
                bar.inc(rows);
            };
            let copied = transfer.copy_to(&target, advance).await;
            bar.finish_and_clear();
            copied.context("nothing was moved")?;
            println!(
                "Copied {}. {} keeps its data; remove it when you no longer want it.",
                counted(transfer.rows() as i64, "row"),
                file.display()
            );
            println!("Start the server as before, with --database-url and that URL.");
            Ok(())
        })
    }
}
