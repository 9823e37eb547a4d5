-- What `crawld verify` looks for. Each of the first counts rows that should not be.

-- name: urls_without_site
SELECT count(*) FROM urls WHERE NOT EXISTS (SELECT 1 FROM sites WHERE sites.id = urls.site);

-- name: pages_without_version
SELECT count(*) FROM urls WHERE version IS NOT NULL AND NOT EXISTS (SELECT 1 FROM answers WHERE seq = urls.version);

-- name: ok_without_version
SELECT count(*) FROM urls WHERE outcome = 'ok' AND version IS NULL;

-- name: responses_without_url
SELECT count(*) FROM answers WHERE NOT EXISTS (SELECT 1 FROM urls WHERE urls.id = answers.url);

-- name: responses_without_body
SELECT count(*) FROM answers WHERE body IS NOT NULL
    AND NOT EXISTS (SELECT 1 FROM bodies WHERE id = answers.body AND bodies.digest = answers.digest);

-- name: unused_bodies
SELECT count(*) FROM bodies WHERE NOT EXISTS (SELECT 1 FROM answers WHERE body = bodies.id);

-- name: pending_changes_without_url
SELECT count(*) FROM pending_changes WHERE NOT EXISTS (SELECT 1 FROM urls WHERE urls.id = pending_changes.url AND pending = kind);

-- name: urls_without_pending
SELECT count(*) FROM urls WHERE pending IS NOT NULL AND NOT EXISTS (SELECT 1 FROM pending_changes WHERE pending_changes.url = urls.id);

-- name: pending_changes_without_response
SELECT count(*) FROM pending_changes WHERE response IS NOT NULL AND NOT EXISTS (SELECT 1 FROM answers WHERE seq = pending_changes.response);

-- name: urls_stored_twice
SELECT count(*) FROM (SELECT 1 FROM urls GROUP BY fingerprint, url HAVING count(*) > 1) AS twice;

-- name: sizes
SELECT (SELECT count(*) FROM urls), (SELECT count(*) FROM answers), (SELECT count(*) FROM bodies);

-- name: all_counters
SELECT job, run, outcome, reason, has_copy, n FROM counters;

-- name: recounted_counters
SELECT job, run, CASE WHEN asset THEN 'asset_' || outcome ELSE outcome END, coalesce(reason, ''),
    CASE WHEN version IS NULL THEN 0 ELSE 1 END, count(*)
FROM urls GROUP BY 1, 2, 3, 4, 5;

-- name: fingerprints_after
SELECT id, site, url, fingerprint FROM urls WHERE id > :after ORDER BY id LIMIT :limit;

-- name: bodies_after
SELECT id, digest FROM bodies WHERE id > :after ORDER BY id LIMIT :limit;

-- name: responses_after
SELECT {answers} FROM answers WHERE seq > :after ORDER BY seq LIMIT :limit;

-- name: responses_with_body
SELECT {answers} FROM answers WHERE body = :body;

-- name: pages_with_old_version
SELECT count(*) FROM urls WHERE version != response
    AND EXISTS (SELECT 1 FROM answers WHERE answers.url = urls.id AND answers.outcome = 'ok' AND seq > urls.version);
