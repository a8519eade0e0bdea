"""The base classes of the JSON format readers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from airproof.ingest.transcripts.json_outline import Json
from airproof.ingest.transcripts.results import RecognitionResult

T = TypeVar("T")

_get_payload = attrgetter("payload")


class JsonFormat(ABC):
    """One instance reads one file or stream, so it may keep state between documents."""

    name: ClassVar[str]
    signatures: ClassVar[tuple[str, ...]]
    """A document has this format if it has all the space-separated paths (see `JsonOutline.has_path`) of any one."""
    is_distinctive: ClassVar[bool] = True
    """True if the signatures are specific enough to identify it inside another program's JSON."""
    is_exclusive: ClassVar[bool] = False
    """True if its files contain nothing else, so that any other document is an error and not a control message."""
    leading_key: ClassVar[bytes] = b""
    """A key that precedes any nested object. It identifies a long document without a pass over its members."""

    def __init__(self, live: bool = False) -> None:
        """Partial results are used only in a `live` feed, where they become heartbeats."""
        self.live = live

    @abstractmethod
    def read_document(self, document: Json) -> Iterable[Any]:
        """Yield the contents of `document`. For another format, raise `msgspec.ValidationError` before yielding.

        An error that affects only part of the document is yielded as a `TranscriptError` among the results.
        """


class StreamFormat(JsonFormat, Generic[T]):
    """A format of small messages, mostly partial results. A saved stream is decoded hundreds of messages at a time."""

    schema: ClassVar[type]

    def read_document(self, document: Json) -> Iterable[RecognitionResult]:
        return self.read_block(document, ())

    def read_block(self, block: Json, envelope: tuple[str, ...], is_array: bool = False) -> list[RecognitionResult]:
        """Return the results in `block` (an array if `is_array`), with each message under the `envelope` keys."""
        messages = _get_envelope_decoder(self.schema, envelope, is_array).decode_lines(block)
        if is_array:
            messages = [*chain.from_iterable(messages)]
        for _ in envelope:
            messages = [*map(_get_payload, messages)]
        return list(self.convert_messages(messages))

    @abstractmethod
    def convert_messages(self, messages: list[T]) -> Iterable[RecognitionResult]:
        """Yield the results of `messages`. The words must not depend on how the messages are divided between calls."""


def build_decoder(schema: type[T]) -> Callable[[Json], T]:
    """Return a function that decodes JSON as `schema`, and accepts numbers written as strings."""
    return msgspec.json.Decoder(schema, strict=False).decode


@lru_cache(maxsize=64)
def _get_envelope_decoder(schema: type, envelope: tuple[str, ...], is_array: bool) -> msgspec.json.Decoder[Any]:
    for key in reversed(envelope):
        schema = msgspec.defstruct("Envelope", [("payload", schema)], rename={"payload": key}, gc=False)
    return msgspec.json.Decoder(list[schema] if is_array else schema, strict=False)  # type: ignore[valid-type]
