"""A feed's fluency calibrates its verdicts with no labels, and does not depend on chunking or restarts."""

import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from airproof.models.storage import load_model, load_pair_scorer
from airproof.schemas.messages import Word
from airproof.schemas.recordings import Recording
from airproof.schemas.verdicts import ReviewOffset
from airproof.schemas.windows import FluencyFeatures
from airproof.stream.fluency import HISTORY_MINUTES
from airproof.stream.monitor import Monitor, extract_windows
from airproof.text.matcher import Matcher
from tests.broadcasts import STARTED_AT, WATCHLIST, build_recording

SPEECH = (Path(__file__).parents[2] / "stream" / "demo" / "references" / "gull-fm.txt").read_text().split()
WORDS_PER_MINUTE = 150
HIT_CONTEXT = [*SPEECH[:40], "Disney", *SPEECH[40:80]]


@pytest.fixture(scope="module")
def starter():
    return load_model(None)


def extract_last_window(history, language=None):
    words = [Word(word, index * 60 / WORDS_PER_MINUTE, 0.3) for index, word in enumerate([*history, *HIT_CONTEXT])]
    return list(extract_windows([Recording("5FM", STARTED_AT, words, language)], Matcher(["Disney"])))[-1]


def test_a_garbled_feed_lowers_the_probability_of_the_same_window(starter):
    shuffled = random.Random(0).sample(SPEECH, len(SPEECH))
    fluent, garbled = starter.score_windows([extract_last_window(SPEECH), extract_last_window(shuffled)])
    assert fluent.features == garbled.features
    assert garbled.calibration.feed_offset == starter.recipe.feed.poor_offset
    assert fluent.calibration.feed_offset > 1
    assert fluent.probability > garbled.probability


def test_a_garbled_uncased_feed_is_reviewed_until_reviews_calibrate_it(starter):
    window = extract_last_window(random.Random(0).sample(SPEECH, len(SPEECH)))
    window = replace(window, words=[word.lower() for word in window.words])
    before, after = starter.score_windows([window] * 2, [ReviewOffset(5.0, 0), ReviewOffset(5.0, 200)])
    assert before.probability == after.probability > 0.97
    assert (before.needs_review, after.needs_review) == (True, False)


def test_a_feed_in_another_language_gets_no_offset(starter):
    assert starter.score_windows([extract_last_window(SPEECH, "af")])[0].calibration.feed_offset == 0


def test_only_the_whole_minutes_of_the_history_count():
    history = (SPEECH * 10)[: 45 * WORDS_PER_MINUTE]
    word_count = HISTORY_MINUTES * WORDS_PER_MINUTE
    score_sum = int(load_pair_scorer()(history[-word_count - 1 :]).sum())
    assert extract_last_window(history).fluency == FluencyFeatures(word_count, score_sum)


@pytest.mark.parametrize("seed", range(4))
def test_chunking_and_restarts_do_not_change_the_fluency(starter, seed):
    generator, broadcast = random.Random(seed), build_recording("5FM", 1500, seed)
    expected = [window.fluency for window in extract_windows([broadcast], Matcher(WATCHLIST))]
    monitor, verdicts = Monitor(Matcher(WATCHLIST), starter), []
    for message in broadcast.iter_messages(generator.choice([1, 7, 90])):
        monitor.process_message(message)
        if generator.random() < 0.05:
            verdicts += monitor.drain_output().verdicts
            snapshot, monitor = monitor.snapshot_partition(0), Monitor(monitor.matcher, starter)
            monitor.restore_partition(0, snapshot)
    verdicts += monitor.drain_output().verdicts
    assert len(set(expected)) > 10
    assert [verdict.window.fluency for verdict in verdicts] == expected


def test_a_suspect_hit_is_false_and_needs_review(starter):
    window = extract_last_window(SPEECH)
    trusted, suspect = starter.score_windows([window, replace(window, suspect=True)])
    assert (trusted.genuine, suspect.genuine, suspect.needs_review) == (True, False, True)
    assert "invented" in starter.explain_window(suspect.window)[0]
