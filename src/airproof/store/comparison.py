"""Pair the verdicts of two runs by mention, in constant memory."""

from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import Engine, func, select

from airproof.schemas.airtime import AirTime
from airproof.schemas.bookings import SOUND_ALIKE_MODEL
from airproof.schemas.packing import unpack_struct
from airproof.schemas.windows import GroundTruth, Mention, Window
from airproof.store.tables import IS_MODEL_VERDICT, all_verdicts, judgements, spans
from airproof.store.verdicts import VerdictFilter, stream_rows


class StoredVerdict(NamedTuple):
    """The model's verdict, ignoring reviews."""

    aired_at: AirTime
    keyword: str
    genuine: bool
    probability: float
    needs_review: bool
    packed_window: bytes
    model: str

    @property
    def window(self) -> Window:
        return unpack_struct(self.packed_window, Window)


class VerdictPair(NamedTuple):
    """A mention in each run. A side is None where that run had no hit."""

    mention: Mention
    first: StoredVerdict | None
    second: StoredVerdict | None


def find_shared_air_time(engine: Engine, selection: VerdictFilter, other_run: str) -> list[VerdictFilter]:
    """Return, for each station in both runs, `selection` narrowed to the period that both runs cover.

    Otherwise a replay of one hour would appear to have lost every hit outside that hour.
    """
    own_extents, other_extents = (
        _read_extents(engine, selection),
        _read_extents(engine, selection._replace(run=other_run)),
    )
    shared = []
    for station in sorted(own_extents.keys() & other_extents.keys()):
        starts, stops = zip(
            own_extents[station], other_extents[station], (selection.since, selection.until), strict=True
        )
        since, until = max(at for at in starts if at is not None), min(at for at in stops if at is not None)
        if since < until:
            shared.append(selection._replace(station=station, since=since, until=until))
    return shared


def pair_verdicts(engine: Engine, selection: VerdictFilter, other_run: str) -> Iterator[VerdictPair]:
    """Yield one station's mentions in either run, by air time and keyword."""
    assert selection.station is not None
    sides = (
        _read_side(engine, selection._replace(run=run), side) for side, run in enumerate((selection.run, other_run))
    )
    # Only time is merged on: the database may sort text differently from Python.
    for at, rows in groupby(merge(*sides, key=_get_aired_at), key=_get_aired_at):
        by_keyword_and_side = {(verdict.keyword, side): verdict for side, verdict in rows}
        for keyword in sorted({keyword for keyword, _ in by_keyword_and_side}):
            yield VerdictPair(
                Mention(selection.station, at, keyword),
                by_keyword_and_side.get((keyword, 0)),
                by_keyword_and_side.get((keyword, 1)),
            )


def count_verdicts(engine: Engine, selection: VerdictFilter) -> int:
    with engine.connect() as connection:
        return (
            connection.scalar(select(func.count()).where(IS_MODEL_VERDICT, *selection.build_conditions(judgements.c)))
            or 0
        )


def read_review_truths(engine: Engine, parts: Iterable[VerdictFilter]) -> GroundTruth:
    """Return the standing reviews of the mentions in `parts`, as ground truth."""
    view = all_verdicts.c
    query = select(view.station, view.aired_at, view.keyword, view.review).where(
        view.review.is_not(None), view.model != SOUND_ALIKE_MODEL
    )
    rows: Iterable[Any] = (
        row for part in parts for row in stream_rows(engine, query.where(*part.build_conditions(view)))
    )
    return {Mention(station, at, keyword): review == "genuine" for station, at, keyword, review in rows}


def select_truths_within(parts: Iterable[VerdictFilter], truths: GroundTruth) -> GroundTruth:
    """Return the `truths` whose mentions are within `parts`, the result of `find_shared_air_time`."""
    by_station = {part.station: part for part in parts}
    return {
        mention: genuine
        for mention, genuine in truths.items()
        if (part := by_station.get(mention.station))
        and mention.aired_at in range(part.since or 0, part.until or 0)
        and (part.keyword is None or part.keyword.casefold() == mention.keyword)
    }


def _read_side(engine: Engine, selection: VerdictFilter, side: int) -> Iterator[tuple[int, StoredVerdict]]:
    table = judgements.c
    query = (
        select(*table[StoredVerdict._fields])
        .where(IS_MODEL_VERDICT, *selection.build_conditions(table))
        .order_by(table.aired_at)
    )
    return ((side, StoredVerdict._make(row)) for row in stream_rows(engine, query))


def _get_aired_at(row: tuple[int, StoredVerdict]) -> AirTime:
    return row[1].aired_at


def _read_extents(engine: Engine, selection: VerdictFilter) -> dict[str, tuple[AirTime, AirTime]]:
    """Return each station's half-open range of air time in the run, from its spans and its hits."""
    extents: dict[str, tuple[AirTime, AirTime]] = {}
    with engine.connect() as connection:
        for table, start, end in ((spans.c, "started_at", "ended_at"), (judgements.c, "aired_at", "aired_at")):
            # A loose index scan over stations: GROUP BY would read all of a large run to compare one hour.
            conditions = VerdictFilter(selection.run, selection.station).build_conditions(table)
            earliest = (
                select(table.station, table[start]).where(*conditions).order_by(table.station, table[start]).limit(1)
            )
            row = connection.execute(earliest).first()
            while row:
                station, first = row
                last = connection.execute(
                    select(func.max(table[end])).where(*conditions, table.station == station)
                ).one()[0]
                since, until = extents.get(station, (first, last))
                extents[station] = min(since, first), max(until, last + 1)
                row = connection.execute(earliest.where(table.station > station)).first()
    return extents
