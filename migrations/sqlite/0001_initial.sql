-- Times are milliseconds since 1970. Flags are 0 or 1. `state` and `kind` hold the codes in store/src/codes.rs.
-- migrations/postgres holds the same schema; a test compares the two.

-- The last id given out, for each kind of row; ids are never reused. Also what the scheduler knows of the clock.
CREATE TABLE counters (
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (name)
) STRICT, WITHOUT ROWID;
INSERT INTO counters (name, value) VALUES
    ('jobs', 0), ('jobs_removed', 0), ('runs', 0), ('incidents', 0), ('notes', 0), ('silences', 0), ('deliveries', 0), ('bulks', 0),
    ('clock', 0), ('clock_before_leap', 0), ('clock_set_back_from', 0), ('clock_set_back_to', 0);

CREATE TABLE jobs (
    id INTEGER NOT NULL,
    -- Each update makes it the table's highest, here and in `job_summaries`, so that a server reads only what has changed.
    revision INTEGER NOT NULL DEFAULT 0,
    source TEXT NOT NULL,
    namespace TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- While it is being deleted: 1 for its runs, 2 for their output.
    removal INTEGER,
    -- For a watched job: the pattern of its name, what people set as JSON, and two of those settings again.
    family TEXT,
    watch TEXT,
    deadline INTEGER,
    silence_ms INTEGER,
    -- The source's own limit, for when nobody sets one.
    usual_silence_ms INTEGER,
    -- The times of the events that named what it reads and writes.
    reads_at INTEGER,
    writes_at INTEGER,
    -- The rest is set for own jobs, from the current definition. Only its origin may retire a job.
    origin TEXT,
    version INTEGER,
    retired INTEGER NOT NULL DEFAULT 0,
    description TEXT,
    starts TEXT,
    queue TEXT,
    cluster TEXT,
    max_running INTEGER,
    has_writes INTEGER,
    reads_kind TEXT,
    reads_name TEXT,
    writes_kind TEXT,
    writes_name TEXT,
    -- When it got its present timing. Intervals count from here.
    timed_since INTEGER,
    takes_messages INTEGER,
    webhook_secret TEXT,
    -- A JSON list, and the earliest time at which one of them ends.
    holds TEXT,
    hold_ends_at INTEGER,
    windows_done_to INTEGER,
    window_due_at INTEGER,
    window_stopped_by INTEGER,
    PRIMARY KEY (id)
) STRICT;

CREATE UNIQUE INDEX jobs_by_name ON jobs (name, source, namespace) WHERE removal IS NULL;
CREATE UNIQUE INDEX jobs_by_webhook ON jobs (webhook_secret) WHERE webhook_secret IS NOT NULL;
CREATE INDEX jobs_revised ON jobs (revision);
-- The sum keeps a search by name from using it, as PostgreSQL would before it has statistics.
CREATE INDEX jobs_by_source ON jobs (source, namespace, family) WHERE removal + 0 IS NULL;
CREATE INDEX jobs_expected ON jobs (deadline) WHERE deadline IS NOT NULL;
CREATE INDEX jobs_held ON jobs (hold_ends_at) WHERE hold_ends_at IS NOT NULL;
CREATE INDEX jobs_listening ON jobs (takes_messages) WHERE takes_messages = 1;
CREATE INDEX jobs_being_deleted ON jobs (removal) WHERE removal IS NOT NULL;

-- `job_id` runs after each run of the job named `leader` that finishes from `since` on.
CREATE TABLE followers (
    leader TEXT NOT NULL,
    job_id INTEGER NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (leader, job_id)
) STRICT, WITHOUT ROWID;

CREATE INDEX followers_by_job ON followers (job_id);

-- The files of deleted jobs. Such a file makes no job until it changes.
CREATE TABLE deleted_files (
    name TEXT NOT NULL,
    origin TEXT NOT NULL,
    file_text TEXT NOT NULL,
    PRIMARY KEY (name)
) STRICT;

-- Removed runs whose steps, logs and snapshots are still stored.
CREATE TABLE purges (
    job_id INTEGER NOT NULL,
    run_id INTEGER NOT NULL,
    PRIMARY KEY (job_id, run_id)
) STRICT, WITHOUT ROWID;

-- Only the queues that someone has configured.
CREATE TABLE queues (
    name TEXT NOT NULL,
    slots INTEGER NOT NULL,
    paused_by TEXT,
    PRIMARY KEY (name)
) STRICT, WITHOUT ROWID;

-- What people did to a queue.
CREATE TABLE queue_log (
    queue TEXT NOT NULL,
    logged_at INTEGER NOT NULL,
    message TEXT NOT NULL
) STRICT;
CREATE INDEX queue_log_by_queue ON queue_log (queue, logged_at);

CREATE TABLE agents (
    cluster TEXT NOT NULL,
    name TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    version TEXT NOT NULL,
    state TEXT NOT NULL,
    slots INTEGER NOT NULL,
    -- Its machine's load average, in hundredths.
    load INTEGER NOT NULL,
    PRIMARY KEY (cluster, name)
) STRICT, WITHOUT ROWID;

-- The clusters that someone has stopped or drained.
CREATE TABLE halted_clusters (
    name TEXT NOT NULL,
    action TEXT NOT NULL,
    halted_by TEXT NOT NULL,
    since INTEGER NOT NULL,
    PRIMARY KEY (name)
) STRICT, WITHOUT ROWID;

CREATE TABLE job_versions (
    job_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    file_text TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (job_id, version)
) STRICT;

-- Derived from runs, in the transaction that changes them.
CREATE TABLE job_summaries (
    job_id INTEGER NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    first_at INTEGER,
    recent BLOB,
    deciding BLOB,
    reports_items INTEGER NOT NULL DEFAULT 0,
    last_agent TEXT,
    watermark INTEGER,
    -- What is usual for it, how many runs that was learned from and when, and how many have finished since.
    usual BLOB,
    learned_from INTEGER NOT NULL DEFAULT 0,
    learned_at INTEGER NOT NULL DEFAULT 0,
    unlearned INTEGER NOT NULL DEFAULT 0,
    oldest_scheduled INTEGER,
    oldest_queued INTEGER,
    oldest_parked INTEGER,
    scheduled_runs INTEGER NOT NULL DEFAULT 0,
    queued_runs INTEGER NOT NULL DEFAULT 0,
    parked_runs INTEGER NOT NULL DEFAULT 0,
    retrying INTEGER NOT NULL DEFAULT 0,
    holding INTEGER NOT NULL DEFAULT 0,
    -- The job's priority, negated, so that one index gives the order of dispatch.
    rank INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (job_id)
) STRICT;
CREATE INDEX job_summaries_revised ON job_summaries (revision);
CREATE INDEX job_summaries_queued ON job_summaries (rank, oldest_queued, job_id) WHERE oldest_queued IS NOT NULL;

CREATE TABLE runs (
    id INTEGER NOT NULL,
    job_id INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    state INTEGER NOT NULL,
    scheduled_at INTEGER NOT NULL,
    started_at INTEGER,
    finished_at INTEGER,
    items INTEGER,
    rejected INTEGER,
    bytes INTEGER,
    error TEXT,
    triggered_by TEXT NOT NULL,
    actor TEXT,
    external_id TEXT,
    -- Within what that id is unique: its job's id, or a negative number for a whole source.
    id_scope INTEGER,
    parent_id INTEGER,
    presumed INTEGER NOT NULL,
    agent TEXT,
    lease_until INTEGER,
    -- Its last report, while it is in progress.
    heard_at INTEGER,
    -- When its start and its end were first stored. `task_executions` is derived from these, here and in `steps`.
    start_stored INTEGER,
    end_stored INTEGER,
    start_stored_on TEXT GENERATED ALWAYS AS (date(start_stored / 1000, 'unixepoch')),
    end_stored_on TEXT GENERATED ALWAYS AS (date(end_stored / 1000, 'unixepoch')),
    -- What some sources say of a watched run. The handle is JSON.
    handle TEXT,
    awaited_parent TEXT,
    reported_as TEXT,
    imported INTEGER NOT NULL DEFAULT 0,
    -- The rest is set for own runs, and a few of them for watched ones.
    method TEXT,
    restart_of INTEGER,
    resumes INTEGER NOT NULL DEFAULT 0,
    retry INTEGER NOT NULL DEFAULT 0,
    debug_step TEXT,
    idempotency_key TEXT,
    window_start INTEGER,
    window_end INTEGER,
    -- 0 for the job's live windows; for a backfill, the time at which it ends.
    lane INTEGER,
    shard INTEGER,
    total_shards INTEGER,
    slot INTEGER,
    job_version INTEGER,
    ran_in_queue TEXT,
    ran_on_cluster TEXT,
    attempt INTEGER NOT NULL DEFAULT 0,
    claimed_in INTEGER,
    cancelled_by TEXT,
    halted_by TEXT,
    parked_by TEXT,
    parked_with_job INTEGER NOT NULL DEFAULT 0,
    -- 1 while its write is held, 2 once that was released.
    writes INTEGER,
    empty_is_fine INTEGER NOT NULL DEFAULT 0,
    generated INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (id)
) STRICT;
-- Every list merges one range of these for each state that it admits, so a rare state or job costs no more.
CREATE INDEX runs_by_state ON runs (kind, state, scheduled_at, id);
CREATE INDEX runs_by_job ON runs (job_id, kind, state, scheduled_at, id);
-- The sum keeps PostgreSQL from using it for a statement that does not repeat the condition, and has no job.
CREATE INDEX runs_waiting ON runs (job_id, state, scheduled_at, id) WHERE state + 0 < 3;
CREATE INDEX runs_due ON runs (scheduled_at) WHERE state = 0 AND external_id IS NULL;
CREATE INDEX runs_leased ON runs (lease_until) WHERE lease_until IS NOT NULL;
CREATE INDEX runs_heard ON runs (heard_at) WHERE heard_at IS NOT NULL;
CREATE INDEX runs_started ON runs (start_stored_on) WHERE start_stored_on IS NOT NULL;
CREATE INDEX runs_ended ON runs (end_stored_on, end_stored) WHERE end_stored_on IS NOT NULL;
CREATE INDEX runs_ended_in_queue ON runs (ran_in_queue, end_stored) WHERE ran_in_queue IS NOT NULL AND end_stored IS NOT NULL;
CREATE INDEX runs_restarts ON runs (restart_of) WHERE restart_of IS NOT NULL;
CREATE UNIQUE INDEX runs_by_external_id ON runs (id_scope, external_id) WHERE external_id IS NOT NULL;
CREATE INDEX runs_awaiting_parent ON runs (awaited_parent) WHERE awaited_parent IS NOT NULL;
CREATE UNIQUE INDEX runs_by_slot ON runs (job_id, slot) WHERE slot IS NOT NULL;
CREATE UNIQUE INDEX runs_by_key ON runs (job_id, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent_id, state) WHERE parent_id IS NOT NULL;
CREATE INDEX runs_in_progress ON runs (id) WHERE state = 3 AND external_id IS NULL;
CREATE INDEX runs_by_agent ON runs (agent) WHERE state = 3 AND external_id IS NULL;
CREATE INDEX runs_by_window ON runs (job_id, window_start, id) WHERE lane = 0 AND kind = 0;
CREATE INDEX runs_retrying ON runs (job_id) WHERE retry > 0 AND state < 4;
CREATE INDEX runs_holding ON runs (job_id, writes, scheduled_at, id) WHERE writes IS NOT NULL AND state < 4;

-- Ended runs, totalled by minute, hour and day of `scheduled_at`. Job 0 stands for all jobs. Under the negated widths of
-- hour and day are the totals of runs that have been purged.
CREATE TABLE rollups (
    width INTEGER NOT NULL,
    job_id INTEGER NOT NULL,
    bucket INTEGER NOT NULL,
    kind INTEGER NOT NULL,
    state INTEGER NOT NULL,
    runs INTEGER NOT NULL,
    items INTEGER NOT NULL,
    PRIMARY KEY (width, job_id, bucket, kind, state)
) STRICT, WITHOUT ROWID;

CREATE TABLE steps (
    run_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    position INTEGER NOT NULL,
    stage TEXT,
    state INTEGER NOT NULL,
    started_at INTEGER,
    finished_at INTEGER,
    items INTEGER,
    rejected INTEGER,
    bytes INTEGER,
    error TEXT,
    exit_code INTEGER,
    progress INTEGER,
    output_bytes INTEGER,
    kept TEXT,
    parent TEXT,
    cpu_ms INTEGER,
    peak_bytes INTEGER,
    note TEXT,
    tolerated INTEGER NOT NULL,
    reused_from INTEGER,
    called_run INTEGER,
    classification TEXT,
    -- It is a group or a loop, whose parts do its work.
    has_parts INTEGER NOT NULL DEFAULT 0,
    start_stored INTEGER,
    end_stored INTEGER,
    start_stored_on TEXT GENERATED ALWAYS AS (date(start_stored / 1000, 'unixepoch')),
    end_stored_on TEXT GENERATED ALWAYS AS (date(end_stored / 1000, 'unixepoch')),
    PRIMARY KEY (run_id, name, attempt)
) STRICT, WITHOUT ROWID;
CREATE INDEX steps_started ON steps (start_stored_on) WHERE start_stored_on IS NOT NULL;
CREATE INDEX steps_ended ON steps (end_stored_on) WHERE end_stored_on IS NOT NULL;

-- The events of `task_executions` that are neither a start nor an end. The step '' is the run as a whole.
CREATE TABLE task_notes (
    run_id INTEGER NOT NULL,
    step TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    event TEXT NOT NULL,
    -- Which heartbeat it is; otherwise 0.
    beat INTEGER NOT NULL,
    items INTEGER,
    bytes INTEGER,
    message TEXT,
    stored INTEGER NOT NULL,
    stored_on TEXT GENERATED ALWAYS AS (date(stored / 1000, 'unixepoch')),
    PRIMARY KEY (run_id, step, attempt, event, beat)
) STRICT, WITHOUT ROWID;
CREATE INDEX task_notes_by_day ON task_notes (stored_on);

-- Runboard's own housekeeping.
CREATE TABLE chores (
    name TEXT NOT NULL,
    stage TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    items INTEGER,
    stored_on TEXT GENERATED ALWAYS AS (date(finished_at / 1000, 'unixepoch')),
    server TEXT NOT NULL
) STRICT;
CREATE INDEX chores_by_day ON chores (stored_on);

-- Compressed JSON. The step '' holds the run's input.
CREATE TABLE snapshots (
    run_id INTEGER NOT NULL,
    step TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (run_id, step, attempt)
) STRICT;

-- Compressed lines. The row whose `lines_before` is -1 holds those that are still being written.
CREATE TABLE log_chunks (
    run_id INTEGER NOT NULL,
    lines_before INTEGER NOT NULL,
    bytes_before INTEGER NOT NULL,
    line_count INTEGER NOT NULL,
    byte_count INTEGER NOT NULL,
    step TEXT,
    levels INTEGER NOT NULL,
    in_tail INTEGER NOT NULL,
    digest BLOB,
    data BLOB NOT NULL,
    PRIMARY KEY (run_id, lines_before)
) STRICT;
CREATE INDEX log_chunks_tail ON log_chunks (run_id, bytes_before) WHERE in_tail = 1;
CREATE INDEX log_chunks_by_digest ON log_chunks (run_id, digest) WHERE digest IS NOT NULL;

-- One cause. `fingerprint` is equal for all that belongs together.
CREATE TABLE incidents (
    id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    cause TEXT NOT NULL,
    sample_run INTEGER,
    queue TEXT,
    began_at INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    runs_from INTEGER NOT NULL,
    runs_to INTEGER NOT NULL,
    run_count INTEGER NOT NULL,
    measured_ms INTEGER NOT NULL,
    acknowledged_by TEXT,
    resolved_at INTEGER,
    resolved_by TEXT,
    flapping INTEGER NOT NULL,
    PRIMARY KEY (id)
) STRICT;
CREATE INDEX incidents_by_fingerprint ON incidents (fingerprint, id);
CREATE INDEX incidents_open ON incidents (id) WHERE resolved_at IS NULL;

CREATE TABLE incident_jobs (
    incident_id INTEGER NOT NULL,
    job_id INTEGER NOT NULL,
    run_count INTEGER NOT NULL,
    last_run INTEGER,
    last_began INTEGER NOT NULL,
    failing INTEGER NOT NULL,
    PRIMARY KEY (incident_id, job_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX incident_jobs_by_job ON incident_jobs (job_id, failing);

CREATE TABLE incident_runs (
    run_id INTEGER NOT NULL,
    incident_id INTEGER NOT NULL,
    PRIMARY KEY (run_id, incident_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX incident_runs_by_incident ON incident_runs (incident_id, run_id);

CREATE TABLE incident_notes (
    id INTEGER NOT NULL,
    incident_id INTEGER NOT NULL,
    noted_at INTEGER NOT NULL,
    noted_by TEXT,
    note TEXT NOT NULL,
    PRIMARY KEY (id)
) STRICT;
CREATE INDEX incident_notes_by_incident ON incident_notes (incident_id);

-- Where alerts go, as JSON. Nothing is sent to a channel before `free_at`.
CREATE TABLE channels (
    name TEXT NOT NULL,
    channel TEXT NOT NULL,
    free_at INTEGER NOT NULL,
    PRIMARY KEY (name)
) STRICT;

CREATE TABLE silences (
    id INTEGER NOT NULL,
    jobs TEXT NOT NULL,
    reason TEXT NOT NULL,
    silenced_by TEXT NOT NULL,
    ends_at INTEGER NOT NULL,
    PRIMARY KEY (id)
) STRICT;

-- The outbox, and its log. The message is JSON.
CREATE TABLE deliveries (
    id INTEGER NOT NULL,
    channel TEXT NOT NULL,
    incident_id INTEGER,
    event TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    message TEXT NOT NULL,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    due_at INTEGER NOT NULL,
    problem TEXT,
    PRIMARY KEY (id)
) STRICT;
CREATE INDEX deliveries_waiting ON deliveries (id, channel) WHERE state = 'waiting';
CREATE INDEX deliveries_by_channel ON deliveries (channel, created_at);
CREATE INDEX deliveries_by_incident ON deliveries (incident_id) WHERE incident_id IS NOT NULL;

-- Bulk actions, as JSON, and the ids of their runs in the order of their turns, as little-endian `i64`s.
CREATE TABLE bulks (
    id INTEGER NOT NULL,
    idempotency_key TEXT,
    incident_id INTEGER,
    active INTEGER NOT NULL,
    bulk TEXT NOT NULL,
    PRIMARY KEY (id)
) STRICT;
CREATE UNIQUE INDEX bulks_by_key ON bulks (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX bulks_by_incident ON bulks (incident_id) WHERE incident_id IS NOT NULL;
CREATE INDEX bulks_active ON bulks (id) WHERE active = 1;

CREATE TABLE bulk_runs (
    bulk_id INTEGER NOT NULL,
    ids BLOB NOT NULL,
    PRIMARY KEY (bulk_id)
) STRICT;

-- Watched runs whose systems took a restart, or may have, without naming the new run.
CREATE TABLE asked_restarts (
    run_id INTEGER NOT NULL,
    PRIMARY KEY (run_id)
) STRICT;

-- How each source is doing, as JSON. The name is that of a connection, or empty.
CREATE TABLE sources (
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    traffic TEXT NOT NULL,
    PRIMARY KEY (kind, name)
) STRICT;

CREATE TABLE settings (
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (name)
) STRICT;

-- Views of History, and queries.
CREATE TABLE saved_views (
    shelf TEXT NOT NULL,
    name TEXT NOT NULL,
    query TEXT NOT NULL,
    saved_by TEXT NOT NULL,
    PRIMARY KEY (shelf, name)
) STRICT;

-- API tokens, sign-in links and browser sessions, each known only by its SHA-256.
CREATE TABLE credentials (
    hash BLOB NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    -- Set on a token that serves only the agents of this cluster.
    cluster TEXT,
    -- Bits, as in model/src/access.rs. A session that has none is a person's or a token's, and has theirs.
    rights INTEGER,
    -- The token that a session was opened with. The session ends with it.
    issuer BLOB,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    PRIMARY KEY (hash)
) STRICT, WITHOUT ROWID;

-- Each has a password's Argon2 hash, or the issuer and subject by which OpenID Connect knows them.
CREATE TABLE people (
    name TEXT NOT NULL,
    rights INTEGER NOT NULL,
    password TEXT,
    subject TEXT,
    created_at INTEGER NOT NULL,
    signed_in_at INTEGER,
    PRIMARY KEY (name)
) STRICT;

CREATE TABLE audit (
    id INTEGER NOT NULL,
    done_at INTEGER NOT NULL,
    done_by TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (id)
) STRICT;
CREATE INDEX audit_by_time ON audit (done_at);

-- How long things are kept, as JSON. Job 0 stands for all jobs.
CREATE TABLE retention (
    job_id INTEGER NOT NULL,
    policy TEXT NOT NULL,
    PRIMARY KEY (job_id)
) STRICT;

-- The database's size, by the hour.
CREATE TABLE disk_use (
    measured_at INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (measured_at)
) STRICT;
