"""The schema, as an ordered list of steps. A released step is never edited: add another."""

APPLICATION_ID = 0x47524E42  # "GRNB"

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE chats (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT NOT NULL UNIQUE,
            name TEXT UNIQUE,
            title TEXT NOT NULL,
            system TEXT,
            model TEXT,
            bot TEXT,
            head INTEGER,
            created_at TEXT NOT NULL,
            updated_at TEXT NOT NULL
        )""",
        "CREATE INDEX chats_by_time ON chats (updated_at)",
        # Turns form a tree. A `line` is a run of first children, named by its first turn, so a
        # branch is a few ranges of (line, number) however long it is.
        """CREATE TABLE turns (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            parent INTEGER,
            line INTEGER NOT NULL,
            number INTEGER NOT NULL,
            tokens INTEGER NOT NULL,
            tokens_so_far INTEGER NOT NULL,
            ending TEXT NOT NULL,
            reason TEXT NOT NULL,
            asked_at TEXT NOT NULL,
            replied_at TEXT NOT NULL,
            model TEXT NOT NULL,
            usage TEXT,
            attachments TEXT,
            question TEXT,
            reply TEXT,
            trace TEXT,
            messages TEXT
        )""",
        "CREATE INDEX turns_by_line ON turns (line, number, tokens_so_far)",
        "CREATE INDEX turns_by_chat ON turns (chat, parent)",
        "CREATE INDEX turns_by_time ON turns (chat, asked_at)",
        """CREATE TABLE marks (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            kind TEXT NOT NULL,
            turn INTEGER NOT NULL,
            text TEXT NOT NULL,
            PRIMARY KEY (chat, kind, turn)
        )""",
        """CREATE TABLE drafts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            asked_at TEXT NOT NULL,
            model TEXT NOT NULL,
            attachments TEXT,
            question TEXT,
            reply TEXT
        )""",
        # Attachments, by their digest, and tools' results, by their id.
        """CREATE TABLE blobs (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            id TEXT NOT NULL,
            content_type TEXT NOT NULL,
            data BLOB NOT NULL,
            PRIMARY KEY (chat, id)
        )""",
        """CREATE TABLE inputs (
            id INTEGER PRIMARY KEY,
            chat_key TEXT NOT NULL,
            text TEXT NOT NULL,
            typed INTEGER NOT NULL
        )""",
        # What each import held, and the turn that it ended on.
        """CREATE TABLE imports (
            fingerprint TEXT NOT NULL,
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            turn INTEGER,
            PRIMARY KEY (fingerprint, chat)
        )""",
        "CREATE INDEX imports_by_chat ON imports (chat)",
        "CREATE TABLE windows (model TEXT PRIMARY KEY, tokens INTEGER NOT NULL)",
        """CREATE VIRTUAL TABLE turn_index USING fts5 (
            chat, text, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
        )""",
    ),
    (
        # Release 0.1.0 could learn far too small a window from one request with attachments.
        "DELETE FROM windows",
        # The turn that made each result. A result with no row here belongs to every branch.
        """CREATE TABLE result_turns (
            chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
            result TEXT NOT NULL,
            turn INTEGER NOT NULL,
            PRIMARY KEY (chat, result)
        ) WITHOUT ROWID""",
        # For a result that is stored already, that is the first turn to mention it.
        """INSERT INTO result_turns
            SELECT blobs.chat, blobs.id, min(turns.id) FROM blobs JOIN turns USING (chat)
            WHERE blobs.id GLOB 'res_*' AND (instr(trace, blobs.id) OR instr(messages, blobs.id))
            GROUP BY blobs.chat, blobs.id""",
        # The spooled batches that have been applied, and the turn that each added. These outlive
        # their chats, so that a window which still holds a batch cannot bring a deleted turn back.
        "CREATE TABLE receipts (batch INTEGER PRIMARY KEY, turn INTEGER)",
    ),
    (
        # The memories that are sent with every chat. Users refer to one by its id.
        "CREATE TABLE memories (id INTEGER PRIMARY KEY, text TEXT NOT NULL UNIQUE)",
        "CREATE INDEX turns_by_day ON turns (asked_at)",
    ),
    # Where the chat began. It is unknown for an older or an imported chat.
    ("ALTER TABLE chats ADD COLUMN folder TEXT",),
    (
        "ALTER TABLE turns ADD COLUMN scope TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE drafts ADD COLUMN scope TEXT NOT NULL DEFAULT ''",
    ),
)
