"""The options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_DB = "airproof.db"
DEFAULT_TOPIC = "asr.words"
DEFAULT_ACCEPTED_ERROR = 0.03


class OutputFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


InputPaths = Annotated[
    list[Path], Argument(metavar="INPUT...", help="Transcripts, directories or recordings tables.", show_default=False)
]
Station = Annotated[str | None, Option("--station", help="The station of a transcript that does not name one.")]
StartedAt = Annotated[
    str | None, Option("--started-at", metavar="TIME", help="When such a transcript began, as in 2026-11-02T08:00Z.")
]
Timezone = Annotated[
    str | None, Option("--timezone", metavar="ZONE", help="The zone of times that have none, as in Europe/London.")
]
Stations = Annotated[Path | None, Option("--stations", help="A table of station and timezone, for local times.")]
Watchlist = Annotated[Path, Option("--watchlist", help="One query per line, or a sheet with a keyword column.")]
LabelsFile = Annotated[
    Path | None,
    Option(
        "--labels",
        help="A table of station, aired_at, keyword and label.",
        show_default="the inputs' own labels or references",
    ),
]
ModelDirectory = Annotated[
    str | None,
    Option("--model", metavar="DIR", help="A model directory, or none to accept every hit.", show_default="starter"),
]
PassageModelDirectory = Annotated[
    Path | None, Option("--passage-model", metavar="DIR", help="A passage model, to give each verdict a label.")
]
AcceptedError = Annotated[
    float,
    Option("--accepted-error", min=0, max=1, help="The share of unreviewed verdicts that may be wrong."),
]
Database = Annotated[str, Option("--db", metavar="URL", help="A postgresql:// URL, or an SQLite file.")]
Run = Annotated[str, Option("--run", help="The name of a run of verdicts.")]
StationFilter = Annotated[str | None, Option("--station", help="Only this station.")]
KeywordFilter = Annotated[str | None, Option("--keyword", help="Only this keyword.")]
LabelFilter = Annotated[str | None, Option("--label", help="Only passages with this label.")]
Since = Annotated[str | None, Option("--from", metavar="TIME", help="The first air time.")]
Until = Annotated[str | None, Option("--to", metavar="TIME", help="The air time to stop before.")]
Format = Annotated[OutputFormat, Option("--format", help="How to print the rows.")]
Kafka = Annotated[str, Option("--kafka", metavar="HOST:PORT", help="Kafka's bootstrap servers.")]
OptionalKafka = Annotated[str | None, Option("--kafka", metavar="HOST:PORT", help="Kafka's bootstrap servers.")]
KafkaSettings = Annotated[
    list[str] | None,
    Option("--kafka-setting", "-X", metavar="NAME=VALUE", help="Any librdkafka setting; may be repeated."),
]
KafkaConfig = Annotated[
    Path | None, Option("--kafka-config", help="A file of librdkafka settings, one NAME=VALUE per line.")
]
Topic = Annotated[str, Option("--topic", help="The words topic.")]
BookingsFile = Annotated[
    Path, Argument(metavar="BOOKINGS", help="A CSV file or workbook of bookings.", show_default=False)
]
OptionalBookingsFile = Annotated[
    Path | None, Argument(metavar="[BOOKINGS]", help="A CSV file or workbook.", show_default="the uploaded bookings")
]
AsOf = Annotated[
    str | None, Option("--as-of", metavar="TIME", help="Count only what had aired by this time.", show_default="now")
]
