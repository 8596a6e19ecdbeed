//! Where a server keeps its data.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use model::agent::AgentName;
use model::definition::LOCAL_CLUSTER;
use store::{Db, Location};

#[derive(clap::Args)]
pub struct Storage {
    /// Folder for the SQLite database and the files of running steps
    #[arg(long, env = "RUNBOARD_DATA", value_name = "DIR", default_value = "runboard-data")]
    pub data: PathBuf,
    /// Use this database in place of SQLite in the data folder: postgres://... or sqlite://PATH
    #[arg(long, env = "RUNBOARD_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
}

/// The data folder, held for one server until this is dropped.
pub struct Claim {
    pub agent: AgentName,
    _lock: File,
}

impl Storage {
    fn location(&self) -> Result<Location> {
        match self.database_url.as_deref().filter(|url| !url.is_empty()) {
            Some(url) => Ok(Location::from_url(url)?),
            None => Ok(Location::Sqlite(self.data.join("runboard.db"))),
        }
    }

    pub async fn open(&self) -> Result<Db> {
        self.location()?.open().await.context("could not open the database")
    }

    /// For commands that work beside a server. In the wrong folder they must not make a second, empty database.
    pub async fn open_existing(&self) -> Result<Db> {
        if let Location::Sqlite(file) = self.location()? {
            ensure!(
                file.exists(),
                "there is no database at {}. Pass the same --data or --database-url as the server.",
                file.display()
            );
        }
        self.open().await
    }

    pub fn claim(&self) -> Result<Claim> {
        let unusable = || format!("could not use the data folder {}", self.data.display());
        // Logs and snapshots are for those who can sign in, not for every user of the machine.
        DirBuilder::new().recursive(true).mode(0o700).create(&self.data).with_context(unusable)?;
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(self.data.join("agent-name"))
            .with_context(unusable)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another Runboard is using {}. Stop it, or pass another --data.", self.data.display())
            }
            locked => locked.with_context(unusable)?,
        }
        let mut name = String::new();
        file.read_to_string(&mut name)?;
        if name.is_empty() {
            // Servers that share a database may also share a host name.
            name = format!("{}-{:06x}", super::host_name(), fastrand::u32(..1 << 24));
            file.write_all(name.as_bytes()).and_then(|()| file.sync_all()).with_context(unusable)?;
        }
        Ok(Claim { agent: AgentName { cluster: LOCAL_CLUSTER.into(), name: name.trim().to_owned() }, _lock: file })
    }
}
