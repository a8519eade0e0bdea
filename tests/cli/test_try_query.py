import json

import pytest

RECORDING = ("show.ctm", "--station", "5FM", "--started-at", "2026-11-02T08:00Z")


@pytest.fixture(autouse=True)
def transcript(tmp_path):
    words = ["bank", "with", "Nedbank", "or", "ned", "bank", "and", "eat", "apple", "pie"]
    (tmp_path / "show.ctm").write_text("".join(f"show 1 {start} 0.4 {word}\n" for start, word in enumerate(words)))


def test_hits_are_shown_in_context_and_counted(airproof, tmp_path):
    result = airproof("try", 'Nedbank OR apple -"apple pie"', *RECORDING, "--context", 1, "--format", "jsonl")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(row["aired_at"], row["match"], row["context"]) for row in rows] == [
        ("2026-11-02T08:00:02.000+00:00", "exact", "with [Nedbank] or"),
        ("2026-11-02T08:00:04.000+00:00", "loose", "or [ned bank] and"),
    ]
    assert "2 hits (1 loose) in 10 words" in result.stderr
    assert [file.name for file in tmp_path.iterdir()] == ["show.ctm"]


def test_a_bad_query_is_one_line_with_its_position(airproof):
    result = airproof("try", 'Nedbank +"loan', *RECORDING, check=False)
    assert result.returncode
    assert result.stderr == "airproof: query, position 10: this quote is never closed\n"


def test_a_transcript_needs_no_station_or_start(airproof):
    result = airproof("try", "apple", "show.ctm", "--context", 0, "--format", "csv")
    assert result.stdout.splitlines()[1:] == ["show.ctm,1970-01-01T00:00:08.000+00:00,apple,exact,[apple]"]
