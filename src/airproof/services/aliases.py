"""Offer a confirmed sound-alike's spelling as an alias, and apply it to the watchlist and the other sound-alikes."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Engine

from airproof.errors import AirproofError, NotFoundError
from airproof.schemas.airtime import AirTime
from airproof.schemas.bookings import ALIAS_REVIEWER_SUFFIX, SOUND_ALIKE_MODEL, get_heard_text
from airproof.schemas.windows import Mention, Window
from airproof.services.findings_cache import FindingsCache
from airproof.services.watchlist import WatchlistService
from airproof.store.candidates import read_unreviewed_sound_alikes
from airproof.store.reviews import ReviewConflictError, add_review
from airproof.store.search import find_verdicts
from airproof.text.matcher import find_phrase

_SUFFIX = re.compile(r"(?<=\w\w)(?:['’]s|\.(?:com|org|net|co\.\w\w))$", re.IGNORECASE)
"""The watchlist matches an alias with or without a possessive or a domain."""
_QUOTATION_MARK = re.compile(r'["“”„‟«»″＂]')


class AliasOffer(NamedTuple):
    keyword: str
    alias: str
    edits_watchlist: bool
    """False if there is no watchlist, or the watchlist has the alias or lacks the keyword."""
    mentions: list[Mention]
    """The unreviewed sound-alikes with this spelling."""


@dataclass(frozen=True)
class AliasService:
    engine: Engine
    watchlist: WatchlistService | None
    findings: FindingsCache
    clock: Callable[[], AirTime]

    def get_offer(self, mention: Mention) -> AliasOffer | None:
        """Return the offer for `mention`, or None unless it is a confirmed sound-alike whose alias has an effect."""
        with self.engine.connect() as connection:
            verdict = next(iter(find_verdicts(connection, [mention])), None)
            if verdict is None or verdict.row.model != SOUND_ALIKE_MODEL or verdict.row.review != "genuine":
                return None
            windows = read_unreviewed_sound_alikes(connection, mention.keyword)
        keyword, spelling = mention.keyword, get_heard_text(verdict.window)
        if not _SUFFIX.search(keyword):
            spelling = _SUFFIX.sub("", spelling)
        alias = " ".join(_QUOTATION_MARK.sub(" ", spelling).split())
        mentions = [window.mention for window in windows if _has_spelling(window, alias)]
        edits_watchlist = self.watchlist is not None and self.watchlist.read_document().lacks_alias(keyword, alias)
        return AliasOffer(keyword, alias, edits_watchlist, mentions) if edits_watchlist or mentions else None

    def accept_offer(self, mention: Mention, reviewer: str) -> AliasOffer:
        """Apply the offer for `mention`. The result's `mentions` are those that this call confirmed."""
        with suppress(AirproofError):  # The Campaigns page reports an error in the bookings.
            self.findings.get_overview()  # Stores the candidates of any bookings that are not yet reconciled.
        offer = self.get_offer(mention)
        if offer is None:
            raise NotFoundError(
                "there is no alias to accept: the hit is not a confirmed sound-alike, or it was accepted"
            )
        if self.watchlist and offer.edits_watchlist:  # Saved first, so that a refused edit confirms nothing.
            document = self.watchlist.read_document()
            self.watchlist.save_content(document.add_alias(offer.keyword, offer.alias), document.version)
        confirmed, reviewed_at = [], self.clock()
        for other in offer.mentions:
            # A concurrent review by another user takes precedence.
            with suppress(ReviewConflictError), self.engine.begin() as connection:
                add_review(connection, other, True, reviewer + ALIAS_REVIEWER_SUFFIX, reviewed_at)
                confirmed.append(other)
        return offer._replace(mentions=confirmed)


def _has_spelling(window: Window, alias: str) -> bool:
    return bool(find_phrase(alias, window.words[window.first : window.last]))
