"""Write messages to a JSON Lines file that `scan` and `words` read."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from airproof.errors import AirproofError
from airproof.schemas.messages import Message, encode_json


def write_transcript(messages: Iterable[Message], path: Path, append: bool) -> Iterator[Message]:
    """Write and yield each message.

    With `append`, for a live stream, messages are appended, so that a restart loses nothing. Otherwise they replace
    `path` only after the last one is written.
    """
    target = path if append else path.with_name(f"{path.name}.part")
    try:
        with target.open("a+b" if append else "w+b") as file:
            if file.tell():
                file.seek(-1, 2)
                file.write(b"" if file.read(1) == b"\n" else b"\n")  # A crash may have truncated the last line.
            for message in messages:
                file.write(encode_json(message) + b"\n")
                file.flush()
                yield message
    except AirproofError as error:
        if not append and target.stat().st_size:
            raise type(error)(f"{error}; the words so far are in {target}") from None
        raise
    finally:
        if not append and target.is_file() and not target.stat().st_size:
            target.unlink()
    target.replace(path)
