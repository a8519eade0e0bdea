"""`airproof reconcile` of 100,000 spots against the 5 million verdicts of `benchmarks.large_store`.

Each figure is the whole command: starting Python, reading the bookings, the queries, and writing every row.
"""

import csv
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from airproof.reconciliation.local_time import format_booked_times
from airproof.schemas.bookings import Booking
from airproof.store.bookings import read_all_bookings
from airproof.store.database import connect_database
from benchmarks.large_store import prepare_large_store


def write_bookings(path: Path, bookings: list[Booking]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["booking", "station", "keyword", "date", "end_date", "from", "to", "spots", "must_say"])
        for line in bookings:
            times = (line.first_day, line.last_day, *format_booked_times(line))
            writer.writerow([line.name, line.station, line.keyword, *times, line.spots, ";".join(line.must_say)])


def main() -> None:
    url = prepare_large_store()
    with connect_database(url).connect() as connection:
        booked = [line for line in read_all_bookings(connection) if line.name.startswith("brand")]
    print("| Spots | Output | Wall time | CPU time, without Postgres |\n|---|---|---|---|")
    with TemporaryDirectory() as directory:
        path, csv_rows = Path(directory, "bookings.csv"), ("--format", "csv")
        for lines, name, output in [
            (booked[:1], "table", ()),
            (booked, "table", ()),
            (booked, "CSV", csv_rows),
            (booked, "JSON Lines", ("--format", "jsonl")),
            (booked, "Excel", ("--excel", f"{directory}/findings.xlsx")),
        ]:
            write_bookings(path, lines)
            command = [sys.executable, "-m", "airproof", "reconcile", str(path), "--db", url, "--timezone", "UTC"]
            start_time, start_cpu_time = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([*command, *output], stdout=subprocess.DEVNULL, check=True)
            wall_seconds, cpu_seconds = (
                time.monotonic() - start_time,
                sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start_cpu_time,
            )
            spots = sum(line.spots * len(line.list_days()) for line in lines)
            print(f"| {spots:,} | {name} | {wall_seconds:.1f} s | {cpu_seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
