"""spaCy's English word lists, read from its files: importing spaCy would bring in torch, at 2 s and 600 MB."""

import gzip
import runpy
from importlib.metadata import distribution
from importlib.resources import files
from typing import Any

import orjson


def load_stop_words() -> set[str]:
    words: set[str] = runpy.run_path(str(distribution("spacy").locate_file("spacy/lang/en/stop_words.py")))[
        "STOP_WORDS"
    ]
    return words


def load_lookup_table(name: str) -> dict[str, Any]:
    compressed = (files("spacy_lookups_data") / "data" / f"en_{name}.json.gz").read_bytes()
    table: dict[str, Any] = orjson.loads(gzip.decompress(compressed))
    return table
