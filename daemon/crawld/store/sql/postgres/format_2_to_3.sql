-- Turns format 2 into format 3, within one transaction. Each name is a step that the log can tell of.

-- name: adding_columns
SET LOCAL enable_seqscan = on;
SET LOCAL enable_hashjoin = on;
ALTER TABLE jobs ADD placeholders TEXT DEFAULT '[]';
ALTER TABLE jobs ADD credential_origins TEXT DEFAULT 'null';
ALTER TABLE jobs ADD output_errors TEXT DEFAULT '{}';
ALTER TABLE jobs ADD rendered_kinds TEXT DEFAULT '{}';
ALTER TABLE sites ADD list_start TEXT COLLATE "C";
ALTER TABLE urls ADD stale_since FLOAT8;
ALTER TABLE urls ADD subject TEXT COLLATE "C";
ALTER TABLE urls ADD content_hash BYTEA;
ALTER TABLE doubts RENAME COLUMN opening TO loss_group;
ALTER TABLE doubts ADD overlap BYTEA;
ALTER TABLE doubts ADD content_hash BYTEA;
CREATE TABLE undelivered (
    job BIGINT,
    output TEXT COLLATE "C",
    url BIGINT,
    change TEXT COLLATE "C",
    PRIMARY KEY (job, output, url)
);

-- name: noting_the_subjects_of_faults
UPDATE urls SET subject = CASE reason WHEN 'soft_404' THEN 'dokuwiki' ELSE split_part(detail, ' ', 1) END
WHERE reason IN ('content_type', 'too_slow') OR (reason = 'soft_404' AND substr(detail, 1, 13) = 'the wiki says');

-- name: grouping_replaced_pages
-- Format 2 did not measure a page's own text. A page that is like no other counts as edited.
UPDATE doubts SET loss_group = likeness WHERE kind = 'replaced' AND loss_group = 0 AND (is_held OR likeness IN (
    SELECT likeness FROM doubts WHERE kind = 'replaced' GROUP BY likeness HAVING count(DISTINCT own) < count(*)
));

-- name: noting_the_starts_of_lists
-- A job's sites go by the first host of its first seed file, unless its `seeds` name them (the bit 4).
UPDATE sites SET list_start = (
    SELECT first.hostname FROM urls JOIN sites AS first ON first.id = urls.site WHERE urls.id = (
        SELECT url FROM inputs WHERE source = (SELECT min(id) FROM sources WHERE sources.job = sites.job)
            AND url IS NOT NULL ORDER BY line LIMIT 1
    )
) WHERE seeded AND job IN (SELECT job FROM sources) AND id NOT IN (SELECT site FROM urls WHERE seed & 4 > 0);

-- name: renaming
ALTER TABLE jobs RENAME COLUMN keeper TO leader;
ALTER TABLE jobs RENAME COLUMN scope_doubt TO scope_loss;
ALTER TABLE jobs RENAME COLUMN has_offers TO has_pending_links;
ALTER TABLE tallies RENAME TO counters;
ALTER INDEX tallies_pkey RENAME TO counters_pkey;
ALTER TABLE hosts RENAME COLUMN rested TO backoff_total;
ALTER TABLE hosts RENAME COLUMN forbidden_rests TO forbidden_backoffs;
ALTER TABLE urls RENAME COLUMN answer TO response;
ALTER TABLE urls RENAME COLUMN doubt TO pending;
ALTER TABLE urls RENAME COLUMN precedence TO priority;
ALTER TABLE doubts RENAME COLUMN likeness TO similarity_hash;
ALTER TABLE doubts RENAME COLUMN answer TO response;
ALTER TABLE doubts RENAME TO pending_changes;
ALTER INDEX doubts_pkey RENAME TO pending_changes_pkey;
UPDATE series SET name = 'pending_changes' WHERE name = 'doubts';
ALTER TABLE offers RENAME COLUMN packed TO compressed;
ALTER TABLE offers RENAME TO pending_links;
ALTER INDEX offers_pkey RENAME TO pending_links_pkey;
UPDATE series SET name = 'pending_links' WHERE name = 'offers';
ALTER TABLE answers RENAME COLUMN seal TO checksum;
ALTER TABLE bodies RENAME COLUMN packed TO compressed;
ALTER TABLE families RENAME COLUMN barren TO repetitive;
ALTER TABLE marks RENAME COLUMN mark TO text_hash;
ALTER TABLE marks RENAME TO text_hashes;
ALTER INDEX marks_pkey RENAME TO text_hashes_pkey;
ALTER INDEX doubts_by_site RENAME TO pending_changes_by_site;
ALTER INDEX doubts_by_likeness RENAME TO pending_changes_by_hash;
ALTER INDEX offers_by_job RENAME TO pending_links_by_job;
DROP INDEX sites_troubled;
UPDATE sites SET health = CASE health WHEN 'sound' THEN 'healthy' ELSE 'failing' END WHERE health IN ('sound', 'ailing');
CREATE INDEX sites_unhealthy ON sites (job, run) WHERE health != 'healthy';

-- name: placing_bad_rows
ALTER TABLE inputs ADD place TEXT COLLATE "C";
UPDATE inputs SET place = split_part(problem, ': ', 1), problem = substr(problem, strpos(problem, ': ') + 2)
WHERE problem ~ '^(line|entry) [0-9]+: ';

-- name: preparing_for_history
ALTER TABLE jobs ADD compacted_seq BIGINT DEFAULT 0;
ALTER TABLE runs ADD rules TEXT DEFAULT '{}';
ALTER TABLE bodies ADD base BIGINT DEFAULT 0;
ALTER TABLE bodies ADD height BIGINT DEFAULT 0;
CREATE INDEX bodies_by_base ON bodies (base) WHERE base != 0;
CREATE TABLE manifests (
    job BIGINT,
    run BIGINT,
    first_id BIGINT,
    last_id BIGINT,
    compressed BYTEA,
    PRIMARY KEY (job, run, last_id)
);
CREATE TABLE moves (
    job BIGINT,
    run BIGINT,
    old_url BIGINT,
    new_url BIGINT,
    PRIMARY KEY (job, run, old_url)
);
CREATE INDEX moves_by_old_url ON moves (old_url);
CREATE INDEX moves_by_new_url ON moves (new_url);

-- name: preparing_for_polls_and_sitemaps
ALTER TABLE jobs ADD feeds TEXT DEFAULT '[]';
ALTER TABLE runs ADD by_poll BOOLEAN DEFAULT FALSE;
ALTER TABLE runs ADD oldest_at FLOAT8;
ALTER TABLE runs ADD awaited TEXT DEFAULT '[]';
ALTER TABLE runs ADD untold TEXT DEFAULT '[]';
ALTER TABLE runs ADD told TEXT DEFAULT '[]';
ALTER TABLE urls ADD lastmod FLOAT8;
ALTER TABLE urls ADD decided_seq BIGINT;
ALTER TABLE inputs ADD seq BIGINT;
ALTER TABLE jobs ADD former_rules TEXT DEFAULT '[]';
ALTER TABLE jobs ADD warned TEXT DEFAULT '{}';
ALTER TABLE notices ADD seqs TEXT DEFAULT '[]';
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

CREATE TABLE polls (
    job BIGINT,
    key BIGINT,
    at FLOAT8,
    problem TEXT COLLATE "C",
    watched BYTEA,
    PRIMARY KEY (job, key)
);

-- name: asking_for_confirmed_copies_again
-- Format 2 took the validators of a page whose markup alone had changed, and kept the old body.
UPDATE urls SET digest = NULL, etag = NULL, last_modified = NULL
WHERE version IS NOT NULL AND NOT asset AND fetched_at > changed_at
    AND EXISTS (SELECT 1 FROM answers WHERE seq = urls.version AND body IS NOT NULL);
