"""Tables, migrations and queries: the same code for Postgres and SQLite."""
