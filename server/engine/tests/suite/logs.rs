use futures_util::TryStreamExt;
use model::RunId;
use model::areas::Logs;
use model::execution::Execution;
use model::log::{HEAD_BYTES, Level, LogFilter, LogLine, LogPage, LogWindow, Stream, TAIL_BYTES};
use model::report::RunUpdate;
use runner::capture::{Capture, LogBuffer};
use serde_json::json;

use crate::app::{MockAgent, STEP, TestApp, at};

on_both_databases!(
    pages_in_either_direction_hold_each_matching_line_once,
    bad_bytes_show_as_replacements_and_download_unchanged,
    a_progress_bar_is_one_live_line,
    search_ignores_colour_codes_and_marks_its_matches,
    past_the_cap_the_middle_goes_and_is_counted_exactly,
    reported_lines_are_stored_once,
);

struct Printer {
    run: RunId,
    agent: MockAgent,
    log: LogBuffer,
    capture: Capture,
}

impl Printer {
    async fn start(app: &TestApp) -> Self {
        app.define(&[("job", STEP)]).await;
        let (run, mut agent) = (app.trigger("job").await, app.agent("a"));
        agent.claim().await;
        Self { run, agent, log: LogBuffer::default(), capture: Capture::new("work") }
    }

    async fn print(&mut self, bytes: &[u8]) {
        self.capture.feed(Stream::Stdout, bytes, &mut self.log);
        let update =
            RunUpdate { execution: Execution::started(at("09:30")), log: self.log.take(), ..RunUpdate::default() };
        // Twice, as after a lost acknowledgement.
        self.agent.send(self.run, update.clone()).await;
        self.agent.send(self.run, update).await;
    }
}

async fn whole(app: &TestApp, run: RunId) -> LogPage {
    app.admin.log(run, &LogFilter::default(), LogWindow::START, 2000).await.unwrap()
}

async fn download(app: &TestApp, run: RunId) -> Vec<u8> {
    app.admin.log_text(run).await.unwrap().try_concat().await.unwrap()
}

fn texts(lines: &[LogLine]) -> Vec<String> {
    lines.iter().map(LogLine::text).collect()
}

async fn pages_in_either_direction_hold_each_matching_line_once(app: TestApp) {
    let (mut printer, mut random, mut printed) = (Printer::start(&app).await, fastrand::Rng::with_seed(7), Vec::new());
    for _ in 0..40 {
        let step = ["a", "b"][random.usize(..2)];
        let lines: Vec<_> =
            (0..random.usize(1..12)).map(|_| (step, *random.choice(Level::ALL).unwrap(), random.u8(..30))).collect();
        printer.capture = Capture::new(step);
        printer
            .print(lines.iter().map(|(_, level, word)| format!("{level}: Word{word}\n")).collect::<String>().as_bytes())
            .await;
        printed.extend(lines);
    }
    for _ in 0..25 {
        let filter = LogFilter {
            levels: Level::ALL.iter().copied().filter(|_| random.u8(..3) == 0).collect(),
            step: random.bool().then(|| "a".into()),
            text: random.bool().then(|| "word1".into()),
        };
        let matches = |(step, level, word): &(&str, Level, u8)| {
            (filter.levels.is_empty() || filter.levels.contains(level))
                && filter.step.as_deref().is_none_or(|wanted| wanted == *step)
                && (filter.text.is_none() || word.to_string().starts_with('1'))
        };
        let expected: Vec<i64> =
            (1..).zip(&printed).filter(|(_, line)| matches(line)).map(|(number, _)| number).collect();
        for start in [LogWindow::START, LogWindow::END] {
            let (mut window, mut numbers) = (Some(start), Vec::new());
            while let Some(next) = window {
                let page = app.admin.log(printer.run, &filter, next, random.usize(5..40)).await.unwrap();
                window = page.more.then(|| {
                    if start == LogWindow::START {
                        LogWindow::After(page.read_to)
                    } else {
                        LogWindow::Before(page.lines[0].number)
                    }
                });
                let place = if start == LogWindow::START { numbers.len() } else { 0 };
                numbers.splice(place..place, page.lines.iter().map(|line| line.number));
            }
            assert_eq!(numbers, expected, "{filter:?} from {start:?}");
        }
    }
}

async fn bad_bytes_show_as_replacements_and_download_unchanged(app: TestApp) {
    let (mut printer, writes) = (Printer::start(&app).await, [&b"caf\xe9 \xff\xfe ok\n\xe2\x82"[..], b"\xac\0\n"]);
    for bytes in writes {
        printer.print(bytes).await;
    }
    assert_eq!(texts(&whole(&app, printer.run).await.lines), ["caf\u{fffd} \u{fffd}\u{fffd} ok", "€"]);
    assert_eq!(download(&app, printer.run).await, writes.concat());
}

async fn a_progress_bar_is_one_live_line(app: TestApp) {
    let mut printer = Printer::start(&app).await;
    for (bytes, finished, unfinished) in
        [("10%", vec![], vec!["10%"]), ("\r50%\r", vec![], vec!["50%"]), ("100%\n", vec!["100%"], vec![])]
    {
        printer.print(bytes.as_bytes()).await;
        let page = whole(&app, printer.run).await;
        assert!(texts(&page.lines) == finished && texts(&page.unfinished) == unfinished, "{page:?}");
    }
}

async fn search_ignores_colour_codes_and_marks_its_matches(app: TestApp) {
    let mut printer = Printer::start(&app).await;
    printer.print(b"a.c\nab\x1b[3").await;
    printer.print(b"1mcd\x1b[0m abc\n").await;
    let search = async |text: &str| {
        let filter = LogFilter { text: Some(text.into()), ..LogFilter::default() };
        app.admin.log(printer.run, &filter, LogWindow::START, 10).await.unwrap().lines
    };
    let found = search("BC").await.remove(0).spans;
    let found: Vec<_> = found.iter().map(|span| (span.text.as_str(), span.colour, span.found)).collect();
    assert_eq!(
        found,
        [
            ("a", None, false),
            ("b", None, true),
            ("c", Some(1), true),
            ("d", Some(1), false),
            (" a", None, false),
            ("bc", None, true)
        ]
    );
    assert_eq!((search("31m").await.len(), texts(&search("a.c").await)), (0, vec!["a.c".to_owned()]));
}

async fn past_the_cap_the_middle_goes_and_is_counted_exactly(app: TestApp) {
    let (mut printer, block) = (Printer::start(&app).await, format!("{}\n", "x".repeat(9999)).repeat(600));
    for _ in 0..11 {
        printer.print(block.as_bytes()).await;
    }
    printer.print(b"LAST\n").await;
    let text = String::from_utf8(download(&app, printer.run).await).unwrap();
    let (head, rest) = text.split_once("[runboard: ").unwrap();
    let (marker, tail) = rest.split_once("]\n").unwrap();
    let dropped = 11 * block.len() + 5 - head.len() - tail.len();
    assert!(
        marker.replace(',', "").starts_with(&format!("{dropped} bytes ({} lines) dropped", dropped / 10_000)),
        "{marker}"
    );
    assert!(head.len() as i64 >= HEAD_BYTES && tail.len() as i64 <= TAIL_BYTES && tail.ends_with("x\nLAST\n"));
    let after_head = LogWindow::After(head.len() as i64 / 10_000);
    let first_of_tail = app.admin.log(printer.run, &LogFilter::default(), after_head, 1).await.unwrap().lines.remove(0);
    assert_eq!(first_of_tail.cut.unwrap().bytes, dropped as i64);
}

async fn reported_lines_are_stored_once(app: TestApp) {
    let report = |log| json!({"job": "job", "external_id": "1", "status": "running", "log": log});
    let first = report(json!(["same", {"text": "in a step", "step": "a", "level": "WARN"}, "same"]));
    app.report(first.clone()).await;
    app.set_time(at("09:31"));
    app.report(report(json!(["ERROR two\nlines"]))).await;
    let lines = whole(&app, app.report(first).await.id).await.lines;
    assert_eq!(texts(&lines), ["same", "in a step", "same", "ERROR two", "lines"]);
    assert_eq!((lines[1].level, lines[1].step.as_deref(), lines[3].level), (Level::Warn, Some("a"), Level::Error));
}
