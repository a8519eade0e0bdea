"""Learn topics from directories of audio clips, and classify clips. Needs the `audio` extra."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from airproof.audio.engine import Samples
from airproof.audio.examples.enrolment import list_audio_files, list_named_directories
from airproof.audio.examples.topics import TopicClassifier, learn_topics, read_chunks
from airproof.audio.session_options import MatchMethod
from airproof.errors import AirproofError, ConfigurationError
from airproof.progress import track_progress


class ClassifiedClip(NamedTuple):
    path: Path
    topic: str | None
    vote_share: float
    vote_count: int


def learn_clip_topics(
    directory: Path, output_directory: Path, max_keyword_count: int, failures: list[str]
) -> dict[str, int] | None:
    """Learn one topic from each subdirectory of `directory`, and return each topic's keyword count.

    Errors are appended to `failures`. The result is None if no model was written.
    """
    if output_directory.resolve().is_relative_to(directory.resolve()):
        raise ConfigurationError(
            f"--out {output_directory}: is inside {directory}, where it would be taken for a topic"
        )

    def read_samples(topic: str, clips: list[Path]) -> Iterator[Samples]:
        for clip in track_progress(clips, topic, len(clips)):
            try:
                yield from read_chunks(clip)
            except AirproofError as error:
                failures.append(str(error))

    topics = {topic: read_samples(topic, clips) for topic, clips in list_named_directories(directory, "topic").items()}
    try:
        keyword_counts = learn_topics(topics, output_directory, max_keyword_count)
    except AirproofError as error:
        failures.append(str(error))
        return None
    return {topic: keyword_counts[topic] for topic in topics}


def classify_clips(
    paths: Sequence[Path], model_directory: Path, method: MatchMethod, failures: list[str]
) -> Iterator[ClassifiedClip]:
    """Yield the topic of each audio file in `paths`. Unreadable files are appended to `failures`."""
    failures += [f"{path}: has no recordings" for path in paths if not list_audio_files(path)]
    model = TopicClassifier(model_directory, method)
    for clip in (file for path in paths for file in list_audio_files(path)):
        try:
            topic, vote_share, vote_count = model.classify_clip(read_chunks(clip))
        except AirproofError as error:
            failures.append(str(error))
        else:
            yield ClassifiedClip(clip, topic, vote_share, vote_count)
