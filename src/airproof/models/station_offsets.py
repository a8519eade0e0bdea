"""Each station's review offset: fitted on the reviews so far, or as the live run recorded it."""

from bisect import bisect_right
from collections import defaultdict
from operator import itemgetter

from sqlalchemy import Connection

from airproof.models.review_offsets import fit_review_offset
from airproof.schemas.airtime import AirTime
from airproof.schemas.verdicts import ReviewOffset
from airproof.store.calibration import find_reviewed_stations, read_offset_changes, read_reviewed_hits

_NO_OFFSET = ReviewOffset()


class FittedOffsets:
    """The offsets that `scan` and `monitor` use, fitted on all reviews so far."""

    def __init__(self) -> None:
        self._offsets: dict[str, dict[str, ReviewOffset]] = {}
        """By station, then by model."""
        self._last_review_id = 0

    def clear_offsets(self) -> None:
        self._offsets, self._last_review_id = {}, 0

    def refresh_offsets(self, connection: Connection) -> None:
        """Refit the stations that have new reviews."""
        if latest_ids := find_reviewed_stations(connection, self._last_review_id):
            hits_by_key = read_reviewed_hits(connection, list(latest_ids))
            self._offsets.update({station: {} for station in latest_ids})
            for (model, station), hits in hits_by_key.items():
                self._offsets[station][model] = fit_review_offset(hits)
            self._last_review_id = max(latest_ids.values())

    def get_offset(self, model: str, station: str, aired_at: AirTime) -> ReviewOffset:
        return self._offsets[station].get(model, _NO_OFFSET) if station in self._offsets else _NO_OFFSET


class RecordedOffsets:
    """The offsets that the live run used, so that later reviews do not change a replay."""

    def __init__(self, connection: Connection, model: str, since: AirTime | None, until: AirTime | None) -> None:
        self._changes: dict[tuple[str, str], list[tuple[AirTime, ReviewOffset]]] = defaultdict(list)
        for station, aired_at, offset in read_offset_changes(connection, model, since, until):
            self._changes[model, station].append((aired_at, offset))

    def get_offset(self, model: str, station: str, aired_at: AirTime) -> ReviewOffset:
        """Return the offset of the station's last live verdict at or before `aired_at`."""
        changes = self._changes.get((model, station), [])
        index = bisect_right(changes, aired_at, key=itemgetter(0))
        return changes[index - 1][1] if index else _NO_OFFSET
