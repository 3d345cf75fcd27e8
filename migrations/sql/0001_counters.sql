-- Polling reads these and never scans draws. Triggers add to them once per statement, so no
-- writer can forget to, and a batch of any size costs one update per arm.
CREATE TABLE draw_counts (
    arm_id         integer PRIMARY KEY REFERENCES arms,
    pending        bigint NOT NULL,
    banked         bigint NOT NULL,
    exhausted      bigint NOT NULL,
    failed         bigint NOT NULL,
    skipped        bigint NOT NULL,
    ungraded       bigint NOT NULL,
    grader_faults  bigint NOT NULL,
    unreadable     bigint NOT NULL,
    truncated      bigint NOT NULL,
    escalated      bigint NOT NULL,
    version        bigint NOT NULL  -- rises with every change to the arm's draws; results are cached by it
) WITH (fillfactor = 20);

CREATE TABLE call_counts (
    arm_id              integer NOT NULL REFERENCES arms,
    budget              integer NOT NULL,  -- 0 if unknown
    outcome             text NOT NULL,  -- an attempt's, or `lost`: in flight when its worker died
    calls               bigint NOT NULL,
    unknown_stops       bigint NOT NULL DEFAULT 0,
    prompt_tokens       bigint NOT NULL DEFAULT 0,
    completion_tokens   bigint NOT NULL DEFAULT 0,
    reasoning_tokens    bigint NOT NULL DEFAULT 0,
    cost_usd            double precision,
    unconfirmed_tokens  bigint NOT NULL,
    unconfirmed_usd     double precision NOT NULL,
    first_at            timestamptz NOT NULL DEFAULT now(),
    last_at             timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (arm_id, budget, outcome)
) WITH (fillfactor = 20);

-- Inserts and updates differ only in where their signed rows come from, so one template makes both.
DO $make$
DECLARE
    template constant text := $template$
        CREATE FUNCTION %I() RETURNS trigger LANGUAGE plpgsql AS $body$
        BEGIN
            INSERT INTO draw_counts AS c
            SELECT arm_id,
                   sum(sign * (state = 'pending')::int),
                   sum(sign * (state = 'banked')::int),
                   sum(sign * (state = 'exhausted')::int),
                   sum(sign * (state = 'failed')::int),
                   sum(sign * (state = 'skipped')::int),
                   sum(sign * (state = 'banked' AND correct IS NULL)::int),
                   sum(sign * (grader_fault IS NOT NULL)::int),
                   sum(sign * unreadable::int),
                   sum(sign * truncated::int),
                   sum(sign * (rung > 0)::int),
                   1
            FROM (%s) AS changes
            GROUP BY arm_id
            ON CONFLICT (arm_id) DO UPDATE SET
                pending = c.pending + excluded.pending,
                banked = c.banked + excluded.banked,
                exhausted = c.exhausted + excluded.exhausted,
                failed = c.failed + excluded.failed,
                skipped = c.skipped + excluded.skipped,
                ungraded = c.ungraded + excluded.ungraded,
                grader_faults = c.grader_faults + excluded.grader_faults,
                unreadable = c.unreadable + excluded.unreadable,
                truncated = c.truncated + excluded.truncated,
                escalated = c.escalated + excluded.escalated,
                version = c.version + 1;
            RETURN NULL;
        END $body$
    $template$;
BEGIN
    EXECUTE format(template, 'count_new_draws', 'SELECT 1 AS sign, * FROM new_rows');
    EXECUTE format(template, 'count_changed_draws',
                   'SELECT 1 AS sign, * FROM new_rows UNION ALL SELECT -1, * FROM old_rows');
END $make$;

CREATE TRIGGER count_new_draws AFTER INSERT ON draws
    REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION count_new_draws();

CREATE TRIGGER count_changed_draws AFTER UPDATE ON draws
    REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION count_changed_draws();

CREATE FUNCTION count_attempts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO call_counts AS c
    SELECT arm_id, coalesce(budget, 0), outcome, count(*), count(*) FILTER (WHERE unknown_stop),
           coalesce(sum(prompt_tokens), 0), coalesce(sum(completion_tokens), 0),
           coalesce(sum(reasoning_tokens), 0), sum(cost_usd),
           sum(unconfirmed_tokens), sum(unconfirmed_usd), min(created_at), max(created_at)
    FROM new_rows
    GROUP BY 1, 2, 3
    ON CONFLICT (arm_id, budget, outcome) DO UPDATE SET
        calls = c.calls + excluded.calls,
        unknown_stops = c.unknown_stops + excluded.unknown_stops,
        prompt_tokens = c.prompt_tokens + excluded.prompt_tokens,
        completion_tokens = c.completion_tokens + excluded.completion_tokens,
        reasoning_tokens = c.reasoning_tokens + excluded.reasoning_tokens,
        cost_usd = coalesce(c.cost_usd + excluded.cost_usd, c.cost_usd, excluded.cost_usd),
        unconfirmed_tokens = c.unconfirmed_tokens + excluded.unconfirmed_tokens,
        unconfirmed_usd = c.unconfirmed_usd + excluded.unconfirmed_usd,
        last_at = greatest(c.last_at, excluded.last_at);
    RETURN NULL;
END $$;

CREATE TRIGGER count_attempts AFTER INSERT ON attempts
    REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION count_attempts();
