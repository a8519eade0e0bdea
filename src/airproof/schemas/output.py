"""The monitor's output since it was last drained. One transaction stores one batch."""

from msgspec import Struct

from airproof.schemas.airtime import AirTime
from airproof.schemas.coverage import Passage, Span
from airproof.schemas.notices import Notice
from airproof.schemas.verdicts import Verdict
from airproof.schemas.windows import Mention


class OutputBatch(Struct):
    verdicts: list[Verdict] = []
    provisional: list[Verdict] = []
    """Verdicts on windows that are still open, because their feed has stalled."""
    withdrawn: list[Mention] = []
    """Mentions with a provisional verdict that later words ruled out."""
    spans: list[Span] = []
    passages: list[Passage] = []
    last_words: dict[str, AirTime | None] = {}
    """The air time of the latest word of each station that sent a message."""
    notices: list[Notice] = []

    def __bool__(self) -> bool:
        return any(getattr(self, name) for name in self.__struct_fields__)
