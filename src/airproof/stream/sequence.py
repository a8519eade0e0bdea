"""One producer's `seq` numbers, and the digests by which a message that is sent again is recognised."""

from array import array
from zlib import crc32

from msgspec import Struct, field, msgpack

from airproof.schemas.messages import Message, encode_json
from airproof.schemas.packing import Times

MAX_DIGESTS = 2048
"""A message is recognised as a repeat for at least this many later messages of its producer."""

_DIGESTS_PER_TRIM = 128
_MAX_GAPS = 64
_MAX_REORDERING = 64
_encode_content = msgpack.Encoder().encode


def compute_digest(message: Message, texts: list[str]) -> int:
    """Return a checksum of the content of `message`. It is stored, so its inputs must not change.

    `texts` is the text of each word, which the feed has already collected.
    """
    words = message.words
    first, last = (words[0].start, words[-1].start) if words else (None, None)
    content = message.seq, "\0".join(texts), first, last, message.until, message.end, message.no_signal
    return crc32(_encode_content(content))


class UndigestedMessages(Struct, forbid_unknown_fields=True, gc=False):
    """What a version 1 checkpoint records of the messages below `stop`. It has no digests of them."""

    stop: int = field(name="next")
    checksums: dict[int, int] = field(name="checksums")
    """By `seq`, of the first few messages that have words."""
    latest_start: float = field(name="reached")

    def matches_message(self, message: Message, seq: int) -> bool:
        words = message.words
        if seq >= self.stop or (words and words[-1].start > self.latest_start):
            return False
        return self.checksums.get(seq) in (None, crc32(encode_json((len(words), words[:10], words[-1:]))))


class SequenceTracker(Struct, forbid_unknown_fields=True, gc=False):
    """The numbers received: all below `next_seq`, except `gaps`, each of which is a half-open range."""

    next_seq: int = field(default=0, name="next")
    gaps: list[tuple[int, int]] = field(default_factory=list, name="gaps")
    digests: Times = field(default_factory=lambda: array("I"), name="digests")
    undigested: UndigestedMessages | None = field(default=None, name="undigested")

    def has_received(self, message: Message, seq: int, digest: int) -> bool:
        if seq >= self.next_seq:
            return False
        if self.undigested and self._find_gap(seq) is None and self.undigested.matches_message(message, seq):
            return True
        return digest in self.digests

    def is_awaiting(self, seq: int) -> bool:
        """Return whether `seq` was skipped recently enough to be this producer's message, delivered late."""
        return self.next_seq - seq <= _MAX_REORDERING and self._find_gap(seq) is not None

    def add_message(self, seq: int, digest: int) -> None:
        if seq == self.next_seq:
            self.next_seq += 1
        elif seq > self.next_seq:
            self.gaps = [*self.gaps, (self.next_seq, seq)][-_MAX_GAPS:]
            self.next_seq = seq + 1
        elif (index := self._find_gap(seq)) is not None:
            first, stop = self.gaps[index]
            self.gaps[index : index + 1] = [gap for gap in ((first, seq), (seq + 1, stop)) if gap[0] < gap[1]]
        digests = self.digests
        digests.append(digest)
        if len(digests) > MAX_DIGESTS + _DIGESTS_PER_TRIM:
            del digests[:-MAX_DIGESTS]
            self.undigested = None

    def _find_gap(self, seq: int) -> int | None:
        return next((index for index, (first, stop) in enumerate(self.gaps) if first <= seq < stop), None)
