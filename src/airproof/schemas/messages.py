"""A message on the words topic: its fields, its limits and its JSON form."""

from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from airproof.errors import InputError
from airproof.schemas.airtime import SECOND, AirTime

MAX_MESSAGE_BYTES = 1_000_000
MAX_MESSAGE_WORDS = 10_000
MAX_WORD_LENGTH = 200
MAX_STATION_LENGTH = 200
MAX_SECONDS = 1e9
YEARS = range(1970, 3000)

Seconds = Annotated[float, Meta(ge=-86_400, le=MAX_SECONDS)]


class Word(Struct, omit_defaults=True, gc=False):
    """One recognised word. `start` is in seconds after the recording's `started_at`.

    A negative duration, or a confidence outside 0 to 1, is read as missing.
    `approximate` marks a time that was spread over a caption or segment.
    `suspect` marks a word that the recogniser's own diagnostics say it probably invented.
    """

    word: Annotated[str, Meta(max_length=MAX_WORD_LENGTH)]
    start: Seconds
    duration: float | None = None
    confidence: float | None = None
    approximate: bool = False
    suspect: bool = False


class Message(Struct, omit_defaults=True, gc=False):
    """Some words of one station's recording.

    `seq` numbers a recording's messages, so that one sent twice is dropped. `until` says how far the recogniser has
    listened, in seconds after `started_at`; with no words the message is a heartbeat. `end` closes the recording.
    `no_signal` says that the receiver gave no sound between the previous message's `until` and this one's.
    `after_loss` says that a message of the station just before this one may be lost.
    """

    station: Annotated[str, Meta(min_length=1, max_length=MAX_STATION_LENGTH)]
    started_at: Annotated[datetime, Meta(tz=True)]
    words: Annotated[list[Word], Meta(max_length=MAX_MESSAGE_WORDS)]
    language: Annotated[str, Meta(max_length=64)] | None = None
    audio_url: Annotated[str, Meta(max_length=2048)] | None = None
    seq: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    until: Seconds | None = None
    end: bool = False
    no_signal: bool = False
    after_loss: bool = False


def get_air_span(message: Message) -> tuple[AirTime, AirTime]:
    """Return the air times of the first and last words of `message`, or of its heartbeat."""
    started_at, words = round(message.started_at.timestamp() * SECOND), message.words
    first, last = (words[0].start, words[-1].start) if words else (message.until or 0.0,) * 2
    return started_at + round(first * SECOND), started_at + round(last * SECOND)


class BadMessageError(InputError):
    """A payload is not a valid message."""


encode_json = msgspec.json.Encoder().encode
_BACKSLASH = ord("\\")  # Searching for one byte is many times faster than for six.
_decode = msgspec.json.Decoder(Message).decode


def decode_message(payload: bytes | None) -> Message:
    """Decode and validate `payload`. The only exception that it raises is `BadMessageError`."""
    if not payload:
        raise BadMessageError("the message is empty")
    if len(payload) > MAX_MESSAGE_BYTES:
        raise BadMessageError(f"the message has {len(payload):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}")
    try:
        message = _decode(payload)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadMessageError(str(error)) from None
    except RecursionError:
        raise BadMessageError("the message is nested too deeply") from None
    if message.started_at.year not in YEARS:
        raise BadMessageError(f"`started_at` is outside the years {YEARS[0]} to {YEARS[-1]}")
    if _BACKSLASH in payload and b"\\u0000" in payload and _contains_nul(message):
        raise BadMessageError("the message holds a NUL character")
    return message


def _contains_nul(message: Message) -> bool:
    texts = [message.station, message.language, message.audio_url, *(word.word for word in message.words)]
    return any("\0" in text for text in texts if text)
