//! Runboard's use cases and background loops.
//!
//! An [`Engine`] owns the database and its writer. A [`Session`] is the engine acting for someone who has proved
//! who they are: REST handlers, pages and server functions reach the use cases only through one.

mod bulk;
mod cases;
mod dispatch;
mod incidents;
mod loops;
mod planning;
mod writer;

pub mod access;
pub mod calendar;
pub mod crontab;
pub mod job_file;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use cases::actions::Acted;
pub use cases::metrics::Figures;
pub use cases::pings::Check;
pub use cases::restart::Restart;
pub use cases::triggers::Request;
pub use dispatch::RemoteAgent;
pub use incidents::cause::{essence, signature};
use model::Timestamp;
use model::access::{Permission, Rights};
use model::agent::Lease;
use model::job::JobFolder;
use parking_lot::Mutex;
use sources::Connection;
use store::Db;
use store::space::Space;
use tokio::sync::watch;
pub use writer::Changes;

pub use self::loops::folder::Folder;
use self::writer::{Committer, Signals, Writer};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

pub struct Settings {
    pub clock: Clock,
    /// Accepted as an admin's bearer token, and never stored.
    pub admin_token: Option<String>,
    /// As `task_executions` names it.
    pub organization: String,
    pub lease: Lease,
    pub space: Space,
    /// The systems that this server listens to, and acts on.
    pub connections: Vec<Arc<dyn Connection>>,
    /// Where files wait to be imported.
    pub uploads: PathBuf,
    /// What links in alerts begin with.
    pub public_url: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            clock: Arc::new(runner::now),
            admin_token: None,
            organization: "default".into(),
            lease: Lease::default(),
            space: Space::default(),
            connections: Vec::new(),
            uploads: std::env::temp_dir(),
            public_url: "http://127.0.0.1:7700".into(),
        }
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
    lease: Lease,
    space: Arc<Space>,
    roster: dispatch::Roster,
    job_list: cases::job_list::JobList,
    /// Of the latest runs, newest first, when a task panel was last made.
    task_times: Mutex<Vec<Timestamp>>,
    known: access::Known,
    passwords: access::Passwords,
    /// As it was last measured.
    disk: Mutex<model::retention::Disk>,
    connections: Vec<Arc<dyn Connection>>,
    traffic: cases::sources::Unstored,
    imports: cases::imports::Imports,
    log_fetches: cases::outside_logs::Fetches,
    /// The minute in which alerts that were held back were last looked for.
    caught_up_in: std::sync::atomic::AtomicI64,
}

impl Engine {
    /// Starts the writer, but none of the loops.
    pub fn new(db: Db, settings: Settings) -> Self {
        sources::introduce();
        let (signals, space, lease) = (Arc::new(Signals::default()), Arc::new(settings.space), settings.lease);
        let committer = Committer {
            db: db.clone(),
            clock: settings.clock.clone(),
            lease,
            signals: signals.clone(),
            space: space.clone(),
            public_url: settings.public_url.into(),
        };
        Self(Arc::new(Shared {
            writer: Writer::start(committer),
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
            lease,
            space,
            roster: dispatch::Roster::default(),
            job_list: Default::default(),
            task_times: Mutex::default(),
            known: Default::default(),
            passwords: Default::default(),
            disk: Mutex::default(),
            connections: settings.connections,
            traffic: Default::default(),
            imports: cases::imports::Imports::new(settings.uploads),
            log_fetches: Default::default(),
            caught_up_in: Default::default(),
        }))
    }

    pub fn now(&self) -> Timestamp {
        (self.0.clock)()
    }

    /// Counts that grow whenever something that pages show has changed.
    pub fn changes(&self) -> watch::Receiver<Changes> {
        self.0.signals.viewers.subscribe()
    }

    fn live_since(&self) -> Timestamp {
        self.0.lease.live_since(self.now())
    }

    /// Whether the database answers, and has space.
    pub async fn check_health(&self) -> model::Result<()> {
        if self.0.space.is_short() {
            return Err(model::Error::DiskFull);
        }
        store::dispatch::agenda(&mut self.0.db.read().await?).await.map(drop)
    }
}

#[derive(Clone)]
pub struct Session {
    engine: Engine,
    who: String,
    rights: Rights,
    is_person: bool,
    is_audited: bool,
    /// For a token, when this server started.
    signed_in_at: Timestamp,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Outlook {
    rights: i64,
    /// `None` if the task panel has all of the latest runs. Otherwise the time of the oldest that it has, if any.
    panel_ends_at: Option<Option<Timestamp>>,
}

impl Session {
    pub fn who(&self) -> &str {
        &self.who
    }

    pub fn rights(&self) -> Rights {
        self.rights
    }

    pub fn is_person(&self) -> bool {
        self.is_person
    }

    pub fn now(&self) -> Timestamp {
        self.engine.now()
    }

    /// A session without a name that is shown what this one is. So is every session with an equal outlook.
    pub fn anyone_alike(&self) -> (Outlook, Self) {
        let times = self.engine.0.task_times.lock();
        let listed = &times[..times.partition_point(|at| *at >= self.signed_in_at)];
        let panel_ends_at = (listed.len() < times.len()).then(|| listed.last().copied());
        (
            Outlook { rights: self.rights.0, panel_ends_at },
            Self { who: String::new(), is_person: false, ..self.clone() },
        )
    }

    async fn read(&self) -> model::Result<store::Conn> {
        self.need(Permission::Read)?;
        self.engine.0.db.read().await
    }
}
