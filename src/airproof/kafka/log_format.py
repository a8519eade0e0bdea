"""Format the log events of the monitor and the alert application."""

import logging
import sys

import msgspec

from airproof.logs import LOGGER
from airproof.schemas.airtime import SECOND, format_iso
from airproof.text.escaping import format_printable


def log_to_stderr() -> None:
    """Write one line per event to standard error: plain text on a terminal, and JSON otherwise."""
    handler = logging.StreamHandler()
    handler.setFormatter(_EventFormatter())
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    LOGGER.propagate = False


class _EventFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        at, level, fields = (
            format_iso(round(record.created * SECOND)),
            record.levelname.lower(),
            getattr(record, "fields", {}),
        )
        if sys.stderr.isatty():
            return format_printable(
                " ".join([at, level, record.getMessage(), *(f"{k}={v}" for k, v in fields.items())])
            )
        return msgspec.json.encode({"at": at, "level": level, "event": record.getMessage(), **fields}).decode()
