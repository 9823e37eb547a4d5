-- The queries that SQLite spells its own way. A list is passed as JSON, with bytes in hexadecimal.

-- name: jobs_numbered
SELECT {jobs} FROM jobs WHERE id IN (SELECT value FROM json_each(:ids)) ORDER BY id;

-- name: hosts
SELECT {hosts} FROM hosts WHERE name IN (SELECT value FROM json_each(:names));

-- name: host_names
SELECT DISTINCT host FROM sites WHERE job IN (SELECT value FROM json_each(:jobs)) ORDER BY host LIMIT :limit;

-- name: sites
SELECT {sites} FROM sites WHERE id IN (SELECT value FROM json_each(:ids));

-- name: sites_named
SELECT {sites} FROM sites WHERE job = :job AND hostname IN (SELECT value FROM json_each(:hostnames));

-- name: sites_of_hosts
SELECT {sites} FROM sites WHERE job IN (SELECT value FROM json_each(:jobs)) AND host IN (SELECT value FROM json_each(:hosts));

-- name: seed_sites
UPDATE sites SET seeded = TRUE WHERE id IN (SELECT value FROM json_each(:ids));

-- name: delete_sites_numbered
DELETE FROM sites WHERE id IN (SELECT value FROM json_each(:ids));

-- name: delete_idle_hosts
DELETE FROM hosts WHERE name IN (SELECT name FROM hosts WHERE due < :before AND NOT paused LIMIT :limit);

-- name: delete_jars_of
DELETE FROM jars WHERE job = :job AND domain IN (SELECT value FROM json_each(:domains));

-- name: delete_families_numbered
DELETE FROM families WHERE job = :job AND family IN (SELECT value FROM json_each(:families));

-- name: has_prefix
SELECT 1 FROM roots WHERE job = :job AND name = :name AND prefix IN (SELECT value FROM json_each(:prefixes)) LIMIT 1;

-- name: families
SELECT family, repetitive, novel FROM families WHERE job = :job AND family IN (SELECT value FROM json_each(:families));

-- name: known_text_hashes
SELECT text_hash, run FROM text_hashes WHERE job = :job AND text_hash IN (SELECT value FROM json_each(:text_hashes));

-- name: urls
SELECT {urls} FROM urls WHERE id IN (SELECT value FROM json_each(:ids));

-- name: urls_by_fingerprint
SELECT {urls} FROM urls WHERE fingerprint IN (SELECT value FROM json_each(:fingerprints));

-- name: redirecting_to
SELECT {urls} FROM urls WHERE target IS NOT NULL AND target IN (SELECT value FROM json_each(:targets));

-- name: release_retries
UPDATE urls SET due = NULL, wait = NULL WHERE id IN (SELECT value FROM json_each(:ids));

-- name: delete_urls
DELETE FROM urls WHERE id IN (SELECT value FROM json_each(:ids));

-- name: delete_attempts
DELETE FROM attempts WHERE url IN (SELECT value FROM json_each(:urls));

-- name: pending_changes
SELECT {pending_changes} FROM pending_changes WHERE url IN (SELECT value FROM json_each(:urls));

-- name: delete_undelivered
DELETE FROM undelivered WHERE job = :job AND output = :output AND url IN (SELECT value FROM json_each(:urls));

-- name: delete_pending_changes
DELETE FROM pending_changes WHERE url IN (SELECT value FROM json_each(:urls));

-- name: shared_similarity_hashes
SELECT value FROM json_each(:similarity_hashes) WHERE EXISTS (
    SELECT 1 FROM pending_changes
    WHERE job = :job AND similarity_hash = value AND kind IN ('replaced', 'blank') AND (is_held OR NOT :only_held)
);

-- name: answers
SELECT {answers} FROM answers WHERE seq IN (SELECT value FROM json_each(:seqs));

-- name: histories
SELECT {answers} FROM answers WHERE url IN (SELECT value FROM json_each(:urls)) ORDER BY seq;

-- name: seqs_of_urls
SELECT seq FROM answers WHERE url IN (SELECT value FROM json_each(:urls));

-- name: links
SELECT seq, links, nofollow FROM answers WHERE seq IN (SELECT value FROM json_each(:seqs));

-- name: bodies_of_responses
SELECT DISTINCT body FROM answers WHERE seq IN (SELECT value FROM json_each(:seqs)) AND body IS NOT NULL;

-- name: delete_responses
DELETE FROM answers WHERE seq IN (SELECT value FROM json_each(:seqs));

-- name: bodies_by_digest
SELECT digest, id, base FROM bodies WHERE digest IN (SELECT unhex(value) FROM json_each(:digests));

-- name: delete_unused_bodies
DELETE FROM bodies WHERE id IN (SELECT value FROM json_each(:ids)) AND NOT EXISTS (SELECT 1 FROM answers WHERE body = bodies.id);

-- name: deltas_of_unused_bodies
SELECT id FROM bodies WHERE base != 0 AND base IN (SELECT value FROM json_each(:ids))
    AND NOT EXISTS (SELECT 1 FROM answers WHERE body = bodies.base) AND EXISTS (SELECT 1 FROM answers WHERE body = bodies.id);

-- name: whole_bodies
SELECT id, digest, compressed, height FROM bodies WHERE id IN (SELECT value FROM json_each(:ids)) AND base = 0;

-- name: bodies_of_versions
SELECT url, body, size, base = 0, height FROM answers JOIN bodies ON bodies.id = answers.body
WHERE url IN (SELECT value FROM json_each(:urls)) AND outcome = 'ok' ORDER BY url, seq;

-- name: old_suspects
SELECT seq FROM answers JOIN urls ON urls.id = answers.url
WHERE answers.url IN (SELECT value FROM json_each(:urls)) AND answers.outcome NOT IN ('ok', 'redirect', 'undecided')
    AND seq < response AND seq <= :followed;

-- name: urls_of_responses
SELECT DISTINCT url FROM answers WHERE seq IN (SELECT value FROM json_each(:seqs));

-- name: last_versions
SELECT url, max(seq) FROM answers WHERE url IN (SELECT value FROM json_each(:urls)) AND outcome = 'ok' GROUP BY url;

-- name: log_entries
SELECT {log} FROM log WHERE seq IN (SELECT value FROM json_each(:seqs));

-- name: delete_sitemaps
DELETE FROM sitemaps WHERE url IN (SELECT value FROM json_each(:urls));

-- name: delete_trusts_of_sites
DELETE FROM trusts WHERE site IN (SELECT value FROM json_each(:ids));

-- name: delete_moves_of_urls
DELETE FROM moves WHERE old_url IN (SELECT value FROM json_each(:urls)) OR new_url IN (SELECT value FROM json_each(:urls));

-- name: delete_log
DELETE FROM log WHERE seq IN (SELECT value FROM json_each(:seqs));

-- name: keep_lineage
INSERT OR IGNORE INTO meta SELECT 'lineage', value FROM meta WHERE name = 'id';

-- name: forget_id
DELETE FROM meta WHERE name = 'id';

-- name: rule_states
SELECT {rule_states} FROM rule_states WHERE job = :job AND rule = :rule AND subject IN (SELECT value FROM json_each(:ids));
