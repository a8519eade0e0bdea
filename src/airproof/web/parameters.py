"""Values that arrive in URLs and forms: text, verdict ids and page cursors."""

import base64
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import UploadFile
from pydantic import StringConstraints

from airproof.errors import NotFoundError
from airproof.ingest.files import Upload
from airproof.schemas.windows import Mention
from airproof.services.alert_history import AlertKey

T = TypeVar("T")

Text = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]
"""Text that both SQLite and Postgres can store."""

MAX_AIR_TIME = 2**47
_StoredText = Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*\Z")]
_StoredTime = Annotated[int, msgspec.Meta(ge=-(2**40), le=MAX_AIR_TIME)]


def encode_key(key: tuple[Any, ...]) -> str:
    """Encode `key`, such as a `Mention`, as a URL-safe id or cursor."""
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(key)).rstrip(b"=").decode()


def decode_key(encoded: str, key_type: type[T], resource_name: str) -> T:
    """Invert `encode_key`. Raise a `NotFoundError` that names `resource_name` if `encoded` is not a `key_type`."""
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(encoded + "=="), type=key_type)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise NotFoundError(f"there is no such {resource_name}") from None


def decode_mention(encoded: str, resource_name: str = "verdict") -> Mention:
    return Mention(*decode_key(encoded, tuple[_StoredText, _StoredTime, _StoredText], resource_name))


def decode_verdict_cursor(cursor: str) -> Mention | None:
    return decode_mention(cursor, "page") if cursor else None


def decode_alert_cursor(cursor: str) -> AlertKey | None:
    return decode_key(cursor, tuple[_StoredTime, _StoredText], "page") if cursor else None


def read_upload(file: UploadFile) -> Upload:
    return Upload(file.filename or "the file", file.file.read())
