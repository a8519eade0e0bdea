"""A reader of the change log gets every change, or a change with `everything` set."""

from sqlalchemy import func, select

from airproof.store import changes, tables
from airproof.store.changes import Change, ChangeLogReader, record_change
from airproof.store.database import connect_database

EVERYTHING = [Change(everything=True)]


def build_change(keyword):
    return Change(judged=[("5FM", keyword)])


def read_changes(engine, reader):
    with engine.connect() as connection:
        return reader.read_changes(connection)


def test_each_change_is_read_once_and_the_log_is_pruned(db_url, monkeypatch):
    monkeypatch.setattr(changes, "RETAINED_CHANGE_COUNT", 20)
    engine, active_reader, idle_reader = connect_database(db_url), ChangeLogReader(), ChangeLogReader()
    assert read_changes(engine, active_reader) == read_changes(engine, idle_reader) == EVERYTHING
    for iteration in range(21):
        changes_made = [build_change(f"{iteration}-{index}") for index in range(5)]
        with engine.begin() as connection:
            for change in (*changes_made, Change()):
                record_change(connection, change)
        assert read_changes(engine, active_reader) == changes_made
    assert read_changes(engine, idle_reader) == EVERYTHING
    assert read_changes(engine, active_reader) == read_changes(engine, idle_reader) == []
    with engine.connect() as connection:
        assert connection.scalar(select(func.count()).select_from(tables.changes)) == 25


def test_a_change_that_commits_after_a_later_one_is_not_missed(postgres_url):
    engine, early, late = connect_database(postgres_url), ChangeLogReader(), ChangeLogReader()
    read_changes(engine, early)
    with engine.begin() as slow:
        record_change(slow, build_change("slow"))
        with engine.connect() as abandoned:
            record_change(abandoned, build_change("never"))
        with engine.begin() as fast:
            record_change(fast, build_change("quick"))
        assert read_changes(engine, early) == [build_change("quick")]
        assert read_changes(engine, late) == EVERYTHING
    assert read_changes(engine, early) == read_changes(engine, late) == [build_change("slow")]
    assert read_changes(engine, early) == []
