//! Why a run waits. What holds the run itself is stored with it; what is in its way is looked up, so it is never stale.

use model::agent::LEASE_MS;
use model::hold::HoldKind;
use model::job::Job;
use model::queue::Wait;
use model::run::{Run, RunKind};
use model::{Result, State, Timestamp};
use store::{Conn, queues};

use super::Board;

pub(crate) struct Waits {
    pub board: Board,
    live_clusters: Vec<String>,
}

impl Waits {
    pub async fn read(conn: &mut Conn, now: Timestamp) -> Result<Self> {
        Ok(Self { board: Board::read(conn).await?, live_clusters: queues::live_clusters(conn, now - LEASE_MS).await? })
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
                let (queue, of_job, holders) =
                    (board.queue(&own.queue), board.runs_of(job.id), board.slot_holders(&own.queue));
                if let Some(by) = queue.paused_by {
                    Wait::QueuePaused { queue: queue.name, by }
                } else if !self.live_clusters.contains(&cluster) {
                    Wait::NoAgent { cluster }
                } else if run.kind != RunKind::Shard && of_job.len() as i64 >= own.max_running {
                    Wait::JobBusy { limit: own.max_running, first: of_job[0] }
                } else if holders.len() as i64 >= queue.limit {
                    Wait::QueueFull { queue: queue.name, limit: queue.limit, first: holders[0] }
                } else if queue.is_strict() {
                    Wait::InLine { queue: queue.name }
                } else {
                    Wait::AgentsBusy { cluster }
                }
            }
        })
    }
}
