"""Add what calibration stores, spans with no signal, and the view columns that name the deciding layer."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, false
from sqlalchemy.dialects.postgresql import JSONB

revision = "3"
down_revision = "2"

ALL_VERDICTS = """
SELECT j.station, j.aired_at, j.keyword,
       CASE WHEN coalesce(r.genuine, j.genuine) THEN 'genuine' ELSE 'false' END AS verdict,
       CASE WHEN r.genuine THEN 1.0 WHEN NOT r.genuine THEN 0.0 ELSE j.probability END AS probability,
       j.needs_review AND r.id IS NULL AS needs_review,
       j.context, j.scores, j.model, j.run, j.audio_url, j.audio_offset, j.advertiser, j.watchlist,
       j.loose, j.approximate, j.provisional,
       CASE WHEN j.genuine THEN 'genuine' ELSE 'false' END AS model_verdict,
       CASE WHEN r.genuine THEN 'genuine' WHEN NOT r.genuine THEN 'false' END AS review,
       r.reviewer, r.reviewed_at,
       coalesce((SELECT l.label FROM label_reviews l
                 WHERE l.station = j.station AND l.aired_at = j.aired_at AND l.keyword = j.keyword
                 ORDER BY l.id DESC LIMIT 1), j.label) AS label,
       j.label AS model_label,
       j.probability AS model_probability,
       CASE WHEN r.id IS NULL THEN 'model' ELSE 'review' END AS decided_by,
       j.calibration
FROM judgements j
LEFT JOIN reviews r
  ON r.station = j.station AND r.aired_at = j.aired_at AND r.keyword = j.keyword AND r.genuine IS NOT NULL
 AND NOT EXISTS (
       SELECT 1 FROM reviews later
       WHERE later.station = r.station AND later.aired_at = r.aired_at AND later.keyword = r.keyword
         AND later.id > r.id)
"""
VIEWS = {"all_verdicts": ALL_VERDICTS, "verdicts": "SELECT * FROM all_verdicts WHERE run = 'live'"}


def upgrade() -> None:
    op.add_column("judgements", Column("calibration", JSON().with_variant(JSONB(), "postgresql")))
    op.add_column("spans", Column("no_signal", Boolean, nullable=False, server_default=false()))
    op.add_column("reviews", Column("was_doubtful", Boolean, nullable=False, server_default=false()))
    op.drop_index("spans_by_end")
    op.create_index(
        "spans_by_end",
        "spans",
        ["run", "station", "ended_at", "started_at"],
        postgresql_include=["heartbeats", "watchlist", "after_loss", "no_signal"],
    )
    for name, query in VIEWS.items():
        if op.get_context().dialect.name == "postgresql":
            # Replacing a view keeps its grants, and users' own views that depend on it.
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            op.execute(f"DROP VIEW {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
