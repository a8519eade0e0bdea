"""The pure monitor: it reads no socket, database or clock."""
