"""The first tables and views."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, SmallInteger, Text, false, text
from sqlalchemy.dialects.postgresql import JSONB

from airproof.store.types import Moment, Serial

revision = "2"
down_revision = None

Json = JSON().with_variant(JSONB(), "postgresql")

ALL_VERDICTS = """
CREATE VIEW all_verdicts AS
SELECT j.station, j.aired_at, j.keyword,
       CASE WHEN coalesce(r.genuine, j.genuine) THEN 'genuine' ELSE 'false' END AS verdict,
       j.probability, j.needs_review AND r.id IS NULL AS needs_review,
       j.context, j.scores, j.model, j.run, j.audio_url, j.audio_offset, j.advertiser, j.watchlist,
       j.loose, j.approximate, j.provisional,
       CASE WHEN j.genuine THEN 'genuine' ELSE 'false' END AS model_verdict,
       CASE WHEN r.genuine THEN 'genuine' WHEN NOT r.genuine THEN 'false' END AS review,
       r.reviewer, r.reviewed_at,
       coalesce((SELECT l.label FROM label_reviews l
                 WHERE l.station = j.station AND l.aired_at = j.aired_at AND l.keyword = j.keyword
                 ORDER BY l.id DESC LIMIT 1), j.label) AS label,
       j.label AS model_label
FROM judgements j
LEFT JOIN reviews r
  ON r.station = j.station AND r.aired_at = j.aired_at AND r.keyword = j.keyword AND r.genuine IS NOT NULL
 AND NOT EXISTS (
       SELECT 1 FROM reviews later
       WHERE later.station = r.station AND later.aired_at = r.aired_at AND later.keyword = r.keyword
         AND later.id > r.id)
"""
DRAW_LOT = {"postgresql": "floor(random() * 10000)", "sqlite": "(abs(random() % 10000))"}
QUEUEABLE = text("run = 'live' AND NOT reviewed AND (needs_review OR lot < 500)")
EVIDENCE_BYTES = (
    "octet_length(run || station || keyword || context || model || coalesce(audio_url, '') || coalesce(label, ''))"
)


def upgrade() -> None:
    op.create_table(
        "judgements",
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
        Column("lot", SmallInteger, nullable=False, server_default=text(DRAW_LOT[op.get_context().dialect.name])),
        Column("reviewed", Boolean, nullable=False, server_default=false()),
        Column("label", Text),
    )
    op.create_index("judgements_by_keyword", "judgements", ["run", "keyword", "station", "aired_at"])
    op.create_index("judgements_by_time", "judgements", ["run", "aired_at", "station", "keyword", "genuine", "label"])
    for name, columns in (
        ("judgements_to_review", ["aired_at", "station", "keyword", "needs_review", "lot"]),
        ("judgements_to_count", ["station", "needs_review", "lot", "aired_at", "keyword"]),
    ):
        op.create_index(name, "judgements", columns, postgresql_where=QUEUEABLE, sqlite_where=QUEUEABLE)
    op.create_table(
        "reviews",
        Column("id", Serial, primary_key=True),
        Column("station", Text, nullable=False),
        Column("aired_at", Moment, nullable=False),
        Column("keyword", Text, nullable=False),
        Column("genuine", Boolean),
        Column("reviewer", Text, nullable=False),
        Column("reviewed_at", Moment, nullable=False),
        Column("checked_model", Text),
        Column("checked_genuine", Boolean),
    )
    op.create_index(
        "reviews_by_mention",
        "reviews",
        ["station", "aired_at", "keyword", "id"],
        postgresql_include=["genuine", "reviewer", "reviewed_at", "checked_model", "checked_genuine"],
    )
    op.create_table("changes", Column("id", Serial, primary_key=True), Column("packed", LargeBinary, nullable=False))
    op.create_table(
        "claims",
        Column("station", Text, primary_key=True),
        Column("aired_at", Moment, primary_key=True),
        Column("keyword", Text, primary_key=True),
        Column("reviewer", Text, nullable=False),
        Column("expires_at", Moment, nullable=False),
    )
    op.create_table(
        "turns",
        Column("id", Serial, primary_key=True),
        Column("reviewer", Text, nullable=False),
        Column("station", Text, nullable=False),
        Column("aired_at", Moment, nullable=False),
        Column("keyword", Text, nullable=False),
        Column("review", BigInteger),
        Column("taken_at", Moment, nullable=False),
    )
    op.create_table(
        "bookings",
        Column("id", Serial, primary_key=True),
        Column("campaign", Text, nullable=False),
        Column("booking", Text, nullable=False),
        Column("station", Text, nullable=False),
        Column("keyword", Text, nullable=False),
        Column("line", Json, nullable=False),
        Column("uploader", Text, nullable=False),
        Column("uploaded_at", Moment, nullable=False),
    )
    op.create_table(
        "users",
        Column("name", Text, primary_key=True),
        Column("role", Text, nullable=False),
        Column("password_hash", Text),
    )
    op.create_table(
        "credentials",
        Column("digest", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("holder", Text),
        Column("label", Text, nullable=False),
        Column("issued_at", Moment, nullable=False),
        Column("expires_at", Moment),
    )
    op.create_table(
        "label_reviews",
        Column("id", Serial, primary_key=True),
        Column("station", Text, nullable=False),
        Column("aired_at", Moment, nullable=False),
        Column("keyword", Text, nullable=False),
        Column("label", Text),
        Column("reviewer", Text, nullable=False),
        Column("reviewed_at", Moment, nullable=False),
    )
    op.create_index("label_reviews_by_mention", "label_reviews", ["station", "aired_at", "keyword", "id"])
    op.create_table(
        "spans",
        Column("run", Text, primary_key=True),
        Column("station", Text, primary_key=True),
        Column("started_at", Moment, primary_key=True),
        Column("watchlist", Text, primary_key=True),
        Column("ended_at", Moment, nullable=False),
        Column("heartbeats", Boolean, nullable=False),
        Column("after_loss", Boolean, nullable=False, server_default=false()),
    )
    op.create_index(
        "spans_by_end",
        "spans",
        ["run", "station", "ended_at", "started_at"],
        postgresql_include=["heartbeats", "watchlist", "after_loss"],
    )
    op.create_table(
        "passages",
        Column("run", Text, primary_key=True),
        Column("station", Text, primary_key=True),
        Column("started_at", Moment, primary_key=True),
        Column("packed_words", LargeBinary, nullable=False),
    )
    op.create_table(
        "watchlists",
        Column("fingerprint", Text, primary_key=True),
        Column("entries", LargeBinary, nullable=False),
    )
    op.create_table(
        "stations",
        Column("station", Text, primary_key=True),
        Column("last_word_at", Moment),
        Column("heard_at", Moment),
    )
    op.create_table(
        "checkpoints",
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
    op.create_table(
        "rejects",
        Column("topic", Text, primary_key=True),
        Column("topic_id", Text, primary_key=True),
        Column("partition", Integer, primary_key=True, autoincrement=False),
        Column("kafka_offset", BigInteger, primary_key=True, autoincrement=False),
        Column("rejected_at", Moment, nullable=False),
        Column("reason", Text, nullable=False),
        Column("payload", LargeBinary, nullable=False),
    )
    op.create_table(
        "notices",
        Column("trouble", Text, primary_key=True),
        Column("subject", Text, primary_key=True),
        Column("hour", Moment, primary_key=True),
        Column("noticed_at", Moment, nullable=False),
        Column("detail", Text, nullable=False),
    )
    op.create_table(
        "alerts",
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
        Column("due_at", Moment),
        Column("delivered_at", Moment),
        Column("error", Text),
    )
    op.create_index("alerts_by_time", "alerts", ["raised_at", "id"])
    op.create_index("alerts_by_subject", "alerts", ["kind", "station", "happened_at"])
    op.create_index("alerts_by_due", "alerts", ["due_at"])
    op.create_table(
        "alert_offsets",
        Column("consumer_group", Text, primary_key=True),
        Column("partition", Integer, primary_key=True, autoincrement=False),
        Column("next_offset", BigInteger, nullable=False),
    )
    op.execute(ALL_VERDICTS)
    op.execute("CREATE VIEW verdicts AS SELECT * FROM all_verdicts WHERE run = 'live'")
    if op.get_context().dialect.name == "postgresql":
        # Compressing a row of about 2 kB, or a state that is soon replaced, costs more than it saves.
        op.execute("ALTER TABLE judgements SET (toast_tuple_target = 8000)")
        op.execute("ALTER TABLE checkpoints ALTER state SET STORAGE EXTERNAL")
        op.execute("ALTER TABLE changes ALTER packed SET STORAGE EXTERNAL")
        key = "judgements (run, keyword, station, aired_at)"
        held = "genuine, needs_review, probability, context, model, audio_url, audio_offset, label"
        op.execute(f"CREATE INDEX judgements_as_evidence ON {key} INCLUDE ({held}) WHERE {EVIDENCE_BYTES} <= 2400")
        op.execute(f"CREATE INDEX judgements_too_long ON {key} WHERE {EVIDENCE_BYTES} > 2400")
        # An index answers alone only for vacuumed rows, and by default the newest fifth of the table would not be.
        op.execute("ALTER TABLE judgements SET (autovacuum_vacuum_insert_scale_factor = 0.005)")
