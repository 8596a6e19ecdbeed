//! Turns a watched job's silence into a `missed` run, and settles its runs that have stopped reporting.

use async_trait::async_trait;
use model::job::Job;
use model::run::Run;
use model::text::{counted, duration};
use model::{Outcome, Result, Timestamp};
use store::watched;

use crate::Engine;
use crate::planning::expected::{self, MOST_COUNTED};
use crate::writer::{Ledger, Write};

const PER_WRITE: usize = 1000;

impl Engine {
    pub async fn tick_expectations(&self) -> Result<()> {
        let (mut conn, now) = (self.0.db.read().await?, self.now());
        let is_quiet = watched::past_deadline(&mut conn, now, 1).await?.is_empty()
            && watched::gone_silent(&mut conn, now, 1).await?.is_empty();
        drop(conn);
        if is_quiet { Ok(()) } else { self.write(Judge).await }
    }
}

struct Judge;

#[async_trait]
impl Write for Judge {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let now = ledger.now;
        for run in watched::gone_silent(ledger.flushed().await?, now, PER_WRITE).await? {
            let why = match duration(now.since(run.heard_at.unwrap_or(now)) / 1000 * 1000) {
                _ if run.imported => "The imported file has no ending for it. A later import will correct this.".into(),
                quiet => format!(
                    "Nothing was heard of it for {quiet}, so it may have been killed. A later report will correct this."
                ),
            };
            ledger.change(run, |run| run.lose(now, why));
        }
        for mut job in watched::past_deadline(ledger.tx(), now, PER_WRITE).await? {
            expected::catch_up(&mut job);
            let gap =
                job.watch.expected.as_mut().and_then(|expected| expected::miss(expected, now).then_some(expected.gap?));
            if let Some(gap) = gap {
                record_gap(ledger, &job, gap).await?;
            }
            watched::set_watch(ledger.tx(), job.id, &job.watch).await?;
        }
        Ok(())
    }
}

/// One run stands for the whole gap, however long that grows.
async fn record_gap(ledger: &mut Ledger, job: &Job, (since, slots): (Timestamp, i64)) -> Result<()> {
    let (external_id, now) = (format!("missed {since}"), ledger.now);
    ledger.load_watched(&[(job.id.0, &external_id)]).await?;
    let before = ledger.watched_run(job.id.0, &external_id).cloned();
    let mut run = match before.clone() {
        Some(run) => run,
        None => Run::unreported(ledger.new_run_id().await?, job.id, job.id.0, external_id, since),
    };
    let at_least = if slots >= MOST_COUNTED as i64 { "At least " } else { "" };
    run.execution.end(
        Outcome::Missed,
        now,
        Some(format!("{at_least}{} did not report in time.", counted(slots, "expected run"))),
    );
    ledger.put(before, run);
    Ok(())
}
