"""Structured log events of the long-running commands."""

import logging

LOGGER = logging.getLogger("airproof")


def log_event(event: str, level: int = logging.INFO, /, **fields: object) -> None:
    LOGGER.log(level, event, extra={"fields": fields})
