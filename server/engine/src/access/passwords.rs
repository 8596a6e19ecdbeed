//! Hashing passwords, and limiting how fast they can be guessed.

use std::num::NonZeroU32;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use model::access::PASSWORD_CHARS;
use model::{Error, Result};
use tokio::sync::Semaphore;

const TRIES_A_MINUTE: NonZeroU32 = NonZeroU32::new(10).unwrap();
const ALL_TRIES_A_SECOND: NonZeroU32 = NonZeroU32::new(20).unwrap();

pub(crate) struct Passwords {
    by_name: DefaultKeyedRateLimiter<Vec<u8>>,
    all: DefaultDirectRateLimiter,
    /// A hash takes 19 MiB, and a core.
    at_once: Semaphore,
}

impl Default for Passwords {
    fn default() -> Self {
        Self {
            by_name: RateLimiter::keyed(Quota::per_minute(TRIES_A_MINUTE)),
            all: RateLimiter::direct(Quota::per_second(ALL_TRIES_A_SECOND)),
            at_once: Semaphore::new(1),
        }
    }
}

impl Passwords {
    pub(super) async fn hash(&self, password: &str) -> Result<String> {
        if !PASSWORD_CHARS.contains(&password.chars().count()) {
            return Err(Error::Invalid(format!(
                "A password has from {} to {} characters.",
                PASSWORD_CHARS.start(),
                PASSWORD_CHARS.end()
            )));
        }
        let password = password.to_owned();
        self.work(move || hash(&password)).await
    }

    /// It takes as long when there is no such person.
    pub(super) async fn matches(&self, name: &str, password: &str, stored: Option<String>) -> Result<bool> {
        self.by_name.retain_recent();
        if self.all.check().is_err() || self.by_name.check_key(&super::hash(name)).is_err() {
            return Err(Error::TooMany);
        }
        let password = password.to_owned();
        let check = move || match stored {
            Some(stored) => Ok(Argon2::default().verify_password(password.as_bytes(), stored.as_str()).is_ok()),
            None => hash(&password).map(|_| false),
        };
        self.work(check).await
    }

    async fn work<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.at_once.acquire().await;
        runner::sized_work(usize::MAX, work).await
    }
}

fn hash(password: &str) -> Result<String> {
    let hash = Argon2::default().hash_password(password.as_bytes());
    hash.map(|hash| hash.to_string()).map_err(|error| Error::Unavailable(error.to_string()))
}
