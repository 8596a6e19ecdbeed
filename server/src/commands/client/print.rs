//! Runs, jobs and logs as text for a terminal.

use std::io::Write;

use engine::calendar::Zone;
use model::Timestamp;
use model::text::{byte_size, duration, grouped, shorten};
use model::time::Zone as _;

use crate::api::logs::Line;
use crate::api::runs::{RunView, RunWithSteps, StepView};

/// A reader such as `head` may stop early, which ends the program as it would any other.
pub fn line(text: &str) {
    if writeln!(std::io::stdout(), "{text}").is_err() {
        std::process::exit(141);
    }
}

/// A job's own words must not move the cursor, or break a table.
pub fn harmless(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = tabwriter::TabWriter::new(Vec::new());
    for row in rows {
        _ = writeln!(writer, "{}", row.iter().map(|cell| harmless(cell)).collect::<Vec<_>>().join("\t"));
    }
    let text = String::from_utf8(writer.into_inner().unwrap_or_default()).unwrap_or_default();
    text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

pub fn headed(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    table([headings.iter().map(|heading| (*heading).to_owned()).collect()].into_iter().chain(rows))
}

pub fn time(at: Timestamp, zone: &Zone) -> String {
    zone.local(at).format("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn or_dash<T>(value: Option<T>, text: impl FnOnce(T) -> String) -> String {
    value.map_or("-".into(), text)
}

pub fn state(run: &RunView) -> String {
    match run.outcome {
        Some(outcome) => format!("{} ({outcome})", run.status),
        None if run.cancelled_by.is_some() => "being cancelled".into(),
        None => run.status.to_string(),
    }
}

fn brief(error: &Option<String>) -> String {
    error.as_deref().map(|error| shorten(error, 80).into_owned()).unwrap_or_default()
}

pub fn runs(runs: &[RunView], zone: &Zone) -> String {
    let row = |run: &RunView| {
        let [wait, exec] = [run.wait_ms, run.exec_ms].map(|time| or_dash(time, duration));
        let job = shorten(&run.job, 60).into_owned();
        vec![
            run.id.to_string(),
            job,
            state(run),
            run.trigger.to_string(),
            time(run.scheduled_at, zone),
            wait,
            exec,
            or_dash(run.items, grouped),
            brief(&run.error),
        ]
    };
    let scheduled = format!("SCHEDULED ({})", zone.name());
    headed(&["ID", "JOB", "STATUS", "TRIGGER", &scheduled, "WAIT", "TOOK", "ITEMS", "ERROR"], runs.iter().map(row))
}

pub fn run(RunWithSteps { run, waiting_for, steps, shards, .. }: &RunWithSteps, zone: &Zone) -> String {
    let window = run
        .window_start
        .zip(run.window_end)
        .map(|(start, end)| format!("{} to {}", time(start, zone), time(end, zone)));
    let facts = [
        ("Run", Some(format!("{} of {}", run.id, run.job))),
        ("Status", Some(state(run))),
        ("Waiting", waiting_for.clone()),
        ("Scheduled", Some(format!("{} {}", time(run.scheduled_at, zone), zone.name()))),
        ("Window", window),
        ("Took", run.exec_ms.map(duration)),
        ("Items", run.items.map(grouped)),
        ("Error", run.error.clone()),
    ];
    let step = |step: &StepView| {
        let state = match (step.outcome, step.reused_from) {
            (_, Some(earlier)) => format!("reused from {earlier}"),
            (Some(outcome), _) => outcome.to_string(),
            (None, _) if run.outcome.is_some() || step.note.is_some() && step.started_at.is_none() => "skipped".into(),
            (None, _) => step.status.to_string(),
        };
        let took = step.started_at.zip(step.finished_at).map(|(started, finished)| finished.since(started));
        let [took, cpu] = [took, step.cpu_ms].map(|time| or_dash(time, duration));
        vec![
            step.name.clone(),
            state,
            took,
            or_dash(step.items, grouped),
            cpu,
            or_dash(step.peak_memory_bytes, byte_size),
            brief(&step.error),
        ]
    };
    let parts = [
        Some(table(facts.into_iter().filter_map(|(name, value)| Some(vec![name.to_owned(), value?])))),
        (!steps.is_empty())
            .then(|| headed(&["STEP", "STATUS", "TOOK", "ITEMS", "CPU", "MEMORY", "ERROR"], steps.iter().map(step))),
        (!shards.is_empty()).then(|| runs(shards, zone)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub fn log_line(line: &Line, zone: &Zone) -> String {
    let cut =
        line.dropped_bytes.map(|bytes| format!("[{} dropped here: the log passed its size cap]\n", byte_size(bytes)));
    let step = line.step.as_deref().map(|step| format!("{step} | ")).unwrap_or_default();
    format!("{}{} {step}{}", cut.unwrap_or_default(), zone.local(line.at).format("%H:%M:%S"), line.text)
}

pub fn comparison(model::compare::Comparison { runs, rows, .. }: &model::compare::Comparison) -> String {
    let row = |row: &model::compare::Difference| {
        let subject = row.step.as_ref().map_or(row.subject.clone(), |step| format!("{step}: {}", row.subject));
        let [this, other] = row
            .values
            .each_ref()
            .map(|value| or_dash(value.as_ref(), |text| model::text::shorten(text, 60).into_owned()));
        vec![format!("{} {subject}", if row.differs { '*' } else { ' ' }), this, other]
    };
    headed(&["* DIFFERS", &format!("#{}", runs[0]), &format!("#{}", runs[1])], rows.iter().map(row))
}
