//! Gathering what is compared of two runs.

use model::areas::{History, RunDetail, Snapshots};
use model::compare::{Comparison, MOST_STEPS, Side, shape};
use model::run::RunKind;
use model::snapshot::indented;
use model::summary::RecentRun;
use model::text::{byte_size, shorten};
use model::{Error, Outcome, Result, RunId, State, Timestamp};
use sha2::{Digest, Sha256};
use store::history::{self, Selection};

use crate::Session;

const LOOKED_AT_RUNS: usize = 500;
const SHOWN_INPUT_BYTES: usize = 100_000;

pub(super) async fn runs(session: &Session, run: RunId, other: Option<RunId>) -> Result<Comparison> {
    let detail = session.run(run).await?;
    let other = match other {
        Some(other) => other,
        None => last_good(session, &detail).await?,
    };
    // A split run's steps are its shards', so the one that did worst stands for it.
    let shard = detail.shards.iter().rev().max_by_key(|shard| shard.state()).and_then(|shard| shard.shard);
    Ok(Comparison::of([side(session, detail, shard).await?, side(session, session.run(other).await?, shard).await?]))
}

/// The latest before it that succeeded with its usual volume or, if there is none, the latest of all.
async fn last_good(session: &Session, RunDetail { run, job, .. }: &RunDetail) -> Result<RunId> {
    for to in [run.scheduled_at + 1, Timestamp::MAX] {
        let states = vec![State::Ended(Outcome::Success)];
        let successes =
            Selection { jobs: Some(vec![job.id]), kinds: RunKind::WHOLE.to_vec(), states, from: Timestamp::MIN, to };
        for limit in [2, LOOKED_AT_RUNS] {
            let page = history::page(&mut session.read().await?, &successes, None, limit).await?;
            let is_good = |other: &model::run::Run| {
                other.id != run.id && job.summary.activity.shortfall(&RecentRun::of(other)).is_none()
            };
            if let Some(good) = page.into_iter().find(|named| is_good(&named.run)) {
                return Ok(good.run.id);
            }
        }
    }
    Err(Error::Conflict(format!("{} has no other good run to compare with.", shorten(&job.name, 80))))
}

async fn side(
    session: &Session,
    RunDetail { mut run, job, mut steps, shards, .. }: RunDetail,
    shard: Option<i64>,
) -> Result<Side> {
    let mut worker = run.id;
    if let Some(shard) = shards.iter().find(|other| other.shard == shard).or(shards.first()) {
        (worker, steps, run.shard, run.agent) =
            (shard.id, session.run(shard.id).await?.steps, shard.shard, shard.agent.clone());
    }
    steps.retain(|step| step.parent.is_none() && step.execution.state != State::Scheduled);
    steps.truncate(MOST_STEPS);
    let mut shapes = std::collections::BTreeMap::new();
    let sees_data = session.rights.has(model::access::Permission::Snapshots);
    for step in steps.iter().filter(|step| sees_data && step.has_snapshot()) {
        let json = session.stored_json(step.reused_from.unwrap_or(worker), Some(&step.name)).await?;
        let bytes = json.as_ref().map_or(0, |json| json.get().len());
        shapes.insert(step.name.clone(), runner::sized_work(bytes, move || json.map(|json| shape(&json))).await);
    }
    let input = if sees_data { session.stored_json(run.id, None).await? } else { None };
    let input = input.map(|input| match input.get().len() {
        ..=SHOWN_INPUT_BYTES => indented(&input),
        bytes => format!("{}, with the SHA-256 {}", byte_size(bytes as i64), hex::encode(Sha256::digest(input.get()))),
    });
    let versions =
        store::definitions::versions(&mut session.read().await?, job.id, run.job_version.unwrap_or(0), 1).await?;
    let definition = versions.into_iter().next().map(|version| version.text);
    Ok(Side { run, steps, shapes, input: input.unwrap_or_default(), definition: definition.unwrap_or_default() })
}
