-- Makes version 2 of the console's store from version 1.

-- Who wrote the note, if that was not the reviewer.
ALTER TABLE verdicts ADD COLUMN noted_by TEXT;
ALTER TABLE replaced ADD COLUMN noted_by TEXT;
-- An undone review is remembered, so that a repeated request for it or for its undoing changes nothing.
ALTER TABLE replaced ADD COLUMN undone INTEGER NOT NULL DEFAULT FALSE;

-- In version 1 an undo could bring a verdict back without its cascade, or without the cascade's label.
INSERT OR IGNORE INTO cascades (id, arrived) SELECT cascade, time FROM verdicts WHERE label NOT NULL;
UPDATE cascades SET label = (SELECT label FROM verdicts WHERE cascade = id) WHERE id IN (SELECT cascade FROM verdicts);
