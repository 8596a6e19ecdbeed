//! Executes runs and reports what happens. It knows the server only as a [`model::agent::Dispatcher`].

mod agent;
mod failure;
mod flow;
mod journal;
mod output;
mod run;
mod stop;

pub mod capture;
pub mod fields;
pub mod keeper;
pub mod remote;
pub mod schema;
pub mod secrets;
pub mod steps;
pub mod template;

pub use agent::{Agent, Setting, Shutdown};
pub use flow::{check_debug_input, recorded_input};

pub fn now() -> model::Timestamp {
    std::time::SystemTime::now().into()
}

/// Does work on `bytes` of data: in place if it is small, and otherwise where it holds up no other task.
pub async fn sized_work<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes < 64 << 10 {
        return work();
    }
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Logs and data are for those who can sign in, not for every user of the machine.
pub fn make_private_folder(folder: &std::path::Path) -> std::io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700).create(folder)
}

/// Reading the system's certificates takes longer than many commands do, and some machines have none.
pub fn http_client(needs_tls: bool) -> reqwest::ClientBuilder {
    let client = reqwest::Client::builder().user_agent(model::USER_AGENT);
    if needs_tls { client } else { client.tls_certs_only([]) }
}
