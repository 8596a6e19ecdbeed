-- Times are milliseconds since 1970. Flags are 0 or 1. `state` and `kind` hold the codes in store/src/codes.rs.
-- migrations/postgres holds the same schema; a test compares the two.

-- The last id given out. Ids are never reused.
CREATE TABLE counters (
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    PRIMARY KEY (name)
) STRICT, WITHOUT ROWID;
INSERT INTO counters (name, value) VALUES ('jobs', 0), ('runs', 0);

CREATE TABLE jobs (
    id INTEGER NOT NULL,
    source TEXT NOT NULL,
    namespace TEXT NOT NULL DEFAULT '',
    name TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    -- The rest is set for own jobs, from the current definition. Only its origin may retire a job.
    origin TEXT,
    version INTEGER,
    retired INTEGER NOT NULL DEFAULT 0,
    description TEXT,
    schedule_words TEXT,
    queue TEXT,
    cluster TEXT,
    max_running INTEGER,
    reads_kind TEXT,
    reads_name TEXT,
    writes_kind TEXT,
    writes_name TEXT,
    PRIMARY KEY (id)
) STRICT;
CREATE UNIQUE INDEX jobs_by_name ON jobs (name, source, namespace);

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
    first_at INTEGER,
    recent BLOB,
    deciding BLOB,
    reports_items INTEGER NOT NULL DEFAULT 0,
    last_agent TEXT,
    watermark INTEGER,
    oldest_scheduled INTEGER,
    oldest_queued INTEGER,
    oldest_parked INTEGER,
    PRIMARY KEY (job_id)
) STRICT;
CREATE INDEX job_summaries_queued ON job_summaries (oldest_queued) WHERE oldest_queued IS NOT NULL;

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
    parent_id INTEGER,
    restart_of INTEGER,
    slot INTEGER,
    presumed INTEGER NOT NULL,
    job_version INTEGER,
    attempt INTEGER NOT NULL,
    agent TEXT,
    lease_until INTEGER,
    cancelled_by TEXT,
    parked_by TEXT,
    generated INTEGER NOT NULL,
    PRIMARY KEY (id)
) STRICT;
-- Every list merges one range of these for each state that it admits, so a rare state or job costs no more.
CREATE INDEX runs_by_state ON runs (kind, state, scheduled_at, id);
CREATE INDEX runs_by_job ON runs (job_id, kind, state, scheduled_at, id);
CREATE INDEX runs_waiting ON runs (job_id, state, scheduled_at, id) WHERE state < 3;
CREATE INDEX runs_due ON runs (scheduled_at) WHERE state = 0 AND external_id IS NULL;
CREATE INDEX runs_leased ON runs (lease_until) WHERE lease_until IS NOT NULL;
CREATE INDEX runs_restarts ON runs (restart_of) WHERE restart_of IS NOT NULL;
CREATE UNIQUE INDEX runs_by_external_id ON runs (job_id, external_id) WHERE external_id IS NOT NULL;
CREATE UNIQUE INDEX runs_by_slot ON runs (job_id, slot) WHERE slot IS NOT NULL;

-- Ended runs, totalled by minute, hour and day of `scheduled_at`. Job 0 stands for all jobs.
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
    PRIMARY KEY (run_id, name, attempt)
) STRICT, WITHOUT ROWID;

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

-- API tokens, sign-in links and browser sessions, each known only by its SHA-256.
CREATE TABLE credentials (
    hash BLOB NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    -- The token that a session was opened with. The session ends with it.
    issuer BLOB,
    created_at INTEGER NOT NULL,
    expires_at INTEGER,
    PRIMARY KEY (hash)
) STRICT, WITHOUT ROWID;
