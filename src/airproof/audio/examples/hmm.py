"""Viterbi decoding of left-to-right HMMs, from the squared distances of frames (rows) to states (columns).

A path stays in its state, advances one or skips one. It may omit states at either end of the word, at a cost.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from airproof.audio.examples.features import Frames

_OMITTED_STATE_COST = 2.0
_LOG_STEP = float(np.log(0.45))
"""The log probability of staying, and that of advancing one state."""
_SKIP_PENALTY = float(np.log(0.1 / 0.45))
_PADDING = 2
"""Unreachable columns before each HMM's states, so that no transition crosses from one HMM to the next."""


def compute_costs(distances: Sequence[Frames]) -> list[float]:
    """Return the cost per frame of the likeliest path through each HMM. All are decoded in one pass."""
    lattice = _compute_lattice(distances)
    starts = np.cumsum([0, *(_PADDING + each.shape[1] for each in distances[:-1])])
    likelihoods = np.maximum.reduceat(lattice[-1], starts) + (len(lattice) - 1) * _LOG_STEP
    return [-2 * likelihood / len(lattice) for likelihood in likelihoods.tolist()]


def align_frames(distances: Frames) -> NDArray[np.intp]:
    """Return each frame's state on the likeliest path."""
    lattice = _compute_lattice([distances])
    path = [int(lattice[-1].argmax())]
    for row in lattice[-2::-1].tolist():
        column = path[-1]
        predecessors = [row[column], row[column - 1], row[column - 2] + _SKIP_PENALTY]
        path.append(column - predecessors.index(max(predecessors)))
    return np.array(path[::-1], np.intp) - _PADDING


def _compute_lattice(distances: Sequence[Frames]) -> Frames:
    """Return the best log likelihood of each frame and state, without the `_LOG_STEP` that every transition has."""
    padding = np.full((len(distances[0]), _PADDING), np.inf)
    lattice: Frames = -0.5 * np.hstack([part for each in distances for part in (padding, each)])
    start_scores, end_scores = np.hstack([_get_edge_scores(each.shape[1]) for each in distances])
    lattice[0] += start_scores
    lattice[-1] += end_scores
    for stay, advance, skip, row in zip(
        lattice[:, 2:], lattice[:, 1:-1], lattice[:, :-2], lattice[1:, 2:], strict=False
    ):
        row += np.maximum(np.maximum(stay, advance), skip + _SKIP_PENALTY)
    return lattice


@cache
def _get_edge_scores(state_count: int) -> Frames:
    """Return the log probabilities of starting (first row) and ending (second row) in each padded column."""
    states = np.arange(state_count)
    scores = -_OMITTED_STATE_COST * states
    return np.pad([np.where(states <= state_count // 3, scores, -np.inf), scores[::-1]], ((0, 0), (_PADDING, 0)))
