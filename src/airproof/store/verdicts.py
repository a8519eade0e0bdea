"""Read verdicts, either with reviews applied or as the model produced them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import ColumnElement, Engine, Row, Select, and_, exists, func, select

from airproof.errors import NotFoundError
from airproof.schemas.airtime import AirTime, format_iso
from airproof.schemas.bookings import ALIAS_REVIEWER_SUFFIX
from airproof.schemas.packing import unpack_struct
from airproof.schemas.verdicts import LIVE, Verdict
from airproof.schemas.windows import Window
from airproof.store.tables import IS_MODEL_VERDICT, all_verdicts, judgements, spans

COLUMNS = tuple(all_verdicts.c.keys())
_SAME_JUDGEMENT = and_(*(all_verdicts.c[key.name] == key for key in judgements.primary_key))

Query: TypeAlias = Select[*tuple[Any, ...]]
Rows: TypeAlias = Iterator[Row[*tuple[Any, ...]]]


class VerdictFilter(NamedTuple):
    run: str = LIVE
    station: str | None = None
    keyword: str | None = None
    since: AirTime | None = None
    until: AirTime | None = None
    """The exclusive upper bound of air time."""
    label: str | None = None

    def contains_time(self, at: AirTime) -> bool:
        return (self.since is None or self.since <= at) and (self.until is None or at < self.until)

    def build_conditions(self, columns: Any) -> list[ColumnElement[bool]]:
        """Return the filter's conditions on `columns`, which are those of `judgements` or `all_verdicts`."""
        conditions = [columns.run == self.run]
        if self.station is not None:
            conditions.append(columns.station == self.station)
        if self.keyword is not None:
            conditions.append(columns.keyword == self.keyword.casefold())
        if self.since is not None:
            conditions.append(columns.aired_at >= self.since)
        if self.until is not None:
            conditions.append(columns.aired_at < self.until)
        if self.label is not None:
            conditions.append(func.lower(columns.label) == func.lower(self.label))
        return conditions


def read_verdicts(engine: Engine, selection: VerdictFilter) -> Iterator[dict[str, Any]]:
    """Return export rows by station and air time. A review overrides `verdict` and `needs_review`."""
    # Rows are stored in time order, so a sequential scan and a sort are faster than an index scan.
    return map(to_export_row, stream_rows(engine, _filter_and_order(select(all_verdicts), selection), may_sort=True))


def read_excerpts(engine: Engine, selection: VerdictFilter) -> Iterator[dict[str, Any]]:
    """Yield the rows of `read_verdicts`, with `context` reduced to a few words and the hit in brackets."""
    query = select(all_verdicts, judgements.c.packed_window).join_from(all_verdicts, judgements, _SAME_JUDGEMENT)
    # With no `since`, the first rows should not wait for a sort of the whole table.
    for *row, packed in stream_rows(engine, _filter_and_order(query, selection), may_sort=selection.since is not None):
        yield {**to_export_row(row), "context": unpack_struct(packed, Window).format_excerpt()}


def to_export_row(row: Sequence[Any]) -> dict[str, Any]:
    """Convert a complete row of `all_verdicts` to a dictionary, with times in ISO 8601."""
    values = dict(zip(COLUMNS, row, strict=True))
    values["aired_at"] = format_iso(values["aired_at"])
    if values["reviewed_at"] is not None:
        values["reviewed_at"] = format_iso(values["reviewed_at"])
    return values


def read_model_verdicts(engine: Engine, selection: VerdictFilter) -> Iterator[Verdict]:
    """Yield the model's verdicts with their windows, by station and air time, ignoring reviews."""
    table = judgements.c
    fields = ("packed_window", "genuine", "probability", "needs_review", "scores", "model", "features", "label")
    query = select(*table[fields]).where(IS_MODEL_VERDICT)
    query = query.where(*selection.build_conditions(table)).order_by(table.station, table.aired_at, table.keyword)
    for packed, *values in stream_rows(engine, query):
        yield Verdict(unpack_struct(packed, Window), *values)


def read_reviewed_windows(engine: Engine, run: str = LIVE) -> Iterator[tuple[Window, bool]]:
    """Yield the window of each reviewed model verdict, with True if the reviewer found it genuine."""
    view, table = all_verdicts.c, judgements.c
    query = select(table.packed_window, view.review).join_from(all_verdicts, judgements, _SAME_JUDGEMENT)
    query = query.where(view.run == run, view.review.is_not(None)).order_by(view.station, view.aired_at, view.keyword)
    query = query.where(IS_MODEL_VERDICT, ~view.reviewer.endswith(ALIAS_REVIEWER_SUFFIX))
    for packed, review in stream_rows(engine, query):
        yield unpack_struct(packed, Window), review == "genuine"


def require_run(engine: Engine, run: str) -> None:
    """Raise `NotFoundError` if `run` does not exist, so that a mistyped name is not taken for an empty run."""
    run_exists = exists().where(judgements.c.run == run) | exists().where(spans.c.run == run)
    with engine.connect() as connection:
        if run != LIVE and not connection.scalar(select(run_exists)):
            raise NotFoundError(f"there is no run named {run!r}")


def stream_rows(engine: Engine, query: Query, batch_size: int = 2000, *, may_sort: bool = False) -> Rows:
    """Yield the rows of `query` in constant memory, fetching `batch_size` at a time.

    Postgres minimises the time to the first row, or with `may_sort`, the total time.
    """
    with engine.connect() as connection:
        if connection.dialect.name == "postgresql":
            # JIT compilation of the view takes seconds, and does not shorten the query.
            connection.exec_driver_sql("SET LOCAL jit = off" + "; SET LOCAL cursor_tuple_fraction = 1" * may_sort)
        yield from connection.execution_options(yield_per=batch_size).execute(query)


def _filter_and_order(query: Query, selection: VerdictFilter) -> Query:
    view = all_verdicts.c
    return query.where(*selection.build_conditions(view)).order_by(view.station, view.aired_at, view.keyword)
