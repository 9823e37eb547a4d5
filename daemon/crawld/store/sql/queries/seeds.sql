-- Seed files and their rows.

-- name: sources
SELECT {sources} FROM sources WHERE job = :job AND replaced_at IS NULL ORDER BY id;

-- name: replaced_sources
SELECT {sources} FROM sources WHERE job = :job AND replaced_at IS NOT NULL ORDER BY id;

-- name: delete_source
DELETE FROM sources WHERE id = :source;

-- name: inputs
SELECT line, url, cells, coalesce(place, 'line ' || line) || ': ' || problem, coalesce(seq, 1)
FROM inputs WHERE source = :source AND line > :after ORDER BY line LIMIT :limit;

-- name: bad_lines
SELECT coalesce(place, 'line ' || line) || ': ' || problem
FROM inputs WHERE source = :source AND problem IS NOT NULL ORDER BY line LIMIT :limit;

-- name: first_seed_of
SELECT url FROM urls WHERE id = (SELECT url FROM inputs WHERE source = :source AND url IS NOT NULL ORDER BY line LIMIT 1);

-- name: has_seeds_in
SELECT 1 FROM inputs WHERE source = :source AND url IS NOT NULL LIMIT 1;

-- name: delete_inputs
DELETE FROM inputs WHERE source = :source;

-- name: count_seeds
SELECT count(*) FROM urls WHERE id > :first AND id < :end AND seed & :bit > 0;

-- name: unseed_absent
UPDATE urls SET seed = seed & ~ :bit WHERE id IN (
    SELECT id FROM urls WHERE id > :first AND id < :end AND seed & :bit > 0
    EXCEPT
    SELECT url FROM inputs WHERE source IN (SELECT id FROM sources WHERE job = :job AND seed = :bit AND replaced_at IS NULL)
);
