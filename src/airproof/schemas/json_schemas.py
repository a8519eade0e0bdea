"""The topics' messages as JSON Schemas. `make schemas` writes them to the top-level `schemas` directory."""

import sys
from pathlib import Path

import msgspec

from airproof.schemas.announcements import Announcement
from airproof.schemas.messages import Message

_FILES = {"words.schema.json": Message, "verdicts.schema.json": Announcement}


def build_json_schemas() -> dict[str, bytes]:
    """Return the content of each schema file, by file name."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        name: msgspec.json.format(msgspec.json.encode(dialect | msgspec.json.schema(message_type))) + b"\n"
        for name, message_type in _FILES.items()
    }


if __name__ == "__main__":
    for name, content in build_json_schemas().items():
        Path(sys.argv[1], name).write_bytes(content)
