"""Kafka I/O: client configuration, the monitor worker, publishing and replay."""
