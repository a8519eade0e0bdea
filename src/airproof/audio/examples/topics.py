"""Classify a clip's topic by the weighted votes of the keywords that are detected in it.

A topic model is a directory with `topics.json` and one subdirectory of playable WAV examples for each keyword.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec
import soundfile

from airproof.audio.chunking import split_at_pauses
from airproof.audio.decoding import decode_audio
from airproof.audio.engine import SAMPLE_RATE, Samples
from airproof.audio.examples.discovery import DiscoveredKeyword, find_keywords, sample_words
from airproof.audio.examples.enrolment import enrol_keywords, list_named_directories
from airproof.audio.examples.spotter import DECOY, ExampleSpotter
from airproof.audio.examples.vocabulary import extract_variants
from airproof.audio.session_options import EXAMPLE_THRESHOLD, MatchMethod
from airproof.errors import ModelError
from airproof.ingest.files import read_bytes

FORMAT = 1
INDEX = "topics.json"
VOTE_THRESHOLD = 0.1
"""Lower than for reporting a keyword, as a doubtful match has only a small vote."""


class _Version(msgspec.Struct):
    format: int


class _Index(_Version):
    keywords: dict[str, str]
    """The topic of each keyword's directory."""


class TopicPrediction(NamedTuple):
    topic: str | None
    """None if no topic's total confidence reaches `EXAMPLE_THRESHOLD`."""
    share: float
    """The topic's fraction of the votes, weighted by confidence."""
    votes: int


class TopicClassifier:
    def __init__(
        self, directory: Path, method: MatchMethod = MatchMethod.BOTH, threshold: float = VOTE_THRESHOLD
    ) -> None:
        text = read_bytes(directory / INDEX)
        try:
            if (version := msgspec.json.decode(text, type=_Version).format) != FORMAT:
                raise ModelError(f"{directory}: has format {version}, and this airproof reads {FORMAT}; learn it again")
            self._topics = msgspec.json.decode(text, type=_Index).keywords
        except msgspec.DecodeError as error:
            raise ModelError(f"{directory / INDEX}: is damaged: {error}") from None
        self._spotter = ExampleSpotter(enrol_keywords(list_named_directories(directory, "keyword")), method, threshold)

    def classify_clip(self, chunks: Iterable[Samples]) -> TopicPrediction:
        weights: dict[str, float] = {}
        votes = 0
        for samples in chunks:
            for word in self._spotter.recognise_words(samples):
                if topic := self._topics.get(word.word):
                    weights[topic] = weights.get(topic, 0.0) + (word.confidence or 0.0)
                    votes += 1
        if max(weights.values(), default=0.0) < EXAMPLE_THRESHOLD:
            return TopicPrediction(None, 0.0, votes)
        topic = max(weights, key=weights.__getitem__)
        return TopicPrediction(topic, weights[topic] / sum(weights.values()), votes)


def read_chunks(path: Path) -> Iterator[Samples]:
    """Return the audio of `path` in chunks, so that memory does not grow with its length."""
    return (piece.samples for piece in split_at_pauses(decode_audio(path), ExampleSpotter.chunk_seconds))


def learn_topics(
    audio_by_topic: Mapping[str, Iterable[Samples]], output_directory: Path, max_keywords: int
) -> Counter[str]:
    """Write a topic model with at most `max_keywords` for each topic. Return each topic's keyword count."""
    if len(audio_by_topic) < 2:
        raise ModelError("there must be at least two topics, each a directory of clips")
    if (
        output_directory.exists()
        and not (output_directory / INDEX).is_file()
        and (not output_directory.is_dir() or any(output_directory.iterdir()))
    ):
        raise ModelError(f"{output_directory}: exists and is not a topic model; name another directory")
    words = {topic: sample_words(topic, chunks) for topic, chunks in audio_by_topic.items()}
    if silent_topics := [topic for topic, utterances in words.items() if not utterances]:
        raise ModelError(f"no speech was found in the clips of {', '.join(silent_topics)}")
    counts: Counter[str] = Counter()
    selected: dict[str, DiscoveredKeyword] = {}
    for topic, utterances in find_keywords(words):
        kind, limit = (topic, max_keywords) if topic else ("", max_keywords * len(audio_by_topic))
        if counts[kind] < limit and (utterances := [word for word in utterances if extract_variants(word.samples)]):
            counts[kind] += 1
            name = f"{topic.lstrip(DECOY)}-{len(selected) + 1}" if topic else f"{DECOY}common-{len(selected) + 1}"
            selected[name] = DiscoveredKeyword(topic, utterances)
    del counts[""]
    if empty_topics := [topic for topic in audio_by_topic if not counts[topic]]:
        raise ModelError(f"no word recurs only in the clips of {', '.join(empty_topics)}; add more clips")
    try:
        _save_model(selected, output_directory.resolve())
    except (OSError, soundfile.SoundFileError) as error:
        raise ModelError(f"{output_directory}: cannot be written: {error}") from None
    return counts


def _save_model(keywords: Mapping[str, DiscoveredKeyword], output_directory: Path) -> None:
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=output_directory.parent, prefix=".") as scratch:
        draft = Path(scratch, "new")
        for name, keyword in keywords.items():
            (draft / name).mkdir(parents=True)
            for word_number, word in enumerate(keyword.utterances, 1):
                soundfile.write(draft / name / f"{word_number}.wav", word.samples, SAMPLE_RATE)
        index = _Index(FORMAT, {name: keyword.topic for name, keyword in keywords.items() if keyword.topic})
        (draft / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(index)))
        if output_directory.exists():
            output_directory.rename(Path(scratch, "old"))
        draft.rename(output_directory)
