"""Run the named benchmarks, or every one, each in a process of its own."""

import subprocess
import sys

NAMES = [
    *("throughput", "latency", "takeover", "commands", "queries", "readers", "watchlists", "models"),
    *("domains", "methods", "evaluation", "reconcile", "candidates", "desk", "alerts", "passages", "listen"),
    *("examples", "day"),
]

failed = []
for name in sys.argv[1:] or NAMES:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}" if failed else 0)
