"""Read the ground truth table, which states whether each mention is genuine."""

from airproof.ingest.files import FileSource
from airproof.ingest.tables import read_table
from airproof.schemas import airtime
from airproof.schemas.windows import GroundTruth, Mention
from airproof.text.queries import normalise_keyword

COLUMNS = ("station", "aired_at", "keyword", "label")


def read_ground_truth(source: FileSource, timezone: str | None = None) -> GroundTruth:
    """Return the truth of each mention. Rows with an empty `label` cell are skipped."""
    truths: GroundTruth = {}
    for row in read_table(source, COLUMNS):
        truth = row.get_text("label").casefold() == "genuine" or row.get_flag("label")
        if truth is None:
            continue
        aired_at = row.require_cell(lambda column: row.get_datetime(column, timezone), "aired_at")  # noqa: B023
        mention = Mention(
            row.require_text("station"), airtime.from_datetime(aired_at), normalise_keyword(row.require_text("keyword"))
        )
        if truths.setdefault(mention, truth) != truth:
            raise row.build_error("label", "an earlier row gives this mention the opposite label")
    return truths
