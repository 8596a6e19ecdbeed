//! Looking through history for runs that meet conditions which no index serves. It goes from the newest run down, a
//! slice at a time, and stops when its effort is spent.

use model::filter::{Condition, RunFilter, TextField};
use model::history::{Cursor, Effort};
use model::{Error, Result, State};
use regex::{Regex, RegexBuilder};
use store::history::{self, Selection};
use store::snapshots;

use crate::Session;

const SLICE_RUNS: usize = 10_000;
/// Inputs are compressed, so each is read here, at about the cost of this many rows.
const RUNS_PER_INPUT: usize = 20;
const INPUTS_AT_ONCE: usize = 128;
const BYTES_PER_RUN: usize = 2000;

pub(super) fn searcher(text: &str) -> Result<Regex> {
    RegexBuilder::new(&regex::escape(text))
        .case_insensitive(true)
        .build()
        .map_err(|error| Error::Invalid(error.to_string()))
}

pub(super) struct Search<'a> {
    session: &'a Session,
    selection: Selection,
    conditions: &'a [Condition],
    in_input: Vec<Regex>,
    effort_left: usize,
    /// All above this has been looked at.
    pub reached: Option<Cursor>,
    pub is_complete: bool,
}

impl<'a> Search<'a> {
    pub fn new(
        session: &'a Session,
        selection: Selection,
        filter: &'a RunFilter,
        from: Option<Cursor>,
        effort: Effort,
    ) -> Result<Self> {
        let in_input = filter.conditions.iter().filter_map(|condition| match condition {
            Condition::Contains(TextField::Input, text) => Some(searcher(text)),
            _ => None,
        });
        let in_input = in_input.collect::<Result<_>>()?;
        Ok(Self {
            session,
            selection,
            conditions: &filter.conditions,
            in_input,
            effort_left: effort.runs(),
            reached: from,
            is_complete: false,
        })
    }

    /// The next matches, of which there may be none; `None` when the search is over. It holds no connection between calls.
    pub async fn next(&mut self, wanted: usize) -> Result<Option<Vec<(Cursor, State)>>> {
        if self.is_complete || self.effort_left == 0 {
            return Ok(None);
        }
        let (conn, limit) =
            (&mut self.session.read().await?, if self.in_input.is_empty() { wanted } else { INPUTS_AT_ONCE });
        let floor = history::slice_floor(conn, &self.selection, self.reached, SLICE_RUNS).await?;
        let found = history::matching(conn, &self.selection, self.conditions, [self.reached, floor], limit).await?;
        let stopped_at = found.last().filter(|_| found.len() == limit).map(|(place, _)| *place);
        let mut spent = if stopped_at.is_some() { found.len() } else { SLICE_RUNS };
        self.is_complete = stopped_at.or(floor).is_none();
        self.reached = stopped_at.or(floor).or(self.reached);
        let mut matches = Vec::with_capacity(found.len());
        for (place, state) in found {
            if !self.in_input.is_empty() {
                let Some(input) = snapshots::get(conn, place.id, None).await? else { continue };
                spent += RUNS_PER_INPUT + input.bytes() / BYTES_PER_RUN;
                let input = runner::sized_work(input.bytes(), move || input.unpack()).await?;
                if !self.in_input.iter().all(|text| text.is_match(input.get())) {
                    continue;
                }
            }
            matches.push((place, state));
        }
        self.effort_left = self.effort_left.saturating_sub(spent);
        Ok(Some(matches))
    }
}
