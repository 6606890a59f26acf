TABLES = """
    CREATE TABLE sessions (
        hash TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        token_hash TEXT,
        expires_at REAL NOT NULL,
        port INTEGER
    );
    """
