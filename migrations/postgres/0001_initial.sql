-- Times are milliseconds since 1970. Flags are 0 or 1. `state` and `kind` hold the codes in store/src/codes.rs.
-- migrations/sqlite holds the same schema; a test compares the two.

-- The last id given out. Ids are never reused.
CREATE TABLE counters (
    name TEXT COLLATE "C" NOT NULL,
    value BIGINT NOT NULL,
    PRIMARY KEY (name)
);
INSERT INTO counters (name, value) VALUES ('jobs', 0), ('runs', 0);

CREATE TABLE jobs (
    id BIGINT NOT NULL,
    source TEXT COLLATE "C" NOT NULL,
    namespace TEXT COLLATE "C" NOT NULL DEFAULT '',
    name TEXT COLLATE "C" NOT NULL,
    created_at BIGINT NOT NULL,
    -- The rest is set for own jobs, from the current definition. Only its origin may retire a job.
    origin TEXT COLLATE "C",
    version BIGINT,
    retired BIGINT NOT NULL DEFAULT 0,
    description TEXT COLLATE "C",
    schedule_words TEXT COLLATE "C",
    queue TEXT COLLATE "C",
    cluster TEXT COLLATE "C",
    max_running BIGINT,
    reads_kind TEXT COLLATE "C",
    reads_name TEXT COLLATE "C",
    writes_kind TEXT COLLATE "C",
    writes_name TEXT COLLATE "C",
    PRIMARY KEY (id)
);
CREATE UNIQUE INDEX jobs_by_name ON jobs (name, source, namespace);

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
    first_at BIGINT,
    recent BYTEA,
    deciding BYTEA,
    reports_items BIGINT NOT NULL DEFAULT 0,
    last_agent TEXT COLLATE "C",
    watermark BIGINT,
    oldest_scheduled BIGINT,
    oldest_queued BIGINT,
    oldest_parked BIGINT,
    PRIMARY KEY (job_id)
);
CREATE INDEX job_summaries_queued ON job_summaries (oldest_queued) WHERE oldest_queued IS NOT NULL;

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
    parent_id BIGINT,
    restart_of BIGINT,
    slot BIGINT,
    presumed BIGINT NOT NULL,
    job_version BIGINT,
    attempt BIGINT NOT NULL,
    agent TEXT COLLATE "C",
    lease_until BIGINT,
    cancelled_by TEXT COLLATE "C",
    parked_by TEXT COLLATE "C",
    generated BIGINT NOT NULL,
    PRIMARY KEY (id)
);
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
    PRIMARY KEY (run_id, name, attempt)
);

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

-- API tokens, sign-in links and browser sessions, each known only by its SHA-256.
CREATE TABLE credentials (
    hash BYTEA NOT NULL,
    kind TEXT COLLATE "C" NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    -- The token that a session was opened with. The session ends with it.
    issuer BYTEA,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (hash)
);
