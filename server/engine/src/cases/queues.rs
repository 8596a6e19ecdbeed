use std::collections::BTreeMap;

use async_trait::async_trait;
use model::definition::DEFAULT_QUEUE;
use model::queue::{MAX_LIMIT, Queue, QueueLoad};
use model::text::grouped;
use model::{Error, Result};
use store::queues;

use crate::Session;
use crate::access::Deed;
use crate::dispatch::Board;
use crate::writer::{Ledger, Write};

impl Session {
    /// Those that a job names or that were configured, in order of name.
    pub async fn queues(&self) -> Result<Vec<QueueLoad>> {
        let conn = &mut self.read().await?;
        let board = Board::read(conn).await?;
        loads(&board, conn).await
    }

    /// What is `None` stays as it is. Lowering a limit stops no run.
    pub async fn configure_queue(&self, name: &str, limit: Option<i64>, paused: Option<bool>) -> Result<()> {
        model::report::check_name("The queue's name", name)?;
        if limit.is_none() && paused.is_none() {
            return Err(Error::invalid("Give a limit, or say whether the queue is paused."));
        }
        if limit.is_some_and(|limit| !(1..=MAX_LIMIT).contains(&limit)) {
            return Err(Error::Invalid(format!("A queue's limit is between 1 and {}.", grouped(MAX_LIMIT))));
        }
        // A limit may be set before a job names the queue. A pause of no queue is a typing mistake.
        if limit.is_none()
            && name.trim() != DEFAULT_QUEUE
            && self.queues().await?.iter().all(|load| load.queue.name != name.trim())
        {
            return Err(Error::NotFound(format!(
                "No job uses a queue named \"{}\". Check its spelling, or give it a limit to make it.",
                name.trim()
            )));
        }
        let detail = [
            limit.map(|limit| format!("limit {limit}")),
            paused.map(|paused| if paused { "paused" } else { "resumed" }.into()),
        ];
        let deed =
            Deed::operate("queue.set", name.trim()).with(Vec::from_iter(detail.into_iter().flatten()).join(", "));
        let paused_by = paused.map(|paused| paused.then(|| self.who.clone()));
        self.does(deed, Configure { who: self.who.clone(), name: name.trim().to_owned(), limit, paused_by }).await
    }
}

pub(super) async fn loads(board: &Board, conn: &mut store::Conn) -> Result<Vec<QueueLoad>> {
    let mut depths: BTreeMap<String, _> = board.queue_names().map(|name| (name.to_owned(), (0, None))).collect();
    depths.extend(queues::depths(conn).await?.into_iter().map(|(name, queued, oldest)| (name, (queued, oldest))));
    let load = |(name, (queued, oldest_queued)): (String, _)| QueueLoad {
        queue: board.queue(&name),
        running: board.slot_holders(&name).len() as i64,
        queued,
        oldest_queued,
    };
    Ok(depths.into_iter().map(load).collect())
}

struct Configure {
    who: String,
    name: String,
    limit: Option<i64>,
    paused_by: Option<Option<String>>,
}

#[async_trait]
impl Write for Configure {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let stored = queues::configured(ledger.tx()).await?.into_iter().find(|queue| queue.name == self.name);
        let Queue { name, limit, paused_by } = stored.unwrap_or_else(|| Queue::unconfigured(&self.name));
        let (was_paused, now) = (paused_by.is_some(), ledger.now);
        let queue =
            Queue { name, limit: self.limit.unwrap_or(limit), paused_by: self.paused_by.clone().unwrap_or(paused_by) };
        let changes = [
            (queue.limit != limit)
                .then(|| format!("changed the limit from {} to {}", grouped(limit), grouped(queue.limit))),
            (queue.paused_by.is_some() != was_paused)
                .then(|| format!("{} the queue", if was_paused { "resumed" } else { "paused" })),
        ];
        for change in changes.into_iter().flatten() {
            queues::log(ledger.tx(), &queue.name, now, &format!("{} {change}.", self.who)).await?;
        }
        ledger.jobs_changed();
        queues::save(ledger.tx(), &queue).await
    }
}
