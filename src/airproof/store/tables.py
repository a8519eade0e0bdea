"""SQLAlchemy definitions of the tables and views. A test checks that they equal what the migrations create."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    FetchedValue,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    SmallInteger,
    Table,
    Text,
    column,
    false,
    table,
    text,
)
from sqlalchemy.dialects.postgresql import JSONB

from airproof.schemas.bookings import SOUND_ALIKE_MODEL
from airproof.store.types import Moment, Serial

metadata = MetaData()
Json = JSON().with_variant(JSONB(), "postgresql")
OptionalJson = JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql")

SAMPLE_BUCKET_COUNT = 10_000
MAX_CHECKED_BUCKETS = 500
QUEUEABLE = text(f"run = 'live' AND NOT reviewed AND (needs_review OR lot < {MAX_CHECKED_BUCKETS})")
"""A query must repeat this, with no parameters, to use the indexes that have it."""

EVIDENCE_BYTES = (
    "octet_length(run || station || keyword || context || model || coalesce(audio_url, '') || coalesce({label}, ''))"
)
INDEXED_BYTES = 2400
"""Postgres refuses an index entry over 2,704 bytes, so the rare longer verdict is left out of the wide index."""
_EVIDENCE_BYTES = EVIDENCE_BYTES.format(label="label")
_EVIDENCE = ["genuine", "needs_review", "probability", "context", "model", "audio_url", "audio_offset", "label"]

judgements = Table(
    "judgements",
    metadata,
    Column("run", Text, primary_key=True),
    Column("station", Text, primary_key=True),
    Column("aired_at", Moment, primary_key=True),
    Column("keyword", Text, primary_key=True),
    Column("genuine", Boolean, nullable=False),
    Column("probability", Double, nullable=False),
    Column("needs_review", Boolean, nullable=False),
    Column("provisional", Boolean, nullable=False),
    Column("loose", Boolean, nullable=False),
    Column("approximate", Boolean, nullable=False),
    Column("advertiser", Text),
    Column("model", Text, nullable=False),
    Column("watchlist", Text, nullable=False),
    Column("audio_url", Text),
    Column("audio_offset", Double, nullable=False),
    Column("scores", Json, nullable=False),
    Column("context", Text, nullable=False),
    Column("packed_window", LargeBinary, nullable=False),
    Column("features", LargeBinary, nullable=False),
    Column("label", Text),
    Column("calibration", OptionalJson),
    # The sample bucket: a random number below SAMPLE_BUCKET_COUNT. The lowest buckets are spot-checked.
    Column("lot", SmallInteger, nullable=False, server_default=FetchedValue()),
    # Denormalised to keep the queue's indexes small; `reviews` is authoritative.
    Column("reviewed", Boolean, nullable=False, server_default=false()),
    Index("judgements_by_keyword", "run", "keyword", "station", "aired_at"),
    # Appended at one end, so it is cheap to write. It covers daily counts, which then read no table rows.
    Index("judgements_by_time", "run", "aired_at", "station", "keyword", "genuine", "label"),
    Index(
        "judgements_to_review",
        *("aired_at", "station", "keyword", "needs_review", "lot"),
        postgresql_where=QUEUEABLE,
        sqlite_where=QUEUEABLE,
    ),
    Index(
        "judgements_to_count",
        *("station", "needs_review", "lot", "aired_at", "keyword"),
        postgresql_where=QUEUEABLE,
        sqlite_where=QUEUEABLE,
    ),
    # Covers reconciliation: 15 entries share a disk page, whereas each table row is on a different one.
    Index(
        "judgements_as_evidence",
        *("run", "keyword", "station", "aired_at"),
        postgresql_include=_EVIDENCE,
        postgresql_where=text(f"{_EVIDENCE_BYTES} <= {INDEXED_BYTES}"),
        info={"only": "postgresql"},
    ),
    Index(
        "judgements_too_long",
        *("run", "keyword", "station", "aired_at"),
        postgresql_where=text(f"{_EVIDENCE_BYTES} > {INDEXED_BYTES}"),
        info={"only": "postgresql"},
    ),
)

IS_MODEL_VERDICT = judgements.c.model != SOUND_ALIKE_MODEL
"""Excludes the sound-alikes. Training, calibration, comparisons of runs and rescans all need this condition."""

reviews = Table(
    "reviews",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("station", Text, nullable=False),
    Column("aired_at", Moment, nullable=False),
    Column("keyword", Text, nullable=False),
    Column("genuine", Boolean),  # Null withdraws the reviews before it.
    Column("reviewer", Text, nullable=False),
    Column("reviewed_at", Moment, nullable=False),
    Column("checked_model", Text),  # For a spot check, the model and its verdict.
    Column("checked_genuine", Boolean),
    Column("was_doubtful", Boolean, nullable=False, server_default=false()),  # The verdict needed review.
    Index(
        "reviews_by_mention",
        *("station", "aired_at", "keyword", "id"),
        postgresql_include=["genuine", "reviewer", "reviewed_at", "checked_model", "checked_genuine"],
    ),
)

changes = Table(
    "changes",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("packed", LargeBinary, nullable=False),
)

claims = Table(
    "claims",
    metadata,
    Column("station", Text, primary_key=True),
    Column("aired_at", Moment, primary_key=True),
    Column("keyword", Text, primary_key=True),
    Column("reviewer", Text, nullable=False),
    Column("expires_at", Moment, nullable=False),
)

turns = Table(
    "turns",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("reviewer", Text, nullable=False),
    Column("station", Text, nullable=False),
    Column("aired_at", Moment, nullable=False),
    Column("keyword", Text, nullable=False),
    Column("review", BigInteger),  # Null for a skip.
    Column("taken_at", Moment, nullable=False),
)

bookings = Table(
    "bookings",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("campaign", Text, nullable=False),
    Column("booking", Text, nullable=False),
    Column("station", Text, nullable=False),  # This and the keyword are folded; `line` has the originals.
    Column("keyword", Text, nullable=False),
    Column("line", Json, nullable=False),
    Column("uploader", Text, nullable=False),
    Column("uploaded_at", Moment, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password_hash", Text),
)

credentials = Table(
    "credentials",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("holder", Text),
    Column("label", Text, nullable=False),
    Column("issued_at", Moment, nullable=False),
    Column("expires_at", Moment),
)

label_reviews = Table(
    "label_reviews",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("station", Text, nullable=False),
    Column("aired_at", Moment, nullable=False),
    Column("keyword", Text, nullable=False),
    Column("label", Text),  # Null withdraws the corrections before it.
    Column("reviewer", Text, nullable=False),
    Column("reviewed_at", Moment, nullable=False),
    Index("label_reviews_by_mention", "station", "aired_at", "keyword", "id"),
)

spans = Table(
    "spans",
    metadata,
    Column("run", Text, primary_key=True),
    Column("station", Text, primary_key=True),
    Column("started_at", Moment, primary_key=True),
    Column("watchlist", Text, primary_key=True),
    Column("ended_at", Moment, nullable=False),
    Column("heartbeats", Boolean, nullable=False),
    Column("after_loss", Boolean, nullable=False, server_default=false()),
    Column("no_signal", Boolean, nullable=False, server_default=false()),
    Index(
        "spans_by_end",
        *("run", "station", "ended_at", "started_at"),
        postgresql_include=["heartbeats", "watchlist", "after_loss", "no_signal"],
    ),
)

passages = Table(
    "passages",
    metadata,
    Column("run", Text, primary_key=True),
    Column("station", Text, primary_key=True),
    Column("started_at", Moment, primary_key=True),
    Column("packed_words", LargeBinary, nullable=False),
)

watchlists = Table(
    "watchlists",
    metadata,
    Column("fingerprint", Text, primary_key=True),
    Column("entries", LargeBinary, nullable=False),
)

stations = Table(
    "stations",
    metadata,
    Column("station", Text, primary_key=True),
    Column("last_word_at", Moment),  # Air time.
    Column("heard_at", Moment),  # The wall time of the last message; null if only scanned.
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("consumer_group", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True, autoincrement=False),
    Column("owner", Text, nullable=False),
    Column("topic_id", Text),
    Column("next_offset", BigInteger),
    Column("lag", BigInteger),
    Column("saved_at", Moment),
    Column("state", LargeBinary),
)

rejects = Table(
    "rejects",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("topic_id", Text, primary_key=True),
    Column("partition", Integer, primary_key=True, autoincrement=False),
    Column("kafka_offset", BigInteger, primary_key=True, autoincrement=False),
    Column("rejected_at", Moment, nullable=False),
    Column("reason", Text, nullable=False),
    Column("payload", LargeBinary, nullable=False),
)

notices = Table(
    "notices",
    metadata,
    Column("trouble", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("hour", Moment, primary_key=True),  # One row an hour, however often it happens.
    Column("noticed_at", Moment, nullable=False),
    Column("detail", Text, nullable=False),
)

alerts = Table(
    "alerts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("station", Text, nullable=False),
    Column("keyword", Text),
    Column("advertiser", Text),
    Column("happened_at", Moment, nullable=False),
    Column("raised_at", Moment, nullable=False),
    Column("text", Text, nullable=False),
    Column("details", Json, nullable=False),
    Column("rule", Text),
    Column("delivery", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Moment),  # The next attempt; null once none is needed.
    Column("delivered_at", Moment),
    Column("error", Text),
    Index("alerts_by_time", "raised_at", "id"),
    Index("alerts_by_subject", "kind", "station", "happened_at"),
    Index("alerts_by_due", "due_at"),
)

alert_offsets = Table(
    "alert_offsets",
    metadata,
    Column("consumer_group", Text, primary_key=True),
    Column("partition", Integer, primary_key=True, autoincrement=False),
    Column("next_offset", BigInteger, nullable=False),
)

all_verdicts = table(
    "all_verdicts",
    column("station", Text),
    column("aired_at", Moment),
    column("keyword", Text),
    column("verdict", Text),
    column("probability", Double),
    column("needs_review", Boolean),
    column("context", Text),
    column("scores", Json),
    column("model", Text),
    column("run", Text),
    column("audio_url", Text),
    column("audio_offset", Double),
    column("advertiser", Text),
    column("watchlist", Text),
    column("loose", Boolean),
    column("approximate", Boolean),
    column("provisional", Boolean),
    column("model_verdict", Text),
    column("review", Text),
    column("reviewer", Text),
    column("reviewed_at", Moment),
    column("label", Text),
    column("model_label", Text),
    column("model_probability", Double),
    column("decided_by", Text),
    column("calibration", OptionalJson),
)
"""A view of every run's judgements under their latest review. The view `verdicts` is its live run."""
