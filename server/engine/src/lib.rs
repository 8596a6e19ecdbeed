//! Runboard's use cases and background loops.
//!
//! An [`Engine`] owns the database and its writer. A [`Session`] is the engine acting for someone who has proved
//! who they are: REST handlers, pages and server functions reach the use cases only through one.

mod cases;
mod dispatch;
mod loops;
mod planning;
mod writer;

pub mod access;
pub mod calendar;
pub mod job_file;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

pub use cases::actions::{Acted, Restart};
pub use cases::triggers::Request;
use model::Timestamp;
use model::agent::AgentName;
use model::job::JobFolder;
use store::Db;
use tokio::sync::watch;
pub use writer::Changes;

pub use self::loops::folder::Folder;
use self::writer::{Signals, Writer};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Settings {
    pub clock: Clock,
    /// Accepted as an admin's bearer token, and never stored.
    pub admin_token: Option<String>,
    /// As `task_executions` names it.
    pub organization: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { clock: Arc::new(runner::now), admin_token: None, organization: "default".into() }
    }
}

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    db: Db,
    clock: Clock,
    writer: Writer,
    signals: Arc<Signals>,
    admin_token_hash: Option<Vec<u8>>,
    organization: String,
    started_at: Timestamp,
    job_folder: Mutex<JobFolder>,
    /// Why a job cannot take messages, by its name.
    message_problems: Mutex<BTreeMap<String, String>>,
    /// When each agent was last noted as alive.
    agents_noted: Mutex<HashMap<AgentName, Timestamp>>,
}

impl Engine {
    /// Starts the writer, but none of the loops.
    pub fn new(db: Db, settings: Settings) -> Self {
        let signals = Arc::new(Signals::default());
        Self(Arc::new(Shared {
            writer: Writer::start(db.clone(), settings.clock.clone(), signals.clone()),
            db,
            organization: settings.organization,
            started_at: (settings.clock)(),
            clock: settings.clock,
            signals,
            admin_token_hash: settings
                .admin_token
                .as_deref()
                .map(str::trim)
                .filter(|token| !token.is_empty())
                .map(access::hash),
            job_folder: Mutex::default(),
            message_problems: Mutex::default(),
            agents_noted: Mutex::default(),
        }))
    }

    pub fn now(&self) -> Timestamp {
        (self.0.clock)()
    }

    /// Whether the database answers.
    pub async fn check_health(&self) -> model::Result<()> {
        store::dispatch::agenda(&mut self.0.db.read().await?).await.map(drop)
    }
}

#[derive(Clone)]
pub struct Session {
    engine: Engine,
    who: String,
    /// For a token, when this server started.
    signed_in_at: Timestamp,
}

impl Session {
    pub fn who(&self) -> &str {
        &self.who
    }

    pub fn now(&self) -> Timestamp {
        self.engine.now()
    }

    /// Counts that grow whenever something that pages show has changed.
    pub fn changes(&self) -> watch::Receiver<Changes> {
        self.engine.0.signals.viewers.subscribe()
    }

    async fn read(&self) -> model::Result<store::Conn> {
        self.engine.0.db.read().await
    }
}
