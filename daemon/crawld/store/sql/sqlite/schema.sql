-- Format 3. The columns are the fields of the classes in model/records.py, which explain them.

CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) WITHOUT ROWID;

-- The last id given out of each series. Ids are never used twice.
CREATE TABLE series (
    name TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings TEXT,
    overrides TEXT,
    listed TEXT,
    probe_origins TEXT,
    declared BOOLEAN,
    deleted BOOLEAN,
    paused BOOLEAN,
    last_run INTEGER,
    full_run INTEGER,
    run_waiting BOOLEAN,
    schedule TEXT,
    next_run_at REAL,
    review TEXT,
    reviewed INTEGER,
    rescope BOOLEAN,
    widened BOOLEAN,
    cookie_file_digest TEXT,
    pruned_seq INTEGER,
    pruned_run INTEGER,
    leader INTEGER,
    output_node TEXT,
    variant INTEGER,
    variant_digest INTEGER,
    narrowed BOOLEAN,
    scope_loss TEXT,
    software TEXT,
    seed_file_problem TEXT,
    has_pending_links BOOLEAN,
    first_name TEXT,
    is_behind BOOLEAN DEFAULT FALSE,
    swept_seq INTEGER DEFAULT 0,
    login_tries INTEGER DEFAULT 0,
    login_problem TEXT,
    login_refused BOOLEAN DEFAULT FALSE,
    placeholders TEXT DEFAULT '[]',
    credential_origins TEXT DEFAULT 'null',
    output_errors TEXT DEFAULT '{}',
    rendered_kinds TEXT DEFAULT '{}',
    compacted_seq INTEGER DEFAULT 0,
    feeds TEXT DEFAULT '[]',
    former_rules TEXT DEFAULT '[]',
    warned TEXT DEFAULT '{}'
);

CREATE TABLE runs (
    job INTEGER,
    number INTEGER,
    is_full BOOLEAN,
    started_at REAL,
    phase TEXT,
    swept INTEGER,
    budget_base INTEGER,
    ending TEXT,
    progress_at REAL,
    finished_at REAL,
    known_sites INTEGER,
    warnings TEXT,
    hints TEXT,
    spent REAL DEFAULT 0,
    digest TEXT DEFAULT '{}',
    rules TEXT DEFAULT '{}',
    by_poll BOOLEAN DEFAULT FALSE,
    oldest_at REAL,
    awaited TEXT DEFAULT '[]',
    untold TEXT DEFAULT '[]',
    told TEXT DEFAULT '[]',
    PRIMARY KEY (job, number)
) WITHOUT ROWID;

CREATE TABLE run_counts (
    job INTEGER,
    run INTEGER,
    name TEXT,
    n INTEGER NOT NULL,
    PRIMARY KEY (job, run, name)
) WITHOUT ROWID;

-- How many rows of urls have these values, so that status never counts them.
CREATE TABLE counters (
    job INTEGER,
    run INTEGER,
    outcome TEXT,
    reason TEXT,
    has_copy INTEGER,
    n INTEGER NOT NULL,
    PRIMARY KEY (job, run, outcome, reason, has_copy)
) WITHOUT ROWID;

CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    due REAL,
    wait REAL,
    gap REAL,
    slow REAL,
    strikes INTEGER,
    backoff_total REAL,
    forbidden INTEGER,
    forbidden_backoffs INTEGER,
    reason TEXT,
    paused BOOLEAN
) WITHOUT ROWID;
CREATE INDEX hosts_by_due ON hosts (due);
CREATE INDEX hosts_paused ON hosts (name) WHERE paused;

CREATE TABLE sites (
    id INTEGER PRIMARY KEY,
    job INTEGER,
    hostname TEXT,
    origin TEXT,
    host TEXT,
    seeded BOOLEAN,
    run INTEGER,
    failures INTEGER,
    due REAL,
    wait REAL,
    given_up TEXT,
    detail TEXT,
    bad_streaks INTEGER,
    health TEXT,
    subhost INTEGER,
    robots BLOB,
    list_start TEXT
);
CREATE INDEX sites_by_name ON sites (job, hostname);
CREATE INDEX sites_unhealthy ON sites (job, run) WHERE health != 'healthy';

-- The scope: what the seeds open, under the job's `scope` setting.
CREATE TABLE roots (
    job INTEGER,
    name TEXT,
    prefix TEXT,
    PRIMARY KEY (job, name, prefix)
) WITHOUT ROWID;

-- The frontier and the visited set. Each job has its own range of ids.
-- `fingerprint` is the site's id and the URL's CRC-32. It narrows a search and decides nothing.
CREATE TABLE urls (
    id INTEGER PRIMARY KEY,
    site INTEGER,
    url TEXT,
    depth INTEGER,
    run INTEGER,
    outcome TEXT,
    seed INTEGER,
    referrer INTEGER,
    sitemap BOOLEAN DEFAULT FALSE,
    family INTEGER,
    hops INTEGER DEFAULT 0,
    attempts INTEGER DEFAULT 0,
    due REAL,
    wait REAL,
    reason TEXT,
    detail TEXT,
    status INTEGER,
    tried_at REAL,
    target INTEGER,
    response INTEGER,
    version INTEGER,
    fetched_at REAL,
    digest BLOB,
    etag TEXT,
    last_modified TEXT,
    misses INTEGER DEFAULT 0,
    changed_at REAL,
    revisit_after REAL,
    hinted_at REAL,
    job INTEGER,
    fingerprint INTEGER,
    variant INTEGER DEFAULT 0,
    traits INTEGER DEFAULT 0,
    matched INTEGER,
    pending TEXT,
    handling TEXT,
    priority INTEGER DEFAULT 0,
    asset BOOLEAN DEFAULT FALSE,
    stale_since REAL,
    subject TEXT,
    content_hash BLOB,
    lastmod REAL,
    decided_seq INTEGER
);
CREATE INDEX urls_by_fingerprint ON urls (fingerprint);
CREATE INDEX urls_ready ON urls (job, site, attempts, priority, depth) WHERE outcome = 'queued' AND due IS NULL;
CREATE INDEX urls_wanted ON urls (job, priority) WHERE outcome = 'queued' AND due IS NULL AND priority < 0;
CREATE INDEX urls_retrying ON urls (due) WHERE due IS NOT NULL;
CREATE INDEX urls_by_target ON urls (target) WHERE target IS NOT NULL;

CREATE TABLE pending_changes (
    url INTEGER PRIMARY KEY,
    job INTEGER,
    site INTEGER,
    kind TEXT,
    since REAL,
    run INTEGER,
    sightings INTEGER,
    is_fresh BOOLEAN,
    is_held BOOLEAN,
    similarity_hash INTEGER,
    former INTEGER,
    own INTEGER,
    loss_group INTEGER,
    response INTEGER,
    digest BLOB,
    etag TEXT,
    last_modified TEXT,
    former_target INTEGER,
    overlap BLOB,
    content_hash BLOB
);
CREATE INDEX pending_changes_by_site ON pending_changes (job, site);
CREATE INDEX pending_changes_by_hash ON pending_changes (job, similarity_hash) WHERE kind IN ('replaced', 'blank');

CREATE TABLE pending_links (
    id INTEGER PRIMARY KEY,
    job INTEGER,
    page INTEGER,
    kind TEXT,
    compressed BLOB
);
CREATE INDEX pending_links_by_job ON pending_links (job, id);

CREATE TABLE attempts (
    url INTEGER,
    site INTEGER,
    run INTEGER,
    at REAL,
    status INTEGER,
    reason TEXT,
    detail TEXT
);
CREATE INDEX attempts_by_url ON attempts (url);

CREATE TABLE log (
    seq INTEGER PRIMARY KEY,
    site INTEGER,
    job INTEGER,
    run INTEGER,
    url TEXT,
    at REAL,
    change TEXT,
    final_url TEXT,
    reason TEXT,
    exchange BLOB
);
CREATE INDEX log_by_job ON log (job);
CREATE INDEX log_by_run ON log (job, run);
CREATE INDEX log_by_change ON log (job, run, change) WHERE change != 'new';

CREATE TABLE answers (
    seq INTEGER PRIMARY KEY,
    site INTEGER,
    url INTEGER,
    run INTEGER,
    outcome TEXT,
    fetched_at REAL,
    status INTEGER,
    headers TEXT,
    content_type TEXT,
    encoding TEXT,
    title TEXT,
    description TEXT,
    size INTEGER,
    digest BLOB,
    view_digest BLOB,
    noindex BOOLEAN,
    nofollow BOOLEAN,
    body INTEGER,
    links BLOB,
    is_pinned BOOLEAN,
    checksum INTEGER,
    canonical TEXT,
    fields TEXT,
    problem TEXT,
    assets BLOB,
    rendering BLOB,
    edits BLOB
);
CREATE INDEX answers_by_url ON answers (url);
CREATE INDEX answers_by_body ON answers (body) WHERE body IS NOT NULL;

-- Once for each SHA-256, compressed with zstd: whole, or as a delta from its `base`. See store/bodies.py.
CREATE TABLE bodies (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    compressed BLOB NOT NULL,
    base INTEGER DEFAULT 0,
    height INTEGER DEFAULT 0
);
CREATE INDEX bodies_by_base ON bodies (base) WHERE base != 0;

CREATE TABLE sources (
    id INTEGER PRIMARY KEY,
    job INTEGER,
    path TEXT,
    seed INTEGER,
    fingerprint TEXT,
    seed_column TEXT,
    header TEXT,
    width INTEGER,
    line INTEGER,
    bad INTEGER,
    done BOOLEAN,
    remote BOOLEAN,
    replaced_at REAL,
    run INTEGER,
    seed_format TEXT,
    seed_encoding TEXT,
    remark TEXT
);

CREATE TABLE inputs (
    source INTEGER,
    line INTEGER,
    url INTEGER,
    cells TEXT,
    problem TEXT,
    place TEXT,  -- of a problem, such as "entry 3", if that is not at `line`
    seq INTEGER,  -- where in the log it was read
    PRIMARY KEY (source, line)
) WITHOUT ROWID;

CREATE TABLE jars (
    job INTEGER,
    domain TEXT,
    cookies TEXT,
    PRIMARY KEY (job, domain)
);

CREATE TABLE families (
    job INTEGER,
    family INTEGER,
    repetitive INTEGER,
    novel INTEGER,
    PRIMARY KEY (job, family)
) WITHOUT ROWID;
CREATE TABLE text_hashes (
    job INTEGER,
    text_hash INTEGER,
    run INTEGER,
    PRIMARY KEY (job, text_hash)
) WITHOUT ROWID;

CREATE TABLE notices (
    id TEXT PRIMARY KEY,
    job INTEGER,
    channel TEXT,
    run INTEGER,
    attempts INTEGER,
    not_before REAL DEFAULT 0,
    seqs TEXT DEFAULT '[]'
);

CREATE TABLE cursors (
    job INTEGER,
    name TEXT,
    seq INTEGER,
    state TEXT,
    PRIMARY KEY (job, name)
);

-- The pages that an output has failed on, and is to get again.
CREATE TABLE undelivered (
    job INTEGER,
    output TEXT,
    url INTEGER,
    change TEXT,
    PRIMARY KEY (job, output, url)
) WITHOUT ROWID;

-- What each run left its URLs as. See store/manifests.py.
CREATE TABLE manifests (
    job INTEGER,
    run INTEGER,
    first_id INTEGER,
    last_id INTEGER,
    compressed BLOB,
    PRIMARY KEY (job, run, last_id)
);

-- Pages that have moved without a redirect.
CREATE TABLE moves (
    job INTEGER,
    run INTEGER,
    old_url INTEGER,
    new_url INTEGER,
    PRIMARY KEY (job, run, old_url)
) WITHOUT ROWID;
CREATE INDEX moves_by_old_url ON moves (old_url);
CREATE INDEX moves_by_new_url ON moves (new_url);

-- The entries of a sitemap, for when it answers 304.
CREATE TABLE sitemaps (
    url INTEGER PRIMARY KEY,
    job INTEGER,
    at REAL,
    compressed BLOB
);

CREATE TABLE trusts (
    site INTEGER,
    subject TEXT,
    job INTEGER,
    is_lost BOOLEAN,
    caught_run INTEGER,
    pages INTEGER,
    examples TEXT,
    nights INTEGER,
    changes INTEGER,
    spare INTEGER,
    audited_run INTEGER,
    reread_run INTEGER,
    judged_run INTEGER,
    PRIMARY KEY (job, subject, site)
) WITHOUT ROWID;

CREATE TABLE polls (
    job INTEGER,
    key INTEGER,
    at REAL,
    problem TEXT,
    watched BLOB,
    PRIMARY KEY (job, key)
) WITHOUT ROWID;

CREATE TABLE rule_states (
    job INTEGER,
    rule INTEGER,
    subject INTEGER,
    facts TEXT,
    flag TEXT,
    absent_since INTEGER,
    PRIMARY KEY (job, rule, subject)
);
CREATE INDEX rule_states_flagged ON rule_states (job, flag) WHERE flag IS NOT NULL;
CREATE INDEX rule_states_absent ON rule_states (job, absent_since) WHERE absent_since IS NOT NULL;

CREATE TABLE firings (
    job INTEGER,
    run INTEGER,
    seq INTEGER,
    key INTEGER,
    place INTEGER,
    at REAL,
    rule TEXT,
    event TEXT,
    url TEXT,
    title TEXT,
    text TEXT,
    before TEXT,
    item TEXT,
    PRIMARY KEY (job, run, seq, key)
);
