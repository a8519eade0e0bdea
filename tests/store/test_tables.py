"""The migration makes what store/tables.py describes."""

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from airproof.store import tables
from airproof.store.database import VERSION_TABLE, connect_database


def test_the_migration_makes_the_tables_keys_and_views_that_the_code_describes(db_url):
    with connect_database(db_url).connect() as connection:

        def applies_to_dialect(item, *_):
            return item.info.get("only") in (None, connection.dialect.name)

        options = {"version_table": VERSION_TABLE, "include_object": applies_to_dialect}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        differences = inspect(connection)
        for table in tables.metadata.sorted_tables:
            assert differences.get_pk_constraint(table.name)["constrained_columns"] == table.primary_key.columns.keys()
        for view in ("all_verdicts", "verdicts"):
            assert [column["name"] for column in differences.get_columns(view)] == tables.all_verdicts.c.keys()


def test_the_queues_condition_is_the_one_that_its_index_has(db_url):
    with connect_database(db_url).connect() as connection:
        explain = "EXPLAIN QUERY PLAN"
        if connection.dialect.name == "postgresql":
            connection.execute(text("SET enable_sort = off"))
            connection.execute(text("DROP INDEX judgements_by_time"))
            explain = "EXPLAIN"
        query = f"SELECT aired_at FROM judgements WHERE {tables.QUEUEABLE} ORDER BY aired_at, station, keyword"
        if connection.dialect.name == "sqlite":
            query = query.replace("judgements", "judgements INDEXED BY judgements_to_review")
        assert "judgements_to_review" in str(connection.execute(text(f"{explain} {query}")).all())
