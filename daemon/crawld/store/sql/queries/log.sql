-- Stored responses, and the numbered log.

-- name: response
SELECT {answers} FROM answers WHERE seq = :seq;

-- name: body
SELECT compressed, base FROM bodies WHERE id = :id;

-- name: body_of_response
SELECT compressed, base FROM bodies WHERE id = (SELECT body FROM answers WHERE seq = :seq);

-- name: delete_body
DELETE FROM bodies WHERE id = :id;

-- name: is_a_current_body
SELECT 1 FROM answers JOIN urls ON urls.id = answers.url WHERE body = :body AND (version = seq OR seq < 0) LIMIT 1;

-- name: urls_with_more_responses
SELECT url FROM answers WHERE url > :after AND url <= :until AND seq <= :last_seq GROUP BY url HAVING count(*) > :most;

-- name: first_response_from
SELECT seq, fetched_at FROM answers WHERE seq >= :seq ORDER BY seq LIMIT 1;

-- name: log
SELECT {log} FROM log WHERE seq > :after ORDER BY seq LIMIT :limit;

-- name: log_of_job
SELECT {log} FROM log WHERE job = :job AND seq > :after ORDER BY seq LIMIT :limit;

-- name: log_of_run
SELECT {log} FROM log WHERE job = :job AND run = :run AND seq > :after ORDER BY seq LIMIT :limit;

-- name: new_pages_of_run
SELECT {log} FROM log WHERE job = :job AND run = :run AND change = 'new' AND seq > :after ORDER BY seq LIMIT :limit;

-- name: other_changes_of_run
-- The last condition lets the planner use the partial index.
SELECT {log} FROM log WHERE job = :job AND run = :run AND change = :change AND seq > :after AND change != 'new'
ORDER BY seq LIMIT :limit;

-- name: edits_of_run
SELECT log.seq, log.url, answers.edits FROM log LEFT JOIN answers ON answers.seq = log.seq
WHERE job = :job AND log.run = :run AND change = 'changed' AND log.seq > :after AND change != 'new'
ORDER BY log.seq LIMIT :limit;

-- name: last_change_of_job
SELECT max(seq) FROM log WHERE job = :job AND change IS NOT NULL;

-- name: delete_log_of_job
DELETE FROM log WHERE job = :job;
