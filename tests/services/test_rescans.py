"""Scanning part of a feed, or a corrected transcript, changes only what it should."""

import json
import random
from collections import Counter
from datetime import timedelta

import pytest
from msgspec.structs import replace
from sqlalchemy import select

from airproof.models.storage import load_model
from airproof.schemas.messages import Message, Word, encode_json
from airproof.schemas.recordings import Recording
from airproof.schemas.verdicts import LIVE
from airproof.schemas.windows import Mention
from airproof.services.run_storage import store_run, store_scan
from airproof.store import tables
from airproof.store.candidates import save_candidates
from airproof.store.coverage import unpack_passage
from airproof.store.database import connect_database
from airproof.store.labels import correct_label
from airproof.store.removal import delete_period
from airproof.store.reviews import add_review, read_review_history, read_spot_checks
from airproof.store.verdicts import VerdictFilter, read_verdicts
from airproof.stream import monitor as monitor_module
from airproof.stream.monitor import Monitor, extract_windows, process_messages
from airproof.text.matcher import Matcher
from tests.broadcasts import STARTED_AT, T0, WATCHLIST, build_recording

VOCABULARY = [
    first + second for first in ("ba", "ko", "mi", "ru", "te", "sho") for second in ("l", "n", "st", "rk", "p")
]


@pytest.fixture
def engine(db_url):
    engine = connect_database(db_url)
    yield engine
    engine.dispose()


@pytest.fixture
def sqlite_engine(tmp_path):
    engine = connect_database(str(tmp_path / "rescans.db"))
    yield engine
    engine.dispose()


@pytest.fixture(scope="module")
def starter():
    return load_model(None)


def scan_messages(engine, messages, queries=("Disney",), model=None):
    return store_scan(engine, Monitor(Matcher(queries), model or load_model("none")), messages)


def scan_words(engine, words, queries=("Disney",), started_at=STARTED_AT):
    return scan_messages(engine, Recording("5FM", started_at, words).iter_messages(20), queries)


def build_words(hit_indexes, count=120, seed=0, shift=0.0):
    """Build words 0.4 s apart from 10 s on, with `Disney` at `hit_indexes`."""
    texts = random.Random(seed).choices(VOCABULARY, k=count)
    return [
        Word("Disney" if index in hit_indexes else text, 10 + 0.4 * index + shift) for index, text in enumerate(texts)
    ]


def get_mention(word):
    return Mention("5FM", T0 + round(word.start * 1000), "disney")


def review_word(engine, word, genuine=False, label=None, **options):
    with engine.begin() as connection:
        if label:
            correct_label(connection, get_mention(word), label, "reviewer", T0)
        return add_review(connection, get_mention(word), genuine, "reviewer", T0, **options)


def read_column(engine, name="review", run=LIVE):
    return [row[name] for row in read_verdicts(engine, VerdictFilter(run))]


def read_stored_words(engine):
    with engine.connect() as connection:
        rows = connection.execute(select(*tables.passages.c["station", "started_at", "packed_words"])).all()
    passages = [unpack_passage(*row) for row in rows]
    return Counter(word for passage in passages for word in zip(passage.starts, passage.words, strict=True))


def count_words(words, started_at=T0):
    return Counter((started_at + round(word.start * 1000), word.word) for word in words)


def split_into_short_recordings(messages):
    """One recording a message, with no `end`, as a recogniser of short audio segments sends them."""
    for message in messages:
        offset = min([message.until, *(word.start for word in message.words)])
        words = [replace(word, start=word.start - offset) for word in message.words]
        yield Message("5FM", STARTED_AT + timedelta(seconds=offset), words, "en", seq=0, until=message.until - offset)


PRODUCERS = {
    "numbered": list,
    "unnumbered": lambda messages: [replace(message, seq=None) for message in messages],
    "short recordings": lambda messages: list(split_into_short_recordings(messages)),
}


@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize("seed", range(2))
def test_scanning_any_part_of_a_feed_changes_nothing(sqlite_engine, starter, monkeypatch, producer, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(monitor_module, "BATCH_SIZE", rng.choice([5, 2000]))
    queries = [*WATCHLIST, "sale -Disney"]
    words = build_recording("5FM", 900, seed).words
    if producer == "short recordings":
        words = [replace(word, start=0.4 * index) for index, word in enumerate(words)]
    messages = PRODUCERS[producer](Recording("5FM", STARTED_AT, words, "en").iter_messages(rng.choice([3, 20])))
    store_run(sqlite_engine, process_messages(Monitor(Matcher(queries), starter), messages), Matcher(queries))
    expected = list(read_verdicts(sqlite_engine, VerdictFilter())), read_stored_words(sqlite_engine)
    for _ in range(3):
        first = rng.randrange(len(messages) // 10, len(messages) - 3)
        stop = rng.randrange(first + 3, len(messages) + 1)
        for part in (messages[first:stop], messages[:first], messages[first:]):
            assert scan_messages(sqlite_engine, part, queries, starter).removed_count == 0
            assert (list(read_verdicts(sqlite_engine, VerdictFilter())), read_stored_words(sqlite_engine)) == expected


def test_a_partial_scan_still_applies_a_new_watchlist(engine):
    words = build_words({110, 300, 490}, count=600)
    words[105].word = words[305].word = "Acme"
    messages = list(Recording("5FM", STARTED_AT, words).iter_messages(20))
    scan_messages(engine, messages)

    summary = scan_messages(engine, messages[5:25], ["Disney +absent", "Acme"])

    assert (summary.protected_count, summary.removed_count, summary.word_count) == (2, 1, 400)
    assert read_column(engine, "keyword") == ["acme", "disney", "acme", "disney"]


def test_a_partial_scan_into_an_empty_database_stores_everything(engine):
    words = build_words({101, 300, 499}, count=600)
    scan_messages(engine, list(Recording("5FM", STARTED_AT, words).iter_messages(20))[5:25])
    assert read_column(engine, "audio_offset") == pytest.approx([50.4, 130, 209.6])
    assert read_stored_words(engine) == count_words(words[100:500])


def test_a_corrected_recording_is_replaced_up_to_its_edges_between_its_neighbours(engine):
    for index in range(3):
        scan_words(engine, build_words({0, 119}, shift=-10), started_at=STARTED_AT + timedelta(seconds=48 * index))
    summary = scan_words(engine, build_words((), shift=-10), started_at=STARTED_AT + timedelta(seconds=48))
    assert (summary.removed_count, summary.protected_count) == (2, 0)


def test_a_correction_replaces_the_stored_words_of_its_own_recording_only(engine):
    other_words, corrected = build_words((), seed=2), build_words({5}, count=600, seed=1, shift=0.01)
    scan_words(engine, build_words({5}, count=600))
    scan_words(engine, other_words, started_at=STARTED_AT + timedelta(seconds=135))
    scan_words(engine, corrected)
    expected, actual = count_words(corrected) + count_words(other_words, T0 + 135_000), read_stored_words(engine)
    assert not expected - actual
    # A passage that starts during the other recording cannot be attributed to either.
    assert [at for at, _ in actual - expected if at < T0 + 135_000] == []


def test_record_then_scan_keeps_the_live_verdicts_at_both_margins(airproof, kafka, topic, postgres_url, tmp_path):
    # The margins of 10:00 to 10:10 begin at 08:50 and end at 11:20.
    phrases = {2990: "a loan", 2994: "from", 2996: "them", 3002: "ask Nedbank", 7500: "Nedbank loan"}
    phrases |= {11_990: "ask Nedbank", 12_002: "today", 12_004: "for a loan"}
    texts = dict.fromkeys(range(0, 12_100, 10), "music") | phrases
    messages = [
        Message(
            "5FM", STARTED_AT, [Word(word, at + index / 4) for index, word in enumerate(texts[at].split())], seq=seq
        )
        for seq, at in enumerate(sorted(texts))
    ]
    messages[-1].end = True
    (tmp_path / "feed.jsonl").write_bytes(b"\n".join(map(encode_json, messages)))
    (tmp_path / "watchlist.txt").write_text("Nedbank +loan\n")
    source = ["--kafka", kafka, "--topic", topic]
    scoring = ["--watchlist", "watchlist.txt", "--db", postgres_url]
    airproof("publish", "feed.jsonl", *source, "--partitions", 1)
    airproof("monitor", *source, *scoring, "--group", topic, "--until-idle", 0.5)
    export = ["verdicts", "--db", postgres_url, "--format", "jsonl"]
    expected = airproof(*export).stdout
    assert [json.loads(line)["aired_at"][11:16] for line in expected.splitlines()] == ["08:50", "10:05", "11:19"]

    airproof("record", *source, "--from", "2026-11-02T10:00Z", "--to", "2026-11-02T10:10Z", "--out", "part.jsonl.gz")

    assert "kept 2 stored verdicts" in airproof("scan", "part.jsonl.gz", *scoring).stderr
    assert airproof(*export).stdout == expected


def test_a_review_moves_with_its_id_history_label_and_spot_check(engine):
    words = build_words({40})
    scan_words(engine, words)
    first = review_word(engine, words[40], True, "news")
    second = review_word(engine, words[40], False, replaces=first.id, checked_buckets=tables.SAMPLE_BUCKET_COUNT)
    corrected = build_words({40}, shift=0.01)

    assert scan_words(engine, corrected).transferred_review_count == 1

    assert (read_column(engine), read_column(engine, "label")) == (["false"], ["news"])
    with engine.connect() as connection:
        assert read_review_history(connection, get_mention(corrected[40])) == [first, second]
        assert read_review_history(connection, get_mention(words[40])) == []
        assert connection.scalars(select(tables.judgements.c.reviewed)).all() == [True]
        assert [checked.wrongly_accepted for checked in read_spot_checks(connection, None)["5FM"]] == [1]


@pytest.mark.parametrize("seed", range(12))
def test_each_review_stays_with_its_own_mention_through_random_corrections(sqlite_engine, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(monitor_module, "BATCH_SIZE", rng.choice([1, 2000]))
    indexes = sorted(rng.sample(range(50, 75), 7))
    hits = set(rng.sample(indexes, 5))
    words = build_words(hits, seed=seed)
    scan_words(sqlite_engine, words)
    expected = {index: rng.choice([None, "genuine", "false"]) for index in sorted(hits)}
    for index, review in expected.items():
        if review:
            review_word(sqlite_engine, words[index], review == "genuine", f"label {index}")
    for round_index in range(3):
        if round_index == 2:  # One hit disappears, and another appears near it.
            hits ^= {rng.choice(sorted(hits)), rng.choice(sorted(set(indexes) - hits))}
        # A shift of 0.4 s or 0.8 s puts one mention at the exact time that another had.
        shift, jitter = rng.choice([0.01, -0.01, 0.4, -0.8, 0.25, 2.0]), rng.choice([0, 0.05])
        corrected = build_words(hits, seed=seed, shift=shift)
        for index, word in enumerate(corrected):
            word.start += rng.uniform(-jitter, jitter)
            if index not in hits and rng.random() < 0.1:
                word.word = rng.choice(VOCABULARY)
        scan_words(sqlite_engine, corrected)
        assert read_column(sqlite_engine) == [expected.get(index) for index in sorted(hits)]
        truths = [expected.get(index) and f"label {index}" for index in sorted(hits)]
        assert read_column(sqlite_engine, "label") == truths


@pytest.mark.parametrize("shift", [0.0, 0.4, -0.4, 0.8])
@pytest.mark.parametrize("remaining", [{41}, {39}, {42}])
def test_the_review_of_a_deleted_hit_goes_to_no_other(sqlite_engine, shift, remaining):
    words = build_words({40, 41})
    scan_words(sqlite_engine, words)
    review_word(sqlite_engine, words[40], label="news")
    for _ in range(2):
        scan_words(sqlite_engine, build_words(remaining, shift=shift))
        assert (read_column(sqlite_engine), read_column(sqlite_engine, "label")) == ([None], [None])


def test_a_review_follows_a_hit_whose_spelling_or_first_word_changed(engine):
    words, queries = build_words({40}), ['Disney OR "diz knee" OR "Walt Disney"']
    scan_words(engine, words, queries)
    review_word(engine, words[40])
    for texts in (["Walt", "Disney"], ["diz", "knee"]):
        words = build_words((), shift=len(texts[0]))
        words[39].word, words[40].word = texts
        scan_words(engine, words, queries)
        assert read_column(engine) == ["false"]


@pytest.mark.parametrize(("shift", "expected"), [(0.01, "false"), (1.0, "false"), (3.0, None)])
def test_after_forget_a_review_follows_by_time_alone(sqlite_engine, shift, expected):
    words = build_words({40, 80})
    scan_words(sqlite_engine, words)
    review_word(sqlite_engine, words[40])
    with sqlite_engine.begin() as connection:
        delete_period(connection, LIVE, "5FM", None, None)
    scan_words(sqlite_engine, words, started_at=STARTED_AT + timedelta(seconds=shift))
    assert read_column(sqlite_engine) == [expected, None]


def test_a_review_applies_to_the_same_utterance_in_another_recording_or_run(engine):
    words, matcher = build_words({40, 42}), Matcher(["Disney"])
    scan_words(engine, words)
    review_word(engine, words[40], checked_buckets=tables.SAMPLE_BUCKET_COUNT)
    for run, shift in (("same", 0), ("shifted", 0.02)):
        messages = Recording("5FM", STARTED_AT, build_words({40, 42}, shift=shift)).iter_messages()
        store_run(engine, process_messages(Monitor(matcher, load_model("none")), messages), matcher, run)
    for shift in (0.01, 0.03):
        scan_words(engine, build_words({40, 42}, shift=shift))
    assert [read_column(engine, run=run) for run in (LIVE, "same", "shifted")] == [["false", None]] * 3

    scan_words(engine, words, started_at=STARTED_AT + timedelta(seconds=0.25))

    assert read_column(engine) == ["false", "false", None, None]
    with engine.connect() as connection:
        assert [checked.wrongly_accepted for checked in read_spot_checks(connection, None)["5FM"]] == [1]


def test_a_review_given_during_a_scan_is_kept(engine, monkeypatch):
    monkeypatch.setattr(monitor_module, "BATCH_SIZE", 1)
    words = build_words({10}, count=300)
    scan_words(engine, words)

    def review_before_the_end():
        yield from Recording("5FM", STARTED_AT, build_words({10}, count=300, shift=0.01)).iter_messages(20)
        review_word(engine, words[10])

    scan_messages(engine, review_before_the_end())
    assert read_column(engine) == ["false"]


@pytest.mark.parametrize("review", ["genuine", "false"])
def test_a_reviewed_sound_alike_survives_rescans(sqlite_engine, review):
    words = build_words(())
    words[40].word = "dizzy"
    scan_words(sqlite_engine, words)
    (window,) = extract_windows([Recording("5FM", STARTED_AT, words)], Matcher(["dizzy"]))
    with sqlite_engine.begin() as connection:
        save_candidates(connection, [(replace(window, keyword="disney"), 0.3)], [])
    review_word(sqlite_engine, words[40], review == "genuine")

    assert scan_words(sqlite_engine, words).removed_count == 0
    assert read_column(sqlite_engine) == [review]

    scan_words(sqlite_engine, build_words({40}, shift=0.01))
    assert (read_column(sqlite_engine), read_column(sqlite_engine, "needs_review")) == ([review] * 2, [False] * 2)
