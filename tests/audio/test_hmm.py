from itertools import pairwise, product
from math import log

import numpy as np
import pytest

from airproof.audio.examples.hmm import align_frames, compute_costs


def search_every_path(distances):
    """Return the cost per frame and the states of the best path, by enumeration."""
    frame_count, state_count = distances.shape
    results = []
    for first, steps in product(range(state_count // 3 + 1), product((0, 1, 2), repeat=frame_count - 1)):
        path = np.cumsum([first, *steps]).tolist()
        if path[-1] < state_count:
            likelihood = sum(log(0.1 if later - earlier == 2 else 0.45) for earlier, later in pairwise(path))
            likelihood -= 2 * (first + state_count - 1 - path[-1]) + distances[range(frame_count), path].sum() / 2
            results.append((-2 * likelihood / frame_count, path))
    return min(results)


@pytest.mark.parametrize("frame_count", [1, 2, 4, 6])
def test_viterbi_decoding_equals_exhaustive_search(frame_count):
    rng = np.random.default_rng(frame_count)
    distances = [rng.uniform(0, 30, (frame_count, state_count)) for state_count in (3, 9, 4, 6)]
    expected_costs, expected_paths = zip(*map(search_every_path, distances), strict=True)
    assert compute_costs(distances) == pytest.approx(expected_costs)
    assert tuple(align_frames(each).tolist() for each in distances) == expected_paths
