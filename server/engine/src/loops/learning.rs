//! Learns what is usual for each job from its last five weeks.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use model::job::Job;
use model::run::RunKind;
use model::time::{DAY, MINUTE, Zone as _};
use model::usual::{Profile, Sample};
use model::{JobId, Result, State, Status, Timestamp};
use store::history::Selection;
use store::{Conn, definitions, jobs, usual};

use crate::Engine;
use crate::calendar::Zone;
use crate::writer::{Ledger, Write};

const WEEKS: i64 = 5;
/// Beyond its latest runs, a busy job is sampled at intervals, so that each time of day counts alike.
const LATEST_RUNS: usize = 200;
const STRIDE: (usize, i64) = (6, 169 * MINUTE);
const JOBS_PER_TICK: usize = 20;
/// It rests this many times as long as it worked, so that it never takes much from reports and pages.
const REST: u32 = 40;
const LEAST_REST: Duration = Duration::from_millis(500);

impl Engine {
    pub async fn run_learning(self) {
        let mut changes = self.0.signals.viewers.subscribe();
        loop {
            let began = Instant::now();
            let more = self
                .tick_learning()
                .await
                .inspect_err(|error| tracing::warn!("What is usual for jobs could not be learned. {error}"));
            tokio::time::sleep((began.elapsed() * REST).clamp(LEAST_REST, Duration::from_secs(60))).await;
            if more != Ok(true) {
                _ = changes.changed().await;
            }
        }
    }

    /// Says whether more jobs may be due.
    pub async fn tick_learning(&self) -> Result<bool> {
        let (mut conn, now, mut learned) = (self.0.db.read().await?, self.now(), Vec::new());
        let due = usual::due(&mut conn, now, JOBS_PER_TICK).await?;
        for job in jobs::with_ids(&mut conn, &due).await? {
            let zone = zone_of(&mut conn, &job).await?;
            let local = |at: Timestamp| Timestamp(zone.local(at).and_utc().timestamp_millis());
            let runs = sample(&mut conn, job.id, now).await?;
            let samples =
                runs.iter().map(|run| Sample { local: local(run.data_at), items: run.items, exec_ms: run.exec_ms });
            let profile = Profile::learn(samples.collect(), local(now).0 - now.0);
            learned.push((job.id, profile, [runs.len() as i64, job.summary.activity.unlearned]));
        }
        drop(conn);
        if !learned.is_empty() {
            self.write(Learned(learned)).await?;
        }
        Ok(due.len() == JOBS_PER_TICK)
    }
}

async fn zone_of(conn: &mut Conn, job: &Job) -> Result<Zone> {
    let own = definitions::current(conn, job.id).await?.map(|defined| defined.definition.timing.zone);
    let name = own.or(job.watch.expected.as_ref().map(|expected| expected.zone.clone()));
    Ok(name.and_then(|name| Zone::named(&name).ok()).unwrap_or(Zone::UTC))
}

async fn sample(conn: &mut Conn, job: JobId, now: Timestamp) -> Result<Vec<usual::Finished>> {
    let mut finished = Selection {
        jobs: Some(vec![job]),
        kinds: RunKind::WHOLE.to_vec(),
        states: State::all().filter(|state| state.status() == Status::Finished).collect(),
        from: now - WEEKS * 7 * DAY,
        to: Timestamp::MAX,
    };
    let (mut runs, mut wanted) = (Vec::new(), LATEST_RUNS);
    loop {
        let found = usual::latest(conn, &finished, wanted).await?;
        let next =
            found.get(wanted - 1).map(|oldest| oldest.place.scheduled_at.min(found[0].place.scheduled_at - STRIDE.1));
        runs.extend(found);
        let Some(to) = next else { return Ok(runs) };
        (finished.to, wanted) = (to, STRIDE.0);
    }
}

struct Learned(Vec<(JobId, Profile, [i64; 2])>);

#[async_trait]
impl Write for Learned {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let now = ledger.now;
        for (job, profile, counts) in &self.0 {
            usual::save(ledger.flushed().await?, *job, profile, *counts, now).await?;
        }
        ledger.pages_changed();
        Ok(())
    }
}
