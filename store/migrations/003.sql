-- The study as a wave's last run had it. A wave is closed once a later one has begun.
CREATE TABLE waves (
    name      TEXT PRIMARY KEY,
    started   REAL NOT NULL,  -- when that run did
    study     TEXT NOT NULL,  -- as in `runs`
    signature BLOB NOT NULL,  -- of its items, which are in `past_items` or else the current ones
    columns   TEXT NOT NULL,  -- JSON list, of its items
    digests   TEXT NOT NULL   -- JSON: of its models and its input files. Formats 1 and 2 had none.
);

-- Items that a wave was asked about, as they were before the items file changed.
CREATE TABLE past_items (
    signature BLOB NOT NULL,
    position  INTEGER NOT NULL,
    item      INTEGER NOT NULL,  -- items.id
    spread    INTEGER NOT NULL,
    data      TEXT NOT NULL,
    lost      INTEGER NOT NULL DEFAULT 0,  -- 1 if only its id is known
    PRIMARY KEY (signature, position)
);

-- The small files that a wave's study read, such as a questionnaire. Never its Python code.
CREATE TABLE inputs (
    digest  TEXT PRIMARY KEY,
    content BLOB NOT NULL
);

-- What a run hands on to the next.
CREATE TABLE terms (
    run   INTEGER PRIMARY KEY REFERENCES runs,
    terms TEXT NOT NULL  -- JSON: the cap, the study file's name, and what keys are made of
);
INSERT INTO terms SELECT id, '{}' FROM runs;

-- JSON, for an arm that was stopped early: the rule, and how many items were not asked.
ALTER TABLE arms ADD COLUMN stop TEXT;

-- JSON: the queries and citations of a vendor's web search.
ALTER TABLE calls ADD COLUMN sources TEXT;
ALTER TABLE set_aside ADD COLUMN sources TEXT;

-- When `redo --undo` last put the reply back. It is set aside while `redone` is later.
ALTER TABLE set_aside ADD COLUMN undone REAL NOT NULL DEFAULT 0;

-- The outcomes that rested on replies which were set aside, for `redo --undo`.
CREATE TABLE set_aside_rows AS SELECT 0.0 AS redone, * FROM outcomes WHERE false;

INSERT INTO waves
SELECT wave, max(started), study, signature, columns, '{}' FROM runs, items_file GROUP BY wave;

-- Format 2 kept only the latest items. Of an earlier wave's others, the ids and the rows remain.
CREATE TEMP TABLE lost_items AS
    WITH answered AS (
        SELECT a.wave, i.item_id, i.id AS item, max(r.started) AS at
        FROM waves w CROSS JOIN arms a ON a.wave = w.name CROSS JOIN outcomes o ON o.arm = a.id
        JOIN items i ON i.id = o.item JOIN runs r ON r.id = o.run
        WHERE w.started < (SELECT max(started) FROM waves)
            AND coalesce((SELECT started FROM runs WHERE id = a.run) >= w.started, true)
        GROUP BY a.wave, i.id
    )
    SELECT wave, item_id, item, max(at) FROM answered GROUP BY wave, item_id
    HAVING NOT total(item IN (SELECT item FROM current_items));
UPDATE waves SET signature = CAST('format 2, ' || name AS BLOB)
WHERE name IN (SELECT wave FROM lost_items);
INSERT INTO past_items
SELECT signature, row_number() OVER (PARTITION BY name ORDER BY item), item, spread, data, lost
FROM (
    SELECT w.name, w.signature, l.item, l.spread, l.data, 0 AS lost
    FROM waves w, current_items l JOIN items i ON i.id = l.item
    WHERE w.name IN (SELECT wave FROM lost_items)
        AND (w.name, i.item_id) NOT IN (SELECT wave, item_id FROM lost_items)
    UNION ALL
    SELECT w.name, w.signature, item, 0, (
        SELECT json_group_object(value, iif(value IN ('id', 'name'), item_id, ''))
        FROM json_each(w.columns)
    ), 1
    FROM lost_items JOIN waves w ON w.name = wave
);
DROP TABLE lost_items;
