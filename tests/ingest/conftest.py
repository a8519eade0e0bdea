import json

import pytest

from airproof.ingest.inputs import InputReader


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text, bytes or JSON lines to a file and returns its path."""

    def write_content(*content, name="transcript"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content[0], bytes):
            path.write_bytes(content[0])
        else:
            lines = [item if isinstance(item, str) else json.dumps(item) for item in content]
            path.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="")
        return path

    return write_content


@pytest.fixture
def read_words(write_file):
    """Return a function that reads the words of a transcript and asserts that it has no failures."""

    def read_content(*content):
        inputs = InputReader([write_file(*content)])
        all_words = [word for _, words in inputs.iter_words() for word in words]
        assert inputs.failures == []
        return all_words

    return read_content


@pytest.fixture
def read_starts(read_words):
    """Return a function that reads each word's text and start."""
    return lambda *content: [(word.word, word.start) for word in read_words(*content)]


@pytest.fixture
def read_text(read_words):
    return lambda *content: " ".join(word.word for word in read_words(*content))


@pytest.fixture
def read_with_failure(write_file):
    """Return a function that reads an invalid transcript and returns its text and its single failure."""

    def read_content(*content):
        inputs = InputReader([write_file(*content)])
        text = " ".join(word.word for _, words in inputs.iter_words() for word in words)
        (failure,) = inputs.failures
        assert "transcript" in failure and "\n" not in failure
        return text, failure

    return read_content
