use std::io::Write;
use std::process::ExitCode;

use engine::calendar::{Timetable, Zone};
use model::Timestamp;

#[derive(clap::Args)]
pub struct Next {
    /// A cron expression in quotes, such as '*/5 * * * *'
    cron: String,
    /// The zone that the expression is read in
    #[arg(long, env = "RUNBOARD_ZONE", default_value = "UTC", value_parser = Zone::named)]
    zone: Zone,
    /// Print times later than this one (RFC 3339) [default: now]
    #[arg(long, env = "RUNBOARD_AFTER", value_name = "TIME")]
    after: Option<Timestamp>,
    /// How many times to print
    #[arg(long, env = "RUNBOARD_COUNT", value_name = "N", default_value_t = 5)]
    count: usize,
}

impl Next {
    pub fn run(self) -> super::Exit {
        let timetable = Timetable::new(&self.cron, self.zone).map_err(anyhow::Error::msg)?;
        let slots = std::iter::successors(timetable.after(self.after.unwrap_or_else(runner::now)), |slot| {
            timetable.after(*slot)
        });
        // A reader such as `head` may stop early.
        _ = slots.take(self.count).try_for_each(|slot| writeln!(std::io::stdout(), "{slot}"));
        Ok(ExitCode::SUCCESS)
    }
}
