-- What PostgreSQL needs beside schema.sql.

CREATE TABLE format (number BIGINT NOT NULL);

-- A node's lease covers all the hosts that name it.
CREATE TABLE nodes (
    id BIGINT PRIMARY KEY, name TEXT NOT NULL UNIQUE, joined TIMESTAMPTZ NOT NULL, expires TIMESTAMPTZ NOT NULL,
    facts TEXT NOT NULL
);
ALTER TABLE hosts ADD node BIGINT, ADD leased_for BIGINT, ADD wanted_by BIGINT, ADD wanted_until TIMESTAMPTZ;
CREATE INDEX hosts_leased ON hosts (node) WHERE node IS NOT NULL;

-- A site belongs to one host. With it in their keys, the large tables can be partitioned by it.
ALTER TABLE urls DROP CONSTRAINT urls_pkey, ADD PRIMARY KEY (id, site);
ALTER TABLE answers DROP CONSTRAINT answers_pkey, ADD PRIMARY KEY (seq, site);
ALTER TABLE log DROP CONSTRAINT log_pkey, ADD PRIMARY KEY (seq, site);

-- All hosts share the bodies, so theirs is the digest. They are packed already.
ALTER TABLE bodies DROP CONSTRAINT bodies_pkey, ADD PRIMARY KEY (id, digest), ALTER packed SET STORAGE EXTERNAL;

-- SQLite ends each index with the row's id by itself.
DROP INDEX urls_ready, log_by_run, log_by_change;
CREATE INDEX urls_ready ON urls (job, site, attempts, depth, id) WHERE outcome = 'queued' AND due IS NULL;
CREATE INDEX log_by_run ON log (job, run, seq);
CREATE INDEX log_by_change ON log (job, run, change, seq) WHERE change != 'new';

-- A prefix may be longer than an index entry can be.
ALTER TABLE roots DROP CONSTRAINT roots_pkey;
CREATE UNIQUE INDEX roots_by_name ON roots (job, name, md5(prefix));

-- Each fetched URL leaves a dead entry at the head of its queue.
ALTER TABLE urls SET (autovacuum_vacuum_scale_factor = 0.02);
