//! Reading a run's log: pages of lines, and the whole as text.

use async_trait::async_trait;
use futures_util::Stream;
use model::areas::Logs;
use model::log::{LogFilter, LogLine, LogPage, LogWindow, MAX_PAGE_LINES, Span, describe_cut, spans};
use model::{Error, Result, RunId};
use regex::Regex;
use store::logs::{self, Stored};

use crate::Session;

const PAGE_BYTES: usize = 192 << 10;
const MAX_SEARCH_CHARS: usize = 500;

#[async_trait]
impl Logs for Session {
    async fn log(&self, run: RunId, filter: &LogFilter, window: LogWindow, limit: usize) -> Result<LogPage> {
        if !(1..=MAX_PAGE_LINES).contains(&limit) {
            return Err(Error::Invalid(format!("limit must be between 1 and {MAX_PAGE_LINES}.")));
        }
        let sieve = Sieve::new(filter)?;
        self.fetch_outside_log(run).await;
        let last_line = self.existing_log_end(run).await?;
        // Bounded by the end as it was just now, so that following from `read_to` neither misses nor repeats.
        let (numbers, backwards) = match window {
            LogWindow::After(line) => (line.saturating_add(1)..last_line + 1, false),
            LogWindow::Before(line) => (0..line.min(last_line + 1), true),
        };
        let mut chunks = Chunks::new(
            self.clone(),
            run,
            filter.clone(),
            if backwards { LogWindow::Before(numbers.end) } else { window },
        );
        let (mut page, mut bytes) = (LogPage { read_to: numbers.end - 1, ..LogPage::default() }, 0);
        'chunks: while let Some(chunk) = chunks.next().await? {
            let mut lines = sieve.lines(&chunk)?;
            lines.retain(|line| numbers.contains(&line.number));
            backwards.then(|| lines.reverse());
            for line in lines {
                page.more = page.lines.len() == limit || bytes > PAGE_BYTES;
                if page.more {
                    break 'chunks;
                }
                bytes += line.spans.iter().map(|span| span.text.len() + 16).sum::<usize>();
                page.lines.push(line);
            }
        }
        backwards.then(|| page.lines.reverse());
        if let Some(last) = page.lines.last().filter(|_| page.more && !backwards) {
            page.read_to = last.number;
        }
        if page.read_to == last_line
            && let Some(chunk) = logs::unfinished(&mut self.read().await?, run, filter).await?
        {
            page.unfinished =
                sieve.lines(&chunk)?.into_iter().map(|line| LogLine { number: 0, continues: false, ..line }).collect();
        }
        Ok(page)
    }
}

impl Session {
    /// The log's bytes as they were written, with a line where the size cap cut it.
    pub async fn log_text(&self, run: RunId) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
        self.fetch_outside_log(run).await;
        self.existing_log_end(run).await?;
        let chunks = Chunks::new(self.clone(), run, LogFilter::default(), LogWindow::START);
        Ok(futures_util::stream::try_unfold(Some(chunks), move |chunks| async move {
            let Some(mut chunks) = chunks else { return Ok(None) };
            let (chunk, rest) = match chunks.next().await? {
                Some(chunk) => (Some(chunk), Some(chunks)),
                None => (logs::unfinished(&mut chunks.session.read().await?, run, &chunks.filter).await?, None),
            };
            let Some(chunk) = chunk else { return Ok(None) };
            let mut bytes =
                chunk.cut.map(|cut| format!("[runboard: {}]\n", describe_cut(cut))).unwrap_or_default().into_bytes();
            chunk.bursts()?.into_iter().for_each(|burst| bytes.extend(burst.bytes));
            Ok(Some((bytes, rest)))
        }))
    }

    async fn existing_log_end(&self, run: RunId) -> Result<i64> {
        let conn = &mut self.read().await?;
        let end = logs::end(conn, run).await?;
        if end.lines == 0 && store::runs::get(conn, run).await?.is_none() {
            return Err(Error::no_run(run));
        }
        Ok(end.lines)
    }
}

/// Walks a log's chunks, holding no database connection between reads: a stalled download must not pin the WAL.
struct Chunks {
    session: Session,
    run: RunId,
    filter: LogFilter,
    /// What is still to be read; `None` when nothing is.
    window: Option<LogWindow>,
    loaded: std::vec::IntoIter<Stored>,
    batch: usize,
}

impl Chunks {
    fn new(session: Session, run: RunId, filter: LogFilter, window: LogWindow) -> Self {
        Self { session, run, filter, window: Some(window), loaded: Default::default(), batch: 4 }
    }

    async fn next(&mut self) -> Result<Option<Stored>> {
        if let Some(window) = self.window.filter(|_| self.loaded.len() == 0) {
            let chunks =
                logs::chunks(&mut self.session.read().await?, self.run, &self.filter, window, self.batch).await?;
            self.window = chunks.last().filter(|_| chunks.len() == self.batch).map(|last| match window {
                LogWindow::After(_) => LogWindow::After(last.lines_before + last.line_count),
                LogWindow::Before(_) => LogWindow::Before(last.lines_before + 1),
            });
            // A slow job leaves many small chunks, and a fast one few large ones.
            let small = chunks.iter().map(|chunk| chunk.byte_count).sum::<i64>() < PAGE_BYTES as i64;
            self.batch = if small { (self.batch * 4).min(64) } else { 4 };
            self.loaded = chunks.into_iter();
        }
        Ok(self.loaded.next())
    }
}

struct Sieve<'a> {
    filter: &'a LogFilter,
    search: Option<Regex>,
}

impl<'a> Sieve<'a> {
    fn new(filter: &'a LogFilter) -> Result<Self> {
        let text = filter.text.as_deref().filter(|text| !text.is_empty());
        if text.is_some_and(|text| text.chars().count() > MAX_SEARCH_CHARS) {
            return Err(Error::Invalid(format!("Search for at most {MAX_SEARCH_CHARS} characters.")));
        }
        Ok(Self { filter, search: text.map(super::search::searcher).transpose()? })
    }

    fn lines(&self, chunk: &Stored) -> Result<Vec<LogLine>> {
        let (mut number, mut lines) = (chunk.lines_before, Vec::new());
        for burst in chunk.bursts()? {
            let may_match =
                |search: &Regex| burst.bytes.contains(&0x1b) || search.is_match(&String::from_utf8_lossy(&burst.bytes));
            if !self.search.as_ref().is_none_or(may_match) {
                number += burst.lines().count() as i64;
                continue;
            }
            for bytes in burst.lines() {
                number += 1;
                let level = burst.level_of(bytes);
                let wanted = self.filter.levels.is_empty() || self.filter.levels.contains(&level);
                let Some(spans) = wanted.then(|| self.searched(spans(bytes))).flatten() else { continue };
                lines.push(LogLine {
                    number,
                    at: burst.at.unwrap_or_default().0,
                    level,
                    stream: burst.stream,
                    step: chunk.step.clone(),
                    spans,
                    continues: !bytes.ends_with(b"\n"),
                    cut: chunk.cut.filter(|_| number == chunk.lines_before + 1),
                });
            }
        }
        Ok(lines)
    }

    /// The spans, split so that the matches can be marked; `None` if the line has no match.
    fn searched(&self, spans: Vec<Span>) -> Option<Vec<Span>> {
        let Some(search) = &self.search else { return Some(spans) };
        let text: String = spans.iter().map(|span| span.text.as_str()).collect();
        let mut edges = search.find_iter(&text).flat_map(|found| [found.start(), found.end()]).peekable();
        edges.peek()?;
        let (mut marked, mut start, mut found) = (Vec::new(), 0, false);
        for Span { text: part, colour, bold, .. } in spans {
            let span_end = start + part.len();
            while start < span_end {
                while edges.next_if_eq(&start).is_some() {
                    found = !found;
                }
                let end = edges.peek().map_or(span_end, |edge| span_end.min(*edge));
                marked.push(Span { text: text[start..end].to_owned(), colour, bold, found });
                start = end;
            }
        }
        Some(marked)
    }
}
