//! Why a run waits. What holds the run itself is stored with it; what is in its way is looked up, so it is never stale.

use std::collections::HashMap;

use model::cluster::Halt;
use model::hold::HoldKind;
use model::job::Job;
use model::queue::Wait;
use model::run::{Run, RunKind};
use model::{Result, State};
use store::{Conn, clusters};

use super::Board;
use crate::Engine;

pub(crate) struct Waits {
    pub engine: Engine,
    pub board: Board,
    agents: HashMap<String, i64>,
    halts: HashMap<String, Halt>,
}

impl Waits {
    pub async fn read(conn: &mut Conn, engine: &Engine) -> Result<Self> {
        let (agents, halts) = (clusters::working(conn, engine.live_since()).await?, clusters::halts(conn).await?);
        Ok(Self { engine: engine.clone(), board: Board::read(conn).await?, agents, halts })
    }

    pub fn of(&self, run: &Run, job: &Job) -> Option<Wait> {
        let by = run.parked_by.clone().unwrap_or_default();
        Some(match (run.state(), &job.own) {
            (State::Running | State::Ended(_), _) => return None,
            (_, None) => Wait::Elsewhere,
            (State::Scheduled, _) if run.retry > 0 => Wait::Backoff { retry: run.retry },
            (State::Scheduled, _) if run.lane.is_some() => Wait::WindowOpen,
            (State::Scheduled, _) => Wait::NotDue,
            (State::Parked, _) if run.has_held_writes() && job.hold(HoldKind::PauseWriting).is_some() => {
                Wait::WritingPaused
            }
            (State::Parked, _) if run.has_held_writes() => Wait::EarlierWrites,
            (State::Parked, Some(own)) if run.parked_with_job && own.retired => Wait::FileRemoved,
            (State::Parked, _) if run.parked_with_job => Wait::JobParked { by },
            (State::Parked, _) => Wait::Parked { by },
            (State::Queued, Some(own)) => {
                let (board, cluster) = (&self.board, own.cluster.clone());
                let (queue, of_job) = (board.queue(&own.queue), board.runs_of(job.id));
                if let Some(by) = queue.paused_by {
                    Wait::QueuePaused { queue: queue.name, by }
                } else if let Some(halt) = self.halts.get(&cluster) {
                    Wait::ClusterStopped { cluster, by: halt.by.clone() }
                } else if !self.agents.contains_key(&cluster) {
                    Wait::NoAgent { cluster }
                } else if run.kind != RunKind::Shard && of_job.len() as i64 >= own.max_running {
                    Wait::JobBusy { limit: own.max_running, first: of_job[0] }
                } else if let Some(full) = board.full(&queue) {
                    full
                } else if queue.is_strict() {
                    Wait::InLine { queue: queue.name }
                } else {
                    Wait::AgentsBusy { cluster }
                }
            }
        })
    }
}
