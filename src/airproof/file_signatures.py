"""Detect file changes without reading the file."""

from pathlib import Path


def get_file_signature(path: Path) -> tuple[int, int, int] | None:
    """Return a value that changes when `path` is edited or replaced, or None if it cannot be accessed."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
