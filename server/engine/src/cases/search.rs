//! Looking through history for runs that meet conditions which no index serves. It goes from the newest run down, a
//! slice at a time, and stops when its effort is spent.

use std::collections::HashMap;

use model::filter::{Condition, RunFilter, TextField};
use model::history::{Cursor, Effort};
use model::log::plain;
use model::{Error, Result, RunId, State};
use regex::{Regex, RegexBuilder};
use store::history::{self, Selection};
use store::{Conn, logs, snapshots};

use crate::Session;

const SLICE_RUNS: usize = 10_000;
/// Inputs and logs are compressed, so each is read here, at about the cost of this many rows.
const RUNS_PER_INPUT: usize = 20;
const RUNS_PER_LOG: usize = 8;
const LOG_BYTES_AT_ONCE: i64 = 8 << 20;
const INPUTS_AT_ONCE: usize = 128;
const BYTES_PER_RUN: usize = 2000;

pub(super) fn searcher(text: &str) -> Result<Regex> {
    in_any_case(&regex::escape(text))
}

/// Pages show JSON with spaces that it may not have been stored with.
fn json_searcher(text: &str) -> Result<Regex> {
    let parts = text.split_inclusive([':', ',']).map(|part| regex::escape(part.trim_start()));
    in_any_case(&Vec::from_iter(parts).join(r"\s*"))
}

fn in_any_case(pattern: &str) -> Result<Regex> {
    RegexBuilder::new(pattern).case_insensitive(true).build().map_err(|error| Error::Invalid(error.to_string()))
}

pub(super) struct Search<'a> {
    session: &'a Session,
    selection: Selection,
    conditions: &'a [Condition],
    in_input: Vec<Regex>,
    in_log: Vec<Regex>,
    effort_left: usize,
    /// Its floor, if the last look stopped within a slice.
    unfinished_slice: Option<Option<Cursor>>,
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
        let searchers = |wanted: TextField| -> Result<Vec<Regex>> {
            let searcher = if wanted == TextField::Input { json_searcher } else { searcher };
            let texts = filter.conditions.iter().filter_map(|condition| match condition {
                Condition::Contains(field, text) if *field == wanted => Some(searcher(text)),
                _ => None,
            });
            texts.collect()
        };
        if !searchers(TextField::Input)?.is_empty() {
            session.need(model::access::Permission::Snapshots)?;
        }
        Ok(Self {
            session,
            selection,
            conditions: &filter.conditions,
            in_input: searchers(TextField::Input)?,
            in_log: searchers(TextField::Log)?,
            effort_left: effort.runs(),
            unfinished_slice: None,
            reached: from,
            is_complete: false,
        })
    }

    /// The next matches, of which there may be none; `None` when the search is over. It holds no connection between calls.
    pub async fn next(&mut self, wanted: usize) -> Result<Option<Vec<(Cursor, State)>>> {
        if self.is_complete || self.effort_left == 0 {
            return Ok(None);
        }
        let (conn, limit) = (
            &mut self.session.read().await?,
            if self.in_input.is_empty() && self.in_log.is_empty() { wanted } else { INPUTS_AT_ONCE },
        );
        let floor = match self.unfinished_slice {
            Some(floor) => floor,
            None => history::slice_floor(conn, &self.selection, self.reached, SLICE_RUNS).await?,
        };
        let mut found = history::matching(conn, &self.selection, self.conditions, [self.reached, floor], limit).await?;
        let mut stopped_at = found.last().filter(|_| found.len() == limit).map(|(place, _)| *place);
        let mut spent = if stopped_at.is_some() { found.len() } else { SLICE_RUNS };
        if !self.in_log.is_empty() {
            let sizes: HashMap<RunId, i64> =
                logs::sizes(conn, found.iter().map(|(place, _)| place.id)).await?.into_iter().collect();
            let mut bytes = 0;
            let too_much = found.iter().position(|(place, _)| {
                bytes += sizes.get(&place.id).unwrap_or(&0);
                bytes > LOG_BYTES_AT_ONCE
            });
            if let Some(last) = too_much {
                stopped_at = Some(found[last].0);
                found.truncate(last + 1);
            }
            spent += found.len() * RUNS_PER_LOG + bytes as usize / BYTES_PER_RUN;
            let holding =
                holding(conn, found.iter().map(|(place, _)| place.id), self.in_log.clone(), bytes as usize).await?;
            found.retain(|(place, _)| holding.contains(&place.id));
        }
        self.unfinished_slice = stopped_at.map(|_| floor);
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

/// The runs whose logs hold each of the texts, colour codes aside.
async fn holding(
    conn: &mut Conn,
    runs: impl Iterator<Item = RunId>,
    texts: Vec<Regex>,
    bytes: usize,
) -> Result<Vec<RunId>> {
    let chunks = logs::of_runs(conn, runs, None).await?;
    let search = move || {
        let mut holding = Vec::new();
        for of_run in chunks.chunk_by(|a, b| a.0 == b.0) {
            let (mut missing, mut chunks) = (Vec::from_iter(&texts), of_run.iter());
            while let Some((_, chunk)) = chunks.next().filter(|_| !missing.is_empty()) {
                for burst in chunk.bursts()? {
                    let text = if burst.bytes.contains(&0x1b) {
                        Vec::from_iter(burst.lines().map(plain)).join("\n").into()
                    } else {
                        String::from_utf8_lossy(&burst.bytes)
                    };
                    missing.retain(|wanted| !wanted.is_match(&text));
                }
            }
            holding.extend(missing.is_empty().then_some(of_run[0].0));
        }
        Ok(holding)
    };
    runner::sized_work(bytes, search).await
}
