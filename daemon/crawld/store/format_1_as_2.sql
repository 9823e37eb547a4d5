-- Shows format 1 as format 2 to one connection, on both databases.

CREATE TEMP VIEW jobs AS SELECT *, 0 AS variant, CAST(NULL AS INTEGER) AS variant_digest, FALSE AS narrowed,
    NULL AS scope_doubt, '[]' AS software, NULL AS seed_file_problem FROM STORED.jobs;
CREATE TEMP VIEW runs AS SELECT *, 0 AS known_sites, '[]' AS warnings, '[]' AS hints FROM STORED.runs;
CREATE TEMP VIEW sites AS SELECT *, 0 AS bad_streaks FROM STORED.sites;
CREATE TEMP VIEW urls AS SELECT *, 0 AS variant, 0 AS traits, CAST(NULL AS INTEGER) AS matched, NULL AS doubt
    FROM STORED.urls;
CREATE TEMP VIEW answers AS SELECT *, FALSE AS is_pinned FROM STORED.answers;
CREATE TEMP VIEW sources AS SELECT *, CAST(NULL AS FLOAT) AS replaced_at FROM STORED.sources;
CREATE TEMP VIEW meta AS SELECT * FROM STORED.meta UNION ALL
    SELECT 'may_adopt', CASE count(*) WHEN 0 THEN '"any"' ELSE '"unclaimed"' END
    FROM STORED.meta WHERE name IN ('id', 'lineage');
CREATE TEMP VIEW doubts AS SELECT id AS url, job, site, reason AS kind, tried_at AS since, run, 0 AS sightings,
    FALSE AS is_fresh, FALSE AS is_held, 0 AS likeness, 0 AS former, 0 AS own, answer, digest, etag, last_modified,
    target AS former_target FROM STORED.urls WHERE FALSE
