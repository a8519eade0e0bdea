"""Groups and folds by air time, so that what aired at one time is never on both sides of a split.

Stations may carry the same audio, and a programme repeats its own names. A group is therefore an interval of air time
across all stations: the union of overlapping recordings. A group is split only if it is longer than
`MAX_GROUP_DURATION`, or if there are fewer than `MIN_GROUP_COUNT`.
"""

from collections.abc import Sequence

import numpy as np

from airproof.models.lookup import Array
from airproof.schemas.airtime import HOUR, SECOND
from airproof.schemas.windows import WINDOW_SPAN, Window

MAX_GROUP_DURATION = 3 * HOUR
MIN_GROUP_COUNT = 5


def compute_group_starts(windows: Sequence[Window]) -> Array:
    """Return the air time at which each group begins."""
    times = np.array([window.aired_at for window in windows], np.int64)
    recording_starts = times - np.array([max(window.audio_offset, 0) * SECOND for window in windows]).round().astype(
        np.int64
    )
    order = recording_starts.argsort()
    is_disjoint = recording_starts[order][1:] > np.maximum.accumulate(times[order])[:-1] + WINDOW_SPAN
    starts: Array = recording_starts[order][np.append(True, is_disjoint)]
    times = np.unique(times)
    while True:
        members = np.split(times, np.searchsorted(times, starts[1:]))
        divisible = [group_times for group_times in members if len(group_times) > 1]
        groups_to_split = [
            group_times for group_times in divisible if group_times[-1] - group_times[0] > MAX_GROUP_DURATION
        ]
        if not groups_to_split and divisible and len(starts) < MIN_GROUP_COUNT:
            groups_to_split = [max(divisible, key=len)]
        if not groups_to_split:
            return starts
        starts = np.sort([*starts, *map(_find_split_time, groups_to_split)])


def find_groups(starts: Array, times: Array) -> Array:
    return np.maximum(np.searchsorted(starts, times, side="right") - 1, 0)


def assign_folds(groups: Array, fold_count: int) -> Array:
    """Return each group's fold. Groups are assigned in descending size, each to the fold with the fewest hits."""
    sizes = np.bincount(groups)
    fold_sizes, fold_by_group = np.zeros(fold_count, np.intp), np.zeros(len(sizes), np.intp)
    for group in np.argsort(-sizes, kind="stable"):
        fold_by_group[group] = fold_sizes.argmin()
        fold_sizes[fold_by_group[group]] += sizes[group]
    return fold_by_group


def _find_split_time(times: Array) -> int:
    """Return the midpoint of the longest gap in the middle third of `times`, to minimise window overlap."""
    low = (len(times) - 1) // 3
    index = low + int(np.diff(times[low : len(times) - low]).argmax())
    return int(times[index] + times[index + 1] + 1) // 2
