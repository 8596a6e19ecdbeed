//! The one path to disk. Waiting writes share a transaction, and each is answered only after the commit.

mod attempts;
mod jobs;
mod ledger;
mod prepared;
mod signals;

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
pub(crate) use ledger::Ledger;
use model::agent::Lease;
use model::{Error, Result};
pub(crate) use prepared::Prepared;
pub use signals::Changes;
pub(crate) use signals::{Hints, Signals};
use store::Db;
use store::space::Space;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{Clock, Engine};

/// Weights are roughly rows or kilobytes. Past this much waiting, writes that have a weight are refused.
const WAITING_WEIGHT: u32 = 100_000;
/// A transaction takes no further write once it weighs this much, so that small writes do not wait long.
const GROUP_WEIGHT: u32 = 2_000;
const WAITING_WRITES: usize = 10_000;
/// Each write looks at this many behind it at most, so that a long group does not cost its square.
const OFFERED_TOGETHER: usize = 256;

/// A change to the database. It may be applied again if its transaction is rolled back. It refuses before it changes
/// anything: of its errors, only `Error::Storage` rolls back.
#[async_trait]
pub(crate) trait Write: Send + Sync + 'static {
    type Output: Send;

    async fn apply(&self, ledger: &mut Ledger) -> Result<Self::Output>;

    /// Applies it, and as many of the writes behind it as can share its statements. Gives an output for each.
    async fn apply_with(&self, _behind: &[&Self], ledger: &mut Ledger) -> Result<Vec<Self::Output>> {
        Ok(vec![self.apply(ledger).await?])
    }

    /// Zero for the small writes that must get through under load, such as a cancel.
    fn weight(&self) -> usize {
        0
    }

    /// The run that it made, for the audit log.
    fn made(_: &Self::Output) -> Option<model::RunId> {
        None
    }
}

pub(crate) struct Writer {
    queue: mpsc::Sender<Box<dyn Waiting>>,
    room: Arc<Semaphore>,
    closing: CancellationToken,
    closed: CancellationToken,
}

impl Writer {
    pub fn start(committer: Committer) -> Self {
        let (queue, waiting) = mpsc::channel(WAITING_WRITES);
        let (closing, closed) = (CancellationToken::new(), CancellationToken::new());
        let (when_done, db) = (closed.clone().drop_guard(), committer.db.clone());
        db.spawn_writer(committer.work(waiting, closing.clone()).map(move |()| drop(when_done)));
        Self { queue, room: Arc::new(Semaphore::new(WAITING_WEIGHT as usize)), closing, closed }
    }
}

impl Engine {
    /// Stores the writes that wait, refuses any more, and closes the database.
    pub async fn close(&self) {
        self.0.writer.closing.cancel();
        self.0.writer.closed.cancelled().await;
        self.0.db.close().await;
    }

    pub(crate) async fn write<W: Write>(&self, write: W) -> Result<W::Output> {
        let Writer { queue, room, .. } = &self.0.writer;
        let weight = write.weight().min(WAITING_WEIGHT as usize / 2) as u32;
        let room = room.clone().try_acquire_many_owned(weight).map_err(|_| Error::Busy)?;
        let (reply, answer) = oneshot::channel();
        queue.try_send(Box::new(Request { write, room, result: None, reply })).map_err(|_| Error::Busy)?;
        answer.await.map_err(|_| Error::Storage("the writer has stopped".into()))?
    }
}

struct Request<W: Write> {
    write: W,
    room: OwnedSemaphorePermit,
    result: Option<Result<W::Output>>,
    reply: oneshot::Sender<Result<W::Output>>,
}

/// A [`Request`] of any type.
#[async_trait]
trait Waiting: Any + Send {
    fn weight(&self) -> u32;

    /// Gives how many were applied: this one, and perhaps the first of those behind it.
    async fn apply(&mut self, behind: &mut [Box<dyn Waiting>], ledger: &mut Ledger) -> Result<usize>;

    fn answer(self: Box<Self>, committed: Result<()>);
}

#[async_trait]
impl<W: Write> Waiting for Request<W> {
    fn weight(&self) -> u32 {
        (self.room.num_permits() as u32).max(1)
    }

    async fn apply(&mut self, behind: &mut [Box<dyn Waiting>], ledger: &mut Ledger) -> Result<usize> {
        let alike = behind.iter_mut().map_while(|next| (&mut **next as &mut dyn Any).downcast_mut::<Self>());
        let (writes, results): (Vec<_>, Vec<_>) =
            alike.take(OFFERED_TOGETHER).map(|next| (&next.write, &mut next.result)).unzip();
        let outputs = match self.write.apply_with(&writes, ledger).await {
            Err(error @ Error::Storage(_)) => return Err(error),
            Err(refusal) => vec![Err(refusal)],
            Ok(outputs) => outputs.into_iter().map(Ok).collect(),
        };
        let applied = outputs.len();
        for (result, output) in [&mut self.result].into_iter().chain(results).zip(outputs) {
            *result = Some(output);
        }
        Ok(applied)
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        // The caller may have gone; the write stands all the same.
        let Self { reply, result, .. } = *self;
        _ = reply.send(committed.and_then(|()| result.expect("a committed write was applied")));
    }
}

pub(crate) struct Committer {
    pub db: Db,
    pub clock: Clock,
    pub lease: Lease,
    pub signals: Arc<Signals>,
    pub space: Arc<Space>,
    pub public_url: Arc<str>,
}

type Queue = mpsc::Receiver<Box<dyn Waiting>>;
type Group = Vec<Box<dyn Waiting>>;

async fn next(waiting: &mut Queue, closing: &CancellationToken) -> Option<Box<dyn Waiting>> {
    if let Some(next) = closing.run_until_cancelled(waiting.recv()).await {
        return next;
    }
    waiting.close();
    waiting.recv().await
}

fn take_in(group: &mut Group, waiting: &mut Queue) {
    let mut weight: u32 = group.iter().map(|request| request.weight()).sum();
    while weight < GROUP_WEIGHT
        && let Ok(next) = waiting.try_recv()
    {
        weight += next.weight();
        group.push(next);
    }
}

impl Committer {
    async fn work(self, mut waiting: Queue, closing: CancellationToken) {
        while let Some(first) = next(&mut waiting, &closing).await {
            let mut group = vec![first];
            match self.commit(&mut group, Some(&mut waiting)).await {
                // Nothing was stored and one of them may be at fault, so each tries alone.
                Err(Failed::Applying(_)) if group.len() > 1 => {
                    for mut alone in group.into_iter().map(|request| vec![request]) {
                        let committed = self.commit(&mut alone, None).await;
                        alone.remove(0).answer(committed.map_err(|failed| self.noted(failed)));
                    }
                }
                committed => {
                    let committed = committed.map_err(|failed| self.noted(failed));
                    // Last first, so that an agent acts before the request that woke it is answered.
                    group.into_iter().rev().for_each(|request| request.answer(committed.clone()));
                }
            }
            let upkeep = if self.space.is_short() { self.db.reuse_wal().await } else { self.db.trim_wal().await };
            if let Err(error) = upkeep {
                tracing::warn!("The WAL could not be trimmed. {error}");
            }
        }
    }

    /// Those that wait join the group, and so do those that come while it is applied: an agent that was woken for a run
    /// then takes it in the commit that makes it.
    async fn commit(&self, group: &mut Group, mut waiting: Option<&mut Queue>) -> Result<(), Failed> {
        let mut take_in = |group: &mut Group| waiting.as_mut().map(|waiting| take_in(group, waiting));
        take_in(group);
        let tx = self.db.begin().await.map_err(Failed::Database)?;
        let mut ledger = Ledger::new(tx, self);
        let apply = async {
            let (early, mut applied) = (group.len(), 0);
            while let [request, behind @ ..] = &mut group[applied..] {
                applied += request.apply(behind, &mut ledger).await?;
                if applied == early {
                    take_in(group);
                }
            }
            crate::planning::follow_up(&mut ledger).await?;
            crate::incidents::follow_up(&mut ledger).await
        };
        let panicked =
            |_| Err(Error::Storage("Runboard hit a fault of its own; the server's log has the details".into()));
        AssertUnwindSafe(apply).catch_unwind().await.unwrap_or_else(panicked).map_err(Failed::Applying)?;
        ledger.commit(&self.signals).await.map_err(Failed::Database)
    }

    fn noted(&self, (Failed::Applying(error) | Failed::Database(error)): Failed) -> Error {
        tracing::error!("{error}");
        self.space.note(&error);
        error
    }
}

enum Failed {
    Applying(Error),
    /// No one write is to blame. A commit that failed may even have landed, so it is never repeated.
    Database(Error),
}
