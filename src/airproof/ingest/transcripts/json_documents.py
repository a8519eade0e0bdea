"""Split a stream into JSON documents: one per line, or pretty-printed and concatenated."""

import json
import re
from collections.abc import Iterable, Iterator

import msgspec

from airproof.errors import InputError
from airproof.ingest.files import BLOCK_BYTES, BinaryStream, check_size, decode_text

MAX_JSON_BYTES = 4_000_000_000
"""Partial results and unused alternatives can take 1.5 kB a word."""

BOM = b"\xef\xbb\xbf"
START = re.compile(r"^[ \t]*(?:(?:data: ?)?\{|\[\s*[{\]])", re.MULTILINE)
DOCUMENT_PREFIX = re.compile(rb"\s*(?:\{|\[\s*[{\]])")
_DOCUMENT_BOUNDARY = re.compile(rb"\}[ \t\r\n]*\n\{")
_INDENTS = frozenset(b" \t")
_ARRAY = re.compile(rb"\[\s*(?:\{|\]|$)")
_EVENT = re.compile(rb"data: ?(?:\[DONE\])?|event:.*")
"""The framing of server-sent events."""
_DECIMAL_COMMA = re.compile(r'("(?:conf|start|end)" : \d+),(?=\d)')
"""Vosk writes its numbers in the user's locale."""
_FIRST_KEY = re.compile(rb'\s*\[\s*(\{\s*"[^"]*")')
_SEPARATOR = re.compile(r"[\s,\ufeff]*")


class NotJsonError(InputError):
    """A JSON syntax error. `line` counts from 0 at the document's first line."""

    def __init__(self, problem: str, line: int = 0) -> None:
        super().__init__(problem)
        self.line = line


def is_series(head: bytes) -> bool:
    """Return True if `head` has consecutive documents. In such a file, a `{` that starts a line starts a document."""
    return _DOCUMENT_BOUNDARY.search(head, 0, BLOCK_BYTES) is not None


def read_blocks(head: bytes, stream: BinaryStream, name: str) -> Iterator[bytes]:
    """Yield `head` and the rest of `stream` in blocks of whole documents."""
    size = 0
    while line := head or stream.read(BLOCK_BYTES // 2):
        parts, head = [], b""
        while line:
            parts.append(line)
            check_size(size := size + len(line), MAX_JSON_BYTES, name)
            is_boundary = line.endswith(b"\n") and stream.peek(1).startswith(b"{")
            line = b"" if is_boundary else stream.readline(BLOCK_BYTES)
        yield b"".join(parts)


def is_long_array(head: bytes) -> bool:
    return len(head) >= BLOCK_BYTES and _FIRST_KEY.match(head) is not None


def split_array(head: bytes, stream: BinaryStream, name: str) -> Iterator[bytes]:
    """Yield a long array as shorter arrays.

    The cut is before any object with the first item's first key, so a result may not be valid JSON.
    """
    opening, size = next(_FIRST_KEY.finditer(head))[1], len(head)
    while (offset := head.rfind(opening)) > head.find(opening) and (block := stream.read(BLOCK_BYTES // 2)):
        check_size(size := size + len(block), MAX_JSON_BYTES, name)
        yield head[:offset].rstrip().removesuffix(b",") + b"]"
        head = b"".join([b"[", head[offset:], block])
    yield head + stream.read(BLOCK_BYTES)


def split_documents(lines: Iterable[bytes], limit: int, number: int = 1) -> Iterator[tuple[int, bytes]]:
    """Yield each document with its first line number, as soon as its last line arrives.

    Only indentation marks the boundaries, so a truncated line does not affect the others. A result may not be valid
    JSON.
    """
    pending, first_line, closing_bracket = bytearray(), 0, b""
    for line in lines:
        if pending and line[0] in _INDENTS and len(pending) <= limit:
            pending += line
            number += 1
            continue
        text = line.removeprefix(BOM).rstrip()
        if event := _EVENT.match(text):
            text = text[event.end() :]
        if pending and ((closing_bracket == b"}" and text.startswith(b"{")) or len(pending) > limit):
            yield first_line, bytes(pending)
            pending.clear()
        if pending:
            pending += line
            if text.endswith(closing_bracket):
                yield first_line, bytes(pending)
                pending.clear()
        elif text:
            opening = text.lstrip()
            closing_bracket = b"}" if opening.startswith(b"{") else b"]" if _ARRAY.match(opening) else b""
            if text.endswith(closing_bracket):
                yield number, text
            else:
                first_line = number
                pending += line.removeprefix(BOM)
        number += line.endswith(b"\n")
    if pending:
        yield first_line, bytes(pending)


def repair_json(document: bytes) -> Iterator[bytes]:
    """Yield strict JSON for a `document` that has `NaN`, a Windows encoding or concatenated values.

    This needs the standard library's decoder: orjson and msgspec reject `NaN` and cannot decode a prefix.
    """
    try:
        text = (document.decode() if document.isascii() else decode_text(document, "the JSON")).lstrip()
        text = _DECIMAL_COMMA.sub(r"\1.", text)
        offset, decoder = 0, json.JSONDecoder()
        while not offset or (offset := _SEPARATOR.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
            value, offset = decoder.raw_decode(text, offset)
            yield msgspec.json.encode(value)
    except json.JSONDecodeError as error:
        is_truncated = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        problem = (
            "the JSON is cut short" if is_truncated else f"is not JSON at column {error.colno} ({error.msg.lower()})"
        )
        raise NotJsonError(problem, error.doc.rstrip().count("\n", 0, error.pos)) from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise NotJsonError(f"is not JSON that can be read ({str(error)[:100]})") from None
