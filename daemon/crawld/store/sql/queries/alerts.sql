-- What the rules of alerts remember, and when they have fired.

-- name: flagged_rule_states
SELECT {rule_states} FROM rule_states WHERE job = :job AND flag = :flag ORDER BY rule, subject LIMIT :limit;

-- name: delete_states_of_rule
DELETE FROM rule_states WHERE job = :job AND rule = :rule;

-- name: delete_rule_states
DELETE FROM rule_states WHERE job = :job;

-- name: delete_absent_subjects
DELETE FROM rule_states WHERE job = :job AND absent_since < :before AND flag IS NULL;

-- name: firings_of_run
SELECT {firings} FROM firings WHERE job = :job AND run = :run ORDER BY seq, place, key;

-- name: runs_with_firings
SELECT DISTINCT run FROM firings WHERE job = :job ORDER BY run;

-- name: delete_firings
DELETE FROM firings WHERE job = :job AND run < :before;

-- name: latest_changes
SELECT {log} FROM log WHERE job = :job AND change IS NOT NULL ORDER BY seq DESC LIMIT :limit;
