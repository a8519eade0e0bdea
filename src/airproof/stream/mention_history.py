"""A feed's recent hits, from which history features are computed. It is bounded in air time."""

from msgspec import Struct, field

from airproof.schemas.airtime import HOUR, SECOND, AirTime
from airproof.schemas.windows import HistoryFeatures, Window
from airproof.stream.watchlist_index import WatchlistIndex
from airproof.text.tokens import split_tokens

HISTORY_SPAN = HOUR
MAX_HISTORY_KEYWORDS = 1000
MAX_HISTORY_HITS = 20
"""Per keyword."""


class MentionHistory(Struct, gc=False):
    """Each recent keyword's hits: the time, the tokens either side, and whether it had a capital. Oldest first."""

    hits: dict[str, list[tuple[AirTime, str, str, bool]]] = field(default_factory=dict, name="hits")

    def record_hit(self, window: Window, watchlist_index: WatchlistIndex) -> None:
        """Set the history and watchlist features of `window`, then add its hit to the history."""
        words, first, last, at = window.words, window.first, window.last, window.aired_at
        before = (first and split_tokens(words[first - 1])) or ("",)
        after = (last < len(words) and split_tokens(words[last])) or ("",)
        left, right, hits = before[-1], after[0], self.hits
        window.watchlist_features = watchlist_index.compute_features(left, window.keyword, right)

        earlier_hits, same_neighbour_count, capitalised_count = [], 0, 0
        for hit in hits.pop(window.keyword, ()):
            hit_at, hit_left, hit_right, is_capitalised = hit
            if -HISTORY_SPAN <= at - hit_at <= HISTORY_SPAN:
                earlier_hits.append(hit)
                if hit_left == left or hit_right == right:
                    same_neighbour_count += 1
                if is_capitalised:
                    capitalised_count += 1
        if count := len(earlier_hits):
            window.history = HistoryFeatures(
                count, (at - earlier_hits[-1][0]) / SECOND, same_neighbour_count / count, capitalised_count / count
            )
        earlier_hits.append((at, left, right, words[first][:1].isupper()))
        hits[window.keyword] = earlier_hits[-MAX_HISTORY_HITS:]
        while len(hits) > MAX_HISTORY_KEYWORDS or abs(at - hits[next(iter(hits))][-1][0]) > HISTORY_SPAN:
            del hits[next(iter(hits))]
