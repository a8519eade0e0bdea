"""Words and phrases in each vendor's schema, shared by its batch files and its streams."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import msgspec

from airproof.schemas.messages import Word

Words: TypeAlias = Sequence[Word]

ID = "5d1c7a90-3b2e-4f68-9c04-7e8a1b6f2d35"
AZURE_ALTERNATIVES = 5


def dump_json(document: Any, indent: int = -1) -> str:
    """Return compact JSON, or with `indent` 0, one line with spaces as the standard library writes it."""
    return msgspec.json.format(msgspec.json.encode(document), indent=indent).decode()


def get_end(word: Word) -> float:
    return round(word.start + (word.duration or 0), 3)


def join_words(words: Words) -> str:
    return " ".join([word.word for word in words])


def split_phrases(words: Words, size: int = 12) -> Iterator[Words]:
    return (words[index : index + size] for index in range(0, len(words), size))


def build_word_dicts(
    words: Words, word: str, start: str, stop: str, confidence: str, **fields: Any
) -> list[dict[str, Any]]:
    return [{word: w.word, start: w.start, stop: get_end(w), confidence: w.confidence, **fields} for w in words]


def split_punctuation(words: Words) -> Iterator[tuple[Word, bool]]:
    """Yield each word, then its comma or full stop as a separate item, each with whether it is a word."""
    for word in words:
        if word.word[-1] in ",.":
            yield Word(word.word[:-1], word.start, word.duration, word.confidence), True
            yield Word(word.word[-1], get_end(word), 0.0, 1.0), False
        else:
            yield word, True


def build_google_result(words: Words) -> dict[str, Any]:
    timed = [
        {"startTime": f"{w.start:.3f}s", "endTime": f"{get_end(w):.3f}s", "word": w.word, "confidence": w.confidence}
        for w in words
    ]
    best = {"transcript": join_words(words), "confidence": 0.91837364, "words": timed}
    return {"alternatives": [best], "resultEndTime": f"{get_end(words[-1]):.3f}s", "languageCode": "en-us"}


def build_deepgram_words(words: Words) -> list[dict[str, Any]]:
    spoken = build_word_dicts(words, "punctuated_word", "start", "end", "confidence", speaker=0)
    return [{"word": item["punctuated_word"].lower().rstrip(",.")} | item for item in spoken]


def build_assemblyai_words(words: Words, **fields: Any) -> list[dict[str, Any]]:
    return [
        {"text": w.word, "start": round(w.start * 1000), "end": round(get_end(w) * 1000), "confidence": w.confidence}
        | fields
        for w in words
    ]


def build_speechmatics_results(words: Words) -> list[dict[str, Any]]:
    return [
        {"alternatives": [{"confidence": w.confidence, "content": w.word, "language": "en", "speaker": "S1"}]}
        | {"end_time": get_end(w), "start_time": w.start}
        | ({"type": "word"} if spoken else {"attaches_to": "previous", "is_eos": w.word == ".", "type": "punctuation"})
        for w, spoken in split_punctuation(words)
    ]


def build_revai_elements(words: Words) -> list[dict[str, Any]]:
    elements: list[dict[str, Any]] = []
    for w, spoken in split_punctuation(words):
        if spoken:
            elements += [{"type": "punct", "value": " "}] * bool(elements)
            elements += build_word_dicts([w], "value", "ts", "end_ts", "confidence", type="text")
        else:
            elements.append({"type": "punct", "value": w.word})
    return elements
