"""The values that `templates/proof_rows.html` shows as evidence for an airing."""

from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple, TypeAlias

from airproof.reports.recording_urls import LEAD_SECONDS, get_public_url
from airproof.schemas.bookings import Evidence
from airproof.text.matcher import get_phrase_index
from airproof.text.urls import get_file_name

DeskUrlResolver: TypeAlias = Callable[[Evidence], str | None] | None
"""Returns the URL of a mention's page at the desk, if the desk can play its recording."""

_CONTEXT_WORD_COUNT = 14


class RecordingReference(NamedTuple):
    file_name: str
    offset: timedelta
    public_url: str | None
    """Plays from just before the mention. None for a local file, and for a URL that needs credentials."""
    desk_url: str | None


def split_context(mention: Evidence) -> tuple[str, str, str] | None:
    """Return the text before the keyword, the recognised keyword and the text after it. None if an alias matched."""
    words = mention.context.split()
    index, starts, middle = get_phrase_index(mention.keyword), [0] * len(words), len(words) // 2
    # The hit is in the middle of its context, except at the start or end of a feed.
    for first in sorted(range(len(words)), key=lambda position: abs(position - middle)):
        if index.may_start(words[first]) and (matches := index.find_phrases(words, starts, first, 0, len(words))):
            _, last, _ = matches[0]
            before, after = words[max(first - _CONTEXT_WORD_COUNT, 0) : first], words[last : last + _CONTEXT_WORD_COUNT]
            return " ".join(before), " ".join(words[first:last]), " ".join(after)
    return None


def get_recording(mention: Evidence, get_desk_url: DeskUrlResolver) -> RecordingReference | None:
    """Return a reference to the mention's recording that contains no credential and no server directory."""
    if not mention.audio_url:
        return None
    public_url = get_public_url(mention.audio_url)
    return RecordingReference(
        get_file_name(mention.audio_url),
        timedelta(seconds=max(int(mention.audio_offset), 0)),
        public_url and f"{public_url}#t={max(mention.audio_offset - LEAD_SECONDS, 0):.1f}",
        get_desk_url(mention) if get_desk_url and not public_url else None,
    )
