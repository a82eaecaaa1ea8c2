PRAGMA user_version=1;
PRAGMA application_id=1280266064;
BEGIN TRANSACTION;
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
INSERT INTO "board" VALUES('github:octo/hello#1',1,'working','','pdlc-adhoc-loop','work','agent','the agent is working','the-loop attach octo/hello#1',1000008.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#11',11,'reopened','','pdlc-adhoc-loop','work','person','the ticket was reopened','the-loop resume octo/hello#11',1000010.0,'stopping','claude','',0,0.0,'',NULL,0,1,'leaving',0.0,1000012.0);
INSERT INTO "board" VALUES('github:octo/hello#13',13,'ended','','pdlc-adhoc-loop','work','nobody','ended: closed-externally','',1000009.0,'stopping','claude','',0,0.0,'closed-externally',1000009.0,2,1,'leaving',0.0,NULL);
INSERT INTO "board" VALUES('github:octo/hello#15',15,'starting again','','pdlc-adhoc-loop','','daemon','getting ready','',1000010.0,'stopping','','',0,0.0,'',NULL,1,1,'leaving',0.0,1000012.0);
INSERT INTO "board" VALUES('github:octo/hello#17',17,'closing','','pdlc-adhoc-loop','complete','agent','the agent is writing its summary','the-loop attach octo/hello#17',1000014.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#19',19,'checking','','pdlc-adhoc-loop','review','agent','the agent is working','the-loop attach octo/hello#19',1000012.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#21',21,'updating','','pdlc-adhoc-loop','review','agent','the agent is working','the-loop attach octo/hello#21',1000012.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#23',23,'merging','','pdlc-adhoc-loop','review','agent','the agent is working','the-loop attach octo/hello#23',1000012.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#25',25,'manual','','pdlc-adhoc-loop','review','person','octo/hello#26 is approved, and a person merges it','',1000012.0,'busy','claude','',0,0.0,'',NULL,0,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#27',27,'enqueued','','pdlc-adhoc-loop','review','agent','the agent is working','the-loop attach octo/hello#27',1000012.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#29',29,'waiting','','pdlc-adhoc-loop','review','person','octo/hello#30 is not merged: The forge''s words.','',1000014.0,'busy','claude','',0,0.0,'',NULL,0,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#3',3,'at a gate','','pdlc-adhoc-loop','review','person','review awaits approval','the-loop approve octo/hello#3',1000011.0,'busy','claude','',0,0.0,'',NULL,0,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#31',31,'refused','','pdlc-adhoc-loop','review','person','octo/hello#32 is not merged: The forge''s words.','the-loop resume octo/hello#31',1000014.0,'busy','claude','',0,0.0,'',NULL,0,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#33',33,'dequeued','','pdlc-adhoc-loop','review','person','octo/hello#34 is not merged: ','the-loop resume octo/hello#33',1000015.0,'busy','claude','',0,0.0,'',NULL,0,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#35',35,'waking','','pdlc-adhoc-loop','review','place','queued behind 8 running agents (maxSessions)','',1000015.0,'queued','claude','',0,0.0,'',NULL,1,1,'wanted',-9.99985000224996690727e-07,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#37',37,'merged unheard','','pdlc-adhoc-loop','review','agent','the agent is working','the-loop attach octo/hello#37',1000012.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#39',39,'read undecided','','pdlc-adhoc-loop','review','agent','the agent is working','the-loop attach octo/hello#39',1000012.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#41',41,'spoken to','','pdlc-adhoc-loop','review','agent','the agent is working','the-loop attach octo/hello#41',1000012.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#43',43,'spoken to by another','','pdlc-adhoc-loop','review','agent','the agent is working','the-loop attach octo/hello#43',1000012.0,'busy','claude','',0,0.0,'',NULL,1,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#5',5,'paused','','pdlc-adhoc-loop','work','person','octocat paused it','the-loop resume octo/hello#5',1000009.0,'busy','claude','',0,0.0,'',NULL,0,1,'held',0.0,1000003.0);
INSERT INTO "board" VALUES('github:octo/hello#7',7,'at fault','','pdlc-adhoc-loop','work','person','the-loop met a fault of its own (KeyError; see `the-loop daemon logs`), and has kept the event','the-loop resume octo/hello#7',1000009.0,'busy','claude','',0,0.0,'',NULL,0,1,'held',0.0,NULL);
INSERT INTO "board" VALUES('github:octo/hello#9',9,'over budget','','pdlc-adhoc-loop','work','person','all items have used 1,000,000,000,000 tokens today (budgets.tokensPerDay)','the-loop resume octo/hello#9',1000009.0,'stopping','claude','',0,0.0,'',NULL,0,1,'leaving',0.0,1000003.0);
CREATE TABLE graphs (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
INSERT INTO "graphs" VALUES('e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06',CAST('{"name":"pdlc-adhoc-loop","nodes":[{"id":"work","title":"Do the work","next":"review","tests":true,"pullRequest":true,"orSummary":true,"assignment":"Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.\n\nGood work is the smallest change that solves the whole problem, at its cause, with a test that fails\nwithout it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.\n"},{"id":"review","kind":"gate","title":"Review","next":"complete","approvesCommits":true,"onChanges":"work"},{"id":"complete","kind":"terminal"},{"id":"escalated","kind":"terminal"},{"id":"cleanup","kind":"terminal"}],"description":"Do the work, have a person review it, merge."}' AS BLOB));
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
INSERT INTO "inbox" VALUES(1,NULL,1000009.0,'github:octo/hello#1',CAST('{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#1","id":"9","url":"#c9"},"text":"Still to be decided.","written":{"at":1000009.0}}' AS BLOB),NULL,NULL,NULL,NULL,NULL);
INSERT INTO "inbox" VALUES(2,NULL,1000013.0,'github:octo/hello#37',CAST('{"type":"MergeAnswered","ref":"github:octo/hello#38","outcome":"merged"}' AS BLOB),NULL,NULL,NULL,NULL,NULL);
INSERT INTO "inbox" VALUES(3,NULL,1000013.0,'github:octo/hello#39',CAST('{"type":"PullSeen","pull":{"ref":"github:octo/hello#40","url":"","branch":"loop/issue-39","head":"0000000000000000000000000000000000000039","base":"main","checks":"green","mergeable":"clean"}}' AS BLOB),NULL,NULL,NULL,NULL,NULL);
CREATE TABLE items (
    ref TEXT PRIMARY KEY COLLATE NOCASE,
    body BLOB NOT NULL
);
INSERT INTO "items" VALUES('github:octo/hello#1',CAST('{"ref":"github:octo/hello#1","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"working","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#1","since":1000008.0},"deadlines":{"status":1000003.0,"watch":1000068.0},"commands_run":["comment:0"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"work","node_since":1000003.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""}],"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-1"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"d0211bdd51","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"remarks":1,"spoke":true},"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#3',CAST('{"ref":"github:octo/hello#3","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"at a gate","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"review awaits approval","next_command":"the-loop approve octo/hello#3","since":1000011.0},"deadlines":{"status":1000003.0,"watch":1000068.0},"counter":2,"commands_run":["comment:0"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000003"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-3--work","head":"0000000000000000000000000000000000000003"}],"commits":{"github:octo/hello#4":"0000000000000000000000000000000000000003"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#4 at `0000000`","first":true},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-3"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"012b48afaa","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#4","url":"","branch":"loop/issue-3","head":"0000000000000000000000000000000000000003","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000003","head_since":1000009.0}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#5',CAST('{"ref":"github:octo/hello#5","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"paused","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"octocat paused it","next_command":"the-loop resume octo/hello#5","since":1000009.0},"deadlines":{"status":1000003.0,"watch":1000068.0},"paused":"octocat paused it","commands_run":["comment:0","comment:5"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"work","node_since":1000003.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""}],"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-5"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"687ba49e0f","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{},"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#7',CAST('{"ref":"github:octo/hello#7","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"at fault","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"the-loop met a fault of its own (KeyError; see `the-loop daemon logs`), and has kept the event","next_command":"the-loop resume octo/hello#7","since":1000009.0},"paused":"the-loop met a fault of its own (KeyError; see `the-loop daemon logs`), and has kept the event","commands_run":["comment:0"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"work","node_since":1000003.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""}],"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-7"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"e090f313ac","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#9',CAST('{"ref":"github:octo/hello#9","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"over budget","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"all items have used 1,000,000,000,000 tokens today (budgets.tokensPerDay)","next_command":"the-loop resume octo/hello#9","since":1000009.0},"deadlines":{"status":1000003.0},"counter":1,"paused":"all items have used 1,000,000,000,000 tokens today (budgets.tokensPerDay)","halt":{"version":1,"text":"⏸️ Paused, because all items have used 1,000,000,000,000 tokens today (budgets.tokensPerDay). Say `the-loop resume` to go on."},"commands_run":["comment:0"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"work","node_since":1000003.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""}],"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-9"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"stopping","since":1000009.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"62de6e46fa","conversation":"talk"},"started":1000005.0,"queued":2,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#11',CAST('{"ref":"github:octo/hello#11","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"reopened","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"the ticket was reopened","next_command":"the-loop resume octo/hello#11","since":1000010.0},"status_shown":"work ended: closed-externally  0","deadlines":{"status":1000012.0},"paused":"the ticket was reopened","commands_run":["comment:0"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"work","node_since":1000003.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""}],"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-11"}],"workspace":"kept","paths":["/checkout"],"stay":{},"session":{"state":"stopping","since":1000009.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"969ed4b7ef","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"closed_at":1000008.0,"reopened_at":2000000,"ended_at":1000009.0,"teardown":["stop","remove","sweep"],"tearing":true,"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#13',CAST('{"ref":"github:octo/hello#13","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"ended","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"nobody","reason":"ended: closed-externally","since":1000009.0},"status_shown":"work ended: closed-externally  0","commands_run":["comment:0"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"work","node_since":1000003.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""}],"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-13"}],"workspace":"kept","paths":["/checkout"],"stay":{},"session":{"state":"stopping","since":1000009.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"c94d7dc254","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{},"is_closed":true,"closed_at":1000008.0,"ended":{"state":"closed","kind":"issue","reason":"issue-closed","source":"webhook","actor":"octocat","at":"1970-01-12T13:46:49Z","outcome":"closed-externally","terminal":{"workItem":"issue-13","loop":"pdlc-adhoc-loop","node":"work","phase":"work","completed":false,"completedAt":"","selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"pullRequests":[],"specDir":"docs/specs/issue-13","evidence":[],"recordedAt":"1970-01-12T13:46:49Z"}},"ended_at":1000009.0,"teardown":["stop","remove","sweep"],"tearing":true,"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#15',CAST('{"ref":"github:octo/hello#15","created":1000001.0,"verb":"do","goal":"it better","started_by":"octocat","starting":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#15","id":"9"},"text":"the-loop do it better","written":{"at":1000009.0}},"before":{"ref":"github:octo/hello#15","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"starting again","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"nobody","reason":"ended: stopped","since":1000009.0},"status_shown":"work ended: stopped  0","deadlines":{"status":1000012.0},"commands_run":["comment:0","comment:5","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"work","node_since":1000003.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""}],"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-15"}],"workspace":"kept","paths":["/checkout"],"stay":{},"session":{"state":"stopping","since":1000009.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"86d452295b"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{},"ended":{"state":"closed","kind":"issue","reason":"stopped","source":"github","actor":"octocat","at":"1970-01-12T13:46:49Z","outcome":"closed-externally","terminal":{"workItem":"issue-15","loop":"pdlc-adhoc-loop","node":"work","phase":"work","completed":false,"completedAt":"","selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"pullRequests":[],"specDir":"docs/specs/issue-15","evidence":[],"recordedAt":"1970-01-12T13:46:49Z"}},"ended_at":1000009.0,"teardown":["stop","remove","sweep"],"tearing":true,"swept":false},"ticket":{"title":"starting again","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"reason":"getting ready","since":1000010.0},"status_shown":"work ended: stopped  0","deadlines":{"status":1000012.0},"commands_run":["comment:0","comment:5","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node_since":1000003.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"","model":"","effort":"","sessionPerPr":"","repos":[]},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-15"}],"workspace":"kept","paths":["/checkout"],"stay":{},"session":{"state":"stopping","since":1000009.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"86d452295b"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{},"ended_at":1000009.0,"teardown":["stop","remove","sweep"],"tearing":true,"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#17',CAST('{"ref":"github:octo/hello#17","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"closing","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is writing its summary","next_command":"the-loop attach octo/hello#17","since":1000014.0},"deadlines":{"status":1000003.0,"watch":1000068.0,"finish":1000315.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"complete","node_since":1000014.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""},{"node":"complete","at":"1970-01-12T13:46:54Z","how":"approved","by":"octocat","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#18":"0000000000000000000000000000000000000017"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000017"},"gate_closed_at":1000014.0,"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-17"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"f78a3f8442","conversation":"talk"},"started":1000005.0,"queued":2,"sent":2,"read":1,"handing":true,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#18","url":"","branch":"loop/issue-17","head":"0000000000000000000000000000000000000017","base":"main","state":"merged","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000017","head_since":1000009.0,"had_checks":true}],"closing":{"event":{"type":"Closed","ref":"github:octo/hello#17","kind":"issue","at":1000014.0,"source":"webhook","actor":"octocat"},"since":1000015.0,"held":true},"is_closed":true,"closed_at":1000014.0,"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#19',CAST('{"ref":"github:octo/hello#19","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"checking","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#19","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0,"checks":1000072.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#20":"0000000000000000000000000000000000000019"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000019"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-19--work","head":"0000000000000000000000000000000000000019"}],"commits":{"github:octo/hello#20":"0000000000000000000000000000000000000019"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#20 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#20":"0000000000000000000000000000000000000019"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#19","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-19"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"10e66bd7df","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#20","url":"","branch":"loop/issue-19","head":"0000000000000000000000000000000000000019","base":"main","checks":"pending","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000019","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#21',CAST('{"ref":"github:octo/hello#21","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"updating","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#21","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0,"checks":1000072.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#22":"0000000000000000000000000000000000000021"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000021"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-21--work","head":"0000000000000000000000000000000000000021"}],"commits":{"github:octo/hello#22":"0000000000000000000000000000000000000021"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#22 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#22":"0000000000000000000000000000000000000021"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#21","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat","step":"updating"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-21"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"694e0910de","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#22","url":"","branch":"loop/issue-21","head":"0000000000000000000000000000000000000021","base":"main","checks":"green","mergeable":"behind"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000021","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#23',CAST('{"ref":"github:octo/hello#23","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"merging","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#23","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#24":"0000000000000000000000000000000000000023"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000023"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-23--work","head":"0000000000000000000000000000000000000023"}],"commits":{"github:octo/hello#24":"0000000000000000000000000000000000000023"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#24 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#24":"0000000000000000000000000000000000000023"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#23","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat","step":"merging"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-23"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"46de5bdf08","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#24","url":"","branch":"loop/issue-23","head":"0000000000000000000000000000000000000023","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000023","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#25',CAST('{"ref":"github:octo/hello#25","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"manual","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"octo/hello#26 is approved, and a person merges it","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#26":"0000000000000000000000000000000000000025"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000025"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-25--work","head":"0000000000000000000000000000000000000025"}],"commits":{"github:octo/hello#26":"0000000000000000000000000000000000000025"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#26 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#26":"0000000000000000000000000000000000000025"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#25","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat","step":"manual"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-25"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"d1fec2d300","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#26","url":"","branch":"loop/issue-25","head":"0000000000000000000000000000000000000025","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000025","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#27',CAST('{"ref":"github:octo/hello#27","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"enqueued","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#27","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0,"checks":1000074.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#28":"0000000000000000000000000000000000000027"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000027"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-27--work","head":"0000000000000000000000000000000000000027"}],"commits":{"github:octo/hello#28":"0000000000000000000000000000000000000027"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#28 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#28":"0000000000000000000000000000000000000027"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#27","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat","step":"enqueued","detail":"The forge''s words."},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-27"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"6e7346bf15","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#28","url":"","branch":"loop/issue-27","head":"0000000000000000000000000000000000000027","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000027","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#29',CAST('{"ref":"github:octo/hello#29","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"waiting","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"octo/hello#30 is not merged: The forge''s words.","since":1000014.0},"deadlines":{"status":1000003.0,"watch":1000068.0,"checks":1000074.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#30":"0000000000000000000000000000000000000029"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000029"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-29--work","head":"0000000000000000000000000000000000000029"}],"commits":{"github:octo/hello#30":"0000000000000000000000000000000000000029"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#30 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#30":"0000000000000000000000000000000000000029"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#29","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat","step":"waiting","refused_in":"clean green False","detail":"The forge''s words."},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-29"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"af06d1d11e","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#30","url":"","branch":"loop/issue-29","head":"0000000000000000000000000000000000000029","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000029","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#31',CAST('{"ref":"github:octo/hello#31","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"refused","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"octo/hello#32 is not merged: The forge''s words.","next_command":"the-loop resume octo/hello#31","since":1000014.0},"deadlines":{"status":1000003.0,"watch":1000068.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#32":"0000000000000000000000000000000000000031"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000031"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-31--work","head":"0000000000000000000000000000000000000031"}],"commits":{"github:octo/hello#32":"0000000000000000000000000000000000000031"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#32 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#32":"0000000000000000000000000000000000000031"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#31","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat","step":"refused","refused_in":"clean green False","detail":"The forge''s words."},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-31"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"4da8323a25","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#32","url":"","branch":"loop/issue-31","head":"0000000000000000000000000000000000000031","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000031","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#33',CAST('{"ref":"github:octo/hello#33","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"dequeued","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"person","reason":"octo/hello#34 is not merged: ","next_command":"the-loop resume octo/hello#33","since":1000015.0},"deadlines":{"status":1000003.0,"watch":1000068.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#34":"0000000000000000000000000000000000000033"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000033"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-33--work","head":"0000000000000000000000000000000000000033"}],"commits":{"github:octo/hello#34":"0000000000000000000000000000000000000033"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#34 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#34":"0000000000000000000000000000000000000033"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#33","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat","step":"refused","refused_in":"any situation"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-33"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"59e9e95cc6","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#34","url":"","branch":"loop/issue-33","head":"0000000000000000000000000000000000000033","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000033","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#35',CAST('{"ref":"github:octo/hello#35","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"waking","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"place","reason":"queued behind 8 running agents (maxSessions)","since":1000015.0},"deadlines":{"status":1000003.0,"checks":1000074.0},"counter":2,"commands_run":["comment:0","comment:11"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:54Z","documents":{},"commits":{"github:octo/hello#36":"0000000000000000000000000000000000000035"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000035"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-35--work","head":"0000000000000000000000000000000000000035"}],"commits":{"github:octo/hello#36":"0000000000000000000000000000000000000035"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#36 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:54Z","documents":{},"commits":{"github:octo/hello#36":"0000000000000000000000000000000000000035"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#35","id":"11"},"text":"approve","written":{"at":1000013.0}}}},"landing":{"approver":"octocat","step":"waking"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-35"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"queued","since":1000015.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"be31c21d1d","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#36","url":"","branch":"loop/issue-35","head":"0000000000000000000000000000000000000035","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000035","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#37',CAST('{"ref":"github:octo/hello#37","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"merged unheard","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#37","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#38":"0000000000000000000000000000000000000037"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000037"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-37--work","head":"0000000000000000000000000000000000000037"}],"commits":{"github:octo/hello#38":"0000000000000000000000000000000000000037"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#38 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#38":"0000000000000000000000000000000000000037"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#37","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat","step":"merging"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-37"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"04a8be5aa0","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#38","url":"","branch":"loop/issue-37","head":"0000000000000000000000000000000000000037","base":"main","checks":"green","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000037","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#39',CAST('{"ref":"github:octo/hello#39","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"read undecided","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#39","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0,"checks":1000072.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#40":"0000000000000000000000000000000000000039"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000039"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-39--work","head":"0000000000000000000000000000000000000039"}],"commits":{"github:octo/hello#40":"0000000000000000000000000000000000000039"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#40 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#40":"0000000000000000000000000000000000000039"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#39","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-39"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"3f102a865e","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#40","url":"","branch":"loop/issue-39","head":"0000000000000000000000000000000000000039","base":"main","checks":"pending","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000039","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#41',CAST('{"ref":"github:octo/hello#41","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"spoken to","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#41","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0,"checks":1000072.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#42":"0000000000000000000000000000000000000041"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000041"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-41--work","head":"0000000000000000000000000000000000000041"}],"commits":{"github:octo/hello#42":"0000000000000000000000000000000000000041"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#42 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#42":"0000000000000000000000000000000000000041"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#41","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-41"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"db6bd59d9b","conversation":"talk"},"started":1000005.0,"queued":2,"sent":2,"read":1,"handing":true,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#42","url":"","branch":"loop/issue-41","head":"0000000000000000000000000000000000000041","base":"main","checks":"pending","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000041","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
INSERT INTO "items" VALUES('github:octo/hello#43',CAST('{"ref":"github:octo/hello#43","created":1000001.0,"verb":"do","started_by":"octocat","ticket":{"title":"spoken to by another","body":"","repo":{"name":"octo/hello","url":"/remote","base":"main"}},"standing":{"waits_for":"agent","reason":"the agent is working","next_command":"the-loop attach octo/hello#43","since":1000012.0},"deadlines":{"status":1000003.0,"watch":1000068.0,"checks":1000072.0},"counter":2,"commands_run":["comment:0","comment:9"],"graph":"e6ffe96fe19b3424716483a8c6ddcc5d77e360f2ad4886b02302deb7c5c19a06","loop":"pdlc-adhoc-loop","node":"review","node_since":1000011.0,"selections":{"skipped":[],"optedIn":[],"surface":"","harness":"claude","model":"","effort":"","sessionPerPr":"","repos":[]},"transitions":[{"node":"work","at":"1970-01-12T13:46:43Z","how":"started","by":"octocat","note":""},{"node":"review","at":"1970-01-12T13:46:51Z","how":"passed","by":"","note":""}],"approvals":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#44":"0000000000000000000000000000000000000043"},"url":""}],"gates_opened":1,"shown":{"review":"0000000000000000000000000000000000000043"},"gate":{"node":"review","version":2,"opened":1000011.0,"branches":[{"repo":"octo/hello","local":"work","remote":"loop/issue-43--work","head":"0000000000000000000000000000000000000043"}],"commits":{"github:octo/hello#44":"0000000000000000000000000000000000000043"},"text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#44 at `0000000`","first":true,"votes":[{"node":"review","by":"octocat","at":"1970-01-12T13:46:52Z","documents":{},"commits":{"github:octo/hello#44":"0000000000000000000000000000000000000043"},"url":""}],"ballots":{"octocat":{"type":"Said","actor":{"surface":"github","id":"octocat"},"origin":{"surface":"github","place":"github:octo/hello#43","id":"9"},"text":"approve","written":{"at":1000011.0}}}},"landing":{"approver":"octocat"},"checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-43"}],"workspace":"ready","paths":["/checkout"],"stay":{},"session":{"state":"busy","since":1000008.0,"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"4b95831a3e","conversation":"talk"},"started":1000005.0,"queued":1,"sent":1,"read":1,"launched":true},"spending":{"spoke":true},"pulls":[{"pull":{"ref":"github:octo/hello#44","url":"","branch":"loop/issue-43","head":"0000000000000000000000000000000000000043","base":"main","checks":"pending","mergeable":"clean"},"linked_by":"created","local_branch":"work","pushed":"0000000000000000000000000000000000000043","head_since":1000009.0,"had_checks":true}],"swept":false}' AS BLOB));
CREATE TABLE links (
    subject TEXT NOT NULL COLLATE NOCASE,
    item TEXT NOT NULL COLLATE NOCASE REFERENCES items,
    watched INTEGER NOT NULL,
    PRIMARY KEY (subject, item)
) WITHOUT ROWID;
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000003','github:octo/hello#3',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000019','github:octo/hello#19',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000021','github:octo/hello#21',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000023','github:octo/hello#23',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000025','github:octo/hello#25',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000027','github:octo/hello#27',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000029','github:octo/hello#29',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000031','github:octo/hello#31',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000033','github:octo/hello#33',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000035','github:octo/hello#35',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000037','github:octo/hello#37',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000039','github:octo/hello#39',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000041','github:octo/hello#41',0);
INSERT INTO "links" VALUES('commit:0000000000000000000000000000000000000043','github:octo/hello#43',0);
INSERT INTO "links" VALUES('github:octo/hello#18','github:octo/hello#17',0);
INSERT INTO "links" VALUES('github:octo/hello#20','github:octo/hello#19',1);
INSERT INTO "links" VALUES('github:octo/hello#22','github:octo/hello#21',1);
INSERT INTO "links" VALUES('github:octo/hello#24','github:octo/hello#23',1);
INSERT INTO "links" VALUES('github:octo/hello#26','github:octo/hello#25',1);
INSERT INTO "links" VALUES('github:octo/hello#28','github:octo/hello#27',1);
INSERT INTO "links" VALUES('github:octo/hello#30','github:octo/hello#29',1);
INSERT INTO "links" VALUES('github:octo/hello#32','github:octo/hello#31',1);
INSERT INTO "links" VALUES('github:octo/hello#34','github:octo/hello#33',1);
INSERT INTO "links" VALUES('github:octo/hello#36','github:octo/hello#35',1);
INSERT INTO "links" VALUES('github:octo/hello#38','github:octo/hello#37',1);
INSERT INTO "links" VALUES('github:octo/hello#4','github:octo/hello#3',1);
INSERT INTO "links" VALUES('github:octo/hello#40','github:octo/hello#39',1);
INSERT INTO "links" VALUES('github:octo/hello#42','github:octo/hello#41',1);
INSERT INTO "links" VALUES('github:octo/hello#44','github:octo/hello#43',1);
CREATE TABLE log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    event TEXT NOT NULL,
    item TEXT NOT NULL COLLATE NOCASE,
    fields BLOB NOT NULL
);
INSERT INTO "log" VALUES(1,1000001.0,'command.received','github:octo/hello#1',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(2,1000003.0,'item.started','github:octo/hello#1',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"working"}' AS BLOB));
INSERT INTO "log" VALUES(3,1000003.0,'phase.entered','github:octo/hello#1',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(4,1000005.0,'workspace.prepared','github:octo/hello#1',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(5,1000007.0,'session.spawned','github:octo/hello#1',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(6,1000008.0,'message.read','github:octo/hello#1',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(7,1000009.0,'comment.posted','github:octo/hello#1',CAST('{"by":"agent","text":"Still to be posted."}' AS BLOB));
INSERT INTO "log" VALUES(8,1000001.0,'command.received','github:octo/hello#3',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(9,1000003.0,'item.started','github:octo/hello#3',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"at a gate"}' AS BLOB));
INSERT INTO "log" VALUES(10,1000003.0,'phase.entered','github:octo/hello#3',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(11,1000005.0,'workspace.prepared','github:octo/hello#3',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(12,1000007.0,'session.spawned','github:octo/hello#3',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(13,1000008.0,'message.read','github:octo/hello#3',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(14,1000009.0,'pr.linked','github:octo/hello#3',CAST('{"pull_request":"github:octo/hello#4","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(15,1000011.0,'claim.passed','github:octo/hello#3',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(16,1000011.0,'phase.entered','github:octo/hello#3',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(17,1000011.0,'gate.opened','github:octo/hello#3',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#4":"0000000000000000000000000000000000000003"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(18,1000011.0,'comment.posted','github:octo/hello#3',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#4 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(19,1000001.0,'command.received','github:octo/hello#5',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(20,1000003.0,'item.started','github:octo/hello#5',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"paused"}' AS BLOB));
INSERT INTO "log" VALUES(21,1000003.0,'phase.entered','github:octo/hello#5',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(22,1000005.0,'workspace.prepared','github:octo/hello#5',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(23,1000007.0,'session.spawned','github:octo/hello#5',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(24,1000008.0,'message.read','github:octo/hello#5',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(25,1000009.0,'command.received','github:octo/hello#5',CAST('{"command":"pause","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(26,1000009.0,'item.paused','github:octo/hello#5',CAST('{"by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(27,1000001.0,'command.received','github:octo/hello#7',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(28,1000003.0,'item.started','github:octo/hello#7',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"at fault"}' AS BLOB));
INSERT INTO "log" VALUES(29,1000003.0,'phase.entered','github:octo/hello#7',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(30,1000005.0,'workspace.prepared','github:octo/hello#7',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(31,1000007.0,'session.spawned','github:octo/hello#7',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(32,1000008.0,'message.read','github:octo/hello#7',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(33,1000009.0,'item.parked','github:octo/hello#7',CAST('{"reason":"KeyError"}' AS BLOB));
INSERT INTO "log" VALUES(34,1000001.0,'command.received','github:octo/hello#9',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(35,1000003.0,'item.started','github:octo/hello#9',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"over budget"}' AS BLOB));
INSERT INTO "log" VALUES(36,1000003.0,'phase.entered','github:octo/hello#9',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(37,1000005.0,'workspace.prepared','github:octo/hello#9',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(38,1000007.0,'session.spawned','github:octo/hello#9',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(39,1000008.0,'message.read','github:octo/hello#9',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(40,1000009.0,'message.queued','github:octo/hello#9',CAST('{"message":2,"by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(41,1000009.0,'item.paused','github:octo/hello#9',CAST('{"cause":"all items have used 1,000,000,000,000 tokens today (budgets.tokensPerDay)"}' AS BLOB));
INSERT INTO "log" VALUES(42,1000009.0,'comment.posted','github:octo/hello#9',CAST('{"by":"the-loop","text":"⏸️ Paused, because all items have used 1,000,000,000,000 tokens today (budgets.tokensPerDay). Say `the-loop resume` to go on."}' AS BLOB));
INSERT INTO "log" VALUES(43,1000009.0,'session.stopping','github:octo/hello#9',CAST('{"why":"budget"}' AS BLOB));
INSERT INTO "log" VALUES(44,1000001.0,'command.received','github:octo/hello#11',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(45,1000003.0,'item.started','github:octo/hello#11',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"reopened"}' AS BLOB));
INSERT INTO "log" VALUES(46,1000003.0,'phase.entered','github:octo/hello#11',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(47,1000005.0,'workspace.prepared','github:octo/hello#11',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(48,1000007.0,'session.spawned','github:octo/hello#11',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(49,1000008.0,'message.read','github:octo/hello#11',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(50,1000009.0,'session.autoclosed','github:octo/hello#11',CAST('{"reason":"issue-closed","merged":false,"waited_seconds":0,"finished":false}' AS BLOB));
INSERT INTO "log" VALUES(51,1000009.0,'item.ended','github:octo/hello#11',CAST('{"outcome":"closed-externally","reason":"issue-closed","by":"octocat","moved_to":""}' AS BLOB));
INSERT INTO "log" VALUES(52,1000010.0,'item.reopened','github:octo/hello#11',CAST('{"by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(53,1000010.0,'comment.posted','github:octo/hello#11',CAST('{"by":"the-loop","text":"Reopened. `the-loop resume` goes on from the saved work, and `the-loop stop` leaves it."}' AS BLOB));
INSERT INTO "log" VALUES(54,1000001.0,'command.received','github:octo/hello#13',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(55,1000003.0,'item.started','github:octo/hello#13',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"ended"}' AS BLOB));
INSERT INTO "log" VALUES(56,1000003.0,'phase.entered','github:octo/hello#13',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(57,1000005.0,'workspace.prepared','github:octo/hello#13',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(58,1000007.0,'session.spawned','github:octo/hello#13',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(59,1000008.0,'message.read','github:octo/hello#13',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(60,1000009.0,'session.autoclosed','github:octo/hello#13',CAST('{"reason":"issue-closed","merged":false,"waited_seconds":0,"finished":false}' AS BLOB));
INSERT INTO "log" VALUES(61,1000009.0,'item.ended','github:octo/hello#13',CAST('{"outcome":"closed-externally","reason":"issue-closed","by":"octocat","moved_to":""}' AS BLOB));
INSERT INTO "log" VALUES(62,1000001.0,'command.received','github:octo/hello#15',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(63,1000003.0,'item.started','github:octo/hello#15',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"starting again"}' AS BLOB));
INSERT INTO "log" VALUES(64,1000003.0,'phase.entered','github:octo/hello#15',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(65,1000005.0,'workspace.prepared','github:octo/hello#15',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(66,1000007.0,'session.spawned','github:octo/hello#15',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(67,1000008.0,'message.read','github:octo/hello#15',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(68,1000009.0,'command.received','github:octo/hello#15',CAST('{"command":"stop","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(69,1000009.0,'item.ended','github:octo/hello#15',CAST('{"outcome":"closed-externally","reason":"stopped","by":"octocat","moved_to":""}' AS BLOB));
INSERT INTO "log" VALUES(70,1000010.0,'command.received','github:octo/hello#15',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(71,1000001.0,'command.received','github:octo/hello#17',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(72,1000003.0,'item.started','github:octo/hello#17',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"closing"}' AS BLOB));
INSERT INTO "log" VALUES(73,1000003.0,'phase.entered','github:octo/hello#17',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(74,1000005.0,'workspace.prepared','github:octo/hello#17',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(75,1000007.0,'session.spawned','github:octo/hello#17',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(76,1000008.0,'message.read','github:octo/hello#17',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(77,1000009.0,'pr.linked','github:octo/hello#17',CAST('{"pull_request":"github:octo/hello#18","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(78,1000011.0,'claim.passed','github:octo/hello#17',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(79,1000011.0,'phase.entered','github:octo/hello#17',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(80,1000011.0,'gate.opened','github:octo/hello#17',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#18":"0000000000000000000000000000000000000017"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(81,1000011.0,'comment.posted','github:octo/hello#17',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#18 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(82,1000012.0,'command.received','github:octo/hello#17',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(83,1000012.0,'gate.approved','github:octo/hello#17',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#18":"0000000000000000000000000000000000000017"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(84,1000013.0,'merge.requested','github:octo/hello#17',CAST('{"pull_request":"github:octo/hello#18","commit":"0000000000000000000000000000000000000017","approved_by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(85,1000014.0,'pr.merged','github:octo/hello#17',CAST('{"pull_request":"github:octo/hello#18","commit":"0000000000000000000000000000000000000017","by_daemon":true}' AS BLOB));
INSERT INTO "log" VALUES(86,1000014.0,'session.kept_open','github:octo/hello#17',CAST('{"closed":"github:octo/hello#18","reason":"pr-merged"}' AS BLOB));
INSERT INTO "log" VALUES(87,1000014.0,'phase.entered','github:octo/hello#17',CAST('{"node":"complete","previous":"review","how":"approved","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(88,1000015.0,'session.closing','github:octo/hello#17',CAST('{"reason":"issue-closed","node":"complete","grace_seconds":300}' AS BLOB));
INSERT INTO "log" VALUES(89,1000001.0,'command.received','github:octo/hello#19',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(90,1000003.0,'item.started','github:octo/hello#19',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"checking"}' AS BLOB));
INSERT INTO "log" VALUES(91,1000003.0,'phase.entered','github:octo/hello#19',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(92,1000005.0,'workspace.prepared','github:octo/hello#19',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(93,1000007.0,'session.spawned','github:octo/hello#19',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(94,1000008.0,'message.read','github:octo/hello#19',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(95,1000009.0,'pr.linked','github:octo/hello#19',CAST('{"pull_request":"github:octo/hello#20","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(96,1000011.0,'claim.passed','github:octo/hello#19',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(97,1000011.0,'phase.entered','github:octo/hello#19',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(98,1000011.0,'gate.opened','github:octo/hello#19',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#20":"0000000000000000000000000000000000000019"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(99,1000011.0,'comment.posted','github:octo/hello#19',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#20 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(100,1000012.0,'command.received','github:octo/hello#19',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(101,1000012.0,'gate.approved','github:octo/hello#19',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#20":"0000000000000000000000000000000000000019"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(102,1000001.0,'command.received','github:octo/hello#21',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(103,1000003.0,'item.started','github:octo/hello#21',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"updating"}' AS BLOB));
INSERT INTO "log" VALUES(104,1000003.0,'phase.entered','github:octo/hello#21',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(105,1000005.0,'workspace.prepared','github:octo/hello#21',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(106,1000007.0,'session.spawned','github:octo/hello#21',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(107,1000008.0,'message.read','github:octo/hello#21',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(108,1000009.0,'pr.linked','github:octo/hello#21',CAST('{"pull_request":"github:octo/hello#22","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(109,1000011.0,'claim.passed','github:octo/hello#21',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(110,1000011.0,'phase.entered','github:octo/hello#21',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(111,1000011.0,'gate.opened','github:octo/hello#21',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#22":"0000000000000000000000000000000000000021"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(112,1000011.0,'comment.posted','github:octo/hello#21',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#22 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(113,1000012.0,'command.received','github:octo/hello#21',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(114,1000012.0,'gate.approved','github:octo/hello#21',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#22":"0000000000000000000000000000000000000021"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(115,1000001.0,'command.received','github:octo/hello#23',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(116,1000003.0,'item.started','github:octo/hello#23',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"merging"}' AS BLOB));
INSERT INTO "log" VALUES(117,1000003.0,'phase.entered','github:octo/hello#23',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(118,1000005.0,'workspace.prepared','github:octo/hello#23',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(119,1000007.0,'session.spawned','github:octo/hello#23',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(120,1000008.0,'message.read','github:octo/hello#23',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(121,1000009.0,'pr.linked','github:octo/hello#23',CAST('{"pull_request":"github:octo/hello#24","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(122,1000011.0,'claim.passed','github:octo/hello#23',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(123,1000011.0,'phase.entered','github:octo/hello#23',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(124,1000011.0,'gate.opened','github:octo/hello#23',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#24":"0000000000000000000000000000000000000023"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(125,1000011.0,'comment.posted','github:octo/hello#23',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#24 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(126,1000012.0,'command.received','github:octo/hello#23',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(127,1000012.0,'gate.approved','github:octo/hello#23',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#24":"0000000000000000000000000000000000000023"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(128,1000013.0,'merge.requested','github:octo/hello#23',CAST('{"pull_request":"github:octo/hello#24","commit":"0000000000000000000000000000000000000023","approved_by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(129,1000001.0,'command.received','github:octo/hello#25',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(130,1000003.0,'item.started','github:octo/hello#25',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"manual"}' AS BLOB));
INSERT INTO "log" VALUES(131,1000003.0,'phase.entered','github:octo/hello#25',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(132,1000005.0,'workspace.prepared','github:octo/hello#25',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(133,1000007.0,'session.spawned','github:octo/hello#25',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(134,1000008.0,'message.read','github:octo/hello#25',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(135,1000009.0,'pr.linked','github:octo/hello#25',CAST('{"pull_request":"github:octo/hello#26","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(136,1000011.0,'claim.passed','github:octo/hello#25',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(137,1000011.0,'phase.entered','github:octo/hello#25',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(138,1000011.0,'gate.opened','github:octo/hello#25',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#26":"0000000000000000000000000000000000000025"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(139,1000011.0,'comment.posted','github:octo/hello#25',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#26 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(140,1000012.0,'command.received','github:octo/hello#25',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(141,1000012.0,'gate.approved','github:octo/hello#25',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#26":"0000000000000000000000000000000000000025"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(142,1000012.0,'comment.posted','github:octo/hello#25',CAST('{"by":"the-loop","text":"Approved. `mergeOnApproval` is off, so merge octo/hello#26 yourself."}' AS BLOB));
INSERT INTO "log" VALUES(143,1000001.0,'command.received','github:octo/hello#27',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(144,1000003.0,'item.started','github:octo/hello#27',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"enqueued"}' AS BLOB));
INSERT INTO "log" VALUES(145,1000003.0,'phase.entered','github:octo/hello#27',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(146,1000005.0,'workspace.prepared','github:octo/hello#27',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(147,1000007.0,'session.spawned','github:octo/hello#27',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(148,1000008.0,'message.read','github:octo/hello#27',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(149,1000009.0,'pr.linked','github:octo/hello#27',CAST('{"pull_request":"github:octo/hello#28","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(150,1000011.0,'claim.passed','github:octo/hello#27',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(151,1000011.0,'phase.entered','github:octo/hello#27',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(152,1000011.0,'gate.opened','github:octo/hello#27',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#28":"0000000000000000000000000000000000000027"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(153,1000011.0,'comment.posted','github:octo/hello#27',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#28 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(154,1000012.0,'command.received','github:octo/hello#27',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(155,1000012.0,'gate.approved','github:octo/hello#27',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#28":"0000000000000000000000000000000000000027"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(156,1000013.0,'merge.requested','github:octo/hello#27',CAST('{"pull_request":"github:octo/hello#28","commit":"0000000000000000000000000000000000000027","approved_by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(157,1000014.0,'merge.enqueued','github:octo/hello#27',CAST('{"pull_request":"github:octo/hello#28","detail":"The forge''s words."}' AS BLOB));
INSERT INTO "log" VALUES(158,1000001.0,'command.received','github:octo/hello#29',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(159,1000003.0,'item.started','github:octo/hello#29',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"waiting"}' AS BLOB));
INSERT INTO "log" VALUES(160,1000003.0,'phase.entered','github:octo/hello#29',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(161,1000005.0,'workspace.prepared','github:octo/hello#29',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(162,1000007.0,'session.spawned','github:octo/hello#29',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(163,1000008.0,'message.read','github:octo/hello#29',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(164,1000009.0,'pr.linked','github:octo/hello#29',CAST('{"pull_request":"github:octo/hello#30","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(165,1000011.0,'claim.passed','github:octo/hello#29',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(166,1000011.0,'phase.entered','github:octo/hello#29',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(167,1000011.0,'gate.opened','github:octo/hello#29',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#30":"0000000000000000000000000000000000000029"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(168,1000011.0,'comment.posted','github:octo/hello#29',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#30 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(169,1000012.0,'command.received','github:octo/hello#29',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(170,1000012.0,'gate.approved','github:octo/hello#29',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#30":"0000000000000000000000000000000000000029"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(171,1000013.0,'merge.requested','github:octo/hello#29',CAST('{"pull_request":"github:octo/hello#30","commit":"0000000000000000000000000000000000000029","approved_by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(172,1000014.0,'merge.wait','github:octo/hello#29',CAST('{"pull_request":"github:octo/hello#30","detail":"The forge''s words."}' AS BLOB));
INSERT INTO "log" VALUES(173,1000014.0,'comment.posted','github:octo/hello#29',CAST('{"by":"the-loop","text":"octo/hello#30 is approved but not merged: The forge''s words.\n\nIt is tried again until that is settled."}' AS BLOB));
INSERT INTO "log" VALUES(174,1000001.0,'command.received','github:octo/hello#31',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(175,1000003.0,'item.started','github:octo/hello#31',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"refused"}' AS BLOB));
INSERT INTO "log" VALUES(176,1000003.0,'phase.entered','github:octo/hello#31',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(177,1000005.0,'workspace.prepared','github:octo/hello#31',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(178,1000007.0,'session.spawned','github:octo/hello#31',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(179,1000008.0,'message.read','github:octo/hello#31',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(180,1000009.0,'pr.linked','github:octo/hello#31',CAST('{"pull_request":"github:octo/hello#32","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(181,1000011.0,'claim.passed','github:octo/hello#31',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(182,1000011.0,'phase.entered','github:octo/hello#31',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(183,1000011.0,'gate.opened','github:octo/hello#31',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#32":"0000000000000000000000000000000000000031"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(184,1000011.0,'comment.posted','github:octo/hello#31',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#32 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(185,1000012.0,'command.received','github:octo/hello#31',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(186,1000012.0,'gate.approved','github:octo/hello#31',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#32":"0000000000000000000000000000000000000031"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(187,1000013.0,'merge.requested','github:octo/hello#31',CAST('{"pull_request":"github:octo/hello#32","commit":"0000000000000000000000000000000000000031","approved_by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(188,1000014.0,'merge.refused','github:octo/hello#31',CAST('{"pull_request":"github:octo/hello#32","detail":"The forge''s words."}' AS BLOB));
INSERT INTO "log" VALUES(189,1000014.0,'comment.posted','github:octo/hello#31',CAST('{"by":"the-loop","text":"octo/hello#32 is approved but not merged: The forge''s words.\n\nSettle that, then say `the-loop resume`."}' AS BLOB));
INSERT INTO "log" VALUES(190,1000001.0,'command.received','github:octo/hello#33',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(191,1000003.0,'item.started','github:octo/hello#33',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"dequeued"}' AS BLOB));
INSERT INTO "log" VALUES(192,1000003.0,'phase.entered','github:octo/hello#33',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(193,1000005.0,'workspace.prepared','github:octo/hello#33',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(194,1000007.0,'session.spawned','github:octo/hello#33',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(195,1000008.0,'message.read','github:octo/hello#33',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(196,1000009.0,'pr.linked','github:octo/hello#33',CAST('{"pull_request":"github:octo/hello#34","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(197,1000011.0,'claim.passed','github:octo/hello#33',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(198,1000011.0,'phase.entered','github:octo/hello#33',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(199,1000011.0,'gate.opened','github:octo/hello#33',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#34":"0000000000000000000000000000000000000033"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(200,1000011.0,'comment.posted','github:octo/hello#33',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#34 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(201,1000012.0,'command.received','github:octo/hello#33',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(202,1000012.0,'gate.approved','github:octo/hello#33',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#34":"0000000000000000000000000000000000000033"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(203,1000013.0,'merge.requested','github:octo/hello#33',CAST('{"pull_request":"github:octo/hello#34","commit":"0000000000000000000000000000000000000033","approved_by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(204,1000014.0,'merge.enqueued','github:octo/hello#33',CAST('{"pull_request":"github:octo/hello#34","detail":"The forge''s words."}' AS BLOB));
INSERT INTO "log" VALUES(205,1000015.0,'merge.dequeued','github:octo/hello#33',CAST('{"pull_request":"github:octo/hello#34","detail":""}' AS BLOB));
INSERT INTO "log" VALUES(206,1000015.0,'comment.posted','github:octo/hello#33',CAST('{"by":"the-loop","text":"octo/hello#34 is approved but not merged: \n\nSettle that, then say `the-loop resume`."}' AS BLOB));
INSERT INTO "log" VALUES(207,1000001.0,'command.received','github:octo/hello#35',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(208,1000003.0,'item.started','github:octo/hello#35',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"waking"}' AS BLOB));
INSERT INTO "log" VALUES(209,1000003.0,'phase.entered','github:octo/hello#35',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(210,1000005.0,'workspace.prepared','github:octo/hello#35',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(211,1000007.0,'session.spawned','github:octo/hello#35',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(212,1000008.0,'message.read','github:octo/hello#35',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(213,1000009.0,'pr.linked','github:octo/hello#35',CAST('{"pull_request":"github:octo/hello#36","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(214,1000011.0,'claim.passed','github:octo/hello#35',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(215,1000011.0,'phase.entered','github:octo/hello#35',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(216,1000011.0,'gate.opened','github:octo/hello#35',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#36":"0000000000000000000000000000000000000035"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(217,1000011.0,'comment.posted','github:octo/hello#35',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#36 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(218,1000012.0,'session.parked','github:octo/hello#35',CAST('{}' AS BLOB));
INSERT INTO "log" VALUES(219,1000012.0,'session.stopping','github:octo/hello#35',CAST('{"why":"parked"}' AS BLOB));
INSERT INTO "log" VALUES(220,1000014.0,'command.received','github:octo/hello#35',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(221,1000014.0,'gate.approved','github:octo/hello#35',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#36":"0000000000000000000000000000000000000035"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(222,1000001.0,'command.received','github:octo/hello#37',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(223,1000003.0,'item.started','github:octo/hello#37',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"merged unheard"}' AS BLOB));
INSERT INTO "log" VALUES(224,1000003.0,'phase.entered','github:octo/hello#37',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(225,1000005.0,'workspace.prepared','github:octo/hello#37',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(226,1000007.0,'session.spawned','github:octo/hello#37',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(227,1000008.0,'message.read','github:octo/hello#37',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(228,1000009.0,'pr.linked','github:octo/hello#37',CAST('{"pull_request":"github:octo/hello#38","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(229,1000011.0,'claim.passed','github:octo/hello#37',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(230,1000011.0,'phase.entered','github:octo/hello#37',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(231,1000011.0,'gate.opened','github:octo/hello#37',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#38":"0000000000000000000000000000000000000037"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(232,1000011.0,'comment.posted','github:octo/hello#37',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#38 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(233,1000012.0,'command.received','github:octo/hello#37',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(234,1000012.0,'gate.approved','github:octo/hello#37',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#38":"0000000000000000000000000000000000000037"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(235,1000013.0,'merge.requested','github:octo/hello#37',CAST('{"pull_request":"github:octo/hello#38","commit":"0000000000000000000000000000000000000037","approved_by":"octocat"}' AS BLOB));
INSERT INTO "log" VALUES(236,1000001.0,'command.received','github:octo/hello#39',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(237,1000003.0,'item.started','github:octo/hello#39',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"read undecided"}' AS BLOB));
INSERT INTO "log" VALUES(238,1000003.0,'phase.entered','github:octo/hello#39',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(239,1000005.0,'workspace.prepared','github:octo/hello#39',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(240,1000007.0,'session.spawned','github:octo/hello#39',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(241,1000008.0,'message.read','github:octo/hello#39',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(242,1000009.0,'pr.linked','github:octo/hello#39',CAST('{"pull_request":"github:octo/hello#40","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(243,1000011.0,'claim.passed','github:octo/hello#39',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(244,1000011.0,'phase.entered','github:octo/hello#39',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(245,1000011.0,'gate.opened','github:octo/hello#39',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#40":"0000000000000000000000000000000000000039"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(246,1000011.0,'comment.posted','github:octo/hello#39',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#40 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(247,1000012.0,'command.received','github:octo/hello#39',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(248,1000012.0,'gate.approved','github:octo/hello#39',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#40":"0000000000000000000000000000000000000039"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(249,1000001.0,'command.received','github:octo/hello#41',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(250,1000003.0,'item.started','github:octo/hello#41',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"spoken to"}' AS BLOB));
INSERT INTO "log" VALUES(251,1000003.0,'phase.entered','github:octo/hello#41',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(252,1000005.0,'workspace.prepared','github:octo/hello#41',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(253,1000007.0,'session.spawned','github:octo/hello#41',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(254,1000008.0,'message.read','github:octo/hello#41',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(255,1000009.0,'pr.linked','github:octo/hello#41',CAST('{"pull_request":"github:octo/hello#42","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(256,1000011.0,'claim.passed','github:octo/hello#41',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(257,1000011.0,'phase.entered','github:octo/hello#41',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(258,1000011.0,'gate.opened','github:octo/hello#41',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#42":"0000000000000000000000000000000000000041"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(259,1000011.0,'comment.posted','github:octo/hello#41',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#42 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(260,1000012.0,'command.received','github:octo/hello#41',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(261,1000012.0,'gate.approved','github:octo/hello#41',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#42":"0000000000000000000000000000000000000041"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(262,1000014.0,'message.queued','github:octo/hello#41',CAST('{"message":2,"by":"octocat","channel":"github","url":"#c9"}' AS BLOB));
INSERT INTO "log" VALUES(263,1000001.0,'command.received','github:octo/hello#43',CAST('{"command":"do","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(264,1000003.0,'item.started','github:octo/hello#43',CAST('{"loop":"pdlc-adhoc-loop","by":"octocat","title":"spoken to by another"}' AS BLOB));
INSERT INTO "log" VALUES(265,1000003.0,'phase.entered','github:octo/hello#43',CAST('{"node":"work","previous":"","how":"started","by":"octocat","note":""}' AS BLOB));
INSERT INTO "log" VALUES(266,1000005.0,'workspace.prepared','github:octo/hello#43',CAST('{"checkout":"/checkout","worker":""}' AS BLOB));
INSERT INTO "log" VALUES(267,1000007.0,'session.spawned','github:octo/hello#43',CAST('{"generation":1,"harness":"claude","resumed":false}' AS BLOB));
INSERT INTO "log" VALUES(268,1000008.0,'message.read','github:octo/hello#43',CAST('{"first":1,"through":1}' AS BLOB));
INSERT INTO "log" VALUES(269,1000009.0,'pr.linked','github:octo/hello#43',CAST('{"pull_request":"github:octo/hello#44","url":"","linked_by":"created"}' AS BLOB));
INSERT INTO "log" VALUES(270,1000011.0,'claim.passed','github:octo/hello#43',CAST('{"node":"work"}' AS BLOB));
INSERT INTO "log" VALUES(271,1000011.0,'phase.entered','github:octo/hello#43',CAST('{"node":"review","previous":"work","how":"passed","by":"","note":""}' AS BLOB));
INSERT INTO "log" VALUES(272,1000011.0,'gate.opened','github:octo/hello#43',CAST('{"node":"review","version":2,"commits":{"github:octo/hello#44":"0000000000000000000000000000000000000043"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(273,1000011.0,'comment.posted','github:octo/hello#43',CAST('{"by":"the-loop","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#44 at `0000000`"}' AS BLOB));
INSERT INTO "log" VALUES(274,1000012.0,'command.received','github:octo/hello#43',CAST('{"command":"approve","by":"octocat","channel":"github","url":""}' AS BLOB));
INSERT INTO "log" VALUES(275,1000012.0,'gate.approved','github:octo/hello#43',CAST('{"node":"review","by":"octocat","commits":{"github:octo/hello#44":"0000000000000000000000000000000000000043"},"documents":{}}' AS BLOB));
INSERT INTO "log" VALUES(276,1000014.0,'channel.dropped','github:octo/hello#43',CAST('{"reason":"not-authorised","channel":"github","url":"#c9","by":"mallory"}' AS BLOB));
CREATE TABLE messages (
    item TEXT NOT NULL COLLATE NOCASE,
    number INTEGER NOT NULL,
    at REAL NOT NULL,
    sender TEXT NOT NULL,
    url TEXT NOT NULL,
    text TEXT NOT NULL
);
INSERT INTO "messages" VALUES('github:octo/hello#1',1,1000003.0,'the-loop','','## issue-1: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-1 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#3',1,1000003.0,'the-loop','','## issue-3: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-3 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#5',1,1000003.0,'the-loop','','## issue-5: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-5 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#7',1,1000003.0,'the-loop','','## issue-7: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-7 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#9',1,1000003.0,'the-loop','','## issue-9: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-9 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#9',2,1000009.0,'octocat','','Go on.');
INSERT INTO "messages" VALUES('github:octo/hello#11',1,1000003.0,'the-loop','','## issue-11: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-11 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#13',1,1000003.0,'the-loop','','## issue-13: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-13 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#15',1,1000003.0,'the-loop','','## issue-15: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-15 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#17',1,1000003.0,'the-loop','','## issue-17: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-17 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#17',2,1000014.0,'the-loop','','## issue-17: complete

The work is merged. Run finish-tasks now, in this order, and change no files:

1. Post the completion summary with `the-loop comment`: what shipped, the evidence that it works, and any gap that was accepted, in a few lines for someone who did not follow the work.
2. Claim it: `the-loop graph complete issue-17 --node complete`
3. If the ticket is still open, close it: `the-loop ticket close`

Every pull request must be merged or closed before the claim. A ticket that a merge''s `Closes #N` has already closed is expected: the daemon waits 300 seconds (`finishGraceSeconds`) for exactly the summary and the claim.');
INSERT INTO "messages" VALUES('github:octo/hello#19',1,1000003.0,'the-loop','','## issue-19: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-19 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#21',1,1000003.0,'the-loop','','## issue-21: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-21 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#23',1,1000003.0,'the-loop','','## issue-23: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-23 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#25',1,1000003.0,'the-loop','','## issue-25: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-25 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#27',1,1000003.0,'the-loop','','## issue-27: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-27 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#29',1,1000003.0,'the-loop','','## issue-29: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-29 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#31',1,1000003.0,'the-loop','','## issue-31: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-31 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#33',1,1000003.0,'the-loop','','## issue-33: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-33 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#35',1,1000003.0,'the-loop','','## issue-35: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-35 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#37',1,1000003.0,'the-loop','','## issue-37: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-37 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#39',1,1000003.0,'the-loop','','## issue-39: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-39 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#41',1,1000003.0,'the-loop','','## issue-41: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-41 --node work --summary "..."');
INSERT INTO "messages" VALUES('github:octo/hello#41',2,1000014.0,'octocat','#c9','Bob has yet to see this.');
INSERT INTO "messages" VALUES('github:octo/hello#43',1,1000003.0,'the-loop','','## issue-43: work (Do the work)

Step 1 of 2. Next: review, by a person.

Do what the ticket asks. Read the code around it first, and follow the repository''s own conventions.

Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.

It passes when:
- Every change is committed and on a pull request (`the-loop pr create --title T --body B` opens it; `the-loop pr push` adds commits). If nothing needs to change, as for a question, put the answer in the summary instead.

Then claim it, with a few sentences for the reviewer on what you did and how you checked it:

    the-loop graph complete issue-43 --node work --summary "..."');
CREATE TABLE node_times (node TEXT PRIMARY KEY, visits INTEGER NOT NULL, seconds REAL NOT NULL) WITHOUT ROWID;
INSERT INTO "node_times" VALUES('review',1,3.0);
INSERT INTO "node_times" VALUES('work',18,138.0);
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
INSERT INTO "notes" VALUES('every field','{"ref":"mark-1000","created":1001,"verb":"mark-1002","goal":"mark-1003","started_by":"mark-1004","starting":{"type":"Said","actor":{"surface":"slack","id":"mark-1005","bot":true},"origin":{"surface":"slack","place":"mark-1006","id":"mark-1007","kind":"review","thread":"mark-1008","url":"mark-1009"},"text":"mark-1010","written":{"at":1011,"order":1012},"addressed":true,"literal":true,"editor":{"surface":"slack","id":"mark-1013","bot":true},"edited_at":1014,"verdict":"dismissed","commit":"mark-1015","gate":1016,"inline":{"path":"mark-1017","line":1018,"hunk":"mark-1019"},"ticket":{"title":"mark-1020","body":"mark-1021","repo":{"name":"mark-1022","url":"mark-1023","base":"mark-1024","web":"mark-1025"},"url":"mark-1026","author":"mark-1027","pull":{"ref":"mark-1028","url":"mark-1029","branch":"mark-1030","head":"mark-1031","base":"mark-1032","title":"mark-1033","author":"mark-1034","draft":true,"fork":true,"failed":[{"name":"mark-1035","url":"mark-1036","log_tail":"mark-1037"}]},"test_command":"mark-1038"}},"before":{"ref":"mark-1039","created":1040,"verb":"mark-1041","goal":"mark-1042","started_by":"mark-1043","starting":{"type":"Said","actor":{"surface":"slack","id":"mark-1044","bot":true},"origin":{"surface":"slack","place":"mark-1045","id":"mark-1046","kind":"review","thread":"mark-1047","url":"mark-1048"},"text":"mark-1049","written":{"at":1050,"order":1051},"addressed":true,"literal":true,"editor":{"surface":"slack","id":"mark-1052","bot":true},"edited_at":1053,"verdict":"dismissed","commit":"mark-1054","gate":1055,"inline":{"path":"mark-1056","line":1057,"hunk":"mark-1058"},"ticket":{"title":"mark-1059","body":"mark-1060","repo":{"name":"mark-1061","url":"mark-1062","base":"mark-1063","web":"mark-1064"},"url":"mark-1065","author":"mark-1066","pull":{"ref":"mark-1067","url":"mark-1068","branch":"mark-1069","head":"mark-1070","base":"mark-1071","title":"mark-1072","author":"mark-1073","draft":true,"fork":true,"failed":[{"name":"mark-1074","url":"mark-1075","log_tail":"mark-1076"}]},"test_command":"mark-1077"}},"parent":"mark-1078","ticket":{"title":"mark-1079","body":"mark-1080","repo":{"name":"mark-1081","url":"mark-1082","base":"mark-1083","web":"mark-1084"},"url":"mark-1085","author":"mark-1086","pull":{"ref":"mark-1087","url":"mark-1088","branch":"mark-1089","head":"mark-1090","base":"mark-1091","title":"mark-1092","author":"mark-1093","draft":true,"fork":true,"failed":[{"name":"mark-1094","url":"mark-1095","log_tail":"mark-1096"}]},"test_command":"mark-1097"},"standing":{"waits_for":"place","reason":"mark-1098","next_command":"mark-1099","since":1100},"status_shown":"mark-1101","deadlines":{"mark-1102":1103},"counter":1104,"paused":"mark-1105","halt":{"version":1106,"text":"mark-1107"},"commands_run":["mark-1108"],"graph":"mark-1109","loop":"mark-1110","node":"mark-1111","node_since":1112,"selecting":{"version":1113,"options":{"harnesses":["mark-1114"],"models":["mark-1115"],"efforts":["mark-1116"],"repos":["mark-1117"],"pulls":true},"ticks":{"mark-1118":true},"execute":{"surface":"slack","place":"mark-1119","id":"mark-1120","kind":"review","thread":"mark-1121","url":"mark-1122"},"by":"mark-1123","clause":"mark-1124"},"selections":{"skipped":["mark-1125"],"optedIn":["mark-1126"],"surface":"mark-1127","harness":"mark-1128","model":"mark-1129","effort":"mark-1130","sessionPerPr":"mark-1131","repos":["mark-1132"]},"transitions":[{"node":"mark-1133","at":"mark-1134","how":"voided","by":"mark-1135","note":"mark-1136"}],"approvals":[{"node":"mark-1137","by":"mark-1138","at":"mark-1139","documents":{"mark-1140":"mark-1141"},"commits":{"mark-1142":"mark-1143"},"url":"mark-1144"}],"approval_notes":["mark-1145"],"test_runs":[{"command":{"repo":"mark-1146","line":"mark-1147","branch":"mark-1148","setup":"mark-1149"},"commit":"mark-1150","exit_code":1151,"tail":"mark-1152"}],"summary":"mark-1153","return_to":{"mark-1154":"mark-1155"},"blocks":1156,"judging":{"round":1157,"began":1158,"claims":[{"type":"Claim","request":"mark-1159","node":"mark-1160","summary":"mark-1161"}],"summary":"mark-1162","destination":"mark-1163","documents":{"mark-1164":"mark-1165"},"digests":{"mark-1166":"mark-1167"},"branches":[{"repo":"mark-1168","local":"mark-1169","remote":"mark-1170","head":"mark-1171"}],"stat":"mark-1172"},"gates_opened":1173,"shown":{"mark-1174":"mark-1175"},"gate":{"node":"mark-1176","version":1177,"opened":1178,"branches":[{"repo":"mark-1179","local":"mark-1180","remote":"mark-1181","head":"mark-1182"}],"commits":{"mark-1183":"mark-1184"},"documents":{"mark-1185":"mark-1186"},"text":"mark-1187","first":true,"shown":{"mark-1188":{"at":1189,"order":1190}},"ahead":{"mark-1191":1192},"early":[{"type":"Said","actor":{"surface":"slack","id":"mark-1193","bot":true},"origin":{"surface":"slack","place":"mark-1194","id":"mark-1195","kind":"review","thread":"mark-1196","url":"mark-1197"},"text":"mark-1198","written":{"at":1199,"order":1200},"addressed":true,"literal":true,"editor":{"surface":"slack","id":"mark-1201","bot":true},"edited_at":1202,"verdict":"dismissed","commit":"mark-1203","gate":1204,"inline":{"path":"mark-1205","line":1206,"hunk":"mark-1207"},"ticket":{"title":"mark-1208","body":"mark-1209","repo":{"name":"mark-1210","url":"mark-1211","base":"mark-1212","web":"mark-1213"},"url":"mark-1214","author":"mark-1215","pull":{"ref":"mark-1216","url":"mark-1217","branch":"mark-1218","head":"mark-1219","base":"mark-1220","title":"mark-1221","author":"mark-1222","draft":true,"fork":true,"failed":[{"name":"mark-1223","url":"mark-1224","log_tail":"mark-1225"}]},"test_command":"mark-1226"}}],"votes":[{"node":"mark-1227","by":"mark-1228","at":"mark-1229","documents":{"mark-1230":"mark-1231"},"commits":{"mark-1232":"mark-1233"},"url":"mark-1234"}],"ballots":{"mark-1235":{"type":"Said","actor":{"surface":"slack","id":"mark-1236","bot":true},"origin":{"surface":"slack","place":"mark-1237","id":"mark-1238","kind":"review","thread":"mark-1239","url":"mark-1240"},"text":"mark-1241","written":{"at":1242,"order":1243},"addressed":true,"literal":true,"editor":{"surface":"slack","id":"mark-1244","bot":true},"edited_at":1245,"verdict":"dismissed","commit":"mark-1246","gate":1247,"inline":{"path":"mark-1248","line":1249,"hunk":"mark-1250"},"ticket":{"title":"mark-1251","body":"mark-1252","repo":{"name":"mark-1253","url":"mark-1254","base":"mark-1255","web":"mark-1256"},"url":"mark-1257","author":"mark-1258","pull":{"ref":"mark-1259","url":"mark-1260","branch":"mark-1261","head":"mark-1262","base":"mark-1263","title":"mark-1264","author":"mark-1265","draft":true,"fork":true,"failed":[{"name":"mark-1266","url":"mark-1267","log_tail":"mark-1268"}]},"test_command":"mark-1269"}}},"hinted":true},"gate_closed_at":1270,"dismissed":["mark-1271"],"landing":{"approver":"mark-1272","step":"waking","refused_in":"mark-1273","detail":"mark-1274"},"critique":{"node":"mark-1275","rounds":1276,"findings":[{"blocking":true,"title":"mark-1277","detail":"mark-1278","where":"mark-1279"}]},"critic_reports":{"mark-1280":"mark-1281"},"escalation":{"node":"mark-1282","cause":"mark-1283","over_findings":true},"question":"mark-1284","prompts":{"1285":{"request":"mark-1286","tool":"mark-1287","detail":"mark-1288","asked":1289,"shown":{"mark-1290":1291}}},"granted":[{"request":"mark-1292","tool":"mark-1293","detail":"mark-1294","asked":1295,"shown":{"mark-1296":1297}}],"summarised":true,"completed_at":1298,"checkouts":[{"repo":{"name":"mark-1299","url":"mark-1300","base":"mark-1301","web":"mark-1302"},"branch":"mark-1303","source":"mark-1304","untrusted":true}],"workspace":"ready","starts_afresh":true,"paths":["mark-1305"],"worker":"mark-1306","stay":{"unreachable":true,"finished":1307,"covered":1308,"checkpointed_at":1309,"last":"mark-1310","awaited":true,"generation":1311,"fenced":{"mark-1312":["mark-1313"]},"late":{"mark-1314":[{"repo":"mark-1315","git_ref":"mark-1316","commit":"mark-1317","unpushed":true}]}},"epoch":1318,"session":{"state":"stopping","since":1319,"launch":{"harness":"mark-1320","generation":1321,"epoch":1322,"nonce":"mark-1323","model":"mark-1324","effort":"mark-1325","conversation":"mark-1326"},"started":1327,"queued":1328,"sent":1329,"read":1330,"dropped":[[1331,1332]],"handing":true,"resends":1333,"held":"mark-1334","crashes":1335,"errors":1336,"reminders":1337,"stalls":1338,"trouble":"mark-1339","silent":true,"launched":true},"spending":{"agent":{"tokens":1340,"cached":1341,"cost_usd":1342},"by_node":{"mark-1343":{"tokens":1344,"cached":1345,"cost_usd":1346}},"forgiven":1347,"day_waived":1348,"turns_alone":1349,"remarks":1350,"bot_turns":1351,"spoke":true},"pulls":[{"pull":{"ref":"mark-1352","url":"mark-1353","branch":"mark-1354","head":"mark-1355","base":"mark-1356","title":"mark-1357","author":"mark-1358","draft":true,"fork":true,"failed":[{"name":"mark-1359","url":"mark-1360","log_tail":"mark-1361"}]},"linked_by":"self","local_branch":"mark-1362","pushed":"mark-1363","former_heads":["mark-1364"],"head_since":1365,"doubted":true,"closed_at":1366,"reopened_at":1367,"briefed":true,"reported":"mark-1368","closing_commit":"mark-1369","had_checks":true,"failed_commits":1370,"delegated":"working"}],"pushes":["mark-1371"],"awaits_delegates":true,"threads":{"mark-1372":"mark-1373"},"room":{"channel":"mark-1374"},"in_chat":true,"roster":["mark-1375"],"closing":{"event":{"type":"Closed","ref":"mark-1376","kind":"pr","at":1377,"source":"webhook","actor":"mark-1378","merged":true,"head":"mark-1379","state_reason":"mark-1380","confirmed":true},"since":1381,"asking":["mark-1382"],"held":true},"is_closed":true,"closed_at":1383,"reopened_at":1384,"ended":{"state":"merged","kind":"mark-1385","reason":"mark-1386","source":"mark-1387","actor":"mark-1388","at":"mark-1389","outcome":"unknown","terminal":{"workItem":"mark-1390","loop":"mark-1391","node":"mark-1392","phase":"mark-1393","completed":true,"completedAt":"mark-1394","selections":{"skipped":["mark-1395"],"optedIn":["mark-1396"],"surface":"mark-1397","harness":"mark-1398","model":"mark-1399","effort":"mark-1400","sessionPerPr":"mark-1401","repos":["mark-1402"]},"pullRequests":[{"ref":"mark-1403","url":"mark-1404","state":"mark-1405"}],"specDir":"mark-1406","evidence":["mark-1407"],"recordedAt":"mark-1408"}},"ended_at":1409,"teardown":["sweep"],"tearing":true,"saved":[{"repo":"mark-1410","git_ref":"mark-1411","commit":"mark-1412","unpushed":true}],"unsaved":"mark-1413"},"parent":"mark-1414","ticket":{"title":"mark-1415","body":"mark-1416","repo":{"name":"mark-1417","url":"mark-1418","base":"mark-1419","web":"mark-1420"},"url":"mark-1421","author":"mark-1422","pull":{"ref":"mark-1423","url":"mark-1424","branch":"mark-1425","head":"mark-1426","base":"mark-1427","title":"mark-1428","author":"mark-1429","draft":true,"fork":true,"failed":[{"name":"mark-1430","url":"mark-1431","log_tail":"mark-1432"}]},"test_command":"mark-1433"},"standing":{"waits_for":"place","reason":"mark-1434","next_command":"mark-1435","since":1436},"status_shown":"mark-1437","deadlines":{"mark-1438":1439},"counter":1440,"paused":"mark-1441","halt":{"version":1442,"text":"mark-1443"},"commands_run":["mark-1444"],"graph":"mark-1445","loop":"mark-1446","node":"mark-1447","node_since":1448,"selecting":{"version":1449,"options":{"harnesses":["mark-1450"],"models":["mark-1451"],"efforts":["mark-1452"],"repos":["mark-1453"],"pulls":true},"ticks":{"mark-1454":true},"execute":{"surface":"slack","place":"mark-1455","id":"mark-1456","kind":"review","thread":"mark-1457","url":"mark-1458"},"by":"mark-1459","clause":"mark-1460"},"selections":{"skipped":["mark-1461"],"optedIn":["mark-1462"],"surface":"mark-1463","harness":"mark-1464","model":"mark-1465","effort":"mark-1466","sessionPerPr":"mark-1467","repos":["mark-1468"]},"transitions":[{"node":"mark-1469","at":"mark-1470","how":"voided","by":"mark-1471","note":"mark-1472"}],"approvals":[{"node":"mark-1473","by":"mark-1474","at":"mark-1475","documents":{"mark-1476":"mark-1477"},"commits":{"mark-1478":"mark-1479"},"url":"mark-1480"}],"approval_notes":["mark-1481"],"test_runs":[{"command":{"repo":"mark-1482","line":"mark-1483","branch":"mark-1484","setup":"mark-1485"},"commit":"mark-1486","exit_code":1487,"tail":"mark-1488"}],"summary":"mark-1489","return_to":{"mark-1490":"mark-1491"},"blocks":1492,"judging":{"round":1493,"began":1494,"claims":[{"type":"Claim","request":"mark-1495","node":"mark-1496","summary":"mark-1497"}],"summary":"mark-1498","destination":"mark-1499","documents":{"mark-1500":"mark-1501"},"digests":{"mark-1502":"mark-1503"},"branches":[{"repo":"mark-1504","local":"mark-1505","remote":"mark-1506","head":"mark-1507"}],"stat":"mark-1508"},"gates_opened":1509,"shown":{"mark-1510":"mark-1511"},"gate":{"node":"mark-1512","version":1513,"opened":1514,"branches":[{"repo":"mark-1515","local":"mark-1516","remote":"mark-1517","head":"mark-1518"}],"commits":{"mark-1519":"mark-1520"},"documents":{"mark-1521":"mark-1522"},"text":"mark-1523","first":true,"shown":{"mark-1524":{"at":1525,"order":1526}},"ahead":{"mark-1527":1528},"early":[{"type":"Said","actor":{"surface":"slack","id":"mark-1529","bot":true},"origin":{"surface":"slack","place":"mark-1530","id":"mark-1531","kind":"review","thread":"mark-1532","url":"mark-1533"},"text":"mark-1534","written":{"at":1535,"order":1536},"addressed":true,"literal":true,"editor":{"surface":"slack","id":"mark-1537","bot":true},"edited_at":1538,"verdict":"dismissed","commit":"mark-1539","gate":1540,"inline":{"path":"mark-1541","line":1542,"hunk":"mark-1543"},"ticket":{"title":"mark-1544","body":"mark-1545","repo":{"name":"mark-1546","url":"mark-1547","base":"mark-1548","web":"mark-1549"},"url":"mark-1550","author":"mark-1551","pull":{"ref":"mark-1552","url":"mark-1553","branch":"mark-1554","head":"mark-1555","base":"mark-1556","title":"mark-1557","author":"mark-1558","draft":true,"fork":true,"failed":[{"name":"mark-1559","url":"mark-1560","log_tail":"mark-1561"}]},"test_command":"mark-1562"}}],"votes":[{"node":"mark-1563","by":"mark-1564","at":"mark-1565","documents":{"mark-1566":"mark-1567"},"commits":{"mark-1568":"mark-1569"},"url":"mark-1570"}],"ballots":{"mark-1571":{"type":"Said","actor":{"surface":"slack","id":"mark-1572","bot":true},"origin":{"surface":"slack","place":"mark-1573","id":"mark-1574","kind":"review","thread":"mark-1575","url":"mark-1576"},"text":"mark-1577","written":{"at":1578,"order":1579},"addressed":true,"literal":true,"editor":{"surface":"slack","id":"mark-1580","bot":true},"edited_at":1581,"verdict":"dismissed","commit":"mark-1582","gate":1583,"inline":{"path":"mark-1584","line":1585,"hunk":"mark-1586"},"ticket":{"title":"mark-1587","body":"mark-1588","repo":{"name":"mark-1589","url":"mark-1590","base":"mark-1591","web":"mark-1592"},"url":"mark-1593","author":"mark-1594","pull":{"ref":"mark-1595","url":"mark-1596","branch":"mark-1597","head":"mark-1598","base":"mark-1599","title":"mark-1600","author":"mark-1601","draft":true,"fork":true,"failed":[{"name":"mark-1602","url":"mark-1603","log_tail":"mark-1604"}]},"test_command":"mark-1605"}}},"hinted":true},"gate_closed_at":1606,"dismissed":["mark-1607"],"landing":{"approver":"mark-1608","step":"waking","refused_in":"mark-1609","detail":"mark-1610"},"critique":{"node":"mark-1611","rounds":1612,"findings":[{"blocking":true,"title":"mark-1613","detail":"mark-1614","where":"mark-1615"}]},"critic_reports":{"mark-1616":"mark-1617"},"escalation":{"node":"mark-1618","cause":"mark-1619","over_findings":true},"question":"mark-1620","prompts":{"1621":{"request":"mark-1622","tool":"mark-1623","detail":"mark-1624","asked":1625,"shown":{"mark-1626":1627}}},"granted":[{"request":"mark-1628","tool":"mark-1629","detail":"mark-1630","asked":1631,"shown":{"mark-1632":1633}}],"summarised":true,"completed_at":1634,"checkouts":[{"repo":{"name":"mark-1635","url":"mark-1636","base":"mark-1637","web":"mark-1638"},"branch":"mark-1639","source":"mark-1640","untrusted":true}],"workspace":"ready","starts_afresh":true,"paths":["mark-1641"],"worker":"mark-1642","stay":{"unreachable":true,"finished":1643,"covered":1644,"checkpointed_at":1645,"last":"mark-1646","awaited":true,"generation":1647,"fenced":{"mark-1648":["mark-1649"]},"late":{"mark-1650":[{"repo":"mark-1651","git_ref":"mark-1652","commit":"mark-1653","unpushed":true}]}},"epoch":1654,"session":{"state":"stopping","since":1655,"launch":{"harness":"mark-1656","generation":1657,"epoch":1658,"nonce":"mark-1659","model":"mark-1660","effort":"mark-1661","conversation":"mark-1662"},"started":1663,"queued":1664,"sent":1665,"read":1666,"dropped":[[1667,1668]],"handing":true,"resends":1669,"held":"mark-1670","crashes":1671,"errors":1672,"reminders":1673,"stalls":1674,"trouble":"mark-1675","silent":true,"launched":true},"spending":{"agent":{"tokens":1676,"cached":1677,"cost_usd":1678},"by_node":{"mark-1679":{"tokens":1680,"cached":1681,"cost_usd":1682}},"forgiven":1683,"day_waived":1684,"turns_alone":1685,"remarks":1686,"bot_turns":1687,"spoke":true},"pulls":[{"pull":{"ref":"mark-1688","url":"mark-1689","branch":"mark-1690","head":"mark-1691","base":"mark-1692","title":"mark-1693","author":"mark-1694","draft":true,"fork":true,"failed":[{"name":"mark-1695","url":"mark-1696","log_tail":"mark-1697"}]},"linked_by":"self","local_branch":"mark-1698","pushed":"mark-1699","former_heads":["mark-1700"],"head_since":1701,"doubted":true,"closed_at":1702,"reopened_at":1703,"briefed":true,"reported":"mark-1704","closing_commit":"mark-1705","had_checks":true,"failed_commits":1706,"delegated":"working"}],"pushes":["mark-1707"],"awaits_delegates":true,"threads":{"mark-1708":"mark-1709"},"room":{"channel":"mark-1710"},"in_chat":true,"roster":["mark-1711"],"closing":{"event":{"type":"Closed","ref":"mark-1712","kind":"pr","at":1713,"source":"webhook","actor":"mark-1714","merged":true,"head":"mark-1715","state_reason":"mark-1716","confirmed":true},"since":1717,"asking":["mark-1718"],"held":true},"is_closed":true,"closed_at":1719,"reopened_at":1720,"ended":{"state":"merged","kind":"mark-1721","reason":"mark-1722","source":"mark-1723","actor":"mark-1724","at":"mark-1725","outcome":"unknown","terminal":{"workItem":"mark-1726","loop":"mark-1727","node":"mark-1728","phase":"mark-1729","completed":true,"completedAt":"mark-1730","selections":{"skipped":["mark-1731"],"optedIn":["mark-1732"],"surface":"mark-1733","harness":"mark-1734","model":"mark-1735","effort":"mark-1736","sessionPerPr":"mark-1737","repos":["mark-1738"]},"pullRequests":[{"ref":"mark-1739","url":"mark-1740","state":"mark-1741"}],"specDir":"mark-1742","evidence":["mark-1743"],"recordedAt":"mark-1744"}},"ended_at":1745,"teardown":["sweep"],"tearing":true,"saved":[{"repo":"mark-1746","git_ref":"mark-1747","commit":"mark-1748","unpushed":true}],"unsaved":"mark-1749"}');
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL,
    item TEXT NOT NULL,
    lane TEXT NOT NULL,
    slot TEXT,
    effect BLOB NOT NULL,
    error TEXT
);
INSERT INTO "outbox" VALUES(6,'28ba6b6baf8ffd6bf45c151a','github:octo/hello#1','tracker',NULL,CAST('{"type":"PostComment","ref":"github:octo/hello#1","text":"Still to be posted."}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(15,'e9d33547fb12e508775475b8','github:octo/hello#3','tracker',NULL,CAST('{"type":"PostComment","ref":"github:octo/hello#3","text":"### Review\n\nThis is ready for your review.\n\n- octo/hello#4 at `0000000`\n\nReply `approve`, or `the-loop changes <what>`. Anything else goes to the agent.","tag":"gate-2"}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(21,'0781b2025c49b9ff38e73088','github:octo/hello#5','reactions',NULL,CAST('{"type":"React","ref":"github:octo/hello#5","origin":{"surface":"github","place":"github:octo/hello#5","id":"5"},"mark":"done"}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(27,'bcd8f7f571d0485a1d087b8a','github:octo/hello#7','tracker',NULL,CAST('{"type":"PostComment","ref":"github:octo/hello#7","text":"⏸️ Paused, because the-loop met a fault of its own (KeyError; see `the-loop daemon logs`), and has kept the event. Say `the-loop resume` to go on."}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(33,'f3e93a3cbe8a00bd9cfcd971','github:octo/hello#9','tracker',NULL,CAST('{"type":"PostComment","ref":"github:octo/hello#9","text":"⏸️ Paused, because all items have used 1,000,000,000,000 tokens today (budgets.tokensPerDay). Say `the-loop resume` to go on.","tag":"halt-1"}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(34,'f68db93d07cbb2885c695b6c','github:octo/hello#9','agent',NULL,CAST('{"type":"StopAgent","site":{"item":"github:octo/hello#9","checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-9"}]},"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"62de6e46fa","conversation":"talk"}}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(35,'6291a2d52909293584e83237','github:octo/hello#9','agent','probe',CAST('{"type":"Probe","site":{"item":"github:octo/hello#9","checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-9"}]},"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"62de6e46fa","conversation":"talk"}}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(44,'13292ca549017b4cbf6fa225','github:octo/hello#11','tracker',NULL,CAST('{"type":"PostComment","ref":"github:octo/hello#11","text":"Reopened. `the-loop resume` goes on from the saved work, and `the-loop stop` leaves it."}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(50,'9fa8e351c639295b01ac6e5f','github:octo/hello#13','status','status',CAST('{"type":"ShowStatus","ref":"github:octo/hello#13","text":"**the-loop** · `work` · ended: closed-externally","label":"loop:ended"}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(51,'05ddc76cbddc75b4de25a6ba','github:octo/hello#13','agent',NULL,CAST('{"type":"StopAgent","site":{"item":"github:octo/hello#13","checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-13"}]},"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"c94d7dc254","conversation":"talk"}}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(52,'f070c06f7013b2d954829d7b','github:octo/hello#13','agent','probe',CAST('{"type":"Probe","site":{"item":"github:octo/hello#13","checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-13"}]},"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"c94d7dc254","conversation":"talk"}}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(62,'b24bba336cfa36a426dfc891','github:octo/hello#15','tracker',NULL,CAST('{"type":"ReadTicket","ref":"github:octo/hello#15","as_of":1000009.0}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(101,'d0a86317aeafdf5f70cd221f','github:octo/hello#21','workspace',NULL,CAST('{"type":"UpdateBranch","site":{"item":"github:octo/hello#21","checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-21"}]},"ref":"github:octo/hello#22","branch":{"repo":"octo/hello","local":"work","remote":"loop/issue-21","head":"0000000000000000000000000000000000000021"}}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(114,'d099d90809b90e19aa57d098','github:octo/hello#23','tracker','merge',CAST('{"type":"Merge","ref":"github:octo/hello#24","repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":{"repo":"octo/hello","local":"work","remote":"loop/issue-23","head":"0000000000000000000000000000000000000023"},"title":"","ticket":"github:octo/hello#23","closes":true}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(153,'35e9917e0d835fc2f4164e5f','github:octo/hello#29','tracker',NULL,CAST('{"type":"PostComment","ref":"github:octo/hello#29","text":"octo/hello#30 is approved but not merged: The forge''s words.\n\nIt is tried again until that is settled."}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(167,'1c25b412808a0df6ab86f42f','github:octo/hello#31','tracker',NULL,CAST('{"type":"PostComment","ref":"github:octo/hello#31","text":"octo/hello#32 is approved but not merged: The forge''s words.\n\nSettle that, then say `the-loop resume`."}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(181,'4663ae184cd52bfa15f28ec8','github:octo/hello#33','tracker',NULL,CAST('{"type":"PostComment","ref":"github:octo/hello#33","text":"octo/hello#34 is approved but not merged: \n\nSettle that, then say `the-loop resume`."}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(208,'ee75869ba17440c537f1bf41','github:octo/hello#37','tracker','merge',CAST('{"type":"Merge","ref":"github:octo/hello#38","repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":{"repo":"octo/hello","local":"work","remote":"loop/issue-37","head":"0000000000000000000000000000000000000037"},"title":"","ticket":"github:octo/hello#37","closes":true}' AS BLOB),NULL);
INSERT INTO "outbox" VALUES(233,'c0d53cc0874670008754ab6f','github:octo/hello#41','agent',NULL,CAST('{"type":"Deliver","site":{"item":"github:octo/hello#41","checkouts":[{"repo":{"name":"octo/hello","url":"/remote","base":"main"},"branch":"loop/issue-41"}]},"launch":{"harness":"claude","generation":1,"epoch":1,"nonce":"db6bd59d9b","conversation":"talk"},"first":2,"through":2}' AS BLOB),NULL);
CREATE TABLE usage (day INTEGER PRIMARY KEY, tokens INTEGER NOT NULL, cached INTEGER NOT NULL, cost_usd REAL NOT NULL);
CREATE INDEX board_by_urgency ON board (urgency, since);
CREATE INDEX board_by_node ON board (node, since, urgency) WHERE urgency < 2;
CREATE INDEX board_by_number ON board (number);
CREATE INDEX board_by_end ON board (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX board_by_place ON board (place, place_rank) WHERE place IS NOT NULL;
CREATE INDEX board_by_deadline ON board (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX links_by_item ON links (item);
CREATE INDEX links_watched ON links (subject) WHERE watched;
CREATE UNIQUE INDEX links_one_item_a_room ON links (subject) WHERE subject LIKE 'slack:%';
CREATE UNIQUE INDEX inbox_by_key ON inbox (key) WHERE key IS NOT NULL;
CREATE INDEX inbox_waiting ON inbox (id) WHERE fate IS NULL;
CREATE INDEX inbox_failed ON inbox (item) WHERE fate = 'failed';
CREATE INDEX inbox_by_source ON inbox (source) WHERE source IS NOT NULL;
CREATE INDEX outbox_by_lane ON outbox (item, lane);
CREATE UNIQUE INDEX messages_in_order ON messages (item, number);
CREATE INDEX log_by_item ON log (item);
CREATE INDEX log_by_event ON log (event);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('log',276);
INSERT INTO "sqlite_sequence" VALUES('outbox',245);
COMMIT;
