-- Hosts, origins, the scope and cookies.

-- name: paused_hosts
SELECT {hosts} FROM hosts WHERE paused ORDER BY name LIMIT :limit;

-- name: resting_hosts
SELECT {hosts} FROM hosts WHERE due > :now AND strikes > 0 ORDER BY due LIMIT :limit;

-- name: clamp_host_timers
UPDATE hosts SET due = :now + wait WHERE due > :now AND due > :now + wait;

-- name: restart_host_delays
UPDATE hosts SET due = :now + gap, wait = gap WHERE gap > 0 AND due < :now + gap;

-- name: unhealthy_sites
SELECT {sites} FROM sites WHERE job = :job AND run >= :run AND health != 'healthy' LIMIT :limit;

-- name: given_up_sites
-- An origin that the job's own rules keep it from is skipped, not given up.
SELECT {sites} FROM sites
WHERE job = :job AND run >= :run AND health != 'healthy' AND given_up != 'private_address' LIMIT :limit;

-- name: count_given_up_sites
SELECT count(*) FROM sites WHERE job = :job AND run >= :run AND health != 'healthy' AND given_up != 'private_address';

-- name: clamp_site_timers
UPDATE sites SET due = :now + wait WHERE health != 'healthy' AND due > :now + wait;

-- name: reset_health
UPDATE sites SET health = 'healthy', failures = 0, bad_streaks = 0, due = 0, wait = 0, given_up = NULL, detail = NULL
WHERE job = :job AND health != 'healthy';

-- name: seeded_origins
SELECT origin FROM sites WHERE job = :job AND seeded LIMIT :limit;

-- name: unseed_sites
UPDATE sites SET seeded = FALSE WHERE job = :job AND seeded;

-- name: delete_sites
DELETE FROM sites WHERE job = :job;

-- name: has_root
SELECT 1 FROM roots WHERE job = :job AND name = :name LIMIT 1;

-- name: delete_roots
DELETE FROM roots WHERE job = :job;

-- name: jar
SELECT cookies FROM jars WHERE job = :job AND domain = :domain;

-- name: has_jars
SELECT 1 FROM jars WHERE job = :job LIMIT 1;

-- name: delete_jars
DELETE FROM jars WHERE job = :job;

-- name: sites_after
SELECT id, hostname, EXISTS (
    SELECT 1 FROM urls WHERE fingerprint BETWEEN sites.id * 4294967296 AND sites.id * 4294967296 + 4294967295
) FROM sites WHERE job = :job AND hostname > :after ORDER BY hostname LIMIT :limit;

-- name: jars_after
SELECT domain FROM jars WHERE job = :job AND domain > :after ORDER BY domain LIMIT :limit;

-- name: robots_of
SELECT robots FROM sites WHERE id = :site;
