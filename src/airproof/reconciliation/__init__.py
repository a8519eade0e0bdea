"""Airings, coverage and reconciliation, with no I/O."""
