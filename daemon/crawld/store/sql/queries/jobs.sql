-- Jobs, their runs and counters, and what follows their log.

-- name: meta
SELECT value FROM meta WHERE name = :name;

-- name: delete_meta
DELETE FROM meta WHERE name = :name;

-- name: last_id
SELECT value FROM series WHERE name = :name;

-- name: last_seq
SELECT value FROM series WHERE name = 'log';

-- name: set_last_seq
INSERT INTO series VALUES ('log', :seq) ON CONFLICT (name) DO UPDATE SET value = excluded.value;

-- name: common_series
-- Without those of which each job has its own, as there may be hundreds.
SELECT name, value FROM series WHERE name IN ('log', 'sites', 'pending_changes', 'pending_links', :name);

-- name: jobs
SELECT {jobs} FROM jobs ORDER BY id;

-- name: job_named
SELECT {jobs} FROM jobs WHERE name = :name;

-- name: renamed_jobs
SELECT first_name, name FROM jobs WHERE first_name IS NOT NULL;

-- name: run
SELECT {runs} FROM runs WHERE job = :job AND number = :number;

-- name: last_finished_run
SELECT {runs} FROM runs WHERE job = :job AND finished_at IS NOT NULL ORDER BY number DESC LIMIT 1;

-- name: latest_runs
SELECT {runs} FROM runs WHERE job = :job ORDER BY number DESC LIMIT 2;

-- name: runs
SELECT {runs} FROM runs WHERE job = :job ORDER BY number;

-- name: run_counts
SELECT name, n FROM run_counts WHERE job = :job AND run = :run;

-- name: delete_runs
DELETE FROM runs WHERE job = :job AND number < :before;

-- name: delete_run_counts
DELETE FROM run_counts WHERE job = :job AND run < :before;

-- name: counters
SELECT run, outcome, reason, has_copy, n FROM counters WHERE job = :job;

-- name: delete_empty_counters
DELETE FROM counters WHERE job = :job AND n = 0;

-- name: notices
SELECT {notices} FROM notices WHERE job = :job ORDER BY run;

-- name: delete_notice
DELETE FROM notices WHERE id = :id;

-- name: delete_notices
DELETE FROM notices WHERE job = :job AND run < :before;

-- name: cursors
SELECT {cursors} FROM cursors WHERE job = :job;

-- name: delete_cursor
DELETE FROM cursors WHERE job = :job AND name = :name;

-- name: undelivered
SELECT url, change FROM undelivered WHERE job = :job AND output = :output AND url > :after ORDER BY url LIMIT :limit;

-- name: count_undelivered
SELECT count(*) FROM undelivered WHERE job = :job AND output = :output;

-- name: delete_all_undelivered
DELETE FROM undelivered WHERE job = :job AND output = :output;

-- name: notice
SELECT {notices} FROM notices WHERE id = :id;

-- name: recent_full_runs
SELECT {runs} FROM runs WHERE job = :job AND is_full AND finished_at IS NOT NULL ORDER BY number DESC LIMIT :limit;
