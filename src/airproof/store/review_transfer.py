"""Keep reviews and label corrections with their mentions when a run changes the mentions' times.

Both are keyed by air time. When a run replaces a reviewed verdict, the rows move to the new time and keep their IDs.
When the reviewed verdict remains, as in another run or recording, the new mention gets a copy of them.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Table, exists, func, insert, select, union, update

from airproof.schemas.airtime import AirTime
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import Mention, Window
from airproof.store.changes import Change, record_change
from airproof.store.reviews import match_mention, select_latest
from airproof.store.tables import judgements, label_reviews, reviews, turns
from airproof.store.verdicts import VerdictFilter
from airproof.store.windows import read_windows
from airproof.text.mention_matching import MAX_SHIFT, EarlierMention, find_counterpart, is_other_utterance

_NEIGHBOUR_DISTANCE = 2 * MAX_SHIFT
_NOT_COPIED = ("id", "checked_model", "checked_genuine", "was_doubtful")
"""A review counts once in spot checks and calibration, for the verdict that the queue selected."""


class _Transfer(NamedTuple):
    source: Mention
    target: Mention
    table: Table
    row_ids: Sequence[int]
    is_move: bool
    may_merge: bool
    """The rows move even if the target has rows of its own; the latest row then stands."""


class ReviewTransfer:
    """Call `prepare_batch` before each batch of a run is written, `finish_batches` after the last batch, and
    `apply_transfers` after deletions.
    """

    def __init__(self, run: str, written: Container[Mention]) -> None:
        """`written` holds the mentions that the run has stored so far."""
        self._run, self._written = run, written
        self._ranges: dict[tuple[str, str], tuple[AirTime, AirTime]] = {}
        self._seen: set[Mention] = set()
        self._earlier: dict[Mention, tuple[EarlierMention, list[Window]]] = {}

    def prepare_batch(self, connection: Connection, windows: Sequence[Window]) -> None:
        """Read the reviewed live verdicts near `windows`, before those overwrite them."""
        times = defaultdict(list)
        for window in windows:
            times[window.station, window.keyword].append(window.aired_at)
        ranges = {key: (min(own_times), max(own_times)) for key, own_times in times.items()}
        self._read_earlier(connection, ranges, {window.mention: window for window in windows})
        for key, bounds in ranges.items():
            all_bounds = (*bounds, *self._ranges.get(key, ()))
            self._ranges[key] = min(all_bounds), max(all_bounds)

    def finish_batches(self, connection: Connection) -> None:
        """Read the verdicts that were reviewed while the run was being written."""
        self._read_earlier(connection, self._ranges, {})

    def apply_transfers(self, connection: Connection) -> int:
        """Move or copy the rows, and return the number of mentions that received some."""
        # Every row ID is read first, and merges come first, because one transfer's target can be another's source.
        planned = sorted(self._plan_transfers(connection), key=lambda transfer: not transfer.may_merge)
        applied = [transfer for transfer in planned if _apply_transfer(connection, transfer)]
        other_runs = _find_other_runs(connection) if applied else []
        for transfer in applied:
            is_in_other_run = exists().where(
                judgements.c.run.in_(other_runs), match_mention(judgements, transfer.source)
            )
            if transfer.is_move and connection.scalar(select(is_in_other_run)):
                _apply_transfer(connection, transfer._replace(target=transfer.source, is_move=False, may_merge=False))
        changed = sorted({mention for transfer in applied for mention in (transfer.source, transfer.target)})
        is_reviewed = select_latest(reviews, "genuine", judgements.c).is_not(None)
        for mention in changed:
            statement = update(judgements).where(judgements.c.run == LIVE, match_mention(judgements, mention))
            connection.execute(statement.values(reviewed=is_reviewed))
        pairs = tuple({(mention.station, mention.keyword) for mention in changed})
        record_change(connection, Change(judged=pairs, reviewed=pairs))
        return len({transfer.target for transfer in applied})

    def _read_earlier(
        self,
        connection: Connection,
        ranges: dict[tuple[str, str], tuple[AirTime, AirTime]],
        new_windows: dict[Mention, Window],
    ) -> None:
        for mention in _find_reviewed_mentions(connection, ranges):
            if mention in self._seen or self._is_overwritten(mention):
                continue
            self._seen.add(mention)
            nearby = _read_nearby_windows(connection, LIVE, mention, _NEIGHBOUR_DISTANCE)
            by_mention = {each.mention: each for each in nearby if not self._is_overwritten(each.mention)}
            window, new = by_mention.pop(mention, None), new_windows.get(mention)
            if not (window and new and (window.words, window.starts) == (new.words, new.starts)):
                self._earlier[mention] = EarlierMention(mention.aired_at, window), list(by_mention.values())

    def _is_overwritten(self, mention: Mention) -> bool:
        return self._run == LIVE and mention in self._written

    def _plan_transfers(self, connection: Connection) -> Iterator[_Transfer]:
        for source, (earlier, neighbours) in self._earlier.items():
            nearby = _read_nearby_windows(connection, self._run, source, MAX_SHIFT)
            candidates = [each for each in nearby if each.mention in self._written]
            if counterpart := find_counterpart(earlier, neighbours, candidates):
                target = counterpart.mention
            elif self._run == LIVE and any(
                each.mention == source and is_other_utterance(earlier, each) for each in candidates
            ):
                # The hit is gone and another has its exact time. One millisecond earlier, the rows match no verdict.
                target = source._replace(aired_at=source.aired_at - 1)
            else:
                continue
            if target == source:
                continue
            is_move = self._run == LIVE and (source in self._written or all(each.mention != source for each in nearby))
            for table in (reviews, label_reviews):
                if row_ids := connection.scalars(select(table.c.id).where(match_mention(table, source))).all():
                    may_merge = is_move and earlier.window is not None
                    yield _Transfer(source, target, table, row_ids, is_move, may_merge)


def _find_reviewed_mentions(
    connection: Connection, ranges: dict[tuple[str, str], tuple[AirTime, AirTime]]
) -> Iterator[Mention]:
    """Yield each mention with a review or label correction near the time range of its station and keyword."""
    times: defaultdict[str, list[AirTime]] = defaultdict(list)
    for (station, _), bounds in ranges.items():
        times[station].extend(bounds)
    for station, own_times in times.items():
        since, until = min(own_times) - _NEIGHBOUR_DISTANCE, max(own_times) + _NEIGHBOUR_DISTANCE
        queries = (
            select(*table.c[Mention._fields]).where(table.c.station == station, table.c.aired_at.between(since, until))
            for table in (reviews, label_reviews)
        )
        for mention in map(Mention._make, connection.execute(union(*queries)).all()):
            if keyword_range := ranges.get((station, mention.keyword)):
                first, last = keyword_range
                if first - _NEIGHBOUR_DISTANCE <= mention.aired_at <= last + _NEIGHBOUR_DISTANCE:
                    yield mention


def _read_nearby_windows(connection: Connection, run: str, mention: Mention, distance: int) -> list[Window]:
    station, at, keyword = mention
    return read_windows(connection, VerdictFilter(run, station, keyword, at - distance, at + distance + 1))


def _find_other_runs(connection: Connection) -> list[str]:
    """Return the names of the runs other than `LIVE`, with one index lookup for each."""
    runs = [""]
    while run := connection.scalar(select(func.min(judgements.c.run)).where(judgements.c.run > runs[-1])):
        runs.append(run)
    return [run for run in runs[1:] if run != LIVE]


def _apply_transfer(connection: Connection, transfer: _Transfer) -> bool:
    """Return False, and change nothing, if the target has its own rows and `transfer.may_merge` is False."""
    table, aired_at = transfer.table, transfer.target.aired_at
    if not transfer.may_merge and connection.scalar(select(exists().where(match_mention(table, transfer.target)))):
        return False
    selected = table.c.id.in_(transfer.row_ids)
    if transfer.is_move:
        connection.execute(update(table).where(selected).values(aired_at=aired_at))
        if table is reviews:  # The desk's undo finds a review by its mention.
            connection.execute(update(turns).where(turns.c.review.in_(transfer.row_ids)).values(aired_at=aired_at))
    else:
        columns = [column for column in table.c if column.name not in _NOT_COPIED]
        rows = connection.execute(select(*columns).where(selected).order_by(table.c.id)).mappings().all()
        connection.execute(insert(table), [{**row, "aired_at": aired_at} for row in rows])
    return True
