"""Read tables of passages: `text`, and optionally `label`, `reference`, `group` and `id`."""

from airproof.errors import InputError
from airproof.ingest.files import FileSource
from airproof.ingest.tables import InputTable, read_table
from airproof.schemas.passages import LabelledPassage, clean_label


def read_passages(source: FileSource) -> InputTable:
    """Return every row in order, including those with empty text."""
    return read_table(source, ("text",), ("id",), keep_empty=True)


def read_labelled_passages(source: FileSource) -> tuple[list[LabelledPassage], int]:
    """Return the passages that have a label, and the count of rows that have none."""
    table = read_table(source, ("text", "label"), ("reference", "group"))
    passages = [
        LabelledPassage(
            row.get_text("text").split(), passage_label, row.get_text("reference").split(), row.get_text("group")
        )
        for row in table
        if (passage_label := row.parse_cell("label", clean_label))
    ]
    if not passages:
        raise InputError(f"{table.name}: has no labelled passages")
    return passages, len(table) - len(passages)
