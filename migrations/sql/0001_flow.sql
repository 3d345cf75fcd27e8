-- What the workers share so that limits hold across all of them.

CREATE TABLE workers (
    id        uuid PRIMARY KEY,
    turn      bigint NOT NULL DEFAULT 0,  -- its last committed turn; settles a commit whose answer was lost
    expired   boolean NOT NULL DEFAULT false,
    seen_at   timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 20);

-- A worker's calls on one arm that are in flight, or answered and not yet banked.
CREATE TABLE holds (
    worker_id  uuid NOT NULL REFERENCES workers ON DELETE CASCADE,
    arm_id     integer NOT NULL,
    in_flight  integer NOT NULL,
    waiting    integer NOT NULL,  -- how many more it would start, for a fair share of the endpoint
    tokens     bigint NOT NULL,   -- reserved against the experiment's limits
    usd        double precision NOT NULL,
    served_at  double precision NOT NULL,  -- seconds since the epoch, as are the times in `endpoints`
    PRIMARY KEY (worker_id, arm_id)
) WITH (fillfactor = 20);

CREATE TABLE endpoints (
    name            text PRIMARY KEY,
    paused          text,  -- the reason
    cooldown_until  double precision NOT NULL DEFAULT 0,
    allowance       double precision,  -- calls at once while slowed down; null at full speed
    requests        double precision,  -- what is left in the per-minute buckets; null when full
    tokens          double precision,
    refilled_at     double precision NOT NULL DEFAULT 0
) WITH (fillfactor = 20);
