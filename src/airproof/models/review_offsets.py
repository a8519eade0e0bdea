"""Fit the offset that a station's reviews give to a model's log odds.

The review queue selects hits by their probability, so the share of reviewed hits that are false says little about the
station. The fit therefore conditions on each hit's own probability: it asks whether hits were genuine more or less
often than the model said. Selection by probability, and random spot checks, leave that likelihood unbiased.

Mistakes cluster in programmes, so each programme has its own random offset around the station's. Any number of reviews
from one programme then moves the station's offset by a bounded share of what they show.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from airproof.models.text.arrays import sigmoid
from airproof.schemas.airtime import HOUR
from airproof.schemas.verdicts import ReviewedHit, ReviewOffset

MIN_REVIEW_COUNT = 20
_STATION_VARIANCE = 1.0
_PROGRAMME_VARIANCE = 0.3
_NEWTON_STEP_COUNT = 12


def fit_review_offset(hits: Sequence[ReviewedHit]) -> ReviewOffset:
    """Return the posterior mode of the station's offset. A programme is taken to be a clock hour."""
    if len(hits) < MIN_REVIEW_COUNT:
        return ReviewOffset()
    probability = np.array([hit.probability for hit in hits])
    log_odds = np.log(probability / (1 - probability)) - [hit.review_offset for hit in hits]
    truths = np.array([hit.genuine for hit in hits])
    programmes = np.unique([hit.aired_at // HOUR for hit in hits], return_inverse=True)[1]
    # A keyword's hits in one programme are mostly right or wrong together.
    clusters = [(hit.aired_at // HOUR, hit.keyword) for hit in hits]
    cluster_sizes = Counter(clusters)
    weights = np.array([cluster_sizes[cluster] for cluster in clusters]) ** -0.5

    offset, deviations = 0.0, np.zeros(programmes.max() + 1)
    for _ in range(_NEWTON_STEP_COUNT):
        fitted = sigmoid(log_odds + offset + deviations[programmes])
        curvatures = np.bincount(programmes, weights * fitted * (1 - fitted))
        evidence = np.bincount(programmes, weights * (truths - fitted)) + curvatures * (offset + deviations)
        shrinkage = 1 / (1 + curvatures * _PROGRAMME_VARIANCE)
        target = (evidence * shrinkage).sum() / ((curvatures * shrinkage).sum() + 1 / _STATION_VARIANCE)
        deviations += np.clip(_PROGRAMME_VARIANCE * shrinkage * (evidence - curvatures * target) - deviations, -1, 1)
        offset += float(np.clip(target - offset, -1, 1))
    return ReviewOffset(round(offset, 2), len(hits))
