//! Wake-ups that follow a commit, on this server and on the others. They are hints: every loop also polls.

use std::collections::BTreeSet;
use std::time::Instant;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

/// So that a message to the other servers stays within PostgreSQL's limit.
const MOST_AGENT_BYTES: usize = 3000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub pages: u64,
    pub logs: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Hints {
    pub pages: bool,
    pub logs: bool,
    pub scheduler: bool,
    /// There is a message to send.
    pub alerts: bool,
    /// A shard or a called run has ended.
    pub parts_ended: bool,
    /// How many agents might find a run to start.
    pub work: usize,
    /// Those that have a run to stop.
    pub agents: BTreeSet<String>,
    pub busy_agents: bool,
    /// When the last of them was put in a tray.
    #[serde(skip)]
    pub came_at: Option<Instant>,
}

impl Hints {
    pub fn everything() -> Self {
        Self {
            pages: true,
            logs: true,
            scheduler: true,
            alerts: true,
            parts_ended: true,
            work: 1,
            busy_agents: true,
            ..Self::default()
        }
    }

    fn add(&mut self, more: &Self) {
        self.came_at = Some(Instant::now());
        self.pages |= more.pages;
        self.logs |= more.logs;
        self.scheduler |= more.scheduler;
        self.alerts |= more.alerts;
        self.parts_ended |= more.parts_ended;
        self.work = self.work.saturating_add(more.work);
        self.agents.extend(more.agents.iter().cloned());
        self.busy_agents |= more.busy_agents || self.agents.iter().map(String::len).sum::<usize>() > MOST_AGENT_BYTES;
        if self.busy_agents {
            self.agents.clear();
        }
    }
}

/// Gathers hints until a loop takes them.
#[derive(Default)]
pub(crate) struct Tray {
    hints: Mutex<Hints>,
    filled: Notify,
}

impl Tray {
    fn add(&self, hints: &Hints) {
        self.hints.lock().add(hints);
        self.filled.notify_one();
    }

    pub async fn take(&self) -> Hints {
        self.filled.notified().await;
        std::mem::take(&mut self.hints.lock())
    }
}

#[derive(Default)]
pub(crate) struct Signals {
    pub viewers: watch::Sender<Changes>,
    pub scheduler: Notify,
    pub removals: Notify,
    pub bulks: Notify,
    pub retention: Notify,
    pub alerts: Notify,
    pub parts_ended: watch::Sender<()>,
    pub for_agents: Tray,
    pub for_other_servers: Tray,
}

impl Signals {
    pub fn announce(&self, hints: &Hints) {
        if *hints != Hints::default() {
            self.pass_on(hints);
            self.for_other_servers.add(hints);
        }
    }

    /// To this server alone.
    pub fn pass_on(&self, hints: &Hints) {
        let Hints { pages, logs, scheduler, parts_ended, work, busy_agents, .. } = *hints;
        (work > 0 || busy_agents || !hints.agents.is_empty()).then(|| self.for_agents.add(hints));
        parts_ended.then(|| self.parts_ended.send_replace(()));
        scheduler.then(|| self.scheduler.notify_one());
        hints.alerts.then(|| self.alerts.notify_one());
        self.viewers.send_if_modified(|changes| {
            changes.pages += u64::from(pages);
            changes.logs += u64::from(logs);
            pages || logs
        });
    }
}
