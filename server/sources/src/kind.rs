//! A kind of source: all that the rest of Runboard needs to know of it.

use std::sync::Arc;

use model::Result;
use model::source::{Guide, Source};
use model::watched::WatchedUpdate;

use crate::Connection;

pub struct Kind {
    pub guide: Guide,
    /// What its jobs are stored under.
    pub jobs: &'static [Source],
    pub way: Way,
}

pub enum Way {
    /// Runboard reaches out to it. `connect` is given the values of each setting.
    Connects { settings: &'static [Setting], connect: Connect },
    /// It posts JSON events.
    Posts(Intake),
    /// Its protocol has routes of its own.
    Other,
}

type Connect = fn(&[Vec<String>]) -> Result<Vec<Arc<dyn Connection>>>;

/// A flag of `serve` that may be repeated. It may hold a password, so it is never stored.
pub struct Setting {
    pub flag: &'static str,
    pub value_name: &'static str,
    pub help: &'static str,
}

pub struct Intake {
    /// Under `/api/v1`. A list of events goes to `/batch` below it.
    pub path: &'static str,
    /// `None` for an event that describes no run.
    pub read: fn(&str) -> Result<Option<WatchedUpdate>>,
}

pub(crate) const MAKE_A_TOKEN: &str = "Make a token, on the server and with its --data or --database-url:";
