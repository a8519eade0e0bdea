from datetime import UTC, datetime
from io import BytesIO

import pytest

from airproof.ingest.live import read_live_messages


def build_ttml(body, parameters="", head="", namespace="http://www.w3.org/ns/ttml"):
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<!-- made for a test -->\n<tt xmlns="{namespace}"\n'
        f' xmlns:ttp="{namespace}#parameter" xml:lang="en-GB" {parameters}>\n'
        f"<head>{head}</head><body><div>\n{body}\n</div></body></tt>"
    )


NTSC = 'ttp:frameRate="30" ttp:frameRateMultiplier="1000 1001"'


@pytest.mark.parametrize(
    ("parameters", "begin", "expected"),
    [
        ("", "00:01:02.5", 62.5),
        ("", "1.5m", 90),
        ("", "2500ms", 2.5),
        ('ttp:frameRate="25"', "00:00:02:05", 2.2),
        ('ttp:frameRate="25"', "50f", 2),
        ('ttp:tickRate="10000000"', "25000000t", 2.5),
        (NTSC, "01:00:00:00", 3600),
        (f'{NTSC} ttp:timeBase="smpte"', "01:00:00:00", 3603.6),
        (f'{NTSC} ttp:timeBase="smpte" ttp:dropMode="dropNTSC"', "01:00:00:00", 3599.996),
        ('ttp:frameRate="25" ttp:timeBase="smpte"', "10:00:07:00", 7),
    ],
)
def test_time_expressions(read_starts, parameters, begin, expected):
    assert read_starts(build_ttml(f'<p begin="{begin}" dur="2s">Acme</p>', parameters)) == [("Acme", expected)]


def test_stated_start_of_programme_is_zero(read_starts):
    head = '<metadata><m:documentStartOfProgramme xmlns:m="urn:ebu:tt:metadata">01:00:00:00'
    document = build_ttml('<p begin="01:00:04:00">Acme</p>', head=head + "</m:documentStartOfProgramme></metadata>")
    assert read_starts(document) == [("Acme", 4)]


@pytest.mark.parametrize("namespace", ["http://www.w3.org/ns/ttml", "http://www.w3.org/2006/10/ttaf1"])
def test_only_spoken_text_is_read(read_text, namespace):
    body = '<p begin="1s" end="4s"><metadata>note</metadata>[music] M<span>&amp;S</span><br/>sale\n  today</p>'
    assert read_text(build_ttml(body, namespace=namespace)) == "M&S sale today"


def test_nested_and_sequential_times(read_starts):
    body = (
        '<div begin="60s" timeContainer="seq"><p dur="2s">two</p><p begin="1s" dur="2s">three</p></div>'
        '<p begin="70s" end="75s"><span begin="0s">four</span> <span begin="3s">five</span></p>'
        '<p begin="80s" end="85s"><span begin="80s">six</span> <span begin="83s">seven</span></p>'
        '<p><span begin="5s" end="6s">one</span></p>'
    )
    expected = [("one", 5), ("two", 60), ("three", 63), ("four", 70), ("five", 73), ("six", 80), ("seven", 83)]
    assert read_starts(build_ttml(body)) == expected


def test_joined_segments_give_a_cue_once_from_a_file_or_a_pipe(read_text):
    shared = '<p begin="3s" end="5s">two</p>'
    text = build_ttml('<p begin="1s" end="2s">one</p>' + shared) + build_ttml(shared + '<p begin="6s">three</p>')
    messages = list(read_live_messages(BytesIO(text.encode()), "BBC", datetime(2026, 11, 2, tzinfo=UTC)))
    assert read_text(text) == " ".join(word.word for message in messages for word in message.words) == "one two three"
    assert messages[-1].language == "en"


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (build_ttml('<p begin="1s">&a;</p>').replace("<tt ", '<!DOCTYPE tt [<!ENTITY a "b">]><tt '), "XML entity"),
        (build_ttml('<p begin="1s">a</p>')[:-9], "not well-formed XML"),
        (build_ttml('<p begin="soon">a</p>'), "'soon' is not a TTML time"),
        (build_ttml('<p begin="1t">a</p>', 'ttp:tickRate="0"'), "not a positive number"),
        (build_ttml("<p>a</p>"), "has words but no times"),
        (build_ttml('<div begin="1s" backgroundImage="1.png"/>'), "as images"),
        (build_ttml("<div>" * 5000 + "</div>" * 5000), "nested too deeply"),
    ],
    ids=range(7),
)
def test_bad_document_is_reported(read_with_failure, document, expected):
    text, failure = read_with_failure(document)
    assert not text and expected in failure
