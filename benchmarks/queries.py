"""`airproof verdicts` on 5 million stored verdicts, start-up included."""

from datetime import timedelta

from benchmarks import rig
from benchmarks.large_store import KEYWORDS, STATIONS, prepare_large_store


def main():
    database_url = prepare_large_store()
    last_aired_at = rig.query_scalar(database_url, "SELECT max(aired_at) FROM judgements WHERE run = 'live'")
    day_options = [
        "--from",
        (last_aired_at - timedelta(days=41)).isoformat(),
        "--to",
        (last_aired_at - timedelta(days=40)).isoformat(),
    ]
    rig.print_header("Query", "Seconds", "Peak memory")
    for name, arguments in [
        ("One station's day, as a table", ["--station", STATIONS[7], *day_options]),
        ("Another's, as JSON Lines", ["--station", STATIONS[8], *day_options, "--format", "jsonl"]),
        ("One keyword's day on all stations", ["--keyword", KEYWORDS[20], *day_options]),
        ("One station's 100,000, as CSV", ["--station", STATIONS[9], "--format", "csv"]),
        ("All 5 million, as JSON Lines", ["--format", "jsonl"]),
    ]:
        cost = rig.measure_command([*rig.AIRPROOF, "verdicts", "--db", database_url, *arguments])
        rig.print_row(name, f"{cost.wall:.2f}", f"{cost.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
