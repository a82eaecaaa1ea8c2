CREATE TABLE items (
    ref TEXT PRIMARY KEY COLLATE NOCASE,
    body BLOB NOT NULL
);

-- What boards, the scheduler and the clock ask of an item. Derived from its body, in the same commit.
CREATE TABLE board (
    ref TEXT PRIMARY KEY COLLATE NOCASE REFERENCES items,
    number INTEGER NOT NULL,
    title TEXT NOT NULL,
    url TEXT NOT NULL,
    loop TEXT NOT NULL,
    node TEXT NOT NULL,
    waits_for TEXT NOT NULL,
    reason TEXT NOT NULL,
    next_command TEXT NOT NULL,
    since REAL NOT NULL,
    agent TEXT NOT NULL,
    harness TEXT NOT NULL,
    worker TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost_usd REAL NOT NULL,
    outcome TEXT NOT NULL,
    ended_at REAL,
    -- 0 needs a person, 1 is otherwise open, 2 is over.
    urgency INTEGER NOT NULL,
    leftovers INTEGER NOT NULL,
    place TEXT,
    place_rank REAL NOT NULL,
    due_at REAL
) WITHOUT ROWID;
CREATE INDEX board_by_urgency ON board (urgency, since);
CREATE INDEX board_by_node ON board (node, since, urgency) WHERE urgency < 2;
CREATE INDEX board_by_number ON board (number);
CREATE INDEX board_by_end ON board (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX board_by_place ON board (place, place_rank) WHERE place IS NOT NULL;
CREATE INDEX board_by_deadline ON board (due_at) WHERE due_at IS NOT NULL;

-- The pull requests, commits and rooms that lead to an item.
CREATE TABLE links (
    subject TEXT NOT NULL COLLATE NOCASE,
    item TEXT NOT NULL COLLATE NOCASE REFERENCES items,
    watched INTEGER NOT NULL,
    PRIMARY KEY (subject, item)
) WITHOUT ROWID;
CREATE INDEX links_by_item ON links (item);
CREATE INDEX links_watched ON links (subject) WHERE watched;
-- A room belongs to one item.
CREATE UNIQUE INDEX links_one_item_a_room ON links (subject) WHERE subject LIKE 'slack:%';

-- An input keeps its event until it has a fate. Results of effects have no key, and leave no row behind.
CREATE TABLE inbox (
    id INTEGER PRIMARY KEY,
    key TEXT,
    at REAL NOT NULL,
    subject TEXT NOT NULL,
    event BLOB,
    fate TEXT,
    item TEXT COLLATE NOCASE,
    source TEXT,
    message INTEGER,
    answer BLOB
);
-- An input takes effect once.
CREATE UNIQUE INDEX inbox_by_key ON inbox (key) WHERE key IS NOT NULL;
CREATE INDEX inbox_waiting ON inbox (id) WHERE fate IS NULL;
CREATE INDEX inbox_failed ON inbox (item) WHERE fate = 'failed';
CREATE INDEX inbox_by_source ON inbox (source) WHERE source IS NOT NULL;

CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL,
    item TEXT NOT NULL,
    lane TEXT NOT NULL,
    slot TEXT,
    effect BLOB NOT NULL,
    error TEXT
);
CREATE INDEX outbox_by_lane ON outbox (item, lane);

CREATE TABLE messages (
    item TEXT NOT NULL COLLATE NOCASE,
    number INTEGER NOT NULL,
    at REAL NOT NULL,
    sender TEXT NOT NULL,
    url TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE UNIQUE INDEX messages_in_order ON messages (item, number);

-- Ids never come back, so that a stream can resume from one.
CREATE TABLE log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    event TEXT NOT NULL,
    item TEXT NOT NULL COLLATE NOCASE,
    fields BLOB NOT NULL
);
CREATE INDEX log_by_item ON log (item);
CREATE INDEX log_by_event ON log (event);

CREATE TABLE graphs (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- Days count from the epoch, in UTC.
CREATE TABLE usage (day INTEGER PRIMARY KEY, tokens INTEGER NOT NULL, cached INTEGER NOT NULL, cost_usd REAL NOT NULL);
CREATE TABLE node_times (node TEXT PRIMARY KEY, visits INTEGER NOT NULL, seconds REAL NOT NULL) WITHOUT ROWID;
