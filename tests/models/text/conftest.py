import random
from array import array
from typing import NamedTuple

import numpy as np
import pytest

from airproof.schemas.windows import Window

FILMS = ["film", "cartoon", "mouse", "castle", "studio", "princess", "cinema", "ticket"]
NOISE = ["die", "nie", "waar", "baie", "goed", "maar", "dankie", "môre"]
FILLERS = ["the", "and", "we're", "today", "reports", "growing", "new york"]


def parse_window(text, start=0, language=None):
    """Return the window of `text`, whose hit is in brackets: `we love [disney] films`."""
    before, rest = text.split("[")
    hit, after = rest.split("]")
    words, first = [*before.split(), *hit.split(), *after.split()], len(before.split())
    starts, blanks = array("q", range(start, start + len(words))), array("f", [1.0] * len(words))
    last = first + len(hit.split())
    return Window("5FM", start + first, hit.casefold(), words, starts, blanks, blanks, first, last, language=language)


class LabelledHits(NamedTuple):
    windows: list
    truths: np.ndarray
    groups: np.ndarray


def generate_hits(count, seed):
    """Return `count` hits. Genuine hits have film vocabulary as context, and false hits have Afrikaans."""
    generator, truths = random.Random(seed), np.arange(count) % 3 > 0

    def generate_context(genuine):
        return " ".join(generator.choices((FILMS if genuine else NOISE) * 3 + FILLERS, k=6))

    texts = [
        f"{generate_context(truth)} [{generator.choice(['Disney', 'Warner Bros'])}] {generate_context(truth)}"
        for truth in truths
    ]
    return LabelledHits(
        [parse_window(text, 100 * row) for row, text in enumerate(texts)], truths, np.arange(count) // 10
    )


@pytest.fixture(scope="session", name="parse_window")
def get_window_parser():
    return parse_window


@pytest.fixture(scope="session")
def training_hits():
    return generate_hits(300, seed=0)


@pytest.fixture(scope="session")
def held_out_hits():
    return generate_hits(60, seed=1)
