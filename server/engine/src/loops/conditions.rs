//! Looks for what has gone on for longer than a channel's rule allows, and ends silences and quiet incidents.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use model::alert::Channel;
use model::incident::{IncidentKind, QUIET_MS};
use model::job::Job;
use model::monitor::Usual;
use model::text::{duration, rough_duration};
use model::time::MINUTE;
use model::{JobId, Result, Timestamp};
use store::{Conn, alerts, incidents, jobs, monitor, queues};

use crate::Engine;
use crate::incidents::alerting::{self, Names};
use crate::incidents::{Finding, record, resolve_those_over};
use crate::writer::{Ledger, Write};

const POLL: Duration = Duration::from_secs(3);

impl Engine {
    pub async fn run_conditions(self) {
        loop {
            if let Err(error) = self.tick_conditions().await {
                tracing::warn!("Backlogs and waits could not be looked at. {error}");
            }
            tokio::time::sleep(POLL).await;
        }
    }

    pub async fn tick_conditions(&self) -> Result<()> {
        let (mut conn, now) = (self.0.db.read().await?, self.now());
        let channels = alerts::channels(&mut conn).await?;
        let mut findings = find(&mut conn, &channels, now).await?;
        let is_new_minute = self.0.caught_up_in.swap(now.0 / MINUTE, Ordering::Relaxed) != now.0 / MINUTE;
        let is_quiet = findings.is_empty()
            && (!is_new_minute || channels.is_empty())
            && incidents::open_conditions(&mut conn).await?.iter().all(|incident| incident.failing_jobs == 0)
            && incidents::over(&mut conn, now - QUIET_MS).await?.is_empty()
            && alerts::silences(&mut conn).await?.iter().all(|silence| silence.until > now);
        drop(conn);
        let mut blockers = BTreeMap::new();
        for found in &mut findings {
            let Some(queue) = &found.queue else { continue };
            if !blockers.contains_key(queue) {
                let report = crate::cases::queue_reports::detail(self, queue).await;
                blockers.insert(queue.clone(), report.map(|detail| detail.report.sentence(now)).unwrap_or_default());
            }
            found.cause = format!("{} {}", found.cause, blockers[queue]);
        }
        if is_quiet { Ok(()) } else { self.write(Reconcile(findings)).await }
    }
}

/// What a person has paused or parked is late on purpose.
async fn find(conn: &mut Conn, channels: &[Channel], now: Timestamp) -> Result<Vec<Finding>> {
    use IncidentKind::{Backlog, Overlong, QueueWait};
    let rules: Vec<_> = channels.iter().map(|channel| (&channel.rule, Names::new(&channel.rule.jobs))).collect();
    let since = |kinds: &[IncidentKind]| {
        let least = rules.iter().flat_map(|(rule, _)| kinds.iter().filter_map(|kind| rule.limit_ms(*kind))).min();
        least.map_or(Timestamp(-1), |limit| now - limit)
    };
    let times = [since(&[Backlog, QueueWait]), since(&[Overlong])];
    if times == [Timestamp(-1); 2] {
        return Ok(Vec::new());
    }
    let paused: HashSet<String> = queues::configured(conn)
        .await?
        .into_iter()
        .filter(|queue| queue.paused_by.is_some())
        .map(|queue| queue.name)
        .collect();
    let mut findings = Vec::new();
    for job in jobs::behind(conn, times).await? {
        let is_over = |kind, ms| {
            rules
                .iter()
                .any(|(rule, names)| rule.limit_ms(kind).is_some_and(|limit| ms >= limit) && names.has(&job.name))
        };
        let queue = job.own.as_ref().map(|own| own.queue.clone());
        let is_held = !job.holds.is_empty() || queue.as_ref().is_some_and(|queue| paused.contains(queue));
        let (wait, backlog) = (job.summary.waiting.queued.map_or(0, |oldest| now.since(oldest)), backlog_ms(&job, now));
        let finding = |kind, fingerprint, cause, measured_ms: i64| {
            let began = (now - measured_ms).max(Timestamp::MIN);
            Finding {
                kind,
                fingerprint,
                cause,
                job: job.id,
                run: None,
                began,
                scheduled_at: began,
                queue: None,
                measured_ms,
            }
        };
        match &queue {
            _ if is_held => {}
            // Its backlog has the same cause.
            Some(name) if is_over(QueueWait, wait) => {
                let cause = format!("A run has waited for {}.", rough_duration(wait));
                findings.push(Finding {
                    queue: queue.clone(),
                    ..finding(QueueWait, format!("wait in {name}"), cause, wait)
                });
            }
            _ if is_over(Backlog, backlog) => {
                let place = queue
                    .as_deref()
                    .or(job.cluster())
                    .map_or(format!("job {}", job.id), |name| format!("{} {name}", job.source.word));
                findings.push(finding(
                    Backlog,
                    format!("backlog in {place}"),
                    format!("Work is {} behind.", rough_duration(backlog)),
                    backlog,
                ));
            }
            _ => {}
        }
        if let Some(run) = monitor::longest_running(conn, job.id).await?
            && let (Some(usual), Some(started)) = (Usual::of(&job.summary.activity, &run), run.execution.started_at)
            && usual.is_overlong(now.since(started))
            && is_over(Overlong, now.since(started))
        {
            let cause = format!(
                "Run #{} has been in progress for {}, and usually takes {}.",
                run.id,
                rough_duration(now.since(started)),
                duration(usual.median_ms)
            );
            let found = finding(Overlong, format!("overlong in job {}", job.id), cause, now.since(started));
            findings.push(Finding { run: Some(run.id), scheduled_at: run.scheduled_at, ..found });
        }
    }
    Ok(findings)
}

/// A run that was parked by hand is no backlog here, and neither is imported history.
fn backlog_ms(job: &Job, now: Timestamp) -> i64 {
    let mut job = job.clone();
    job.summary.waiting.parked = None;
    if job.source.is_import { 0 } else { job.backlog_ms(now) }
}

struct Reconcile(Vec<Finding>);

#[async_trait]
impl Write for Reconcile {
    type Output = ();

    async fn apply(&self, ledger: &mut Ledger) -> Result<()> {
        let found: HashSet<(&str, JobId)> =
            self.0.iter().map(|found| (found.fingerprint.as_str(), found.job)).collect();
        for incident in incidents::open_conditions(ledger.tx()).await? {
            let jobs =
                incidents::jobs(ledger.tx(), [incident.id]).await?.into_iter().filter(|(struck, _)| struck.failing);
            let well: Vec<JobId> = jobs
                .map(|(struck, _)| struck.job_id)
                .filter(|job| !found.contains(&(&incident.fingerprint, *job)))
                .collect();
            incidents::recover(ledger.tx(), incident.id, well).await?;
        }
        record(ledger, self.0.clone()).await?;
        resolve_those_over(ledger).await?;
        let now = ledger.now;
        (!alerts::end_silences(ledger.tx(), None, now).await?.is_empty()).then(|| ledger.pages_changed());
        alerting::catch_up(ledger).await
    }
}
