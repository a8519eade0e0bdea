from pathlib import Path

import pytest

from airproof.ingest.passages import read_labelled_passages


@pytest.fixture(scope="session")
def utterances():
    """Return recognised commands, which cycle through six passage labels."""
    return read_labelled_passages(Path(__file__).parents[3] / "benchmarks/utterances/utterances.csv")[0]


@pytest.fixture(scope="session")
def reference_passages(utterances):
    """Return the utterances without recognition errors."""
    return [passage._replace(words=passage.reference) for passage in utterances]
