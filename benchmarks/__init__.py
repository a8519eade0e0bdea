"""`make bench`. Each module runs alone, as `python -m benchmarks.NAME`."""
