-- Losses that wait for the end of their run, or are held back.

-- name: pending_changes_after
SELECT {pending_changes} FROM pending_changes WHERE url > :after AND url < :end ORDER BY url LIMIT :limit;

-- name: has_fresh_pending_changes
SELECT 1 FROM pending_changes WHERE job = :job AND is_fresh LIMIT 1;

-- name: sites_with_pending
SELECT site FROM pending_changes WHERE job = :job AND run >= :run AND kind != 'newcomer'
GROUP BY site HAVING count(*) >= :fewest;

-- name: replaced_pages
SELECT site, url, loss_group FROM pending_changes WHERE job = :job AND kind = 'replaced' ORDER BY site, url;

-- name: loss_groups
-- A page that moves to a place of its own is no loss.
SELECT kind, CASE kind WHEN 'replaced' THEN loss_group ELSE similarity_hash END, count(*), count(DISTINCT former),
    count(DISTINCT own)
FROM pending_changes WHERE job = :job AND site BETWEEN :first_site AND :last_site AND run >= :run AND kind != 'newcomer'
GROUP BY 1, 2 HAVING count(DISTINCT site) >= :fewest_sites AND (count(*) > 1 OR kind != 'redirected');

-- name: hold_back
UPDATE pending_changes SET is_held = TRUE
WHERE job = :job AND site BETWEEN :first_site AND :last_site AND kind = :kind
    AND CASE kind WHEN 'replaced' THEN loss_group ELSE similarity_hash END = :loss_group AND is_fresh AND NOT is_held;

-- name: count_pending_pages
SELECT count(*) FROM pending_changes WHERE job = :job AND run >= :run AND kind != 'newcomer';

-- name: count_pages_of_site
SELECT count(*), count(*) FILTER (WHERE run >= :run AND (pending IS NOT NULL OR (outcome = 'ok' AND handling IS NULL))),
    count(*) FILTER (WHERE run >= :run AND outcome = 'ok' AND handling IS NOT NULL)
FROM urls WHERE fingerprint BETWEEN :low AND :high AND version IS NOT NULL AND NOT asset;

-- name: held_by_kind
SELECT kind, count(*), max(since) FROM pending_changes WHERE job = :job AND is_held AND kind != 'newcomer'
GROUP BY kind ORDER BY 2 DESC, 1;

-- name: held_urls
SELECT url FROM pending_changes WHERE job = :job AND is_held AND kind = :kind ORDER BY url LIMIT :limit;

-- name: earliest_pending
SELECT min(since) FROM pending_changes WHERE job = :job AND kind = :kind;
