"""Keep the messages that are built from transcripts within the limits of the words topic."""

from collections.abc import Sequence

from airproof.errors import InputError
from airproof.schemas.messages import (
    MAX_MESSAGE_BYTES,
    MAX_MESSAGE_WORDS,
    MAX_WORD_LENGTH,
    BadMessageError,
    Message,
    Word,
    decode_message,
    encode_json,
)
from airproof.schemas.recordings import Recording

# Upper bounds on the JSON size of a message's other fields, a word's other fields, and one character
# (words contain no control characters, which take six bytes).
_HEADER_BYTES, _WORD_BYTES, _CHARACTER_BYTES = 20_000, 140, 4


def check_message_header(recording: Recording) -> None:
    """Raise `InputError` if the station, start, language or audio URL of `recording` is not valid in a message."""
    try:
        decode_message(
            encode_json(Message(recording.station, recording.started_at, [], recording.language, recording.audio_url))
        )
    except (BadMessageError, UnicodeError) as error:
        raise InputError(f"the station, language or audio link cannot be used: {error}") from None


def get_message_word_count(words: Sequence[Word], requested_count: int) -> int:
    """Return the word count per message: `requested_count`, or fewer if that many `words` could exceed the limit."""
    if requested_count <= _get_max_word_count(MAX_WORD_LENGTH):
        return max(1, requested_count)
    return min(
        requested_count, MAX_MESSAGE_WORDS, _get_max_word_count(max([len(word.word) for word in words], default=0))
    )


def _get_max_word_count(word_length: int) -> int:
    return (MAX_MESSAGE_BYTES - _HEADER_BYTES) // (_WORD_BYTES + _CHARACTER_BYTES * word_length)
