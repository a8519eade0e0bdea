"""The `airproof rejects` command."""

from base64 import b64encode

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows

_COLUMNS = ("rejected_at", "topic", "partition", "offset", "reason", "payload")
_TABLE_PAYLOAD_BYTES = 60


def run_rejects(db: options.Database = options.DEFAULT_DB, output_format: options.Format = OutputFormat.TABLE) -> None:
    """List the messages that the monitor could not read. CSV and JSON Lines hold each one whole."""
    from airproof.schemas.airtime import format_iso
    from airproof.services.connections import open_database
    from airproof.store.status import read_rejects

    is_table = output_format is OutputFormat.TABLE
    with open_database(db) as engine:
        rows = (
            row
            | {
                "rejected_at": format_iso(row["rejected_at"]),
                "payload": row["payload"][: _TABLE_PAYLOAD_BYTES if is_table else None].decode(errors="replace"),
                "payload_base64": b64encode(row["payload"]).decode(),
            }
            for row in read_rejects(engine)
        )
        if not write_rows(rows, _COLUMNS if is_table else (*_COLUMNS, "payload_base64"), output_format):
            print_note("no message has been rejected")
