"""Alembic's migration scripts, which `airproof.store.database.connect_database` runs."""

FORMAT = "3"
"""The revision of the last migration."""
