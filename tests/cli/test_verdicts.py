import csv
import io
import json


def test_station_and_keyword_filters_ignore_case_and_accents(airproof, tmp_path):
    (tmp_path / "a.ctm").write_text("a 1 1 0.3 Café\na 1 1.4 0.3 Olé\n", encoding="utf-8")
    (tmp_path / "watchlist.txt").write_text("Café Olé\n", encoding="utf-8")
    start = ("--station", "Gull FM", "--started-at", "2026-11-02T08:00Z")
    airproof("scan", "a.ctm", *start, "--watchlist", "watchlist.txt", "--model", "none")
    row = json.loads(airproof("verdicts", "--station", "gull fm", "--keyword", "cafe ole", "--format", "jsonl").stdout)
    assert (row["station"], row["keyword"]) == ("Gull FM", "café olé")
    assert airproof("verdicts", "--station", "gul fm").stderr == "no verdicts match (did you mean 'Gull FM'?)\n"


def test_a_long_listing_is_complete_in_every_format_and_leaves_no_log(airproof, tmp_path):
    seconds = range(0, 3 * 4100, 3)  # Several batches, from the database and to the output.
    (tmp_path / "a.ctm").write_text("".join(f"a 1 {second} 0.3 Disney\n" for second in seconds))
    (tmp_path / "watchlist.txt").write_text("Disney\n")
    start = ("--station", "5FM", "--started-at", "2026-11-02T08:00Z")
    airproof("scan", "a.ctm", *start, "--watchlist", "watchlist.txt", "--model", "none")
    rows = [json.loads(line) for line in airproof("verdicts", "--format", "jsonl").stdout.splitlines()]
    assert [row["audio_offset"] for row in rows] == list(seconds)
    times = [row["aired_at"] for row in rows]
    assert [
        row["aired_at"] for row in csv.DictReader(io.StringIO(airproof("verdicts", "--format", "csv").stdout))
    ] == times
    assert [line.split()[1] for line in airproof("verdicts").stdout.splitlines()[1:]] == times
    assert [path.name for path in tmp_path.glob("airproof.db*")] == ["airproof.db"]
