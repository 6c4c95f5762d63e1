-- One `hustings run`.
CREATE TABLE runs (
    id      INTEGER PRIMARY KEY,
    uid     TEXT NOT NULL UNIQUE,  -- the same in every store that the run is merged into
    version TEXT NOT NULL,         -- of hustings
    study   TEXT NOT NULL,         -- the study file as JSON, less anything that could hold a key
    shard   TEXT,                  -- 'K/N'
    started REAL NOT NULL,         -- Unix time
    ended   REAL                   -- NULL while it runs, and after a crash
);

-- What one run used of one model. It is written in the same commit as the calls that it counts.
CREATE TABLE ledger (
    run           INTEGER NOT NULL REFERENCES runs,
    model         TEXT NOT NULL,
    calls         INTEGER NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cost          REAL,           -- US dollars; NULL when the price is unknown
    unconfirmed   REAL NOT NULL,  -- the most that calls in flight or cut off can have cost
    seconds       REAL NOT NULL,  -- summed over the calls
    rpm           REAL,           -- the limits that the provider showed
    tpm           REAL,
    reported      TEXT NOT NULL,  -- JSON list of the models that the server said answered
    stopped       TEXT,           -- why the run gave this model up
    PRIMARY KEY (run, model)
);

-- One reply, with what was asked. Rows are never changed or deleted.
CREATE TABLE calls (
    key           BLOB NOT NULL UNIQUE,  -- a digest of all that shapes the reply
    run           INTEGER NOT NULL REFERENCES runs,
    model         TEXT NOT NULL,
    received      REAL NOT NULL,         -- Unix time
    seconds       REAL,                  -- NULL in a batch
    cost          REAL,
    finish        TEXT NOT NULL,         -- 'stop', 'length' or 'refused'
    detail        TEXT NOT NULL,         -- the provider's own word for that
    reported      TEXT NOT NULL,
    input_tokens  INTEGER,
    output_tokens INTEGER,
    cached_tokens INTEGER NOT NULL,
    masses        TEXT,                  -- JSON list: each candidate's probability, or null
    bound         REAL NOT NULL,         -- the most that a null there can be
    text          TEXT NOT NULL,
    reasoning     TEXT NOT NULL,
    request       TEXT NOT NULL          -- JSON: messages, params, candidates, raw
);

-- A model under one variant of one version of a study.
CREATE TABLE arms (
    id          INTEGER PRIMARY KEY,
    fingerprint BLOB NOT NULL UNIQUE,
    model       TEXT NOT NULL,
    variant     TEXT NOT NULL,  -- JSON, such as {"language": "en"}
    run         INTEGER         -- the last run of this store whose study had this arm
);

-- One version of an item: its id and the columns that conversations read.
CREATE TABLE items (
    id          INTEGER PRIMARY KEY,
    fingerprint BLOB NOT NULL UNIQUE,
    item_id     TEXT NOT NULL
);

-- The items file as the last run read it.
CREATE TABLE listing (
    position INTEGER PRIMARY KEY,      -- from 1
    item     INTEGER NOT NULL UNIQUE,  -- items.id
    spread   INTEGER NOT NULL,         -- a hash of the item's id, which picks its shard
    data     TEXT NOT NULL             -- JSON: every column
);

-- The one row that says which files the listing came from.
CREATE TABLE listed (
    signature BLOB NOT NULL,
    columns   TEXT NOT NULL  -- JSON list
);

-- A conversation that finished or failed. It can be rebuilt from the calls.
CREATE TABLE outcomes (
    arm    INTEGER NOT NULL REFERENCES arms,
    item   INTEGER NOT NULL REFERENCES items,
    run    INTEGER NOT NULL REFERENCES runs,
    status TEXT NOT NULL,
    calls  BLOB NOT NULL,  -- the keys of its calls in order, 16 bytes each
    refs   TEXT,           -- JSON: {"column": [index into calls, "text" or "reasoning"]}
    row    TEXT NOT NULL,  -- JSON, with null in the columns that refs fills
    UNIQUE (arm, item)
);
CREATE INDEX outcomes_by_status ON outcomes (arm, status, item);

-- A batch whose results are not all in. The row is committed before the batch is submitted.
CREATE TABLE batches (
    token    TEXT PRIMARY KEY,  -- ours; every custom id in the batch begins with it
    model    TEXT NOT NULL,
    provider TEXT NOT NULL,
    model_id TEXT NOT NULL,
    size     INTEGER NOT NULL,
    created  REAL NOT NULL,
    remote   TEXT               -- the provider's id, once it is known
);

-- A call that waits for a batch, or in one.
CREATE TABLE queue (
    key     BLOB NOT NULL UNIQUE,
    model   TEXT NOT NULL,
    batch   TEXT REFERENCES batches,
    hold    REAL NOT NULL,  -- the most that it can cost
    request TEXT NOT NULL
);
CREATE INDEX queue_by_batch ON queue (batch, model);
