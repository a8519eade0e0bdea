"""A watchlist row: a query, with its advertiser, stations and period."""

from msgspec import Struct, field

from airproof.schemas.airtime import AirTime


class WatchlistEntry(Struct, frozen=True, omit_defaults=True, gc=False):
    """One query. Several entries may share a keyword.

    Its JSON is stored in the table `watchlists`, and a watchlist's fingerprint is a digest of that JSON. Each `name=`
    fixes a stored key, so an attribute can be renamed. Keep the order of the fields, and give a new one a default.
    """

    keyword: str = field(name="keyword")
    """Case-folded. It names the mentions, whichever alias matched."""
    query: str = field(name="query")
    """As the user wrote it."""
    advertiser: str | None = field(name="advertiser", default=None)
    stations: tuple[str, ...] = field(name="stations", default=())
    """Case-folded. None listed means every station."""
    since: AirTime | None = field(name="since", default=None)
    until: AirTime | None = field(name="until", default=None)
    """The first moment that is no longer watched."""
