-- Format 3: the tables of sqlite/schema.sql, which explains them, and what a cluster needs beside them.
-- "C" sorts as SQLite does, and no upgrade of the server's locales changes it.
-- A site belongs to one host. With it in their keys, the large tables can be partitioned by it.
-- SQLite ends each index with the row's id by itself, so some indexes here have one more column.

CREATE TABLE format (number BIGINT NOT NULL);

-- A node's lease covers all the hosts that name it.
CREATE TABLE nodes (
    id BIGINT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    joined TIMESTAMPTZ NOT NULL,
    expires TIMESTAMPTZ NOT NULL,
    facts TEXT NOT NULL
);

-- What each transaction has changed, for the other writers. It is kept for some minutes.
CREATE TABLE news (
    xid BIGINT DEFAULT txid_current(),
    at TIMESTAMPTZ DEFAULT clock_timestamp(),
    sender BIGINT NOT NULL,
    topics TEXT[] NOT NULL,
    PRIMARY KEY (xid, at)
);

-- It stands in for the series `log`.
CREATE SEQUENCE log_seq MINVALUE 0;
SELECT setval('log_seq', 0);

CREATE TABLE meta (
    name TEXT COLLATE "C" PRIMARY KEY,
    value TEXT COLLATE "C" NOT NULL
);

CREATE TABLE series (
    name TEXT COLLATE "C" PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE jobs (
    id BIGINT PRIMARY KEY,
    name TEXT COLLATE "C" NOT NULL UNIQUE,
    settings TEXT COLLATE "C",
    overrides TEXT COLLATE "C",
    listed TEXT COLLATE "C",
    probe_origins TEXT COLLATE "C",
    declared BOOLEAN,
    deleted BOOLEAN,
    paused BOOLEAN,
    last_run BIGINT,
    full_run BIGINT,
    run_waiting BOOLEAN,
    schedule TEXT COLLATE "C",
    next_run_at FLOAT8,
    review TEXT COLLATE "C",
    reviewed BIGINT,
    rescope BOOLEAN,
    widened BOOLEAN,
    cookie_file_digest TEXT COLLATE "C",
    pruned_seq BIGINT,
    pruned_run BIGINT,
    leader BIGINT,
    output_node TEXT COLLATE "C",
    variant BIGINT,
    variant_digest BIGINT,
    narrowed BOOLEAN,
    scope_loss TEXT COLLATE "C",
    software TEXT COLLATE "C",
    seed_file_problem TEXT COLLATE "C",
    has_pending_links BOOLEAN,
    first_name TEXT COLLATE "C",
    is_behind BOOLEAN DEFAULT FALSE,
    swept_seq BIGINT DEFAULT 0,
    login_tries BIGINT DEFAULT 0,
    login_problem TEXT,
    login_refused BOOLEAN DEFAULT FALSE,
    placeholders TEXT DEFAULT '[]',
    credential_origins TEXT DEFAULT 'null',
    output_errors TEXT DEFAULT '{}',
    rendered_kinds TEXT DEFAULT '{}',
    compacted_seq BIGINT DEFAULT 0,
    feeds TEXT DEFAULT '[]',
    former_rules TEXT DEFAULT '[]',
    warned TEXT DEFAULT '{}'
);

CREATE TABLE runs (
    job BIGINT,
    number BIGINT,
    is_full BOOLEAN,
    started_at FLOAT8,
    phase TEXT COLLATE "C",
    swept BIGINT,
    budget_base BIGINT,
    ending TEXT COLLATE "C",
    progress_at FLOAT8,
    finished_at FLOAT8,
    known_sites BIGINT,
    warnings TEXT COLLATE "C",
    hints TEXT COLLATE "C",
    spent FLOAT8 DEFAULT 0,
    digest TEXT DEFAULT '{}',
    rules TEXT DEFAULT '{}',
    by_poll BOOLEAN DEFAULT FALSE,
    oldest_at FLOAT8,
    awaited TEXT DEFAULT '[]',
    untold TEXT DEFAULT '[]',
    told TEXT DEFAULT '[]',
    PRIMARY KEY (job, number)
);

-- Here and in `counters`, a counter is the sum of its parts. A node adds to the part of its id.
CREATE TABLE run_counts (
    job BIGINT,
    run BIGINT,
    name TEXT COLLATE "C",
    n BIGINT NOT NULL,
    part BIGINT DEFAULT 0,
    PRIMARY KEY (job, run, name, part)
);

CREATE TABLE counters (
    job BIGINT,
    run BIGINT,
    outcome TEXT COLLATE "C",
    reason TEXT COLLATE "C",
    has_copy BIGINT,
    n BIGINT NOT NULL,
    part BIGINT DEFAULT 0,
    PRIMARY KEY (job, run, outcome, reason, has_copy, part)
);

CREATE TABLE hosts (
    name TEXT COLLATE "C" PRIMARY KEY,
    due FLOAT8,
    wait FLOAT8,
    gap FLOAT8,
    slow FLOAT8,
    strikes BIGINT,
    backoff_total FLOAT8,
    forbidden BIGINT,
    forbidden_backoffs BIGINT,
    reason TEXT COLLATE "C",
    paused BOOLEAN,
    node BIGINT,
    leased_for BIGINT,
    wanted_by BIGINT,
    wanted_until TIMESTAMPTZ
);
CREATE INDEX hosts_by_due ON hosts (due);
CREATE INDEX hosts_leased ON hosts (node) WHERE node IS NOT NULL;
CREATE INDEX hosts_wanted ON hosts (wanted_until) WHERE wanted_until IS NOT NULL;
CREATE INDEX hosts_paused ON hosts (name) WHERE paused;

CREATE TABLE sites (
    id BIGINT PRIMARY KEY,
    job BIGINT,
    hostname TEXT COLLATE "C",
    origin TEXT COLLATE "C",
    host TEXT COLLATE "C",
    seeded BOOLEAN,
    run BIGINT,
    failures BIGINT,
    due FLOAT8,
    wait FLOAT8,
    given_up TEXT COLLATE "C",
    detail TEXT COLLATE "C",
    bad_streaks BIGINT,
    health TEXT COLLATE "C",
    subhost BIGINT,
    robots BYTEA,
    list_start TEXT COLLATE "C"
);
CREATE UNIQUE INDEX sites_by_name ON sites (job, hostname, origin);
CREATE INDEX sites_unhealthy ON sites (job, run) WHERE health != 'healthy';

-- A prefix may be longer than an index entry can be.
CREATE TABLE roots (
    job BIGINT NOT NULL,
    name TEXT COLLATE "C" NOT NULL,
    prefix TEXT COLLATE "C" NOT NULL
);
CREATE UNIQUE INDEX roots_by_name ON roots (job, name, md5(prefix));

CREATE TABLE urls (
    id BIGINT,
    site BIGINT,
    url TEXT COLLATE "C",
    depth BIGINT,
    run BIGINT,
    outcome TEXT COLLATE "C",
    seed BIGINT,
    referrer BIGINT,
    sitemap BOOLEAN DEFAULT FALSE,
    family BIGINT,
    hops BIGINT DEFAULT 0,
    attempts BIGINT DEFAULT 0,
    due FLOAT8,
    wait FLOAT8,
    reason TEXT COLLATE "C",
    detail TEXT COLLATE "C",
    status BIGINT,
    tried_at FLOAT8,
    target BIGINT,
    response BIGINT,
    version BIGINT,
    fetched_at FLOAT8,
    digest BYTEA,
    etag TEXT COLLATE "C",
    last_modified TEXT COLLATE "C",
    misses BIGINT DEFAULT 0,
    changed_at FLOAT8,
    revisit_after FLOAT8,
    hinted_at FLOAT8,
    job BIGINT,
    fingerprint BIGINT,
    variant BIGINT DEFAULT 0,
    traits BIGINT DEFAULT 0,
    matched BIGINT,
    pending TEXT COLLATE "C",
    handling TEXT COLLATE "C",
    priority BIGINT DEFAULT 0,
    asset BOOLEAN DEFAULT FALSE,
    stale_since FLOAT8,
    subject TEXT COLLATE "C",
    content_hash BYTEA,
    lastmod FLOAT8,
    decided_seq BIGINT,
    PRIMARY KEY (id, site)
);
-- Each fetched URL leaves a dead entry at the head of its queue.
ALTER TABLE urls SET (autovacuum_vacuum_scale_factor = 0.02);
-- Two nodes may find a URL at the same time. It may be longer than an index entry can be.
CREATE UNIQUE INDEX urls_by_fingerprint
    ON urls (fingerprint, site, substr(sha256(decode(replace(url, chr(92), chr(92) || chr(92)), 'escape')), 1, 12));
CREATE INDEX urls_ready ON urls (job, site, attempts, priority, depth, id) WHERE outcome = 'queued' AND due IS NULL;
CREATE INDEX urls_wanted ON urls (job, priority, id) WHERE outcome = 'queued' AND due IS NULL AND priority < 0;
CREATE INDEX urls_retrying ON urls (due) WHERE due IS NOT NULL;
CREATE INDEX urls_by_target ON urls (target) WHERE target IS NOT NULL;

CREATE TABLE pending_changes (
    url BIGINT PRIMARY KEY,
    job BIGINT,
    site BIGINT,
    kind TEXT COLLATE "C",
    since FLOAT8,
    run BIGINT,
    sightings BIGINT,
    is_fresh BOOLEAN,
    is_held BOOLEAN,
    similarity_hash BIGINT,
    former BIGINT,
    own BIGINT,
    loss_group BIGINT,
    response BIGINT,
    digest BYTEA,
    etag TEXT COLLATE "C",
    last_modified TEXT COLLATE "C",
    former_target BIGINT,
    overlap BYTEA,
    content_hash BYTEA
);
CREATE INDEX pending_changes_by_site ON pending_changes (job, site);
CREATE INDEX pending_changes_by_hash ON pending_changes (job, similarity_hash) WHERE kind IN ('replaced', 'blank');

CREATE TABLE pending_links (
    id BIGINT PRIMARY KEY,
    job BIGINT,
    page BIGINT,
    kind TEXT COLLATE "C",
    compressed BYTEA
);
CREATE INDEX pending_links_by_job ON pending_links (job, id);

CREATE TABLE attempts (
    url BIGINT,
    site BIGINT,
    run BIGINT,
    at FLOAT8,
    status BIGINT,
    reason TEXT COLLATE "C",
    detail TEXT COLLATE "C"
);
CREATE INDEX attempts_by_url ON attempts (url);

CREATE TABLE log (
    seq BIGINT,
    site BIGINT,
    job BIGINT,
    run BIGINT,
    url TEXT COLLATE "C",
    at FLOAT8,
    change TEXT COLLATE "C",
    final_url TEXT COLLATE "C",
    reason TEXT COLLATE "C",
    exchange BYTEA,
    PRIMARY KEY (seq, site)
);
CREATE INDEX log_by_job ON log (job, seq);
CREATE INDEX log_by_run ON log (job, run, seq);
CREATE INDEX log_by_change ON log (job, run, change, seq) WHERE change != 'new';

CREATE TABLE answers (
    seq BIGINT,
    site BIGINT,
    url BIGINT,
    run BIGINT,
    outcome TEXT COLLATE "C",
    fetched_at FLOAT8,
    status BIGINT,
    headers TEXT COLLATE "C",
    content_type TEXT COLLATE "C",
    encoding TEXT COLLATE "C",
    title TEXT COLLATE "C",
    description TEXT COLLATE "C",
    size BIGINT,
    digest BYTEA,
    view_digest BYTEA,
    noindex BOOLEAN,
    nofollow BOOLEAN,
    body BIGINT,
    links BYTEA,
    is_pinned BOOLEAN,
    checksum BIGINT,
    canonical TEXT COLLATE "C",
    fields TEXT COLLATE "C",
    problem TEXT COLLATE "C",
    assets BYTEA,
    rendering BYTEA,
    edits BYTEA,
    PRIMARY KEY (seq, site)
);
CREATE INDEX answers_by_url ON answers (url);
CREATE INDEX answers_by_body ON answers (body) WHERE body IS NOT NULL;

-- All hosts share the bodies, so their key has the digest. They are compressed already.
CREATE TABLE bodies (
    id BIGINT,
    digest BYTEA NOT NULL UNIQUE,
    compressed BYTEA NOT NULL,
    base BIGINT DEFAULT 0,
    height BIGINT DEFAULT 0,
    PRIMARY KEY (id, digest)
);
CREATE INDEX bodies_by_base ON bodies (base) WHERE base != 0;
ALTER TABLE bodies ALTER compressed SET STORAGE EXTERNAL;

CREATE TABLE sources (
    id BIGINT PRIMARY KEY,
    job BIGINT,
    path TEXT COLLATE "C",
    seed BIGINT,
    fingerprint TEXT COLLATE "C",
    seed_column TEXT COLLATE "C",
    header TEXT COLLATE "C",
    width BIGINT,
    line BIGINT,
    bad BIGINT,
    done BOOLEAN,
    remote BOOLEAN,
    replaced_at FLOAT8,
    run BIGINT,
    seed_format TEXT COLLATE "C",
    seed_encoding TEXT COLLATE "C",
    remark TEXT COLLATE "C"
);

CREATE TABLE inputs (
    source BIGINT,
    line BIGINT,
    url BIGINT,
    cells TEXT COLLATE "C",
    problem TEXT COLLATE "C",
    place TEXT COLLATE "C",
    seq BIGINT,  -- where in the log it was read
    PRIMARY KEY (source, line)
);

CREATE TABLE jars (
    job BIGINT,
    domain TEXT COLLATE "C",
    cookies TEXT COLLATE "C",
    PRIMARY KEY (job, domain)
);

CREATE TABLE families (
    job BIGINT,
    family BIGINT,
    repetitive BIGINT,
    novel BIGINT,
    PRIMARY KEY (job, family)
);
CREATE TABLE text_hashes (
    job BIGINT,
    text_hash BIGINT,
    run BIGINT,
    PRIMARY KEY (job, text_hash)
);

CREATE TABLE notices (
    id TEXT COLLATE "C" PRIMARY KEY,
    job BIGINT,
    channel TEXT COLLATE "C",
    run BIGINT,
    attempts BIGINT,
    not_before DOUBLE PRECISION DEFAULT 0,
    seqs TEXT DEFAULT '[]'
);

CREATE TABLE cursors (
    job BIGINT,
    name TEXT COLLATE "C",
    seq BIGINT,
    state TEXT COLLATE "C",
    PRIMARY KEY (job, name)
);

-- The pages that an output has failed on, and is to get again.
CREATE TABLE undelivered (
    job BIGINT,
    output TEXT COLLATE "C",
    url BIGINT,
    change TEXT COLLATE "C",
    PRIMARY KEY (job, output, url)
);

-- What each run left its URLs as. See store/manifests.py.
CREATE TABLE manifests (
    job BIGINT,
    run BIGINT,
    first_id BIGINT,
    last_id BIGINT,
    compressed BYTEA,
    PRIMARY KEY (job, run, last_id)
);

-- Pages that have moved without a redirect.
CREATE TABLE moves (
    job BIGINT,
    run BIGINT,
    old_url BIGINT,
    new_url BIGINT,
    PRIMARY KEY (job, run, old_url)
);
CREATE INDEX moves_by_old_url ON moves (old_url);
CREATE INDEX moves_by_new_url ON moves (new_url);

-- The entries of a sitemap, for when it answers 304.
CREATE TABLE sitemaps (
    url BIGINT PRIMARY KEY,
    job BIGINT,
    at FLOAT8,
    compressed BYTEA
);

CREATE TABLE trusts (
    site BIGINT,
    subject TEXT COLLATE "C",
    job BIGINT,
    is_lost BOOLEAN,
    caught_run BIGINT,
    pages BIGINT,
    examples TEXT COLLATE "C",
    nights BIGINT,
    changes BIGINT,
    spare BIGINT,
    audited_run BIGINT,
    reread_run BIGINT,
    judged_run BIGINT,
    PRIMARY KEY (job, subject, site)
);

CREATE TABLE polls (
    job BIGINT,
    key BIGINT,
    at FLOAT8,
    problem TEXT COLLATE "C",
    watched BYTEA,
    PRIMARY KEY (job, key)
);

CREATE TABLE rule_states (
    job BIGINT,
    rule BIGINT,
    subject BIGINT,
    facts TEXT COLLATE "C",
    flag TEXT COLLATE "C",
    absent_since BIGINT,
    PRIMARY KEY (job, rule, subject)
);
CREATE INDEX rule_states_flagged ON rule_states (job, flag) WHERE flag IS NOT NULL;
CREATE INDEX rule_states_absent ON rule_states (job, absent_since) WHERE absent_since IS NOT NULL;

CREATE TABLE firings (
    job BIGINT,
    run BIGINT,
    seq BIGINT,
    key BIGINT,
    place BIGINT,
    at FLOAT8,
    rule TEXT COLLATE "C",
    event TEXT COLLATE "C",
    url TEXT COLLATE "C",
    title TEXT COLLATE "C",
    text TEXT COLLATE "C",
    before TEXT COLLATE "C",
    item TEXT COLLATE "C",
    PRIMARY KEY (job, run, seq, key)
);
