"""The `airproof status` command."""

from itertools import chain
from typing import TYPE_CHECKING

from airproof.cli import options
from airproof.cli.options import OutputFormat
from airproof.cli.output import print_note, write_rows

_STATION_COLUMNS = ("station", "state", "last_word_at", "listened_until", "heard_at")
_PARTITION_COLUMNS = ("consumer_group", "topic", "partition", "next_offset", "lag", "rejects", "saved_at")
_NOTICE_COLUMNS = ("noticed_at", "trouble", "subject", "detail")

if TYPE_CHECKING:
    from airproof.services.status import StatusReport


def run_status(
    db: options.Database = options.DEFAULT_DB,
    kafka: options.OptionalKafka = None,
    output_format: options.Format = OutputFormat.TABLE,
    kafka_setting: options.KafkaSettings = None,
    kafka_config: options.KafkaConfig = None,
) -> None:
    """Show stations, lag, rejects and recent notices. With --kafka, lag is as of now, not the last checkpoint."""
    from airproof.kafka.cluster import KafkaCluster
    from airproof.services.status import read_status, update_lag

    report = read_status(db)
    try:
        if kafka and report.partitions:
            update_lag(report, KafkaCluster(kafka, kafka_setting, kafka_config))
    finally:  # The stored status is most useful when Kafka is unavailable.
        _write_report(report, output_format)


def _write_report(report: "StatusReport", output_format: OutputFormat) -> None:
    from airproof.schemas.airtime import format_iso

    sections = {
        "station": (report.stations, _STATION_COLUMNS),
        "partition": (report.partitions, _PARTITION_COLUMNS),
        "notice": (report.notices, _NOTICE_COLUMNS),
    }
    for kind, (rows, columns) in sections.items():
        for row in rows:
            row["kind"] = kind
            row.update(
                {name: format_iso(row[name]) for name in columns if name.endswith(("_at", "_until")) and row[name]}
            )
    if output_format is OutputFormat.CSV:
        all_columns = ("kind", *_STATION_COLUMNS, *_PARTITION_COLUMNS, *_NOTICE_COLUMNS)
        write_rows((dict.fromkeys(all_columns) | row for row in chain(*report)), all_columns, output_format)
    else:
        is_table = output_format is OutputFormat.TABLE
        for index, (rows, columns) in enumerate(section for section in sections.values() if section[0]):
            if index and is_table:
                print()
            write_rows(rows, columns if is_table else ("kind", *columns), output_format)
    if not report.stations:
        print_note("no station has been heard yet")
