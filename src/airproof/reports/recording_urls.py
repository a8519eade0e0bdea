"""The parts of a recording's URL that a page, report or workbook may show or link to."""

from functools import lru_cache
from urllib.parse import urlsplit

from airproof.text.urls import get_file_name, redact_url

LEAD_SECONDS = 3.0
"""Playback starts this long before the mention."""


@lru_cache(maxsize=4096)
def get_http_url(audio_url: str | None) -> str | None:
    """Return `audio_url` without its fragment if it is an http(s) URL, else None."""
    try:
        parts = urlsplit(audio_url or "")
    except ValueError:
        return None
    return parts._replace(fragment="").geturl() if parts.scheme in ("http", "https") and parts.netloc else None


def get_public_url(audio_url: str | None) -> str | None:
    """Return `audio_url` without its fragment if it is an http(s) URL that contains no credential, else None."""
    url = get_http_url(audio_url)
    return url if url == redact_url(url) else None


def get_advertiser_reference(audio_url: str | None) -> str | None:
    """Return what an advertiser may see of `audio_url`: a redacted http(s) URL, or else only the file name."""
    return get_http_url(redact_url(audio_url)) or get_file_name(audio_url) or None
