import json
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airproof.models.storage import load_model
from airproof.schemas.announcements import announce
from airproof.schemas.json_schemas import build_json_schemas
from airproof.schemas.messages import BadMessageError, Word, decode_message, encode_json
from airproof.schemas.recordings import Recording
from airproof.services.run_storage import store_run
from airproof.store.database import connect_database
from airproof.stream.monitor import Monitor, process_messages
from airproof.text.matcher import Matcher
from tests.broadcasts import STARTED_AT, WATCHLIST, build_message

SCHEMAS = Path(__file__).parents[2] / "schemas"
GOOD = (
    b'{"station": "5FM", "started_at": "2019-09-26T15:46:00+02:00", "language": "en", "words": '
    b'[{"word": "Disney", "start": 106.8, "duration": 0.39, "confidence": 0.83}], "seq": 41, "until": 108.0}'
)


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (None, "empty"),
        (b"hello", "malformed"),
        (b"[]", "Expected `object`"),
        (GOOD.replace(b"106.8", b'"soon"'), r"\$.words\[0\].start"),
        (GOOD.replace(b"106.8", b"NaN"), "malformed"),
        (GOOD.replace(b"106.8", b"1e999"), "out of range"),
        (GOOD.replace(b"106.8", b"1e12"), r"\$.words\[0\].start"),
        (GOOD.replace(b"+02:00", b""), "timezone"),
        (GOOD.replace(b"2019", b"0001"), "years"),
        (GOOD.replace(b"Disney", b"Dis\\u0000ney"), "NUL"),
        (GOOD.replace(b"Disney", b"\\ud800"), "malformed|truncated"),
        (GOOD.replace(b"Disney", b"\xff"), "(?i)utf-8"),
        (GOOD.replace(b"Disney", b"x" * 201), "length"),
        (GOOD.replace(b'"5FM"', b'""'), r"\$.station"),
        (GOOD.replace(b'"words"', b'"tokens"'), "missing required field `words`"),
        (GOOD[:-1] + b', "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}", "nested"),
        (GOOD + b" " * 1_000_000, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_reason(payload, reason):
    with pytest.raises(BadMessageError, match=reason):
        decode_message(payload)


@settings(max_examples=500)
@given(st.lists(st.tuples(st.integers(0, len(GOOD)), st.integers(0, 6), st.binary(max_size=6)), max_size=3))
def test_damaged_bytes_are_a_message_or_a_reject(edits):
    payload = bytearray(GOOD)
    for place, removed, added in edits:
        payload[place : place + removed] = added
    with suppress(BadMessageError):
        message = decode_message(bytes(payload))
        assert decode_message(encode_json(message)) == message


_seconds = st.floats(-100_000, 2e9) | st.floats(0, 100)
_text = st.text(st.characters(codec="utf-8"), max_size=8) | st.sampled_from(["Disney", "apple", "great", "day"])
_optional_numbers = st.none() | st.floats(allow_nan=False, allow_infinity=False)
_words = st.fixed_dictionaries(
    {"word": _text, "start": _seconds, "duration": _optional_numbers, "confidence": _optional_numbers}
)
_messages = st.fixed_dictionaries(
    {
        "station": st.just("5FM") | _text,
        "started_at": st.sampled_from(["1970-01-01T00:00:00+23:59", "2026-11-02T08:00:00Z", "2999-12-31T23:59:59Z"]),
        "words": st.lists(_words, max_size=4),
    },
    optional={"seq": st.integers(0, 4), "until": _seconds, "end": st.booleans(), "language": _text, "audio_url": _text},
)


def test_whatever_the_decoder_accepts_can_be_scored_and_stored(db_url):
    engine, matcher, classifier = connect_database(db_url), Matcher(WATCHLIST), load_model(None)

    @settings(max_examples=60)
    @given(st.lists(_messages, max_size=8))
    def check_message(sent):
        messages = []
        for message in sent:
            with suppress(BadMessageError):
                messages.append(decode_message(json.dumps(message).encode()))
        summary = store_run(engine, process_messages(Monitor(matcher, classifier), messages), matcher)
        assert summary.word_count >= sum(len(message.words) for message in messages if message.seq is None)

    check_message()
    engine.dispose()


def test_the_published_schemas_are_current():
    assert {path.name: path.read_bytes() for path in SCHEMAS.glob("*.json")} == build_json_schemas(), (
        "run `make schemas`"
    )


def test_real_messages_meet_the_published_schemas():
    [output] = process_messages(Monitor(Matcher(WATCHLIST), load_model("none")), [build_message("visit Disney")])
    for name, payload in (("words", GOOD), ("verdicts", encode_json(announce(output.verdicts[0])))):
        validator = jsonschema.Draft202012Validator(json.loads((SCHEMAS / f"{name}.schema.json").read_text()))
        assert validator.is_valid(json.loads(payload))
        assert not validator.is_valid(json.loads(payload) | {"station": 5})


@given(st.lists(st.integers(0, 30), min_size=1, max_size=30))
def test_a_recording_s_until_is_the_minimum_later_start(starts):
    words = [Word("la", start / 4) for start in starts]
    *messages, _ = Recording("5FM", STARTED_AT, words).iter_messages(1)
    assert [message.until for message in messages] == [min(starts[index:]) / 4 for index in range(1, len(starts))]
