"""Remove credentials and server directories from a recording's URL before it is displayed or exported."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, overload

_URL = re.compile(r"(?P<prefix>\s*(?:(?:[a-z][a-z0-9+.-]*:)*//|https?:[/\\]*))(?P<rest>[^?#]*)", re.IGNORECASE)
_URL_IN_TEXT = re.compile(r"(?<=:)//\S+")
_HOST_AND_PORT = re.compile(r"(?:\[[^\]]*\]|[^:]*)(?::\d*)?")
_SCHEMELESS_USERINFO = re.compile(r"^(?![a-z]:[/\\]|file:)[^/\\:]+:.*@", re.IGNORECASE | re.DOTALL)
_PATH_PARAMETERS = re.compile(r"(?:[;&]|%3F)[^/]*?(?:=|%3D)[^/]*", re.IGNORECASE)
_SIGNATURE_SEGMENT = re.compile(
    r"""
    /(?:
        (?>[^/]*?(?:token|hmac|sig|hash|auth|key|secret|policy|session|exp|hdnt))(?>[^/]*?(?:=|%3D))[^/]*+  # exp=1
        | s--[\w-]+--  # Cloudinary
        | eyJ[\w-]+\.[\w-]+\.[\w-]+  # JSON Web Token
    )(?=/)
    """,
    re.IGNORECASE | re.VERBOSE,
)


@overload
def redact_url(url: str) -> str: ...
@overload
def redact_url(url: None) -> None: ...
def redact_url(url: str | None) -> str | None:
    """Return `url` without its userinfo, query, fragment, path parameters and signature segments.

    The whole query is removed, because every signing scheme names its parameters differently. A file path is
    returned unchanged, unless it has the form `user:password@host/...` or `...?query`.
    """
    return url and _redact_url(url)


@lru_cache(maxsize=4096)
def _redact_url(url: str) -> str:
    match = _URL.match(url)
    if match is None:
        return _SCHEMELESS_USERINFO.sub("", url.partition("?")[0])
    authority, slash, path = match["rest"].partition("/")
    if "@" in authority or not _HOST_AND_PORT.fullmatch(authority):
        # A password may contain an unescaped "/" or "@", so the userinfo ends at the last "@".
        authority, slash, path = match["rest"].rpartition("@")[2].partition("/")
    if not _HOST_AND_PORT.fullmatch(authority):
        return match["prefix"]  # An unescaped "?" or "#" split the password, so `authority` is part of it.
    return match["prefix"] + authority + _PATH_PARAMETERS.sub("", _SIGNATURE_SEGMENT.sub("", slash + path))


def redact_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `row` with its `audio_url` redacted, if it has one."""
    return {**row, "audio_url": redact_url(row["audio_url"])} if "audio_url" in row else dict(row)


def redact_text(text: str) -> str:
    """Return `text` with every URL in it redacted."""
    return _URL_IN_TEXT.sub(lambda match: redact_url(match[0]), text)


def get_file_name(url: str | None) -> str:
    """Return the last segment of a redacted URL, POSIX path or Windows path; an empty string for None."""
    return redact_url(url or "").replace("\\", "/").rstrip("/").rpartition("/")[2]
