-- The documented interface for psql: ballots → arm_rows → panel_rows and substitution_rows → accounting.
-- Filter each on experiment_id.

-- Where a few arms hold most draws, the planner would expect any arm to be that large, and would scan
-- the whole table for a small experiment. This keeps it on the index.
ALTER TABLE draws ALTER COLUMN arm_id SET (n_distinct = 1000);

CREATE VIEW ballots AS
SELECT a.experiment_id, a.id AS arm_id, a.name AS arm, a.role,
       d.id AS draw_id, d.task_id, d.replication, d.position, d.state, d.reason,
       d.answer, d.correct, d.unreadable, d.truncated, d.rung > 0 AS escalated,
       d.calls, d.tokens, d.cost_usd, d.score
FROM arms a
JOIN draws d ON d.arm_id = a.id
WHERE a.role <> 'spare';

-- Each arm's draws in each row. Lateral, so that every arm is one range of the index.
CREATE VIEW arm_rows AS
SELECT a.experiment_id, a.id AS arm_id, a.name AS arm, a.role, r.task_id, r.replication,
       a.width::int, r.graded = a.width AS complete, r.correct_votes,
       CASE WHEN r.graded = a.width THEN NULL
            WHEN r.gate_opened THEN 'gate_opened'
            WHEN r.missing IS NULL THEN 'ungraded'
            ELSE r.missing::text
       END AS missing,
       r.escalated, r.unreadable
FROM arms a
CROSS JOIN LATERAL (
    SELECT task_id, replication,
           count(correct) AS graded,
           (count(*) FILTER (WHERE correct))::int AS correct_votes,
           max(state) FILTER (WHERE state <> 'banked') AS missing,
           count(*) FILTER (WHERE state = 'skipped' AND reason = 'gate_opened') > 0 AS gate_opened,
           count(*) FILTER (WHERE rung > 0) > 0 AS escalated,
           count(*) FILTER (WHERE unreadable) > 0 AS unreadable
    FROM draws
    WHERE arm_id = a.id
    GROUP BY task_id, replication
) r
WHERE a.role <> 'spare';

CREATE VIEW panel_rows AS
SELECT experiment_id, task_id, replication, width AS k, complete,
       CASE WHEN complete THEN correct_votes END AS correct_votes,
       CASE WHEN complete THEN abs(2 * correct_votes - width) END AS margin,
       escalated, unreadable
FROM arm_rows
WHERE role = 'panel';

-- Without statistics on a new experiment, the planner would join panels to verdicts by a nested loop,
-- which is quadratic. It has none for a full join, and OFFSET 0 keeps it from making that an inner one.
CREATE VIEW substitution_rows AS
SELECT experiment_id, arm_id, verifier, task_id, replication, k, correct_votes, margin, verdict, status,
       -- The verdict replaces each correct ballot and each wrong one in turn. Consensus rows go
       -- through the same sum, so their zero is a finding. Only a gated row's zero is assumed.
       CASE WHEN status = 'skipped' THEN 0 ELSE
           correct_votes * (2 * (correct_votes - 1 + verdict::int) > k)::int
           + (k - correct_votes) * (2 * (correct_votes + verdict::int) > k)::int
           - k * (2 * correct_votes > k)::int
       END AS gain_k,
       escalated, unreadable
FROM (SELECT id AS panel_id, experiment_id, width::int AS k FROM arms WHERE role = 'panel') e
CROSS JOIN LATERAL (
    SELECT v.arm_id, v.arm AS verifier, v.task_id, v.replication, v.missing,
           CASE WHEN p.complete THEN p.correct_votes END AS correct_votes,
           CASE WHEN v.complete THEN 2 * v.correct_votes > v.width END AS verdict,
           v.escalated OR p.escalated AS escalated,
           v.unreadable OR p.unreadable AS unreadable
    FROM (SELECT * FROM arm_rows WHERE experiment_id = e.experiment_id AND role = 'verifier') v
    FULL JOIN (SELECT * FROM arm_rows WHERE arm_id = e.panel_id) p USING (task_id, replication)
    OFFSET 0
) r
CROSS JOIN LATERAL (SELECT abs(2 * correct_votes - k) AS margin) m
CROSS JOIN LATERAL (
    SELECT CASE WHEN correct_votes IS NULL THEN 'panel_incomplete'
                WHEN missing IS NULL THEN 'complete'
                WHEN missing = 'gate_opened' OR missing = 'skipped' AND margin = 1 THEN 'gate_opened'
                WHEN missing = 'skipped' THEN 'skipped'
                ELSE 'verifier_' || missing
           END AS status
) s
WHERE arm_id IS NOT NULL;

CREATE VIEW accounting AS
SELECT experiment_id, arm_id, verifier, status, count(*) AS rows
FROM substitution_rows
GROUP BY experiment_id, arm_id, verifier, status;

-- Every grade ever given, the current ones included.
CREATE VIEW grades AS
SELECT e.id AS experiment_id, d.id AS draw_id, e.grading, true AS current, e.grader, e.grader_version,
       d.extracted, d.answer, d.correct, d.detail
FROM experiments e
JOIN arms a ON a.experiment_id = e.id
JOIN draws d ON d.arm_id = a.id AND d.correct IS NOT NULL
UNION ALL
SELECT r.experiment_id, g.draw_id, r.grading, false, r.grader, r.grader_version,
       g.extracted, g.answer, g.correct, g.detail
FROM earlier_gradings r
JOIN arms a ON a.experiment_id = r.experiment_id
JOIN draws d ON d.arm_id = a.id
JOIN earlier_grades g ON (g.draw_id, g.grading) = (d.id, r.grading);
