-- Sitemaps, polls, and how far origins are trusted. The scans are as those of urls.sql.

-- name: scan_dated
SELECT {urls} FROM urls WHERE id > :after AND id <= :until AND run >= :run
    AND (lastmod IS NOT NULL OR handling = 'not_due' OR reason = 'sitemap')
ORDER BY id LIMIT :limit;

-- name: oldest_confirmation
SELECT min(fetched_at) FROM urls WHERE id > :after AND id <= :until AND version IS NOT NULL AND NOT asset;

-- name: sitemap
SELECT at, compressed FROM sitemaps WHERE url = :url;

-- name: trusts
SELECT {trusts} FROM trusts WHERE job = :job AND subject = :subject;

-- name: delete_trusts
DELETE FROM trusts WHERE job = :job;

-- name: polls
SELECT {polls} FROM polls WHERE job = :job;

-- name: delete_polls
DELETE FROM polls WHERE job = :job;
