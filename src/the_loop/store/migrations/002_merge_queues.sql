-- The items that wait to merge into a base branch, or to resolve a conflict with it. Derived from their bodies.
CREATE TABLE queue_entries (
    item TEXT PRIMARY KEY COLLATE NOCASE REFERENCES items,
    queue TEXT NOT NULL,
    since REAL NOT NULL,
    body BLOB NOT NULL
) WITHOUT ROWID;
CREATE INDEX queue_entries_in_order ON queue_entries (queue, since, item);

CREATE TABLE queues (name TEXT PRIMARY KEY, body BLOB NOT NULL) WITHOUT ROWID;
