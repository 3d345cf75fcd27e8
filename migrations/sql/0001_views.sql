-- The documented interface for psql: ballots → panel_rows → substitution_rows → accounting.
-- Filter each on experiment_id.

CREATE VIEW ballots AS
SELECT a.experiment_id, a.id AS arm_id, a.name AS arm, a.role,
       d.id AS draw_id, d.task_id, d.replication, d.position, d.state, d.reason,
       d.answer, d.correct, d.unreadable, d.truncated, d.rung > 0 AS escalated,
       d.calls, d.tokens, d.cost_usd, d.score
FROM arms a
JOIN draws d ON d.arm_id = a.id
WHERE a.role <> 'spare';

CREATE VIEW panel_rows AS
SELECT experiment_id, task_id, replication,
       count(*)::int AS k,
       count(correct) = count(*) AS complete,
       (count(*) FILTER (WHERE correct))::int AS correct_votes,
       abs(2 * count(*) FILTER (WHERE correct) - count(*))::int AS margin,
       bool_or(escalated) AS escalated,
       bool_or(unreadable) AS unreadable
FROM ballots
WHERE role = 'panel'
GROUP BY experiment_id, task_id, replication;

-- The lateral lookup keeps this linear. A join of two aggregates turns quadratic when the
-- planner has no statistics on a new experiment.
CREATE VIEW substitution_rows AS
SELECT p.experiment_id, a.id AS arm_id, a.name AS verifier, p.task_id, p.replication, p.k,
       CASE WHEN p.complete THEN p.correct_votes END AS correct_votes,
       CASE WHEN p.complete THEN p.margin END AS margin,
       v.verdict,
       s.status,
       -- The verdict replaces each correct ballot and each wrong one in turn. Consensus rows go
       -- through the same sum, so their zero is a finding. Only a gated row's zero is assumed.
       CASE s.status
           WHEN 'complete' THEN
               p.correct_votes * (2 * (p.correct_votes - 1 + v.verdict::int) > p.k)::int
               + (p.k - p.correct_votes) * (2 * (p.correct_votes + v.verdict::int) > p.k)::int
               - p.k * (2 * p.correct_votes > p.k)::int
           WHEN 'skipped' THEN 0
       END AS gain_k,
       p.escalated OR v.escalated AS escalated,
       p.unreadable OR v.unreadable AS unreadable
FROM panel_rows p
JOIN arms a ON a.experiment_id = p.experiment_id AND a.role = 'verifier'
CROSS JOIN LATERAL (
    SELECT CASE WHEN count(d.correct) = count(*) THEN 2 * count(*) FILTER (WHERE d.correct) > count(*) END
               AS verdict,
           max(d.state) AS worst_state,
           bool_or(d.state = 'pending') AS pending,
           bool_or(d.reason = 'gate_opened') AS gate_opened,
           bool_or(d.rung > 0) AS escalated,
           bool_or(d.unreadable) AS unreadable
    FROM draws d
    WHERE (d.arm_id, d.task_id, d.replication) = (a.id, p.task_id, p.replication)
) v
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN NOT p.complete THEN 'panel_incomplete'
        WHEN v.verdict IS NOT NULL THEN 'complete'
        WHEN v.worst_state = 'skipped' THEN
            CASE WHEN v.gate_opened OR p.margin = 1 THEN 'gate_opened' ELSE 'skipped' END
        WHEN v.worst_state = 'failed' THEN 'verifier_failed'
        WHEN v.worst_state = 'exhausted' THEN 'verifier_exhausted'
        WHEN v.pending THEN 'verifier_pending'
        ELSE 'verifier_ungraded'
    END AS status
) s;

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
