import json


def test_words_as_json_lines(airproof, tmp_path):
    (tmp_path / "a.ctm").write_text("show A 1.5 0.25 Café 0.9\n", encoding="utf-8")
    row = json.loads(airproof("words", "a.ctm", "--format", "jsonl").stdout)
    assert row == {"word": "Café", "start": 1.5, "duration": 0.25, "confidence": 0.9, "approximate": False}


def test_stereo_is_shown_in_full_and_scored_once(airproof, tmp_path):
    (tmp_path / "a.ctm").write_text("x A 1 1 buy\nx A 2 1 Acme\nx B 0.99 1 buy\nx B 2 1 Acme\nx B 9 1 now\n")
    rows = map(json.loads, airproof("words", "a.ctm", "--format", "jsonl").stdout.splitlines())
    assert [(row["word"], row["channel"], row["echo"]) for row in rows] == [
        *[("buy", 1, False), ("Acme", 1, False), ("now", 2, False)],
        *[("buy", 2, True), ("Acme", 2, True)],
    ]
    (tmp_path / "list.txt").write_text("Acme")
    options = ("--station", "5FM", "--started-at", "2026-11-02T08:00Z")
    airproof("scan", "a.ctm", "--watchlist", "list.txt", "--model", "none", *options)
    assert len(airproof("verdicts", "--format", "jsonl").stdout.splitlines()) == 1


def test_standard_input(airproof):
    assert airproof("words", "-", input="x A 1 1 one").stdout.splitlines()[1].split() == [
        "one",
        "1.000",
        "1.000",
        "false",
    ]


def test_a_bad_file_fails_the_exit_code_and_the_rest_are_shown(airproof, tmp_path):
    for name, text in (
        ("a.ctm", "x A 1 1 one"),
        ("b.txt", "no times here"),
        ("c.srt", "1\n0:00:01,0 --> 0:00:02,0\ntwo"),
    ):
        (tmp_path / name).write_text(text)
    result = airproof("words", ".", "--format", "csv", check=False)
    assert result.stdout.splitlines()[1:] == ["one,1.0,1.0,,false,a.ctm x,1,false", "two,1.0,1.0,,true,c.srt,1,false"]
    assert result.returncode == 1 and result.stderr.startswith("airproof: b.txt: ") and result.stderr.count("\n") == 1
