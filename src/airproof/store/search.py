"""Read pages of verdicts, newest first, in a time that is independent of the table's size.

Indexes answer the conditions on station, keyword, time and "needs review". Verdict, label and similar conditions depend
on reviews, so they are evaluated for each row, and a rare combination could scan the whole table. A page therefore
scans backwards in slices of air time, each sized by an index-only query. If it reaches its limit of scanned rows before
it is full, it ends early, and its cursor marks where to continue.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Engine,
    Row,
    Select,
    func,
    literal,
    select,
    true,
    tuple_,
    union_all,
)

from airproof.schemas.airtime import AirTime
from airproof.schemas.packing import unpack_struct
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import Mention, Window
from airproof.store.reviews import match_mention, select_latest
from airproof.store.tables import QUEUEABLE, all_verdicts, judgements, label_reviews, reviews, stations
from airproof.store.verdicts import VerdictFilter

MAX_SCANNED_ROWS = 6000
"""The approximate limit of rows that one page scans for conditions with no index."""
MAX_SCATTERED_ROWS = 1500
"""The limit for one station or keyword, whose rows are each on a different disk page."""
_FIRST_SLICE_ROWS = 400
_MAX_INDEXED_KEYWORDS = 20
"""A search for more keywords than this uses the time index."""
_FIRST_EXPORT_ROWS, _EXPORT_BATCH_ROWS = 500, 2000

_COLUMNS = judgements.c
_ORDER = ("aired_at", "station", "keyword")


class VerdictSearch(NamedTuple):
    run: str = LIVE
    stations: Sequence[str] | None = None
    """The spellings of one station."""
    keywords: Sequence[str] | None = None
    since: AirTime | None = None
    until: AirTime | None = None
    advertiser: str | None = None
    verdict: Literal["genuine", "false"] | None = None
    review: Literal["needed", "done"] | None = None
    label: str | None = None


class VerdictRow(NamedTuple):
    row: Row[Any]
    """The columns of `all_verdicts`, then `lot` and `packed_window` if windows were requested."""

    @property
    def mention(self) -> Mention:
        return Mention(self.row.station, self.row.aired_at, self.row.keyword)

    @property
    def window(self) -> Window:
        return unpack_struct(self.row.packed_window, Window)


class VerdictPage(NamedTuple):
    rows: list[VerdictRow]
    after: Mention | None
    """The cursor of the next page, or None on the last page."""


def find_verdicts(connection: Connection, mentions: Sequence[Mention], run: str = LIVE) -> list[VerdictRow]:
    """Return the verdicts of `mentions` in the same order, omitting the mentions that have none."""
    keys = select(*_COLUMNS[Mention._fields]).where(
        _COLUMNS.run == run, tuple_(*_COLUMNS[Mention._fields]).in_(mentions)
    )
    verdicts = {each.mention: each for each in _fetch_verdicts(connection, keys, run)} if mentions else {}
    return [verdicts[mention] for mention in mentions if mention in verdicts]


def read_page(
    connection: Connection, search: VerdictSearch, after: Mention | None, limit: int, *, windows: bool = True
) -> VerdictPage:
    if search.keywords is not None and not search.keywords:
        return VerdictPage([], None)
    row_conditions = _build_row_conditions(search)
    verdicts: list[VerdictRow] = []
    slice_rows, scanned_rows = max(_FIRST_SLICE_ROWS, limit + 1), 0
    max_rows = MAX_SCATTERED_ROWS if search.stations or _uses_keyword_index(search) else MAX_SCANNED_ROWS
    while True:
        index_conditions = _build_index_conditions(search, after)
        slice_start = connection.scalar(_select_slice_start(search, index_conditions, slice_rows))
        keys = select(*_COLUMNS[Mention._fields]).where(*index_conditions, *row_conditions)
        if search.keywords is not None:
            keys = keys.where(_COLUMNS.keyword.in_(search.keywords))
        if slice_start is not None:
            keys = keys.where(_COLUMNS.aired_at >= slice_start)
        # OFFSET 0 hides the limit from the planner, which would otherwise prefer the time index.
        rows = (keys.offset(0) if _uses_keyword_index(search) else keys).subquery()
        keys = select(rows).order_by(*(rows.c[name].desc() for name in _ORDER)).limit(limit + 1 - len(verdicts))
        verdicts += _fetch_verdicts(connection, keys, search.run, windows)
        if len(verdicts) > limit:
            return VerdictPage(verdicts[:limit], verdicts[limit - 1].mention)
        if slice_start is None:
            return VerdictPage(verdicts, None)
        after, scanned_rows = Mention("", slice_start, ""), scanned_rows + slice_rows
        slice_rows *= 4
        if row_conditions or not _uses_keyword_index(search):
            if scanned_rows >= max_rows:
                return VerdictPage(verdicts, after)
            slice_rows = min(slice_rows, max_rows - scanned_rows)


def iterate_verdicts(engine: Engine, search: VerdictSearch) -> Iterator[VerdictRow]:
    """Yield every verdict that matches `search`. No connection is held between pages."""
    after, page_size = None, _FIRST_EXPORT_ROWS
    while True:
        with engine.connect() as connection:
            verdicts, after = read_page(connection, search, after, page_size, windows=False)
        yield from verdicts
        page_size = _EXPORT_BATCH_ROWS
        if after is None:
            return


def read_recent_labels(connection: Connection, row_count: int = 2000) -> list[str]:
    """Return the distinct passage labels of the latest `row_count` verdicts and corrections."""
    predicted = (
        select(_COLUMNS.label)
        .where(_COLUMNS.run == LIVE)
        .order_by(_COLUMNS.aired_at.desc())
        .limit(row_count)
        .subquery()
    )
    corrected = select(label_reviews.c.label).order_by(label_reviews.c.id.desc()).limit(row_count).subquery()
    return sorted(filter(None, connection.scalars(select(predicted).union(select(corrected)))))


def _build_index_conditions(search: VerdictSearch, after: Mention | None) -> list[Any]:
    conditions: list[Any] = VerdictFilter(search.run, since=search.since, until=search.until).build_conditions(_COLUMNS)
    if search.stations is not None:
        conditions.append(_COLUMNS.station.in_(search.stations))
    if _is_queued(search):
        conditions += [QUEUEABLE, _COLUMNS.needs_review]
    if after is not None:
        follows_cursor = (_COLUMNS.station < after.station) | (
            (_COLUMNS.station == after.station) & (_COLUMNS.keyword < after.keyword)
        )
        conditions += [_COLUMNS.aired_at <= after.aired_at, (_COLUMNS.aired_at < after.aired_at) | follows_cursor]
    return conditions


def _build_row_conditions(search: VerdictSearch) -> list[ColumnElement[bool]]:
    review, row_conditions = select_latest(reviews, "genuine", _COLUMNS), []
    if search.advertiser is not None:
        row_conditions.append(_COLUMNS.advertiser == search.advertiser)
    if search.verdict is not None:
        row_conditions.append(func.coalesce(review, _COLUMNS.genuine) == (search.verdict == "genuine"))
    if search.review is not None:
        row_conditions.append(
            _COLUMNS.needs_review & review.is_(None) if search.review == "needed" else review.is_not(None)
        )
    if search.label is not None:
        row_conditions.append(
            func.coalesce(select_latest(label_reviews, "label", _COLUMNS), _COLUMNS.label) == search.label
        )
    return row_conditions


def _is_queued(search: VerdictSearch) -> bool:
    return search.review == "needed" and search.run == LIVE


def _uses_keyword_index(search: VerdictSearch) -> bool:
    return bool(search.keywords) and len(search.keywords or ()) <= _MAX_INDEXED_KEYWORDS and not _is_queued(search)


def _select_slice_start(search: VerdictSearch, index_conditions: list[Any], slice_rows: int) -> Select[Any]:
    """Select the air time after which there are about `slice_rows` rows, or NULL if there are fewer."""
    nth_newest = select(_COLUMNS.aired_at).where(*index_conditions).order_by(_COLUMNS.aired_at.desc()).limit(1)
    if not search.keywords or not _uses_keyword_index(search):
        return nth_newest.offset(slice_rows)
    # The keyword index is in time order only within a station, so the rows are divided among the stations.
    keywords = union_all(*(select(literal(keyword).label("name")) for keyword in search.keywords)).subquery()
    range_count: Any = len(search.keywords)
    if search.stations is None:
        range_count *= select(func.count() + 1).select_from(stations.alias()).scalar_subquery()
    range_start = nth_newest.where(_COLUMNS.station == stations.c.station, _COLUMNS.keyword == keywords.c.name).offset(
        slice_rows // range_count + 1
    )
    return select(func.max(range_start.scalar_subquery())).select_from(stations.join(keywords, true()))


def _fetch_verdicts(connection: Connection, keys: Select[Any], run: str, windows: bool = True) -> list[VerdictRow]:
    selected, view = keys.subquery(), all_verdicts
    query = select(view).join_from(selected, view, match_mention(view, selected.c)).where(view.c.run == run)
    if windows:
        query = query.add_columns(_COLUMNS.lot, _COLUMNS.packed_window).join(
            judgements, match_mention(judgements, selected.c)
        )
        query = query.where(_COLUMNS.run == run)
    return list(
        map(VerdictRow, connection.execute(query.order_by(*(selected.c[name].desc() for name in _ORDER))).all())
    )
