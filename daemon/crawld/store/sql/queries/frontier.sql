-- The queues. `outcome = 'queued' AND due IS NULL` is the condition of the index urls_ready.

-- name: ready_sites
-- It hops through the index, however long the sites' queues are.
WITH RECURSIVE found(id) AS (
    SELECT (SELECT min(site) FROM urls WHERE job = :job AND site > :after AND outcome = 'queued' AND due IS NULL)
    UNION ALL
    SELECT (SELECT min(site) FROM urls WHERE job = :job AND site > found.id AND outcome = 'queued' AND due IS NULL)
    FROM found WHERE id IS NOT NULL
)
SELECT id FROM found WHERE id IS NOT NULL LIMIT :limit;

-- name: wanted_urls
SELECT priority, id, site FROM urls WHERE job = :job AND outcome = 'queued' AND due IS NULL AND priority < 0
    AND (priority, id) > (:priority, :after)
ORDER BY priority, id LIMIT :limit;

-- name: ready_urls
SELECT {urls} FROM urls WHERE job = :job AND site = :site AND outcome = 'queued' AND due IS NULL
ORDER BY attempts, priority, depth, id LIMIT :limit;

-- name: last_untried_urls
SELECT {urls} FROM urls WHERE job = :job AND site = :site AND outcome = 'queued' AND due IS NULL AND attempts = 0
ORDER BY priority DESC, depth DESC, id DESC LIMIT :limit;

-- name: ready_retries
SELECT {urls} FROM urls WHERE job = :job AND site = :site AND outcome = 'queued' AND due IS NULL AND attempts > 0
ORDER BY attempts, priority, depth, id LIMIT :limit;

-- name: all_retries
SELECT {urls} FROM urls WHERE fingerprint BETWEEN :low AND :high AND outcome = 'queued' AND attempts > 0;

-- name: next_retry
SELECT {urls} FROM urls WHERE due IS NOT NULL ORDER BY due LIMIT 1;

-- name: next_retry_of_job
-- "+ 0" keeps the planner on the index of due.
SELECT {urls} FROM urls WHERE due IS NOT NULL AND job + 0 = :job ORDER BY due LIMIT 1;

-- name: due_retries
SELECT id, job, site FROM urls WHERE due <= :now ORDER BY due LIMIT :limit;

-- name: clamp_retry_timers
UPDATE urls SET due = :now + wait WHERE due > :now AND due > :now + wait;

-- name: pending_links
SELECT {pending_links} FROM pending_links WHERE job = :job ORDER BY id LIMIT :limit;

-- name: delete_pending_links
DELETE FROM pending_links WHERE job = :job AND id <= :last;
