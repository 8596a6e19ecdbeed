//! The loop that asks for work, starts it and stops it.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture};
use model::Outcome;
use model::agent::{AgentName, AgentState, Attempt, CheckIn, Dispatcher, Lease, Orders, Presence, StopReason, Turn};
use tokio::task::{self, JoinSet};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;
use crate::keeper::{self, Keepers};
use crate::run::{self, Reins, Workplace};

const RETRY: Duration = Duration::from_millis(250);

pub struct Setting {
    pub name: AgentName,
    pub slots: usize,
    /// This agent's alone.
    pub work_dir: PathBuf,
    /// Where steps run if this machine lacks their job's own folder.
    pub jobs_dir: PathBuf,
}

#[derive(Clone, Default)]
pub struct Shutdown {
    drain: CancellationToken,
    halt: CancellationToken,
}

impl Shutdown {
    /// The agent takes no more work, and returns once its runs have ended.
    pub fn drain(&self) {
        self.drain.cancel();
    }

    /// It also ends those runs.
    pub fn halt(&self) {
        self.halt.cancel();
        self.drain.cancel();
    }
}

pub struct Agent {
    name: AgentName,
    slots: usize,
    workplace: Arc<Workplace>,
    tasks: JoinSet<()>,
    held: HashMap<task::Id, (Attempt, Arc<Reins>)>,
    ended: Vec<Attempt>,
    turn: Turn,
    lease: Lease,
    /// Why the last check-in failed, if it did.
    trouble: Option<String>,
}

impl Agent {
    /// Processes that an earlier life of the agent left behind are stopped first.
    pub fn new(
        Setting { name, slots, work_dir, jobs_dir }: Setting,
        dispatcher: Arc<dyn Dispatcher>,
    ) -> io::Result<Self> {
        crate::make_private_folder(&work_dir)?;
        let work_dir = work_dir.canonicalize()?;
        let left_behind = std::fs::read_dir(&work_dir)?.collect::<io::Result<Vec<_>>>()?;
        if !left_behind.is_empty() {
            keeper::kill_strays(&work_dir);
        }
        left_behind.iter().for_each(|entry| run::remove_files(&entry.path()));
        let jobs_dir = std::path::absolute(jobs_dir)?;
        Ok(Self {
            name,
            slots,
            workplace: Arc::new(Workplace {
                dispatcher,
                keepers: Keepers::default(),
                work_dir,
                jobs_dir,
                slots: tokio::sync::Semaphore::new(slots).into(),

                leased_until: Instant::now().into(),
            }),
            tasks: JoinSet::new(),
            held: HashMap::new(),
            ended: Vec::new(),
            turn: Turn::first_of_life(getrandom::u32().map_err(|error| io::Error::other(error.to_string()))?),
            lease: Lease::default(),
            trouble: None,
        })
    }

    pub async fn work(mut self, shutdown: Shutdown) {
        let dispatcher = self.workplace.dispatcher.clone();
        // It lasts across check-ins, since dropping it would close a remote agent's connection.
        let mut waiting = Box::pin(Fuse::terminated());
        let (mut must_check_in, mut is_draining) = (true, false);
        while !is_draining || !self.held.is_empty() {
            let state = if is_draining { AgentState::Draining } else { AgentState::Working };
            if must_check_in {
                // This check-in also answers a bell that has just rung.
                (&mut waiting).now_or_never();
                let running: Vec<_> = self.held.values().map(|(_, reins)| reins.clone()).collect();
                let check_in = self.check_in(state, shutdown.halt.is_cancelled());
                // A server that is out of reach must not keep runs from being halted.
                let halt = async {
                    shutdown.halt.cancelled().await;
                    running.iter().for_each(|reins| shut_down(reins));
                    std::future::pending().await
                };
                tokio::select! { biased; () = halt => {}, () = check_in => {} }
            }
            if waiting.is_terminated() && self.trouble.is_none() {
                waiting.set(dispatcher.await_orders(self.presence(state)).fuse());
            }
            let (pause, is_halted) =
                (if self.trouble.is_some() { RETRY } else { self.lease.poll() }, shutdown.halt.is_cancelled());
            if is_halted {
                self.held.values().for_each(|(_, reins)| shut_down(reins));
            }
            must_check_in = tokio::select! {
                Some(result) = self.tasks.join_next_with_id() => self.let_go(result),
                rang = &mut waiting => match rang {
                    Ok(rang) => rang || self.is_behind(),
                    Err(_) => sleep(RETRY).map(|()| true).await,
                },
                () = shutdown.drain.cancelled(), if !is_draining => true,
                () = shutdown.halt.cancelled(), if !is_halted => true,
                () = sleep(pause) => {
                    self.workplace.keepers.dismiss_spare();
                    self.is_behind()
                }
            };
            is_draining = shutdown.drain.is_cancelled();
        }
        self.leave(&shutdown).await;
    }

    fn is_behind(&self) -> bool {
        !self.held.is_empty() || self.trouble.is_some()
    }

    /// The last check-in fails while reports are still spooled, so it is tried for a while.
    async fn leave(mut self, shutdown: &Shutdown) {
        let began = Instant::now();
        loop {
            self.check_in(AgentState::Gone, true).await;
            let patience = if shutdown.halt.is_cancelled() { self.lease.poll() } else { self.lease.part(1) };
            if self.trouble.is_none() || began.elapsed() > patience {
                return;
            }
            sleep(RETRY).await;
        }
    }

    /// A run whose task panicked has reported no ending, and the next check-in settles it.
    fn let_go(&mut self, first: Result<(task::Id, ()), task::JoinError>) -> bool {
        for result in [first].into_iter().chain(std::iter::from_fn(|| self.tasks.try_join_next_with_id())) {
            let id = result.map_or_else(|error| error.id(), |(id, ())| id);
            self.ended.extend(self.held.remove(&id).map(|(attempt, _)| attempt));
        }
        true
    }

    fn presence(&self, state: AgentState) -> Presence {
        // A run that waits for a job it called leaves its slot to that job.
        let busy = self.held.values().filter(|(_, reins)| reins.calls.load(Ordering::Relaxed) == 0).count();
        Presence {
            agent: self.name.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            state,
            slots: self.slots,
            free_slots: self.slots.saturating_sub(busy),
            load: (load_average() * 100.0) as i64,
        }
    }

    async fn check_in(&mut self, state: AgentState, is_closing: bool) {
        self.turn = self.turn.next();
        let presence = self.presence(state);
        let check_in = CheckIn {
            presence: Presence { free_slots: if is_closing { 0 } else { presence.free_slots }, ..presence },
            turn: self.turn,
            held: self.held.values().map(|(attempt, _)| *attempt).collect(),
            ended: self.ended.clone(),
        };
        let (asked_at, answer) = (Instant::now(), self.workplace.dispatcher.check_in(check_in).await);
        if let Ok(Orders { lease, .. }) = answer {
            *self.workplace.leased_until.lock() = asked_at + lease.assured();
        }
        let trouble = answer.map(|orders| self.follow(orders)).err().map(|error| error.to_string());
        match (&self.trouble, &trouble) {
            (before, Some(why)) if *before != trouble => {
                tracing::warn!("The agent cannot check in, and keeps trying. {why}")
            }
            (Some(_), None) => tracing::info!("The agent has checked in again."),
            _ => {}
        }
        self.trouble = trouble;
    }

    fn follow(&mut self, Orders { start, stop, hold, lease }: Orders) {
        self.lease = lease;
        self.ended.clear();
        let steer = |attempt: &Attempt, reins: &Reins| {
            reins.hold_writes.store(hold.contains(attempt), Ordering::Relaxed);
            stop.iter()
                .filter(|(stopped, _)| stopped == attempt)
                .for_each(|(_, reason)| reins.stop.trip(failure(reason)));
        };
        self.held.values().for_each(|(attempt, reins)| steer(attempt, reins));
        for assignment in start {
            let (attempt, reins) = (assignment.attempt(), Arc::<Reins>::default());
            steer(&attempt, &reins);
            let task = self.tasks.spawn(run::execute(assignment, self.workplace.clone(), reins.clone()));
            self.held.insert(task.id(), (attempt, reins));
        }
    }
}

fn failure(reason: &StopReason) -> Failure {
    match reason {
        StopReason::Cancelled => Failure::new(Outcome::Cancelled, "Cancelled."),
        StopReason::GivenUp => Failure::new(Outcome::Cancelled, "Stopped, since the server had given this run up."),
        StopReason::ClusterStopped { by } => {
            Failure::new(Outcome::AgentKilled, format!("{by} stopped the cluster while this ran."))
        }
    }
}

fn shut_down(reins: &Reins) {
    reins.stop.trip(Failure::new(Outcome::AgentKilled, "Runboard was shut down while this ran."));
}

#[allow(unsafe_code)]
fn load_average() -> f64 {
    let mut load = 0.0;
    // SAFETY: it writes at most the one number that it is asked for.
    unsafe { libc::getloadavg(&mut load, 1) };
    load
}
