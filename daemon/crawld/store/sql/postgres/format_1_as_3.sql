-- Shows format 1 as format 3 to one connection, which leaves the store as it is.

CREATE TEMP VIEW jobs AS SELECT *, witnesses AS probe_origins, 0 AS variant, CAST(NULL AS BIGINT) AS variant_digest,
    FALSE AS narrowed, NULL AS scope_doubt, '[]' AS software, NULL AS seed_file_problem,
    FALSE AS has_offers, NULL AS first_name,
    FALSE AS is_behind,
    0 AS swept_seq,
    0 AS login_tries,
    CAST(NULL AS TEXT) AS login_problem,
    FALSE AS login_refused,
    '[]' AS placeholders, 'null' AS credential_origins, '{}' AS output_errors FROM crawld.jobs;
CREATE TEMP VIEW runs AS SELECT job, number, is_full, started_at, budget_base, ending, progress_at, finished_at,
    CASE WHEN phase = 'orphans' AND swept < 0 THEN 'leftovers' ELSE phase END AS phase, swept,
    0 AS known_sites, '[]' AS warnings, '[]' AS hints,
    0 AS spent,
    '{}' AS digest FROM crawld.runs;
CREATE TEMP VIEW sites AS SELECT *, 0 AS bad_streaks, 0 AS subhost, CAST(NULL AS BYTEA) AS robots,
    CAST(NULL AS TEXT) AS list_start,
    CASE WHEN failures = 0 THEN 'sound' WHEN given_up IS NULL THEN 'unreachable' ELSE 'given_up' END AS health
    FROM crawld.sites;
CREATE TEMP VIEW urls AS SELECT *, 0 AS variant, 0 AS traits, CAST(NULL AS BIGINT) AS matched,
    CASE WHEN version IS NOT NULL AND misses > 0 THEN 'missing' END AS doubt,
    CASE WHEN reason = 'not_due' THEN 'not_due' WHEN reason = 'crashed' AND outcome = 'queued' THEN 'quarantined' END
    AS handling,
    0 AS precedence,
    FALSE AS asset, CAST(NULL AS FLOAT8) AS stale_since FROM crawld.urls;
CREATE TEMP VIEW answers AS SELECT *, gist AS view_digest, FALSE AS is_pinned, CAST(NULL AS BIGINT) AS seal,
    NULL AS canonical,
    CAST(NULL AS TEXT) AS fields,
    CAST(NULL AS TEXT) AS problem,
    CAST(NULL AS BYTEA) AS assets,
    CAST(NULL AS BYTEA) AS rendering,
    CAST(NULL AS BYTEA) AS edits FROM crawld.answers;
CREATE TEMP VIEW sources AS SELECT *, CAST(NULL AS FLOAT8) AS replaced_at, 0 AS run,
    NULL AS seed_format, NULL AS seed_encoding, NULL AS remark FROM crawld.sources;
CREATE TEMP VIEW log AS SELECT *, CAST(NULL AS BYTEA) AS exchange FROM crawld.log;
CREATE TEMP VIEW marks AS SELECT *, 0 AS run FROM crawld.marks;
CREATE TEMP VIEW offers AS SELECT 0 AS id, 0 AS job, 0 AS page, '' AS kind, CAST(NULL AS BYTEA) AS packed WHERE FALSE;
CREATE TEMP VIEW meta AS SELECT * FROM crawld.meta UNION ALL
    SELECT 'may_adopt', CASE count(*) WHEN 0 THEN '"any"' ELSE '"unclaimed"' END
    FROM crawld.meta WHERE name IN ('id', 'lineage');
CREATE TEMP VIEW doubts AS SELECT id AS url, job, site, 'missing' AS kind, tried_at AS since, run, misses AS sightings,
    coalesce(reason, '') IN ('http_404', 'http_410') AS is_fresh,
    misses > 1 OR coalesce(reason, '') NOT IN ('http_404', 'http_410') AS is_held,
    0 AS likeness, id AS former, 0 AS own, 0 AS crowd, CAST(NULL AS BYTEA) AS overlap,
    CAST(NULL AS BIGINT) AS answer, CAST(NULL AS BYTEA) AS digest, NULL AS etag,
    NULL AS last_modified, CAST(NULL AS BIGINT) AS former_target
    FROM crawld.urls WHERE version IS NOT NULL AND misses > 0;
CREATE TEMP VIEW notices AS SELECT *, 0 AS not_before FROM crawld.notices;
CREATE TEMP VIEW log_seq AS SELECT coalesce(max(value), 0) AS last_value FROM crawld.series WHERE name = 'log';
CREATE TEMP VIEW undelivered AS SELECT 0 AS job, '' AS output, 0 AS url, '' AS change WHERE FALSE;
