"""Words per CPU-second of the worker, from Kafka to Postgres, beside other stream processors.

Each host runs on the words, and on a topic of one message; the difference leaves start-up out. airproof and the
limit run `--repeats` times, and the median counts. The frameworks are slow, so they run once, and Faust reads less.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks import rig

QUIX = rig.ROOT / ".services" / "quix"
QUIX_VERSION = "quixstreams==3.28.1"


def install_quix():
    """Return the Python of a separate environment: Quix Streams pins an older confluent-kafka."""
    if not QUIX.is_dir():
        uv = [sys.executable, "-m", "uv", "--quiet"]
        subprocess.run([*uv, "venv", "--python", sys.executable, QUIX], check=True)
        subprocess.run([*uv, "pip", "install", "--python", QUIX, "--editable", rig.ROOT, QUIX_VERSION], check=True)
    return QUIX / "bin" / "python"


def build_command(host, name, count, db, model, watchlist):
    if host == "airproof":
        return [*rig.build_monitor_command(name, db, model, watchlist), "--until-idle", "0.3"]
    python = install_quix() if host == "on_quix" else sys.executable
    return [python, "-m", f"benchmarks.peers.{host}", rig.KAFKA, name, str(count), db, watchlist, model]


def run_host(host, name, count, model, watchlist):
    """Return the CPU-seconds used and the number of verdicts stored."""
    with rig.temporary_database() as db:
        usage = rig.measure_command(build_command(host, name, count, db, model, watchlist))
        return usage.cpu, None if host == "bare" else rig.query_scalar(db, "SELECT count(*) FROM verdicts")


def compare_hosts(recordings, size, configurations, repeats):
    """Return the words per CPU-second of each (host, model, watchlist). Runs alternate, to share the noise."""
    messages = [message for recording in recordings for message in recording.iter_messages(size)]
    words = sum(len(message.words) for message in messages)
    seconds, verdicts = {configuration: [] for configuration in configurations}, {}
    with rig.temporary_topic(messages) as full_topic, rig.temporary_topic(messages[:1]) as baseline_topic:
        for repeat_index in range(repeats):
            for host, model, watchlist in configurations:
                if repeat_index and host.startswith("on_"):
                    continue
                cpu, stored = run_host(host, full_topic, len(messages), model, watchlist)
                seconds[host, model, watchlist].append(cpu - run_host(host, baseline_topic, 1, model, watchlist)[0])
                if stored is not None and verdicts.setdefault(watchlist, stored) != stored:
                    sys.exit(f"{host} stored {stored} verdicts, and another {verdicts[watchlist]}")
    return {configuration: words / median(samples) for configuration, samples in seconds.items()}


def write_larger_watchlist(directory):
    """Write the names, and nine times as many two-word names made from their words."""
    names = rig.WATCHLIST.read_text().splitlines()
    parts, rng = [part for name in names for part in name.split() if part.isalpha()], random.Random(1)
    path = Path(directory, "larger.txt")
    path.write_text("\n".join(names + [" ".join(rng.sample(parts, 2)) for _ in range(9 * len(names))]))
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", choices=[1, 20], default=[1, 20], help="words a message")
    parser.add_argument("--model", default="", help="in place of the starter")
    options = parser.parse_args()
    default_watchlist, model = rig.WATCHLIST, options.model and str(Path(options.model).resolve())
    all_recordings = rig.read_recordings("train", "test")
    rig.print_header("Words a message", "Model", "Host", "Words per CPU-second", "airproof is")
    with tempfile.TemporaryDirectory() as directory:
        for size, recordings, for_faust in (
            (1, all_recordings[-40:], all_recordings[-5:]),
            (20, all_recordings, all_recordings[-60:]),
        ):
            if size not in options.sizes:
                continue
            hosts = [
                (host, model_name, default_watchlist)
                for model_name in ("none", model)
                for host in ("airproof", "on_quix")
            ]
            larger = [("airproof", model, write_larger_watchlist(directory))] if size == 20 else []
            rates = compare_hosts(
                recordings, size, [*hosts, *larger, ("bare", model, default_watchlist)], options.repeats
            )
            rates |= compare_hosts(for_faust, size, [("on_faust", "none", default_watchlist)], 1)
            for (host, model_name, watchlist), rate in sorted(rates.items(), key=lambda item: item[0][1] != "none"):
                name = {"on_quix": "Quix Streams", "on_faust": "Faust", "bare": "the limit"}.get(host, host)
                name += "" if watchlist == default_watchlist else ", watchlist ten times larger"
                ratio = "" if host == "airproof" else f"{rates['airproof', model_name, default_watchlist] / rate:.2f}x"
                rig.print_row(size, "none" if model_name == "none" else "default", name, f"{rate:,.0f}", ratio)


if __name__ == "__main__":
    main()
