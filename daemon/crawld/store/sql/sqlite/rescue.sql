-- What a rescue does to the new store, which is always SQLite. Each of these runs once.

-- name: useless_bodies
SELECT id FROM bodies WHERE NOT EXISTS (SELECT 1 FROM answers WHERE body = bodies.id);

-- name: drop_broken_pending_changes
DELETE FROM pending_changes WHERE NOT EXISTS (SELECT 1 FROM urls WHERE id = pending_changes.url AND pending = kind)
    OR (response IS NOT NULL AND NOT EXISTS (SELECT 1 FROM answers WHERE seq = pending_changes.response AND url = pending_changes.url));

-- name: drop_responses_out_of_pending
DELETE FROM answers WHERE seq < 0 AND NOT EXISTS (SELECT 1 FROM pending_changes WHERE url = answers.url AND response = seq);

-- name: place_pending_changes
UPDATE pending_changes SET (job, site) = (SELECT job, site FROM urls WHERE id = pending_changes.url);

-- name: drop_quiet_hosts
DELETE FROM hosts WHERE NOT (paused OR strikes > 0)
    OR NOT (wait BETWEEN 0 AND 86400 AND gap BETWEEN 0 AND 3600 AND slow BETWEEN 0 AND 30);

-- name: repair_log
UPDATE log SET url = urls.url FROM answers JOIN urls ON urls.id = answers.url
WHERE answers.seq = log.seq AND log.url != urls.url;

-- name: drop_strangers_entries
DELETE FROM log WHERE job NOT IN (SELECT id FROM jobs) OR seq < 1;

-- name: drop_strangers_inputs
DELETE FROM inputs WHERE source NOT IN (SELECT id FROM sources);

-- name: responses_without_row
SELECT answers.url, min(log.url), max(answers.run) FROM answers JOIN log USING (seq)
WHERE NOT EXISTS (SELECT 1 FROM urls WHERE id = answers.url) GROUP BY answers.url;

-- name: drop_responses_without_row
DELETE FROM answers WHERE NOT EXISTS (SELECT 1 FROM urls WHERE id = answers.url);

-- name: withdrawals
SELECT url, max(seq) FROM log WHERE job = :job AND change != 'new' AND change != 'changed' GROUP BY url;

-- name: jobs_of_urls
SELECT DISTINCT (url >> 40) + 1 FROM answers WHERE url > 0 UNION SELECT job FROM urls WHERE job = (id >> 40) + 1;

-- name: relabel_url
UPDATE urls SET url = :url, site = :site, job = :job, fingerprint = :fingerprint WHERE id = :id;

-- name: fingerprints
SELECT id, fingerprint FROM urls WHERE id IN (SELECT value FROM json_each(:ids));

-- name: urls_after
SELECT {urls} FROM urls WHERE id > :after ORDER BY id LIMIT :limit;

-- name: logged_urls
SELECT DISTINCT url FROM log WHERE seq IN (SELECT value FROM json_each(:seqs));

-- name: body_of_digest
SELECT id FROM bodies WHERE digest = :digest;

-- name: recount_counters
INSERT INTO counters SELECT job, run, CASE WHEN asset THEN 'asset_' || outcome ELSE outcome END,
    coalesce(reason, ''), version IS NOT NULL, count(*)
FROM urls GROUP BY 1, 2, 3, 4, 5;

-- name: highest_ids
SELECT 'jobs', max(id) FROM jobs UNION ALL SELECT 'sites', max(id) FROM sites
UNION ALL SELECT 'sources', max(id) FROM sources UNION ALL SELECT 'pending_links', max(id) FROM pending_links
UNION ALL SELECT 'log', max(seq) FROM log UNION ALL SELECT 'log', max(seq) FROM answers
UNION ALL SELECT 'log', max(id) FROM bodies UNION ALL SELECT 'log', max(pruned_seq) FROM jobs
UNION ALL SELECT 'pending_changes', -min(seq) FROM answers UNION ALL SELECT 'pending_changes', -min(id) FROM bodies
UNION ALL SELECT 'urls.' || job, max(id) - ((job - 1) << 40) FROM urls GROUP BY job;

-- name: drop_manifest_part
DELETE FROM manifests WHERE job = :job AND run = :run AND last_id = :last_id;
