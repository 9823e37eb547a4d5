-- A job's URLs. Its ids lie between :first and :end, and a site's fingerprints between :low and :high.
-- Each scan is one bounded step through them. Its :run is the job's last full run.

-- name: scan_all
SELECT {urls} FROM urls WHERE id > :after AND id <= :until
ORDER BY id LIMIT :limit;

-- name: scan_pages
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND version IS NOT NULL AND NOT asset
ORDER BY id LIMIT :limit;

-- name: scan_copies
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND version IS NOT NULL
ORDER BY id LIMIT :limit;

-- name: scan_unconfirmed
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND (run >= :run OR NOT asset)
    AND ((version IS NOT NULL AND (outcome != 'ok' OR run < :run)) OR (target IS NOT NULL AND outcome != 'redirect'))
ORDER BY id LIMIT :limit;

-- name: scan_stale
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND version IS NOT NULL AND NOT asset
    AND (outcome != 'ok' OR run < :run)
ORDER BY id LIMIT :limit;

-- name: scan_forbidden
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND run >= :run AND reason = 'robots' AND NOT asset
    AND fetched_at IS NULL AND seed = 0
ORDER BY id LIMIT :limit;

-- name: scan_unmet_assets
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND asset AND run < :run AND outcome != 'queued'
    AND (version IS NOT NULL OR outcome = 'redirect')
ORDER BY id LIMIT :limit;

-- name: scan_seeds
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND (seed > 0 OR depth = 0)
ORDER BY id LIMIT :limit;

-- name: scan_unvisited_seeds
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND seed & :given > 0 AND run < :run
ORDER BY id LIMIT :limit;

-- name: scan_waiting
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND run < :run AND NOT asset
    AND (seed & :given > 0 OR version IS NOT NULL OR misses > 0 OR reason = 'max_duration')
ORDER BY id LIMIT :limit;

-- name: scan_orphans
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND run < :run AND NOT asset
    AND (version IS NOT NULL OR misses > 0)
ORDER BY id LIMIT :limit;

-- name: scan_queued
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND outcome = 'queued'
ORDER BY id LIMIT :limit;

-- name: scan_redirects
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND outcome = 'redirect'
ORDER BY id LIMIT :limit;

-- name: scan_broken
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND outcome IN ('failed', 'gone')
ORDER BY id LIMIT :limit;

-- name: scan_unsuccessful
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND run >= :run
    AND (outcome IN ('failed', 'suspect') OR reason = 'cancelled' OR pending IS NOT NULL)
ORDER BY id LIMIT :limit;

-- name: scan_leading_on
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND run >= :run AND version IS NULL
    AND reason IN ('noindex', 'content_type', 'follow_only') AND response IS NOT NULL
ORDER BY id LIMIT :limit;

-- name: scan_notable
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND run >= :run
    AND (outcome IN ('failed', 'gone', 'suspect') OR traits & {notable_traits} > 0 OR matched IS NOT NULL
        OR (outcome = 'skipped' AND (seed > 0 OR reason IN ('noindex', 'content_type', 'trap', 'too_complex')))
        OR (reason = 'private_address' AND version IS NOT NULL)
        OR (asset AND (outcome = 'redirect' OR reason IN ('robots', 'private_address', 'too_complex', 'url_too_long'))))
ORDER BY id LIMIT :limit;

-- name: listed
-- An outcome counts as it does in the counters. A page that is gone is known by its last title.
SELECT id, url, (SELECT title FROM answers WHERE answers.url = urls.id AND outcome = 'ok' ORDER BY seq DESC LIMIT 1)
FROM urls WHERE id > :after AND id <= :until AND NOT asset AND :reason IN ('', reason) AND CASE CAST(:show AS TEXT)
    WHEN 'all' THEN TRUE
    WHEN 'unsuccessful' THEN outcome IN ('failed', 'suspect') AND run >= :run
    WHEN 'pages' THEN version IS NOT NULL
    WHEN 'stale' THEN version IS NOT NULL AND NOT (outcome = 'ok' AND run >= :run)
    WHEN 'held_back' THEN pending IS NOT NULL AND EXISTS (SELECT 1 FROM pending_changes WHERE pending_changes.url = urls.id AND is_held)
    WHEN 'unchanged' THEN outcome = 'ok' AND run >= :run AND changed_at < :started_at
    ELSE outcome = :show AND (run >= :run OR outcome = 'queued') END
ORDER BY id;

-- name: url
SELECT {urls} FROM urls WHERE id = :id;

-- name: outcomes_on_site
SELECT outcome, count(*) FROM urls WHERE fingerprint BETWEEN :low AND :high AND NOT asset GROUP BY outcome;

-- name: forbidden_urls
SELECT {urls} FROM urls
WHERE fingerprint BETWEEN :low AND :high AND run = :run AND outcome = 'failed' AND status = 403 AND attempts = 1
ORDER BY tried_at DESC LIMIT :limit;

-- name: attempts
SELECT {attempts} FROM attempts WHERE url = :url ORDER BY at;

-- name: delete_old_attempts
DELETE FROM attempts WHERE url > :first AND url < :end AND run < :before;

-- name: delete_families
DELETE FROM families WHERE job = :job;

-- name: delete_text_hashes
DELETE FROM text_hashes WHERE job = :job;

-- name: families_after
SELECT family FROM families WHERE job = :job AND family > :after ORDER BY family LIMIT :limit;

-- name: text_hashes_after
SELECT text_hash FROM text_hashes WHERE job = :job AND text_hash > :after ORDER BY text_hash LIMIT :limit;

-- name: delete_old_text_hashes
DELETE FROM text_hashes WHERE job = :job AND text_hash BETWEEN :first AND :last AND run < :before;

-- name: some_pages
-- In the order of their hashes, so they come from all over the site.
SELECT {urls} FROM urls WHERE fingerprint BETWEEN :low AND :high AND version IS NOT NULL AND NOT asset
ORDER BY fingerprint LIMIT :limit;

-- name: copies_as_entries
SELECT answers.seq, answers.site, answers.run, urls.url, answers.fetched_at
FROM answers JOIN urls ON urls.id = answers.url AND urls.version = answers.seq
WHERE answers.seq > :after AND answers.seq <= :until AND answers.url > :low AND answers.url <= :high
ORDER BY answers.seq LIMIT :limit;
