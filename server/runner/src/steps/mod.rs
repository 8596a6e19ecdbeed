//! The kinds of work that a step can do, a module for each.

mod call;
mod http;
mod shell;
pub(crate) mod sql;

use model::plan::Work;
use model::step::Step;

use crate::failure::Failure;
use crate::flow::Frame;
use crate::output::Output;

/// Each kind notes its counts in `step`, and returns only once its work has really stopped.
pub(crate) async fn execute(frame: &Frame<'_>, work: &Work, step: &mut Step) -> Result<Option<Output>, Failure> {
    let _room = frame.stop.unless_stopped(frame.run.room_for_steps.acquire()).await?;
    let _slot = if let Work::Call(_) = work { None } else { Some(frame.stop.unless_stopped(frame.run.slot()).await?) };
    match work {
        Work::Shell(shell) => shell::execute(frame, shell, step).await,
        Work::Http(http) => Box::pin(frame.stop.unless_stopped(http::execute(frame, http, step))).await?,
        Work::Sql(sql) => Box::pin(sql::execute(frame, sql, step)).await,
        Work::Call(call) => call::execute(frame, call, step).await,
        Work::Group(_) => unreachable!("the flow runs a group's steps"),
    }
}
