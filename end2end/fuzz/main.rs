//! An input's first byte picks a parser, and the rest is its text. No text may make one panic, overflow or hang.
#![no_main]

use std::path::Path;
use std::sync::{Arc, LazyLock};

use engine::calendar::{Timetable, Zone};
use engine::crontab::Crontab;
use engine::job_file::JobFile;
use model::filter::RunFilter;
use model::import::{ImportFormat, ImportOptions};
use model::log::{Level, Stream};
use model::report::Report;
use model::{Timestamp, snapshot, typed};
use runner::capture::{Capture, LogBuffer};
use runner::secrets::Mask;
use sources::import::{Upload, Zones};

const NOW: Timestamp = Timestamp(1_800_000_000_000);
static ZONE: LazyLock<Zone> = LazyLock::new(|| Zone::named("America/Santiago").expect("it is a zone"));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((parser, bytes)) = input.split_first() else { return };
    let text = &*String::from_utf8_lossy(bytes);
    match parser {
        b'j' => _ = JobFile::parse(Path::new("a.toml"), text),
        b'c' => _ = Crontab::read(text, &ImportOptions { zone: "UTC".into(), user: "app".into() }, Path::new("")),
        b's' => schedule(text),
        b't' => typed_value(text),
        b'r' => _ = serde_json::from_str::<Report>(text).map(Report::check),
        b'o' => _ = sources::openlineage::read(text),
        b'e' => _ = sources::celery::read_events(bytes, NOW),
        b'u' => history(ImportFormat::Upsolver, bytes),
        b'm' => history(ImportFormat::Matillion, bytes),
        b'l' => output(bytes),
        b'f' => _ = engine::signature(&engine::essence(text), "job"),
        b'd' => data(text),
        b'q' => _ = store::query::check(text, &store::query::Context { now: NOW, utc: &Zone::UTC, organization: "" }),
        b'x' => sql_step(text),
        _ => {}
    }
});

fn sql_step(text: &str) {
    let file = format!("[[step]]\ndatabase = 'sqlite:a'\nsql = {}", serde_json::Value::from(text));
    JobFile::parse(Path::new("a.toml"), &file);
}

fn schedule(text: &str) {
    let Ok(timetable) = Timetable::new(text, ZONE.clone()) else { return };
    timetable.in_words();
    assert!(timetable.after(NOW).is_none_or(|next| next > NOW && timetable.latest_by(next) == Some(next)));
}

fn typed_value(text: &str) {
    _ = (typed::parse_time(text, &*ZONE, true), typed::parse_time_ahead(text, &*ZONE, NOW));
    _ = (typed::parse_day(text, &*ZONE), typed::parse_duration(text), typed::parse_count(text));
    text.split_once('=').map(|(key, value)| RunFilter::default().narrow(key, value, &*ZONE));
}

fn history(format: ImportFormat, bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().expect("there is a folder for it");
    std::fs::write(&file, bytes).expect("there is room");
    let upload = Upload { path: file.path(), bytes_read: &Default::default() };
    let zones = Zones { usual: Arc::new(ZONE.clone()), named: |name| Some(Box::new(Zone::named(name).ok()?)) };
    _ = sources::import::survey(format, &upload, zones).map(|(_, runs)| runs.read(&upload, &mut |_| Ok(())));
}

fn output(bytes: &[u8]) {
    static MASK: LazyLock<Mask> = LazyLock::new(|| Mask::new(["p@ss word"]));
    let (mut capture, mut log) = (Capture::new("step").keeping(Level::Debug, MASK.clone()), LogBuffer::default());
    bytes.chunks(7).for_each(|piece| capture.feed(Stream::Stderr, piece, &mut log));
    capture.finish(&mut log);
    _ = (capture.last_words(), model::log::spans(bytes), Level::of(bytes));
}

fn data(text: &str) {
    let Ok(Some(json)) = snapshot::typed_json(text) else { return };
    _ = (snapshot::members(&json), snapshot::plain_text(&json), Mask::new(["1"]).json(&json));
    serde_json::from_str::<&serde_json::value::RawValue>(&snapshot::indented(&json)).expect("it is JSON still");
}
