//! Listens to each job's SQS queue. A message is deleted only once its run is on disk, and its id is the run's
//! idempotency key, so one that is delivered twice makes one run.

use std::collections::HashMap;
use std::time::Duration;

use model::JobId;
use model::definition::{JobDefinition, Sqs};
use model::run::Trigger;
use sources::sqs::{Keys, Queue};
use store::definitions;
use tokio_util::task::AbortOnDropHandle;

use crate::Engine;
use crate::cases::triggers::Request;

const POLL: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(5);

impl Engine {
    pub async fn run_messages(self) {
        let mut listeners: HashMap<JobId, (JobDefinition, AbortOnDropHandle<()>)> = HashMap::new();
        loop {
            match async { definitions::taking_messages(&mut self.0.db.read().await?).await }.await {
                Ok(mut jobs) => {
                    jobs.retain(|defined| defined.job.why_not_runnable().is_none());
                    listeners.retain(|id, (definition, _)| {
                        jobs.iter().any(|defined| defined.job.id == *id && defined.definition == *definition)
                    });
                    self.change_problems(|problems| {
                        problems.retain(|name, _| jobs.iter().any(|defined| defined.job.name == *name))
                    });
                    for defined in jobs {
                        listeners.entry(defined.job.id).or_insert_with(|| {
                            let listener = self.clone().listen(defined.job.name, defined.definition.clone());
                            (defined.definition, AbortOnDropHandle::new(tokio::spawn(listener)))
                        });
                    }
                }
                Err(error) => tracing::warn!("The jobs that take messages could not be listed. {error}"),
            }
            tokio::time::sleep(POLL).await;
        }
    }

    async fn listen(self, job: String, definition: JobDefinition) {
        let Some(sqs) = &definition.sqs else { return };
        let queue = Queue::new(&sqs.url, &sqs.region);
        loop {
            let problem = self.take_messages(&job, &queue, keys(&definition, sqs)).await.err();
            self.change_problems(|problems| match &problem {
                Some(problem) if problems.get(&job) != Some(problem) => {
                    tracing::warn!("{job} cannot take messages from SQS: {problem}");
                    problems.insert(job.clone(), problem.clone());
                }
                Some(_) => {}
                None => _ = problems.remove(&job),
            });
            if problem.is_some() {
                tokio::time::sleep(AFTER_FAILURE).await;
            }
        }
    }

    async fn take_messages(&self, job: &str, queue: &Queue, keys: Result<Keys, String>) -> Result<(), String> {
        let (keys, session) = (keys?, self.local_session("SQS"));
        let messages = queue.receive(&keys).await?;
        // One by one and none after a failure, so that a FIFO queue's order holds.
        let (mut done, mut stored) = (Vec::new(), Ok(()));
        for message in &messages {
            let (input, key) = (model::snapshot::json_or_text(&message.body), format!("sqs {}", message.id));
            let request = Request { input: Some(input), key: Some(key), ..Trigger::Message.into() };
            stored = session.trigger(job, request).await.map(|_| done.push(message));
            if stored.is_err() {
                break;
            }
        }
        queue.delete(&keys, &done).await?;
        stored.map_err(|error| error.to_string())
    }

    fn change_problems(&self, change: impl FnOnce(&mut std::collections::BTreeMap<String, String>)) {
        change(&mut self.0.message_problems.lock());
    }
}

/// Read for each request, so that a renewed file takes effect.
fn keys(job: &JobDefinition, sqs: &Sqs) -> Result<Keys, String> {
    let key = |secret: &Option<String>, variable: &str| match secret {
        Some(name) => runner::secrets::read(job, name),
        None => std::env::var(variable)
            .map_err(|_| format!("{variable} is not set for the server, and the job names no keys.")),
    };
    Ok(Keys {
        access_key: key(&sqs.access_key, "AWS_ACCESS_KEY_ID")?,
        secret_key: key(&sqs.secret_key, "AWS_SECRET_ACCESS_KEY")?,
        session_token: match &sqs.session_token {
            Some(name) => Some(runner::secrets::read(job, name)?),
            None => std::env::var("AWS_SESSION_TOKEN").ok().filter(|_| sqs.access_key.is_none()),
        },
    })
}
