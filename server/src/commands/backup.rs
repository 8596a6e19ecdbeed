//! `runboard backup`: a copy that opens as a data folder, made while servers run.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use model::text::byte_size;

use super::storage::{DATABASE_FILE, Storage};

#[derive(clap::Args)]
pub struct Backup {
    /// The folder to make. It may exist, but must have no database in it
    #[arg(long, env = "RUNBOARD_OUT", value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    storage: Storage,
}

impl Backup {
    pub fn run(self) -> super::Exit {
        super::block_on(async {
            let (out, file) = (&self.out, self.out.join(DATABASE_FILE));
            self.storage.check_exists()?;
            let is_free = ["", "-wal"].iter().all(|ending| !out.join(format!("{DATABASE_FILE}{ending}")).exists());
            ensure!(is_free, "{} has a database in it already. Name another folder.", out.display());
            runner::make_private_folder(out).with_context(|| format!("could not make {}", out.display()))?;
            // It gets its name only once it is whole, and on disk.
            let partial = tempfile::Builder::new().prefix("partial-").tempfile_in(out)?;
            store::backup::copy(&self.storage.location()?, partial.path()).await.context("no backup was made")?;
            partial.as_file().sync_all()?;
            let bytes = partial.persist_noclobber(&file)?.metadata()?.len();
            File::open(out)?.sync_all()?;
            println!("Wrote {} ({}).", file.display(), byte_size(bytes as i64));
            Ok(())
        })
    }
}
