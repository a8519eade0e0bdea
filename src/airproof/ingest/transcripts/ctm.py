"""NIST's time-marked conversation format: `recording channel start duration word [confidence]` on each line."""

import re
from collections.abc import Iterator
from itertools import groupby, repeat
from math import isfinite

import msgspec

from airproof.ingest.failures import BadLineCollector
from airproof.ingest.transcripts.results import Origin, RecognitionResult
from airproof.schemas.messages import Word

LINE = re.compile(r"^[ \t]*(?!;;)\S+[ \t]+\S+[ \t]+-?[\d.,]+[ \t]+(?:-?[\d.,]+|\*|NA)[ \t]+\S", re.MULTILINE)
LAYOUT = "recording channel start duration word [confidence]"

_BLOCK_CHARACTERS = 200_000
_MARKUP = "<[!@(\\"
_NOT_SPEECH = re.compile(r"<(?!unk>).*>|\[(?!unk\]).*\]|!sil|@", re.IGNORECASE)
_PRONUNCIATION = re.compile(r"(?<=\w)\(\d\)$|\\(?=;)")
_ABSENT = ("*", "NA", "<NA>", "-")


def read_ctm(text: str, bad_lines: BadLineCollector, line: int = 1) -> Iterator[RecognitionResult]:
    offset = 0
    while offset < len(text):
        stop = text.find("\n", offset + _BLOCK_CHARACTERS) + 1 or len(text)
        block = text[offset:stop]
        has_markup = any(mark in block for mark in _MARKUP)
        for result in _parse_columns(block) or _parse_lines(block, bad_lines, line):
            if has_markup:
                result.words = [word for word in result.words if word.word.isalnum() or _is_speech(word)]
            yield result
        offset, line = stop, line + block.count("\n")


def _parse_columns(block: str) -> list[RecognitionResult] | None:
    """Parse `block` column by column. Return None unless its lines share one recording, channel and field count."""
    fields, row_count = block.split(), block.rstrip().count("\n") + 1
    width, remainder = divmod(len(fields), row_count)
    if remainder or width not in (5, 6) or ";;" in block:
        return None
    if any(fields[column::width].count(fields[column]) != row_count for column in (0, 1)):
        return None
    try:
        starts, durations = _parse_numbers(fields[2::width]), _parse_numbers(fields[3::width])
        confidences = _parse_numbers(fields[5::6]) if width == 6 else None
    except msgspec.ValidationError:
        return None
    if not isfinite(sum(starts) + sum(durations) + sum(confidences or ())):
        return None
    words = list(map(Word, fields[4::width], starts, durations, confidences or repeat(None)))
    return [RecognitionResult(words, fields[1], recording=fields[0], origin=Origin.UNKNOWN)]


def _parse_numbers(column: list[str]) -> list[float]:
    return msgspec.convert(column, list[float], strict=False)


def _parse_lines(block: str, bad_lines: BadLineCollector, first_line: int) -> list[RecognitionResult]:
    rows = []
    for line, fields in enumerate(map(str.split, block.split("\n")), first_line):
        if not fields or fields[0].startswith(";;") or (len(fields) > 4 and fields[4].startswith("<ALT")):
            continue
        try:
            start, confidence = _parse_number(fields[2]), fields[5] if len(fields) > 5 else "*"
            if start is None or (len(fields) > 6 and fields[6][0].isdigit()):
                raise ValueError
            word = Word(
                fields[4],
                start,
                _parse_number(fields[3]),
                None if confidence[:2] == ";;" else _parse_number(confidence),
            )
        except (ValueError, IndexError):
            bad_lines.add_line(line, f"{' '.join(fields)[:60]!r} is not a CTM line ({LAYOUT})")
        else:
            rows.append((fields[0], fields[1], word))
    return [
        RecognitionResult([row[2] for row in run], channel, recording=recording, origin=Origin.UNKNOWN)
        for (recording, channel), run in groupby(rows, lambda row: row[:2])
    ]


def _parse_number(field: str) -> float | None:
    if field in _ABSENT:
        return None
    number = float(field.replace(",", "."))
    return number if isfinite(number) else None


def _is_speech(word: Word) -> bool:
    word.word = _PRONUNCIATION.sub("", word.word)
    return not _NOT_SPEECH.fullmatch(word.word)
