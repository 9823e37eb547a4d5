-- Shows format 2 as format 3 to one connection, which leaves the store as it is.

CREATE TEMP VIEW jobs AS SELECT *, '[]' AS placeholders, 'null' AS credential_origins, '{}' AS output_errors
    FROM crawld.jobs;
CREATE TEMP VIEW sites AS SELECT *, CAST(NULL AS TEXT) AS list_start FROM crawld.sites;
CREATE TEMP VIEW urls AS SELECT *, CAST(NULL AS FLOAT8) AS stale_since FROM crawld.urls;
CREATE TEMP VIEW doubts AS SELECT *, CASE opening WHEN 0 THEN likeness ELSE opening END AS crowd,
    CAST(NULL AS BYTEA) AS overlap FROM crawld.doubts;
CREATE TEMP VIEW undelivered AS SELECT 0 AS job, '' AS output, 0 AS url, '' AS change WHERE FALSE;
