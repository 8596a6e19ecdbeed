//! `runboard sql`

use std::process::ExitCode;

use model::query::Answer;
use model::text::grouped;
use reqwest::Method;
use serde_json::Value;

use super::{Options, print};
use crate::api::sql::Query;
use crate::commands::Exit;

#[derive(clap::Args)]
pub struct Sql {
    /// One SELECT, or - for standard input. Its times are in UTC
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// Print CSV
    #[arg(long, env = "RUNBOARD_CSV", conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    options: Options,
}

impl Sql {
    pub fn run(self) -> Exit {
        let query = if self.query == "-" { std::io::read_to_string(std::io::stdin())? } else { self.query };
        let api = self.options.open()?;
        let answer: Answer = api.call(Method::POST, &["sql"], &Query { query })?;
        api.print(&answer, |answer, _| {
            if self.csv {
                return String::from_utf8_lossy(&crate::api::export::answer_csv(answer))
                    .trim_end_matches('\n')
                    .to_owned();
            }
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            print::table(
                [answer.columns.clone()]
                    .into_iter()
                    .chain(answer.rows.iter().map(|row| row.iter().map(text).collect())),
            )
        })?;
        // A script must not take a part for the whole.
        anyhow::ensure!(
            !answer.truncated,
            "these are only the first {} rows. Narrow the query, or give it a LIMIT",
            grouped(answer.rows.len() as i64)
        );
        Ok(ExitCode::SUCCESS)
    }
}
