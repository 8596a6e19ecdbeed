//! The three tables that queries see. `task_executions` is derived: a start and an end from each step, or from a run
//! that has none, together with the notes and the chores.

use model::query::{JOBS, RUNS, TASK_EXECUTIONS, Table};
use model::run::RunKind;
use model::stage::KNOWN;
use model::{Outcome, State};

use super::{Dialect, quoted};
use crate::codes::{kind_code, state_code};

/// The stored tables that the views read.
pub(super) const SOURCES: [&str; 5] = ["runs", "jobs", "steps", "task_notes", "chores"];

pub(super) struct Views<'a> {
    pub dialect: Dialect,
    /// Where the stored tables are, since the views take two of their names.
    pub schema: &'a str,
    pub organization: &'a str,
}

const NO_NUMBER: &str = "CAST(NULL AS BIGINT)";
const NO_TEXT: &str = "CAST(NULL AS TEXT)";

/// One kind of event, as expressions over `runs`, `jobs` and `steps`.
struct Event<'a> {
    kind: String,
    step: &'a str,
    /// The table that it is stored in and the start of its columns' names there.
    stored: &'a str,
    started: &'a str,
    finished: &'a str,
    counts: [&'a str; 3],
    error: &'a str,
}

fn elapsed(from: &str, to: &str) -> String {
    format!("CASE WHEN {to} < {from} THEN 0 ELSE {to} - {from} END")
}

fn decoded(column: &str, words: impl Iterator<Item = (i64, &'static str)>) -> String {
    format!("CASE {column} {}END", words.map(|(code, word)| format!("WHEN {code} THEN '{word}' ")).collect::<String>())
}

impl Views<'_> {
    pub fn statements(&self) -> String {
        let create = |(table, select): (Table, String)| {
            let columns: Vec<_> = table.columns.iter().map(|(name, ..)| format!("\"{name}\"")).collect();
            format!("CREATE TEMP VIEW {} ({}) AS {select};", table.name, columns.join(", "))
        };
        [(TASK_EXECUTIONS, self.task_executions()), (RUNS, self.runs()), (JOBS, self.jobs())].map(create).concat()
    }

    fn time(&self, milliseconds: &str) -> String {
        match self.dialect {
            Dialect::Sqlite => format!("time_of({milliseconds})"),
            Dialect::Postgres => format!("TIMESTAMP 'epoch' + {milliseconds} * INTERVAL '1 millisecond'"),
        }
    }

    fn jobs(&self) -> String {
        format!(
            "SELECT id, name, source, description, starts, queue, cluster, max_running, version, {} FROM {}.jobs",
            self.time("created_at"),
            self.schema
        )
    }

    fn runs(&self) -> String {
        let kind = decoded("kind", RunKind::ALL.iter().map(|kind| (kind_code(*kind), kind.as_str())));
        let status = decoded("state", State::all().map(|state| (state_code(state), state.status().as_str())));
        let outcome =
            decoded("state", Outcome::ALL.iter().map(|outcome| (state_code(State::Ended(*outcome)), outcome.as_str())));
        let times = ["scheduled_at", "started_at", "finished_at"].map(|column| self.time(column)).join(", ");
        let window = ["window_start", "window_end"].map(|column| self.time(column)).join(", ");
        let (wait, exec, schema) =
            (elapsed("scheduled_at", "started_at"), elapsed("started_at", "finished_at"), self.schema);
        format!(
            "SELECT runs.id, job_id, jobs.name, {kind}, {status}, {outcome}, triggered_by, {times}, {wait}, {exec}, items, rejected,
            bytes, error, {window}, COALESCE(ran_in_queue, queue), COALESCE(ran_on_cluster, cluster), agent, external_id, parent_id,
            restart_of FROM {schema}.runs JOIN {schema}.jobs ON jobs.id = job_id"
        )
    }

    /// The event type of an ending that is stored in `table`.
    fn ending(&self, table: &str) -> String {
        let code = |outcome| state_code(State::Ended(outcome));
        let [failure, cancelled, connector, input] =
            [Outcome::Error, Outcome::Cancelled, Outcome::Connector, Outcome::Input].map(code);
        let (debug, schema) = (kind_code(RunKind::Debug), self.schema);
        format!(
            "CASE WHEN {table}.state < {failure} THEN 'finished' WHEN {table}.state = {cancelled} THEN 'canceled'
            WHEN runs.kind = {debug} THEN 'dry-run-failed'
            WHEN (SELECT 1 FROM {schema}.steps AS next WHERE next.run_id = runs.id AND next.name = steps.name AND next.attempt > steps.attempt LIMIT 1) = 1
              OR COALESCE(steps.tolerated, 0) = 0 AND (SELECT 1 FROM {schema}.runs AS next WHERE next.retry > 0
                  AND next.restart_of = CASE WHEN runs.shard IS NULL THEN runs.id ELSE runs.parent_id END LIMIT 1) = 1 THEN 'failed-recoverable'
            WHEN {table}.state = {connector} AND (runs.external_id IS NOT NULL OR {table}.error LIKE 'Could not connect%') THEN 'no-resources'
            WHEN {table}.state IN ({connector}, {input}) THEN 'failed-build' ELSE 'failed' END"
        )
    }

    fn task_executions(&self) -> String {
        let schema = self.schema;
        let job = format!("JOIN {schema}.jobs ON jobs.id = runs.job_id");
        let of_steps = format!("{schema}.steps JOIN {schema}.runs ON runs.id = steps.run_id {job} WHERE has_parts = 0");
        // No report is coming for a step that was still running when its run ended, so that is the step's ending too.
        let of_runs = format!(
            "{schema}.runs {job} LEFT JOIN {schema}.steps ON steps.run_id = runs.id AND steps.state = 3 AND has_parts = 0"
        );
        let no_step = |condition: &str| {
            format!("(SELECT 1 FROM {schema}.steps AS other WHERE other.run_id = runs.id {condition} LIMIT 1) IS NULL")
        };
        let [missed, failure] = [Outcome::Missed, Outcome::Error].map(|outcome| state_code(State::Ended(outcome)));
        let (no_steps, no_step_failed) =
            (no_step(""), no_step(&format!("AND other.state >= {failure} AND other.has_parts + other.tolerated = 0")));
        // A failure that no step accounts for, such as that of a loop as a whole, is the run's own.
        let is_task = format!(
            "runs.state <> {missed} AND (runs.total_shards IS NULL OR runs.shard IS NOT NULL)
            AND ({no_steps} OR runs.state >= {failure} AND {no_step_failed})"
        );
        let start = |stored, started| Event {
            kind: "'started'".into(),
            step: "steps.name",
            stored,
            started,
            finished: NO_NUMBER,
            counts: [NO_NUMBER; 3],
            error: NO_TEXT,
        };
        let either = |column: &str| format!("CASE WHEN steps.name IS NULL THEN runs.{column} ELSE steps.{column} END");
        let started = either("started_at");
        let [run_items, run_bytes] = ["items", "bytes"]
            .map(|column| format!("CASE WHEN steps.name IS NOT NULL OR {no_steps} THEN {} END", either(column)));
        // A called run has rows of its own. What a reporter counts only for the whole run goes to its last step.
        let [items, bytes] = ["items", "bytes"].map(|column| {
            format!(
                "CASE WHEN called_run IS NOT NULL THEN NULL
                WHEN steps.{column} IS NOT NULL OR runs.external_id IS NULL OR runs.{column} IS NULL THEN steps.{column}
                WHEN (steps.name, steps.attempt) = (SELECT name, attempt FROM {schema}.steps AS other
                    WHERE other.run_id = runs.id AND other.has_parts = 0
                    ORDER BY other.{column} IS NULL, other.position DESC, name, attempt DESC LIMIT 1) THEN runs.{column} END"
            )
        });
        let step_end = Event {
            kind: self.ending("steps"),
            finished: "steps.finished_at",
            counts: [&items, &bytes, "CASE WHEN called_run IS NULL THEN output_bytes END"],
            error: "steps.error",
            ..start("steps.end_stored", "steps.started_at")
        };
        let run_end = Event {
            kind: self.ending("runs"),
            finished: "runs.finished_at",
            counts: [&run_items, &run_bytes, "output_bytes"],
            error: "runs.error",
            ..start("runs.end_stored", &started)
        };
        let note = Event {
            kind: "event".into(),
            step: "NULLIF(step, '')",
            counts: ["task_notes.items", "task_notes.bytes", NO_NUMBER],
            error: "message",
            ..start("task_notes.stored", &started)
        };
        let of_notes = format!(
            "{schema}.task_notes JOIN {schema}.runs ON runs.id = task_notes.run_id {job} LEFT JOIN {schema}.steps
            ON steps.run_id = runs.id AND steps.name = step AND steps.attempt = task_notes.attempt WHERE 1 = 1"
        );
        [
            self.select(&start("steps.start_stored", "steps.started_at"), &of_steps),
            self.select(&step_end, &of_steps),
            self.select(&start("runs.start_stored", "runs.started_at"), &format!("{of_runs} WHERE {no_steps}")),
            self.select(&run_end, &format!("{of_runs} WHERE (steps.name IS NOT NULL OR {is_task})")),
            self.select(&note, &of_notes),
            self.chore("started", "started_at", [NO_NUMBER; 2]),
            self.chore("finished", "finished_at", ["finished_at", "items"]),
        ]
        .join(" UNION ALL ")
    }

    /// The last six columns but one.
    fn provenance(&self, stored: &str, day: &str) -> String {
        let organization = format!("CAST({} AS TEXT)", quoted(self.organization));
        let day_as_text =
            if self.dialect == Dialect::Sqlite { day.to_owned() } else { format!("to_char({day}, 'YYYY-MM-DD')") };
        format!("{organization}, {organization}, {}, {day}, {day_as_text}", self.time(stored))
    }

    fn select(&self, Event { kind, step, stored, started, finished, counts, error }: &Event, from: &str) -> String {
        let (cluster, stage) = ("COALESCE(ran_on_cluster, jobs.cluster)", "lower(trim(steps.stage))");
        // An own run's agent reads `cluster / host-a1b2c3`.
        let host = "CASE WHEN runs.external_id IS NOT NULL THEN agent WHEN length(agent) > length(ran_on_cluster) + 10
            THEN substr(agent, length(ran_on_cluster) + 4, length(agent) - length(ran_on_cluster) - 10) ELSE agent END";
        let known = KNOWN.map(|known| quoted(known.name)).join(", ");
        let classes = KNOWN.map(|known| format!("WHEN '{}' THEN '{}'", known.name, known.class)).join(" ");
        let [window_start, window_end] =
            ["window_start", "window_end"].map(|edge| format!("COALESCE({edge}, scheduled_at)"));
        let [window, work] = [[&*window_start, &window_end], [started, finished]]
            .map(|times| times.map(|time| self.time(time)).join(", "));
        let (duration, delay, counts) = (elapsed(started, finished), elapsed(&window_end, started), counts.join(", "));
        let provenance = self.provenance(stored, &format!("{stored}_on"));
        format!(
            "SELECT {cluster}, {cluster}, {host}, jobs.name, jobs.id, CAST(jobs.id AS TEXT) || COALESCE('_' || {step}, ''),
            CASE WHEN {stage} IN ({known}) THEN {stage} ELSE steps.stage END, {window}, COALESCE(shard, 0), COALESCE(total_shards, 1),
            {work}, {duration}, {delay}, {counts}, COALESCE(classification, CASE {stage} {classes} ELSE 'user' END),
            CAST({kind} AS TEXT), {error}, {provenance}, COALESCE(job_version, jobs.version) FROM {from} AND {stored}_on IS NOT NULL"
        )
    }

    fn chore(&self, kind: &str, stored: &str, [finished, items]: [&str; 2]) -> String {
        let (started, [zero, one]) =
            (self.time("started_at"), [0, 1].map(|number| format!("CAST({number} AS BIGINT)")));
        format!(
            "SELECT {NO_TEXT}, {NO_TEXT}, server, CAST('runboard' AS TEXT), {zero}, '0_' || name, stage, {started}, {started}, {zero}, {one},
            {started}, {}, {finished} - started_at, {zero}, {items}, {NO_NUMBER}, {NO_NUMBER}, CAST('system' AS TEXT),
            CAST('{kind}' AS TEXT), {NO_TEXT}, {}, {NO_NUMBER} FROM {}.chores",
            self.time(finished),
            self.provenance(stored, "stored_on"),
            self.schema
        )
    }
}
