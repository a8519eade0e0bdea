import json


def test_local_start_time_uses_the_time_zone_of_its_station(airproof, tmp_path):
    for name in ("a.ctm", "b.2026-11-03_08-00-00.ctm"):
        (tmp_path / name).write_text("a 1 0 0.3 Disney\n")
    (tmp_path / "watchlist.txt").write_text("Disney")
    (tmp_path / "stations.csv").write_text("station,timezone\nprairie talk,America/Chicago\nAloe,Africa/Johannesburg\n")
    (tmp_path / "airproof.toml").write_text('stations = "stations.csv"\ntimezone = "Europe/Paris"\nmodel = "none"')
    (tmp_path / "recordings.csv").write_text(
        "path,station,started_at,timezone\n"
        "a.ctm,Prairie Talk,2026-11-02 08:00,\n"
        "b.2026-11-03_08-00-00.ctm,Prairie Talk,,\n"
        "a.ctm,Prairie Talk,2026-11-04 08:00,UTC\n"
        "a.ctm,Unlisted,2026-11-02 08:00,\n"
    )
    options = ("--station", "Aloe", "--started-at", "2026-11-02 08:00")
    airproof("scan", "recordings.csv", "--watchlist", "watchlist.txt")
    airproof("scan", "a.ctm", *options, "--watchlist", "watchlist.txt")
    rows = map(json.loads, airproof("verdicts", "--format", "jsonl").stdout.splitlines())
    assert [(row["station"], row["aired_at"][8:16]) for row in rows] == [
        ("Aloe", "02T06:00"),
        ("Prairie Talk", "02T14:00"),
        ("Prairie Talk", "03T14:00"),
        ("Prairie Talk", "04T08:00"),
        ("Unlisted", "02T07:00"),
    ]
