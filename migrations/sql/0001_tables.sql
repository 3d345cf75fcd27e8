CREATE TYPE draw_state AS ENUM ('pending', 'banked', 'exhausted', 'failed', 'skipped');

-- Immutable once loaded.
CREATE TABLE datasets (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text UNIQUE,  -- null for the tasks that came inside a samples file or a bundle
    kind        text NOT NULL CHECK (kind IN ('math', 'code')),
    digest      text NOT NULL,  -- of the tasks, not of the file: the same tasks saved another way are equal
    task_count  integer NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE tasks (
    id            integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,  -- ascends in file order
    dataset_id    integer NOT NULL REFERENCES datasets,
    key           text NOT NULL,
    text          text NOT NULL,
    reference     text,
    columns       jsonb NOT NULL DEFAULT '{}',
    instructions  text,
    tests         bytea,
    UNIQUE (dataset_id, key)
);

-- Whoever writes an experiment's draws or attempts locks this row first. That one rule orders
-- the counters' locks, and lets spending be checked and reserved in one step.
CREATE TABLE experiments (
    id               integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name             text NOT NULL UNIQUE,
    dataset_id       integer NOT NULL REFERENCES datasets,
    origin           text NOT NULL CHECK (origin IN ('collected', 'imported')),
    spec             jsonb NOT NULL,  -- as first asked for; later verifiers are in `arms`
    digest           text,  -- of an import's samples and options
    idempotency_key  text UNIQUE,
    k                smallint NOT NULL CHECK (k % 2 = 1),
    replications     integer NOT NULL,
    task_count       integer NOT NULL,
    grader           text NOT NULL CHECK (grader IN ('numeric', 'symbolic', 'code', 'labels')),
    grader_version   text NOT NULL,
    grading          integer NOT NULL DEFAULT 1,  -- rises with each regrade
    code_limits      jsonb NOT NULL DEFAULT '{}',
    has_identities   boolean NOT NULL,
    control          text NOT NULL DEFAULT 'active'
                     CHECK (control IN ('active', 'paused', 'limited', 'cancelled')),
    reason           text,
    max_usd          double precision,
    max_tokens       bigint,
    simulated        boolean NOT NULL DEFAULT false,
    archived         boolean NOT NULL DEFAULT false,
    warnings         jsonb NOT NULL DEFAULT '[]',
    reverses_id      integer REFERENCES experiments,
    created_at       timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE experiment_tasks (
    experiment_id  integer NOT NULL REFERENCES experiments,
    task_id        integer NOT NULL REFERENCES tasks,
    PRIMARY KEY (experiment_id, task_id)
);

CREATE TABLE arms (
    id             integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    experiment_id  integer NOT NULL REFERENCES experiments,
    name           text NOT NULL,
    -- A spare holds imported samples that dealing left over. Only the matrix of models reads them.
    role           text NOT NULL CHECK (role IN ('panel', 'verifier', 'spare')),
    width          smallint NOT NULL,  -- draws in each row: k, or a verifier's votes
    gate           text NOT NULL DEFAULT 'always' CHECK (gate IN ('always', 'pivotal')),
    same_source    boolean NOT NULL DEFAULT false,
    model          text,
    endpoint       text,   -- null if imported
    spec           jsonb,  -- frozen: prompt, parameters and budgets
    price          jsonb,  -- frozen; null if unknown
    stopped        text,   -- why no more calls are made, as for a wrong model name
    UNIQUE (experiment_id, role, name)
);
CREATE UNIQUE INDEX one_panel ON arms (experiment_id) WHERE role = 'panel';

-- Planned up front, so the denominator is known. A draw carries its current ballot, so that the
-- views read one narrow table. No foreign keys and no index on `state`: banking then updates
-- a row in place, within its page, and checks nothing else.
CREATE TABLE draws (
    id                 bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    arm_id             integer NOT NULL,
    task_id            integer NOT NULL,
    replication        integer NOT NULL,
    position           smallint NOT NULL,
    round              smallint NOT NULL DEFAULT 0,  -- rises when it is queued again; an older job then leaves it
    state              draw_state NOT NULL DEFAULT 'pending',
    rung               smallint NOT NULL DEFAULT 0,  -- the index of its budget; above 0, it escalated
    tries              smallint NOT NULL DEFAULT 0,  -- transport failures at this rung
    correct            boolean,  -- null until graded
    unreadable         boolean NOT NULL DEFAULT false,
    truncated          boolean NOT NULL DEFAULT false,
    calls              integer NOT NULL DEFAULT 0,
    tokens             bigint,  -- over all its attempts; null if unknown
    cost_usd           double precision,
    score              double precision,
    reply_hash         bigint,  -- of the banked text, to notice duplicate panels
    reason             text,  -- why it is missing or waiting
    extracted          text,  -- the final answer as written, or the program
    answer             text,  -- its identity; null abstains
    detail             text,  -- why it is wrong, where the grader can tell
    grader_fault       text,  -- why it is still ungraded
    UNIQUE (arm_id, task_id, replication, position),
    CHECK (correct IS NULL OR state = 'banked')
) WITH (fillfactor = 70);

-- Append-only: every call, whatever came of it.
CREATE TABLE attempts (
    draw_id             bigint NOT NULL,
    id                  bigint GENERATED ALWAYS AS IDENTITY,
    arm_id              integer NOT NULL,
    -- reply, empty, truncated, refused, a fault such as transient, or imported (which was no call of ours)
    outcome             text NOT NULL,
    banked              boolean NOT NULL DEFAULT false,
    budget              integer,
    sent                jsonb,
    finish_reason       text,
    unknown_stop        boolean NOT NULL DEFAULT false,
    served_model        text,
    http_status         smallint,
    error               text,
    prompt_tokens       bigint,
    completion_tokens   bigint,
    reasoning_tokens    bigint,
    cost_usd            double precision,
    -- What a call that reported no usage may have cost. It counts against the limits.
    unconfirmed_tokens  bigint NOT NULL DEFAULT 0,
    unconfirmed_usd     double precision NOT NULL DEFAULT 0,
    seconds             real,
    created_at          timestamptz NOT NULL DEFAULT now(),
    text                text,
    reasoning           text,
    -- Set only when the original holds NUL or a lone surrogate, which `text` refuses.
    original_text       bytea,
    original_reasoning  bytea,
    PRIMARY KEY (draw_id, id)
);
CREATE UNIQUE INDEX one_banked_attempt ON attempts (draw_id) WHERE banked;

-- A regrade moves the grades that it replaces here.
CREATE TABLE earlier_gradings (
    experiment_id   integer NOT NULL REFERENCES experiments,
    grading         integer NOT NULL,
    grader          text NOT NULL,
    grader_version  text NOT NULL,
    code_limits     jsonb NOT NULL DEFAULT '{}',
    has_identities  boolean NOT NULL,
    result          jsonb,  -- the gains as they stood
    replaced_at     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (experiment_id, grading)
);

CREATE TABLE earlier_grades (
    draw_id     bigint NOT NULL,
    grading     integer NOT NULL,
    extracted   text,
    answer      text,
    correct     boolean,
    unreadable  boolean NOT NULL,
    detail      text,
    PRIMARY KEY (draw_id, grading)
);

-- So that identical programs run once. The digest covers the program, its limits and the grader's version.
CREATE TABLE program_verdicts (
    task_id  integer NOT NULL REFERENCES tasks,
    digest   bytea NOT NULL,
    correct  boolean NOT NULL,
    detail   text,
    PRIMARY KEY (task_id, digest)
);
