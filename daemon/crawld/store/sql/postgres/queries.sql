-- The queries that PostgreSQL spells its own way. A list is passed as an array.

-- name: jobs_numbered
SELECT {jobs} FROM jobs WHERE id = ANY(:ids) ORDER BY id;

-- name: hosts
SELECT {hosts} FROM hosts WHERE name = ANY(:names);

-- name: host_names
SELECT DISTINCT host FROM sites WHERE job = ANY(:jobs) ORDER BY host LIMIT :limit;

-- name: sites
SELECT {sites} FROM sites WHERE id = ANY(:ids);

-- name: sites_named
SELECT {sites} FROM sites WHERE job = :job AND hostname = ANY(:hostnames);

-- name: sites_of_hosts
SELECT {sites} FROM sites WHERE job = ANY(:jobs) AND host = ANY(:hosts);

-- name: seed_sites
UPDATE sites SET seeded = TRUE WHERE id = ANY(:ids);

-- name: delete_sites_numbered
DELETE FROM sites WHERE id = ANY(:ids);

-- name: delete_idle_hosts
DELETE FROM hosts WHERE name IN (SELECT name FROM hosts WHERE due < :before AND NOT paused LIMIT :limit) AND node IS NULL;

-- name: delete_jars_of
DELETE FROM jars WHERE job = :job AND domain = ANY(:domains);

-- name: delete_families_numbered
DELETE FROM families WHERE job = :job AND family = ANY(:families);

-- name: has_prefix
SELECT 1 FROM roots WHERE job = :job AND name = :name AND prefix = ANY(:prefixes) LIMIT 1;

-- name: families
SELECT family, repetitive, novel FROM families WHERE job = :job AND family = ANY(:families);

-- name: known_text_hashes
SELECT text_hash, run FROM text_hashes WHERE job = :job AND text_hash = ANY(:text_hashes);

-- name: urls
SELECT {urls} FROM urls WHERE id = ANY(:ids);

-- name: urls_by_fingerprint
SELECT {urls} FROM urls WHERE fingerprint = ANY(:fingerprints);

-- name: redirecting_to
SELECT {urls} FROM urls WHERE target IS NOT NULL AND target = ANY(:targets);

-- name: release_retries
UPDATE urls SET due = NULL, wait = NULL WHERE id = ANY(:ids);

-- name: delete_urls
DELETE FROM urls WHERE id = ANY(:ids);

-- name: delete_attempts
DELETE FROM attempts WHERE url = ANY(:urls);

-- name: pending_changes
SELECT {pending_changes} FROM pending_changes WHERE url = ANY(:urls);

-- name: delete_undelivered
DELETE FROM undelivered WHERE job = :job AND output = :output AND url = ANY(:urls);

-- name: delete_pending_changes
DELETE FROM pending_changes WHERE url = ANY(:urls);

-- name: shared_similarity_hashes
SELECT value FROM unnest(CAST(:similarity_hashes AS BIGINT[])) AS value WHERE EXISTS (
    SELECT 1 FROM pending_changes
    WHERE job = :job AND similarity_hash = value AND kind IN ('replaced', 'blank') AND (is_held OR NOT :only_held)
);

-- name: answers
SELECT {answers} FROM answers WHERE seq = ANY(:seqs);

-- name: histories
SELECT {answers} FROM answers WHERE url = ANY(:urls) ORDER BY seq;

-- name: seqs_of_urls
SELECT seq FROM answers WHERE url = ANY(:urls);

-- name: links
SELECT seq, links, nofollow FROM answers WHERE seq = ANY(:seqs);

-- name: bodies_of_responses
-- It waits for writers that are about to share one.
SELECT id FROM bodies WHERE id = ANY(ARRAY(SELECT body FROM answers WHERE seq = ANY(:seqs))) FOR UPDATE;

-- name: delete_responses
DELETE FROM answers WHERE seq = ANY(:seqs);

-- name: bodies_by_digest
SELECT digest, id, base FROM bodies WHERE digest = ANY(:digests) FOR KEY SHARE NOWAIT;

-- name: delete_unused_bodies
DELETE FROM bodies WHERE id = ANY(:ids) AND NOT EXISTS (SELECT 1 FROM answers WHERE body = bodies.id);

-- name: deltas_of_unused_bodies
SELECT id FROM bodies WHERE base != 0 AND base = ANY(:ids)
    AND NOT EXISTS (SELECT 1 FROM answers WHERE body = bodies.base) AND EXISTS (SELECT 1 FROM answers WHERE body = bodies.id);

-- name: whole_bodies
-- It waits for writers that are about to share one.
SELECT id, digest, compressed, height FROM bodies WHERE id = ANY(:ids) AND base = 0 FOR UPDATE;

-- name: bodies_of_versions
SELECT url, body, size, base = 0, height FROM answers JOIN bodies ON bodies.id = answers.body
WHERE url = ANY(:urls) AND outcome = 'ok' ORDER BY url, seq;

-- name: old_suspects
SELECT seq FROM answers JOIN urls ON urls.id = answers.url
WHERE answers.url = ANY(:urls) AND answers.outcome NOT IN ('ok', 'redirect', 'undecided')
    AND seq < response AND seq <= :followed;

-- name: urls_of_responses
SELECT DISTINCT url FROM answers WHERE seq = ANY(:seqs);

-- name: last_versions
SELECT url, max(seq) FROM answers WHERE url = ANY(:urls) AND outcome = 'ok' GROUP BY url;

-- name: log_entries
SELECT {log} FROM log WHERE seq = ANY(:seqs);

-- name: delete_sitemaps
DELETE FROM sitemaps WHERE url = ANY(:urls);

-- name: delete_trusts_of_sites
DELETE FROM trusts WHERE site = ANY(:ids);

-- name: delete_moves_of_urls
DELETE FROM moves WHERE old_url = ANY(:urls) OR new_url = ANY(:urls);

-- name: delete_log
DELETE FROM log WHERE seq = ANY(:seqs);

-- name: now
SELECT extract(epoch FROM clock_timestamp())::float8;

-- name: column_types
SELECT attname, typname FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid WHERE attrelid = to_regclass(:table);

-- name: has_schema
SELECT 1 FROM pg_namespace WHERE nspname = 'crawld';

-- name: has_format
SELECT 1 FROM pg_tables WHERE schemaname = 'crawld' AND tablename = 'format';

-- name: format
SELECT number FROM format;

-- name: counters
SELECT run, outcome, reason, has_copy, sum(n)::bigint FROM counters WHERE job = :job
GROUP BY 1, 2, 3, 4 HAVING sum(n) != 0;

-- name: all_counters
SELECT job, run, outcome, reason, has_copy, sum(n)::bigint FROM counters GROUP BY 1, 2, 3, 4, 5 HAVING sum(n) != 0;

-- name: run_counts
SELECT name, sum(n)::bigint FROM run_counts WHERE job = :job AND run = :run GROUP BY 1;

-- name: gather_counters
WITH parts AS (DELETE FROM counters WHERE job = :job AND part != 0 RETURNING *)
INSERT INTO counters SELECT job, run, outcome, reason, has_copy, sum(n) FROM parts GROUP BY 1, 2, 3, 4, 5
ON CONFLICT (job, run, outcome, reason, has_copy, part) DO UPDATE SET n = counters.n + excluded.n;

-- name: gather_run_counts
WITH parts AS (DELETE FROM run_counts WHERE job = :job AND part != 0 RETURNING *)
INSERT INTO run_counts SELECT job, run, name, sum(n) FROM parts GROUP BY 1, 2, 3
ON CONFLICT (job, run, name, part) DO UPDATE SET n = run_counts.n + excluded.n;

-- name: take_ids
INSERT INTO series VALUES (:name, :count) ON CONFLICT (name) DO UPDATE SET value = series.value + excluded.value
RETURNING value;

-- name: take_seqs
-- The lock comes first, and tells readers that the transaction has seqs which are not in the log yet.
SELECT nextval('log_seq') FROM pg_advisory_xact_lock(CAST(:locks AS INT), (txid_current() % 2147483647)::int),
    generate_series(1, :count)
ORDER BY 1;

-- name: await_numbering
SELECT count(pg_advisory_xact_lock_shared(classid::int, objid::int)) FROM pg_locks
WHERE locktype = 'advisory' AND classid::bigint = :locks AND mode = 'ExclusiveLock';

-- name: last_seq
SELECT last_value FROM log_seq;

-- name: set_last_seq
SELECT setval('log_seq', :seq);

-- name: settled_seq
-- Not :given itself, since a crash of the server may forget a seq that was never committed, and give it out again.
SELECT greatest(
    (SELECT max(seq) FROM log WHERE seq <= :given), (SELECT max(pruned_seq) FROM jobs WHERE pruned_seq <= :given), 0
);

-- name: take_locks
SELECT count(pg_advisory_lock(CAST(:locks AS INT), key)) FROM unnest(CAST(:keys AS INT[])) AS key;

-- name: share_locks
SELECT count(pg_advisory_lock_shared(CAST(:locks AS INT), key)) FROM unnest(CAST(:keys AS INT[])) AS key;

-- name: end_frozen_writers
-- The server's own timeout misses a client that froze in the middle of a statement.
SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid::bigint = :locks AND granted)
    AND datname = current_database()
    AND wait_event_type = 'Client' AND state_change < clock_timestamp() - make_interval(secs => :seconds);

-- name: birthmark
-- It differs in a database that was restored from a dump.
SELECT CAST(CAST(CAST('log' AS regclass) AS oid) AS BIGINT);

-- name: rule_states
SELECT {rule_states} FROM rule_states WHERE job = :job AND rule = :rule AND subject = ANY(:ids);
