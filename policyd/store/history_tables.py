TABLES = """
    CREATE TABLE wakes (id INTEGER PRIMARY KEY, service TEXT NOT NULL, wake TEXT NOT NULL);
    CREATE INDEX wakes_by_service ON wakes (service, id);
    CREATE TABLE tracks (service TEXT PRIMARY KEY, open INTEGER NOT NULL, track TEXT NOT NULL);
"""
