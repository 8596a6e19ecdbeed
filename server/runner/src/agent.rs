//! The loop that asks for work, starts it and stops it.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use model::Outcome;
use model::agent::{AgentName, Attempt, CheckIn, Dispatcher};
use tokio::task::{self, JoinSet};
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::keeper::{self, Keepers};
use crate::run::{self, Reins, Workplace};

const POLL: Duration = Duration::from_secs(2);

pub struct Agent {
    name: AgentName,
    slots: usize,
    workplace: Arc<Workplace>,
}

impl Agent {
    /// `work_dir` is this agent's alone. Processes that an earlier life of the agent left behind are stopped first.
    pub fn new(name: AgentName, slots: usize, work_dir: PathBuf, dispatcher: Arc<dyn Dispatcher>) -> io::Result<Self> {
        std::fs::create_dir_all(&work_dir)?;
        let work_dir = work_dir.canonicalize()?;
        let left_behind = std::fs::read_dir(&work_dir)?.collect::<io::Result<Vec<_>>>()?;
        if !left_behind.is_empty() {
            keeper::kill_strays(&work_dir);
        }
        left_behind.iter().for_each(|entry| run::remove_files(&entry.path()));
        let workplace = Workplace { dispatcher, keepers: Keepers::default(), work_dir, http: Default::default() };
        Ok(Self { name, slots, workplace: Arc::new(workplace) })
    }

    /// Works until `shutdown`; then stops its runs, reports them and returns.
    pub async fn work(self, shutdown: CancellationToken) {
        let dispatcher = &self.workplace.dispatcher;
        let mut tasks = JoinSet::new();
        let mut held: HashMap<task::Id, (Attempt, Arc<Reins>)> = HashMap::new();
        loop {
            let closing = shutdown.is_cancelled();
            if closing {
                let why = Failure::new(Outcome::AgentKilled, "Runboard was shut down while this ran.");
                held.values().for_each(|(_, reins)| reins.stop.trip(why.clone()));
                if held.is_empty() {
                    return;
                }
            }
            // A run that waits for a job it called leaves its slot to that job.
            let busy = held.values().filter(|(_, reins)| reins.calls.load(Ordering::Relaxed) == 0).count();
            // One call at a time, so that `held` never lacks a run that the server has already handed over.
            let check_in = CheckIn {
                agent: self.name.clone(),
                held: held.values().map(|(attempt, _)| *attempt).collect(),
                free_slots: if closing { 0 } else { self.slots.saturating_sub(busy) },
            };
            match dispatcher.check_in(check_in).await {
                Ok(orders) => {
                    let steer = |attempt: &Attempt, reins: &Reins| {
                        reins.hold_writes.store(orders.hold.contains(attempt), Ordering::Relaxed);
                        orders
                            .stop
                            .contains(attempt)
                            .then(|| reins.stop.trip(Failure::new(Outcome::Cancelled, "Cancelled.")));
                    };
                    held.values().for_each(|(attempt, reins)| steer(attempt, reins));
                    for assignment in orders.start {
                        let (attempt, reins) = (assignment.attempt(), Arc::<Reins>::default());
                        steer(&attempt, &reins);
                        let task = tasks.spawn(run::execute(assignment, self.workplace.clone(), reins.clone()));
                        held.insert(task.id(), (attempt, reins));
                    }
                }
                Err(error) => tracing::warn!("The agent could not check in: {error}"),
            }
            let mut ended = tokio::select! {
                ended = tasks.join_next_with_id(), if !tasks.is_empty() => ended,
                () = dispatcher.orders_may_wait() => None,
                () = shutdown.cancelled(), if !closing => None,
                () = tokio::time::sleep(POLL) => {
                    self.workplace.keepers.dismiss_spare();
                    None
                }
            };
            // A run whose task panicked is left out of the next check-in, which settles it.
            while let Some(result) = ended.take().or_else(|| tasks.try_join_next_with_id()) {
                held.remove(&result.map_or_else(|error| error.id(), |(id, ())| id));
            }
        }
    }
}
