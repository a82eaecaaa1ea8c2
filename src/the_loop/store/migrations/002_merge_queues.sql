-- The items that wait to merge into a base branch, or to resolve a conflict with it. Derived from their bodies.
CREATE TABLE queue_entries (
    item TEXT PRIMARY KEY COLLATE NOCASE REFERENCES items,
    queue TEXT NOT NULL,
    since REAL NOT NULL,
    body BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX queue_entries_in_order ON queue_entries (queue, since, item);

CREATE TABLE queues (name TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;

-- The parts of `seconds` in which nothing was being done.
ALTER TABLE node_times ADD COLUMN for_people REAL NOT NULL DEFAULT 0;
ALTER TABLE node_times ADD COLUMN queued REAL NOT NULL DEFAULT 0;

-- What a search looks through, in lower case and without accents. Derived from the item, in the same commit.
CREATE TABLE search (ref TEXT PRIMARY KEY COLLATE NOCASE REFERENCES items, words TEXT NOT NULL) WITHOUT ROWID;
