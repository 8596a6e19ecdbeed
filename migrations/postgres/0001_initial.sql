-- Times are milliseconds since 1970. Flags are 0 or 1. `state` and `kind` hold the codes in store/src/codes.rs.
-- migrations/sqlite holds the same schema; a test compares the two.

-- The last id given out, for each kind of row; ids are never reused. Also what the scheduler knows of the clock.
CREATE TABLE counters (
    name TEXT COLLATE "C" NOT NULL,
    value BIGINT NOT NULL,
    PRIMARY KEY (name)
);
INSERT INTO counters (name, value) VALUES
    ('jobs', 0), ('jobs_removed', 0), ('runs', 0), ('incidents', 0), ('notes', 0), ('silences', 0), ('deliveries', 0), ('bulks', 0),
    ('clock', 0), ('clock_before_leap', 0), ('clock_set_back_from', 0), ('clock_set_back_to', 0);

CREATE TABLE jobs (
    id BIGINT NOT NULL,
    revision BIGINT NOT NULL DEFAULT 0,
    source TEXT COLLATE "C" NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL DEFAULT '',
    name TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    -- While it is being deleted: 1 for its runs, 2 for their output.
    removal BIGINT,
    -- For a watched job: the pattern of its name, what people set as JSON, and two of those settings again.
    family TEXT COLLATE "C",
    watch TEXT COLLATE "C",
    deadline BIGINT,
    silence_ms BIGINT,
    -- The source's own limit, for when nobody sets one.
    usual_silence_ms BIGINT,
    -- The times of the events that named what it reads and writes.
    reads_at BIGINT,
    writes_at BIGINT,
    -- The rest is set for own jobs, from the current definition. Only its origin may retire a job.
    origin TEXT COLLATE "C",
    version BIGINT,
    retired BIGINT NOT NULL DEFAULT 0,
    description TEXT COLLATE "C",
    starts TEXT COLLATE "C",
    queue TEXT COLLATE "C",
    cluster TEXT COLLATE "C",
    max_running BIGINT,
    has_writes BIGINT,
    reads_kind TEXT COLLATE "C",
    reads_name TEXT COLLATE "C",
    writes_kind TEXT COLLATE "C",
    writes_name TEXT COLLATE "C",
    -- When it got its present timing. Intervals count from here.
    timed_since BIGINT,
    takes_messages BIGINT,
    webhook_secret TEXT COLLATE "C",
    -- A JSON list, and the earliest time at which one of them ends.
    holds TEXT COLLATE "C",
    hold_ends_at BIGINT,
    windows_done_to BIGINT,
    window_due_at BIGINT,
    window_stopped_by BIGINT,
    PRIMARY KEY (id)
);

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
    leader TEXT COLLATE "C" NOT NULL,
    job_id BIGINT NOT NULL,
    since BIGINT NOT NULL,
    PRIMARY KEY (leader, job_id)
);

CREATE INDEX followers_by_job ON followers (job_id);

-- The files of deleted jobs. Such a file makes no job until it changes.
CREATE TABLE deleted_files (
    name TEXT COLLATE "C" NOT NULL,
    origin TEXT COLLATE "C" NOT NULL,
    file_text TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (name)
);

-- Removed runs whose steps, logs and snapshots are still stored.
CREATE TABLE purges (
    job_id BIGINT NOT NULL,
    run_id BIGINT NOT NULL,
    PRIMARY KEY (job_id, run_id)
);

-- Only the queues that someone has configured.
CREATE TABLE queues (
    name TEXT COLLATE "C" NOT NULL,
    slots BIGINT NOT NULL,
    paused_by TEXT COLLATE "C",
    PRIMARY KEY (name)
);

-- What people did to a queue.
CREATE TABLE queue_log (
    queue TEXT COLLATE "C" NOT NULL,
    logged_at BIGINT NOT NULL,
    message TEXT COLLATE "C" NOT NULL
);
CREATE INDEX queue_log_by_queue ON queue_log (queue, logged_at);

CREATE TABLE agents (
    cluster TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    seen_at BIGINT NOT NULL,
    version TEXT COLLATE "C" NOT NULL,
    state TEXT COLLATE "C" NOT NULL,
    slots BIGINT NOT NULL,
    -- Its machine's load average, in hundredths.
    load BIGINT NOT NULL,
    PRIMARY KEY (cluster, name)
);

-- The clusters that someone has stopped or drained.
CREATE TABLE halted_clusters (
    name TEXT COLLATE "C" NOT NULL,
    action TEXT COLLATE "C" NOT NULL,
    halted_by TEXT COLLATE "C" NOT NULL,
    since BIGINT NOT NULL,
    PRIMARY KEY (name)
);

CREATE TABLE job_versions (
    job_id BIGINT NOT NULL,
    version BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    file_text TEXT COLLATE "C" NOT NULL,
    definition TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (job_id, version)
);

-- Derived from runs, in the transaction that changes them.
CREATE TABLE job_summaries (
    job_id BIGINT NOT NULL,
    revision BIGINT NOT NULL DEFAULT 0,
    first_at BIGINT,
    recent BYTEA,
    deciding BYTEA,
    reports_items BIGINT NOT NULL DEFAULT 0,
    last_agent TEXT COLLATE "C",
    watermark BIGINT,
    -- What is usual for it, how many runs that was learned from and when, and how many have finished since.
    usual BYTEA,
    learned_from BIGINT NOT NULL DEFAULT 0,
    learned_at BIGINT NOT NULL DEFAULT 0,
    unlearned BIGINT NOT NULL DEFAULT 0,
    oldest_scheduled BIGINT,
    oldest_queued BIGINT,
    oldest_parked BIGINT,
    scheduled_runs BIGINT NOT NULL DEFAULT 0,
    queued_runs BIGINT NOT NULL DEFAULT 0,
    parked_runs BIGINT NOT NULL DEFAULT 0,
    retrying BIGINT NOT NULL DEFAULT 0,
    holding BIGINT NOT NULL DEFAULT 0,
    -- The job's priority, negated, so that one index gives the order of dispatch.
    rank BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (job_id)
);
CREATE INDEX job_summaries_revised ON job_summaries (revision);
CREATE INDEX job_summaries_queued ON job_summaries (rank, oldest_queued, job_id) WHERE oldest_queued IS NOT NULL;

CREATE TABLE runs (
    id BIGINT NOT NULL,
    job_id BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    state BIGINT NOT NULL,
    scheduled_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    items BIGINT,
    rejected BIGINT,
    bytes BIGINT,
    error TEXT COLLATE "C",
    triggered_by TEXT COLLATE "C" NOT NULL,
    actor TEXT COLLATE "C",
    external_id TEXT COLLATE "C",
    -- Within what that id is unique: its job's id, or a negative number for a whole source.
    id_scope BIGINT,
    parent_id BIGINT,
    presumed BIGINT NOT NULL,
    agent TEXT COLLATE "C",
    lease_until BIGINT,
    -- Its last report, while it is in progress.
    heard_at BIGINT,
    -- When its start and its end were first stored. `task_executions` is derived from these, here and in `steps`.
    start_stored BIGINT,
    end_stored BIGINT,
    start_stored_on DATE GENERATED ALWAYS AS (DATE '1970-01-01' + CAST(start_stored / 86400000 AS INT)) STORED,
    end_stored_on DATE GENERATED ALWAYS AS (DATE '1970-01-01' + CAST(end_stored / 86400000 AS INT)) STORED,
    -- What some sources say of a watched run. The handle is JSON.
    handle TEXT COLLATE "C",
    awaited_parent TEXT COLLATE "C",
    reported_as TEXT COLLATE "C",
    imported BIGINT NOT NULL DEFAULT 0,
    -- The rest is set for own runs, and a few of them for watched ones.
    method TEXT COLLATE "C",
    restart_of BIGINT,
    resumes BIGINT NOT NULL DEFAULT 0,
    retry BIGINT NOT NULL DEFAULT 0,
    debug_step TEXT COLLATE "C",
    idempotency_key TEXT COLLATE "C",
    window_start BIGINT,
    window_end BIGINT,
    -- 0 for the job's live windows; for a backfill, the time at which it ends.
    lane BIGINT,
    shard BIGINT,
    total_shards BIGINT,
    slot BIGINT,
    job_version BIGINT,
    ran_in_queue TEXT COLLATE "C",
    ran_on_cluster TEXT COLLATE "C",
    attempt BIGINT NOT NULL DEFAULT 0,
    claimed_in BIGINT,
    cancelled_by TEXT COLLATE "C",
    halted_by TEXT COLLATE "C",
    parked_by TEXT COLLATE "C",
    parked_with_job BIGINT NOT NULL DEFAULT 0,
    -- 1 while its write is held, 2 once that was released.
    writes BIGINT,
    empty_is_fine BIGINT NOT NULL DEFAULT 0,
    generated BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (id)
);
-- A plan is made once for all jobs, and must suit the busiest.
ALTER TABLE runs ALTER job_id SET (n_distinct = 10);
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
    width BIGINT NOT NULL,
    job_id BIGINT NOT NULL,
    bucket BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    state BIGINT NOT NULL,
    runs BIGINT NOT NULL,
    items BIGINT NOT NULL,
    PRIMARY KEY (width, job_id, bucket, kind, state)
);

CREATE TABLE steps (
    run_id BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    attempt BIGINT NOT NULL,
    position BIGINT NOT NULL,
    stage TEXT COLLATE "C",
    state BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    items BIGINT,
    rejected BIGINT,
    bytes BIGINT,
    error TEXT COLLATE "C",
    exit_code BIGINT,
    progress BIGINT,
    output_bytes BIGINT,
    kept TEXT COLLATE "C",
    parent TEXT COLLATE "C",
    cpu_ms BIGINT,
    peak_bytes BIGINT,
    note TEXT COLLATE "C",
    tolerated BIGINT NOT NULL,
    reused_from BIGINT,
    called_run BIGINT,
    classification TEXT COLLATE "C",
    -- It is a group or a loop, whose parts do its work.
    has_parts BIGINT NOT NULL DEFAULT 0,
    start_stored BIGINT,
    end_stored BIGINT,
    start_stored_on DATE GENERATED ALWAYS AS (DATE '1970-01-01' + CAST(start_stored / 86400000 AS INT)) STORED,
    end_stored_on DATE GENERATED ALWAYS AS (DATE '1970-01-01' + CAST(end_stored / 86400000 AS INT)) STORED,
    PRIMARY KEY (run_id, name, attempt)
);
CREATE INDEX steps_started ON steps (start_stored_on) WHERE start_stored_on IS NOT NULL;
CREATE INDEX steps_ended ON steps (end_stored_on) WHERE end_stored_on IS NOT NULL;

-- The events of `task_executions` that are neither a start nor an end. The step '' is the run as a whole.
CREATE TABLE task_notes (
    run_id BIGINT NOT NULL,
    step TEXT COLLATE "C" NOT NULL,
    attempt BIGINT NOT NULL,
    event TEXT COLLATE "C" NOT NULL,
    -- Which heartbeat it is; otherwise 0.
    beat BIGINT NOT NULL,
    items BIGINT,
    bytes BIGINT,
    message TEXT COLLATE "C",
    stored BIGINT NOT NULL,
    stored_on DATE GENERATED ALWAYS AS (DATE '1970-01-01' + CAST(stored / 86400000 AS INT)) STORED,
    PRIMARY KEY (run_id, step, attempt, event, beat)
);
CREATE INDEX task_notes_by_day ON task_notes (stored_on);

-- Runboard's own housekeeping.
CREATE TABLE chores (
    name TEXT COLLATE "C" NOT NULL,
    stage TEXT COLLATE "C" NOT NULL,
    started_at BIGINT NOT NULL,
    finished_at BIGINT NOT NULL,
    items BIGINT,
    stored_on DATE GENERATED ALWAYS AS (DATE '1970-01-01' + CAST(finished_at / 86400000 AS INT)) STORED,
    server TEXT COLLATE "C" NOT NULL
);
CREATE INDEX chores_by_day ON chores (stored_on);

-- Compressed JSON. The step '' holds the run's input.
CREATE TABLE snapshots (
    run_id BIGINT NOT NULL,
    step TEXT COLLATE "C" NOT NULL,
    attempt BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    data BYTEA NOT NULL,
    PRIMARY KEY (run_id, step, attempt)
);

-- Compressed lines. The row whose `lines_before` is -1 holds those that are still being written.
CREATE TABLE log_chunks (
    run_id BIGINT NOT NULL,
    lines_before BIGINT NOT NULL,
    bytes_before BIGINT NOT NULL,
    line_count BIGINT NOT NULL,
    byte_count BIGINT NOT NULL,
    step TEXT COLLATE "C",
    levels BIGINT NOT NULL,
    in_tail BIGINT NOT NULL,
    digest BYTEA,
    data BYTEA NOT NULL,
    PRIMARY KEY (run_id, lines_before)
);
CREATE INDEX log_chunks_tail ON log_chunks (run_id, bytes_before) WHERE in_tail = 1;
CREATE INDEX log_chunks_by_digest ON log_chunks (run_id, digest) WHERE digest IS NOT NULL;

-- One cause. `fingerprint` is equal for all that belongs together.
CREATE TABLE incidents (
    id BIGINT NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    fingerprint TEXT COLLATE "C" NOT NULL,
    cause TEXT COLLATE "C" NOT NULL,
    sample_run BIGINT,
    queue TEXT COLLATE "C",
    began_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    runs_from BIGINT NOT NULL,
    runs_to BIGINT NOT NULL,
    run_count BIGINT NOT NULL,
    measured_ms BIGINT NOT NULL,
    acknowledged_by TEXT COLLATE "C",
    resolved_at BIGINT,
    resolved_by TEXT COLLATE "C",
    flapping BIGINT NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX incidents_by_fingerprint ON incidents (fingerprint, id);
CREATE INDEX incidents_open ON incidents (id) WHERE resolved_at IS NULL;

CREATE TABLE incident_jobs (
    incident_id BIGINT NOT NULL,
    job_id BIGINT NOT NULL,
    run_count BIGINT NOT NULL,
    last_run BIGINT,
    last_began BIGINT NOT NULL,
    failing BIGINT NOT NULL,
    PRIMARY KEY (incident_id, job_id)
);
CREATE INDEX incident_jobs_by_job ON incident_jobs (job_id, failing);

CREATE TABLE incident_runs (
    run_id BIGINT NOT NULL,
    incident_id BIGINT NOT NULL,
    PRIMARY KEY (run_id, incident_id)
);
CREATE INDEX incident_runs_by_incident ON incident_runs (incident_id, run_id);

CREATE TABLE incident_notes (
    id BIGINT NOT NULL,
    incident_id BIGINT NOT NULL,
    noted_at BIGINT NOT NULL,
    noted_by TEXT COLLATE "C",
    note TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX incident_notes_by_incident ON incident_notes (incident_id);

-- Where alerts go, as JSON. Nothing is sent to a channel before `free_at`.
CREATE TABLE channels (
    name TEXT COLLATE "C" NOT NULL,
    channel TEXT COLLATE "C" NOT NULL,
    free_at BIGINT NOT NULL,
    PRIMARY KEY (name)
);

CREATE TABLE silences (
    id BIGINT NOT NULL,
    jobs TEXT COLLATE "C" NOT NULL,
    reason TEXT COLLATE "C" NOT NULL,
    silenced_by TEXT COLLATE "C" NOT NULL,
    ends_at BIGINT NOT NULL,
    PRIMARY KEY (id)
);

-- The outbox, and its log. The message is JSON.
CREATE TABLE deliveries (
    id BIGINT NOT NULL,
    channel TEXT COLLATE "C" NOT NULL,
    incident_id BIGINT,
    event TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    message TEXT COLLATE "C" NOT NULL,
    state TEXT COLLATE "C" NOT NULL,
    attempts BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    problem TEXT COLLATE "C",
    PRIMARY KEY (id)
);
CREATE INDEX deliveries_waiting ON deliveries (id, channel) WHERE state = 'waiting';
CREATE INDEX deliveries_by_channel ON deliveries (channel, created_at);
CREATE INDEX deliveries_by_incident ON deliveries (incident_id) WHERE incident_id IS NOT NULL;

-- Bulk actions, as JSON, and the ids of their runs in the order of their turns, as little-endian `i64`s.
CREATE TABLE bulks (
    id BIGINT NOT NULL,
    idempotency_key TEXT COLLATE "C",
    incident_id BIGINT,
    active BIGINT NOT NULL,
    bulk TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (id)
);
CREATE UNIQUE INDEX bulks_by_key ON bulks (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX bulks_by_incident ON bulks (incident_id) WHERE incident_id IS NOT NULL;
CREATE INDEX bulks_active ON bulks (id) WHERE active = 1;

CREATE TABLE bulk_runs (
    bulk_id BIGINT NOT NULL,
    ids BYTEA NOT NULL,
    PRIMARY KEY (bulk_id)
);

-- Watched runs whose systems took a restart, or may have, without naming the new run.
CREATE TABLE asked_restarts (
    run_id BIGINT NOT NULL,
    PRIMARY KEY (run_id)
);

-- How each source is doing, as JSON. The name is that of a connection, or empty.
CREATE TABLE sources (
    kind TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    traffic TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE settings (
    name TEXT COLLATE "C" NOT NULL,
    value TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (name)
);

-- Views of History, and queries.
CREATE TABLE saved_views (
    shelf TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    query TEXT COLLATE "C" NOT NULL,
    saved_by TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (shelf, name)
);

-- API tokens, sign-in links and browser sessions, each known only by its SHA-256.
CREATE TABLE credentials (
    hash BYTEA NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    -- Set on a token that serves only the agents of this cluster.
    cluster TEXT COLLATE "C",
    -- Bits, as in model/src/access.rs. A session that has none is a person's or a token's, and has theirs.
    rights BIGINT,
    -- The token that a session was opened with. The session ends with it.
    issuer BYTEA,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (hash)
);

-- Each has a password's Argon2 hash, or the issuer and subject by which OpenID Connect knows them.
CREATE TABLE people (
    name TEXT COLLATE "C" NOT NULL,
    rights BIGINT NOT NULL,
    password TEXT COLLATE "C",
    subject TEXT COLLATE "C",
    created_at BIGINT NOT NULL,
    signed_in_at BIGINT,
    PRIMARY KEY (name)
);

CREATE TABLE audit (
    id BIGINT NOT NULL,
    done_at BIGINT NOT NULL,
    done_by TEXT COLLATE "C" NOT NULL,
    action TEXT COLLATE "C" NOT NULL,
    subject TEXT COLLATE "C" NOT NULL,
    detail TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (id)
);
CREATE INDEX audit_by_time ON audit (done_at);

-- How long things are kept, as JSON. Job 0 stands for all jobs.
CREATE TABLE retention (
    job_id BIGINT NOT NULL,
    policy TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (job_id)
);

-- The database's size, by the hour.
CREATE TABLE disk_use (
    measured_at BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    PRIMARY KEY (measured_at)
);
