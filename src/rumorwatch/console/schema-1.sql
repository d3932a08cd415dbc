-- Version 1 of the console's store. Times are Unix microseconds.

CREATE TABLE facts (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

CREATE TABLE offsets (
    topic TEXT, partition INTEGER, next INTEGER NOT NULL,
    PRIMARY KEY (topic, partition)
) WITHOUT ROWID;

-- This has every column that the queue filters and ranks by, so that the queue reads only one table.
CREATE TABLE cascades (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    arrived INTEGER NOT NULL,  -- by the wall clock
    root_time INTEGER,
    size INTEGER NOT NULL DEFAULT 0,
    growth INTEGER NOT NULL DEFAULT 0,  -- the number of its rows in `recent`
    edits INTEGER NOT NULL DEFAULT 0,  -- tells the page when to fetch the tree again
    story TEXT,  -- the id of the story's first cascade; NULL until it is grouped
    window TEXT, risk REAL, class TEXT,  -- of its latest window
    label TEXT,
    words INTEGER  -- the slot of the root's text, author and id, folded for search
);
CREATE INDEX cascades_by_story ON cascades (story);
CREATE INDEX cascades_by_arrival ON cascades (arrived);

-- Texts and authors of posts are stored only here, so that a delete can erase them. See slots.py.
CREATE TABLE slots (slot INTEGER PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE spare_slots (size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)) WITHOUT ROWID;

CREATE TABLE events (
    cascade TEXT, id TEXT, slot INTEGER NOT NULL,  -- the slot that holds its JSON
    PRIMARY KEY (cascade, id)
) WITHOUT ROWID;

CREATE TABLE deletes (
    cascade TEXT, id TEXT, time INTEGER NOT NULL,
    PRIMARY KEY (cascade, id)
) WITHOUT ROWID;

-- The events of the last hour.
CREATE TABLE recent (time INTEGER NOT NULL, cascade TEXT NOT NULL);
CREATE INDEX recent_by_time ON recent (time);

CREATE TABLE scores (
    cascade TEXT, window TEXT,
    revision INTEGER NOT NULL, as_of INTEGER NOT NULL, model TEXT NOT NULL, risk REAL NOT NULL, class TEXT NOT NULL,
    seen INTEGER NOT NULL,  -- whether that model is known to have been trained on the cascade
    json BLOB NOT NULL,
    PRIMARY KEY (cascade, window)
) WITHOUT ROWID;

-- A withdrawn verdict stays, with no label, so that an older one cannot come back.
CREATE TABLE verdicts (
    cascade TEXT PRIMARY KEY, label TEXT, note TEXT NOT NULL, reviewer TEXT NOT NULL, time INTEGER NOT NULL,
    unsent INTEGER NOT NULL,
    review TEXT  -- the review that gave it, if it was given in this console
) WITHOUT ROWID;
CREATE INDEX verdicts_unsent ON verdicts (time) WHERE unsent;

-- What each review replaced, for undo.
CREATE TABLE replaced (
    review TEXT, cascade TEXT, time INTEGER NOT NULL,
    label TEXT, note TEXT NOT NULL, reviewer TEXT NOT NULL, earlier_review TEXT,
    PRIMARY KEY (review, cascade)
) WITHOUT ROWID;
