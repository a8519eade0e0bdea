"""A window's history and watchlist features."""

from airproof.schemas.messages import Word
from airproof.schemas.recordings import Recording
from airproof.schemas.windows import HistoryFeatures, WatchlistFeatures
from airproof.stream.monitor import extract_windows
from airproof.text.matcher import Matcher
from tests.broadcasts import STARTED_AT


def extract_text_windows(watchlist, *lines):
    words = [Word(word, at + index / 2) for at, text in lines for index, word in enumerate(text.split())]
    return list(extract_windows([Recording("5FM", STARTED_AT, words)], Matcher(watchlist)))


def test_history_covers_the_last_hour():
    lines = (0, "visit Disney today"), (100, "the disney film"), (200, "visit Disney soon"), (3750, "see Disney now")
    assert [window.history for window in extract_text_windows(["disney"], *lines)] == [
        HistoryFeatures(),
        HistoryFeatures(1, 100, 0, 1),
        HistoryFeatures(2, 100, 0.5, 0.5),
        HistoryFeatures(1, 3550, 0, 1),
    ]


def test_watchlist_features_distinguish_a_whole_name_from_a_near_miss():
    watchlist = ["tom", "tom hanks", "todd brady", "colombia", "columbia"]
    found = extract_text_windows(watchlist, (0, "with Tom Hanks"), (50, "doctor Tom Brady"), (100, "in Colombia now"))
    whole, near_miss = (window.watchlist_features for window in found if window.keyword == "tom")
    assert (whole.after, whole.instead, whole.continuations) == (100, 0, 1)
    assert near_miss.after < 50 < near_miss.instead
    assert found[-1].watchlist_features == WatchlistFeatures(sound_alikes=1)
