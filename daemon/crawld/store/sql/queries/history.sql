-- A job as it was.

-- name: run_times
SELECT number, is_full, started_at, finished_at FROM runs WHERE job = :job ORDER BY number;

-- name: url_states
-- The columns of a UrlState. A partial run has only those that it has touched.
SELECT id, run, outcome, reason, detail, status, target, version, response, depth, asset, pending, traits,
    CASE WHEN version IS NULL THEN tried_at ELSE fetched_at END
FROM urls WHERE id > :after AND id <= :until AND (run >= :run OR changed_at >= :since)
ORDER BY id LIMIT :limit;

-- name: manifests_over
-- Of each run, the parts that begin at or before :last_id and end at or after :first_id.
SELECT run, first_id, last_id FROM manifests
WHERE job = :job AND run = :run AND last_id >= :first_id AND last_id <= (
    SELECT coalesce(min(last_id), :last_id) FROM manifests WHERE job = :job AND run = :run AND last_id >= :last_id
) AND first_id <= :last_id
UNION ALL
SELECT run, first_id, last_id FROM manifests
WHERE job = :job AND run > :run AND run <= :last_run AND last_id >= :first_id AND first_id <= :last_id
ORDER BY 1, 2;

-- name: manifest
SELECT compressed FROM manifests WHERE job = :job AND run = :run AND last_id = :last_id;

-- name: delete_manifest
DELETE FROM manifests WHERE job = :job AND run = :run;

-- name: delete_manifests
DELETE FROM manifests WHERE job = :job AND run < :before;

-- name: urls_of_site
SELECT {urls} FROM urls WHERE fingerprint BETWEEN :low AND :high ORDER BY fingerprint LIMIT :limit;

-- name: last_seq_of_run
SELECT seq FROM log WHERE job = :job AND run <= :run AND at <= :at ORDER BY run DESC, seq DESC LIMIT 1;

-- name: withdrawals_of_url
SELECT {log} FROM log WHERE job = :job AND run >= :first_run AND run <= :last_run AND change != 'new'
    AND change != 'changed' AND url = :url ORDER BY seq;

-- name: moves_of_run
SELECT run, old_url, new_url FROM moves WHERE job = :job AND run = :run;

-- name: moves_of_url
SELECT run, old_url, new_url FROM moves WHERE old_url = :url OR new_url = :url ORDER BY run;

-- name: delete_moves_of_run
DELETE FROM moves WHERE job = :job AND run = :run;

-- name: delete_moves
DELETE FROM moves WHERE job = :job AND run < :before;
