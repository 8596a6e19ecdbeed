//! Where a server keeps its data.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use model::agent::AgentName;
use model::definition::LOCAL_CLUSTER;
use store::{Db, Location};

use super::data_folder::{DataFolder, lock};

pub const DATABASE_FILE: &str = "runboard.db";

#[derive(clap::Args)]
pub struct Storage {
    /// A TOML file whose keys are the flags of `serve`. Flags and variables go over it
    #[arg(long, env = "RUNBOARD_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// Folder for the SQLite database and the files of running steps
    #[arg(long, env = "RUNBOARD_DATA", value_name = "DIR", default_value = "runboard-data")]
    pub data: PathBuf,
    /// Use this database in place of SQLite in the data folder: postgres://... or sqlite://PATH
    #[arg(long, env = "RUNBOARD_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
}

/// The data folder and a SQLite database, held for one server until this is dropped.
pub struct Claim {
    pub agent: AgentName,
    /// The file whose lock stands for the database's. It also holds the space that is kept in reserve.
    pub reserve: Option<PathBuf>,
    _locks: (DataFolder, Option<File>),
}

impl Storage {
    pub fn location(&self) -> Result<Location> {
        match self.database_url.as_deref().filter(|url| !url.is_empty()) {
            Some(url) => Ok(Location::from_url(url)?),
            None => Ok(Location::Sqlite(self.data.join(DATABASE_FILE))),
        }
    }

    pub async fn open(&self) -> Result<Db> {
        self.location()?.open().await.context("could not open the database")
    }

    /// For commands that work beside a server. In the wrong folder they must not make a second, empty database.
    pub async fn open_existing(&self) -> Result<Db> {
        self.check_exists()?;
        self.open().await
    }

    pub fn check_exists(&self) -> Result<()> {
        if let Location::Sqlite(file) = self.location()? {
            ensure!(
                file.exists(),
                "there is no database at {}. Pass the same --data or --database-url as the server.",
                file.display()
            );
        }
        Ok(())
    }

    pub fn claim(&self) -> Result<Claim> {
        let folder = DataFolder::claim(&self.data)?;
        let agent = AgentName { cluster: LOCAL_CLUSTER.into(), name: folder.agent_name.clone() };
        let Location::Sqlite(file) = self.location()? else {
            return Ok(Claim { agent, reserve: None, _locks: (folder, None) });
        };
        // Links may give one file several names.
        let mut reserve = file.canonicalize().unwrap_or(file.clone()).into_os_string();
        reserve.push("-reserve");
        let locked = lock(reserve.as_ref()).with_context(|| format!("could not write beside {}", file.display()))?;
        ensure!(
            locked.is_some(),
            "another Runboard server is using {}. SQLite serves one; for more, move to PostgreSQL with `runboard migrate`.",
            file.display()
        );
        Ok(Claim { agent, reserve: Some(reserve.into()), _locks: (folder, locked) })
    }
}
