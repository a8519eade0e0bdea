"""Read a file on disk or an upload, as bytes or as text."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import chardet

from airproof.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
BLOCK_BYTES = 256_000
"""Small enough to stay in the CPU cache."""

_GZIP = b"\x1f\x8b"
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1254", "cp1256"),
)


class Upload(NamedTuple):
    """A named in-memory file, accepted wherever a path is."""

    name: str
    data: bytes

    def __str__(self) -> str:
        return self.name


FileSource: TypeAlias = Path | Upload
BinaryStream: TypeAlias = "BufferedReader[Any] | gzip.GzipFile"


@contextmanager
def open_source(source: FileSource) -> Iterator[BinaryStream]:
    """Open `source` for binary reading, decompressing gzip. A read failure raises an `InputError` that names it."""
    try:
        with BufferedReader(BytesIO(source.data)) if isinstance(source, Upload) else source.open("rb") as stream:
            yield gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{source}: cannot be read: {getattr(error, 'strerror', None) or error}") from None


def read_bytes(source: FileSource, limit: int = MAX_FILE_BYTES) -> bytes:
    with open_source(source) as stream:
        return read_rest(stream, str(source), limit)


def read_rest(stream: BinaryStream, name: str, limit: int = MAX_FILE_BYTES, head: bytes = b"") -> bytes:
    """Return `head` followed by the rest of `stream`. Raise `InputError` above `limit` bytes."""
    data = BytesIO()
    data.write(head)
    while data.tell() <= limit and data.write(stream.read(BLOCK_BYTES)):
        pass
    check_size(data.tell(), limit, name)
    return data.getvalue()


def check_size(size: int, limit: int, name: str) -> None:
    if size > limit:
        raise InputError(f"{name}: is larger than the limit of {limit // 1_000_000:,} MB; split it")


def read_text(source: FileSource, limit: int = MAX_FILE_BYTES) -> str:
    """Return the text of `source`, decoded from a Unicode or Windows encoding, with line feeds as line endings."""
    return decode_text(read_bytes(source, limit), str(source))


def detect_encoding(data: bytes) -> str:
    """Return the name of the most likely codec, or `binary`, which no codec has."""
    detected = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False)
    return detected["encoding"] or "binary"


def decode_text(data: bytes, name: str) -> str:
    try:
        text = data.decode(detect_encoding(data))
    except (UnicodeError, LookupError):
        raise InputError(f"{name}: is not text, or is damaged; save it as UTF-8") from None
    # Files joined with `cat` have a byte-order mark at each join.
    text = text.replace("\ufeff", "")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
