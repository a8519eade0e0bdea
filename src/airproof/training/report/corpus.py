"""Labelled recordings, held in memory so that many models can learn from them or be measured on them."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from msgspec.structs import replace

from airproof.errors import InputError
from airproof.ingest.inputs import InputReader
from airproof.progress import track_progress
from airproof.schemas.airtime import SECOND, AirTime, format_iso, from_datetime
from airproof.schemas.recordings import Recording
from airproof.schemas.windows import DEFAULT_CONTEXT_WORD_COUNT, GroundTruth, Window
from airproof.stream.monitor import extract_windows
from airproof.text.matcher import Matcher
from airproof.training.folds import compute_group_starts
from airproof.training.ground_truth import NO_GROUND_TRUTH_MESSAGE, derive_ground_truth

HELD_OUT_SHARE = 0.25


@dataclass
class LabelledCorpus:
    recordings: Sequence[tuple[Recording, Path | None]]
    """Each with its reference, if it has one."""
    matcher: Matcher
    truths: GroundTruth
    _windows: dict[int, list[Window]] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{len(self.truths):,} labels of {len(self.recordings):,} recording{'s' * (len(self.recordings) != 1)}"

    def get_windows(self, context_word_count: int = DEFAULT_CONTEXT_WORD_COUNT) -> list[Window]:
        """Return every hit, with `context_word_count` words on each side. The latest result is cached."""
        if context_word_count not in self._windows:
            windows = extract_windows((recording for recording, _ in self.recordings), self.matcher, context_word_count)
            self._windows = {context_word_count: list(windows)}
        return self._windows[context_word_count]

    def split_by_time(self) -> tuple["LabelledCorpus", "LabelledCorpus"]:
        """Return a training corpus and a held-out corpus of about `HELD_OUT_SHARE`, split at a group boundary."""
        windows, times = self.get_windows(), sorted(mention.aired_at for mention in self.truths)
        starts = compute_group_starts(windows).tolist() if windows else []
        split_times = [start for start in starts if times[0] < start <= times[-1]]
        if not split_times:
            raise InputError("the labelled hits are too few to hold some out: name other recordings with --train")
        split_time = min(split_times, key=lambda time: abs(1 - bisect_left(times, time) / len(times) - HELD_OUT_SHARE))
        later = [
            (recording, reference)
            for recording, reference in self.recordings
            if _get_time_range(recording)[1] >= split_time
        ]
        return (
            LabelledCorpus(
                list(self._truncate_recordings(split_time)),
                self.matcher,
                {hit: truth for hit, truth in self.truths.items() if hit.aired_at < split_time},
            ),
            LabelledCorpus(
                later, self.matcher, {hit: truth for hit, truth in self.truths.items() if hit.aired_at >= split_time}
            ),
        )

    def _truncate_recordings(self, split_time: AirTime) -> Iterator[tuple[Recording, Path | None]]:
        for recording, reference in self.recordings:
            seconds = (split_time - from_datetime(recording.started_at)) / SECOND
            if words := [word for word in recording.words if word.start < seconds]:
                # The reference of a recording that is cut would leak the text after the split time.
                yield replace(recording, words=words), reference if len(words) == len(recording.words) else None


def read_corpus(inputs: InputReader, matcher: Matcher, truths: GroundTruth | None) -> LabelledCorpus:
    """Read `inputs`. If `truths` is None, take the ground truth from labelled clips and references."""
    recordings = list(track_progress(inputs.iter_with_references(), "Reading", len(inputs)))
    inputs.raise_failures()
    if truths is None:
        truths = {}
        for recording, reference in track_progress(recordings, "Labelling"):
            if reference:
                truths |= derive_ground_truth(
                    reference, recording, list(extract_windows([recording], matcher)), matcher
                ).truths
        truths |= inputs.clip_truths
    if not truths:
        raise InputError(NO_GROUND_TRUTH_MESSAGE)
    return LabelledCorpus(recordings, matcher, truths)


def check_overlap(training: LabelledCorpus, held_out: LabelledCorpus) -> str | None:
    """Raise `InputError` if the corpora overlap on one station. Return a warning if they overlap across stations."""
    for station in sorted({recording.station for recording, _ in training.recordings}):
        if overlap_time := _find_first_overlap(
            *(_list_time_ranges(corpus, station) for corpus in (training, held_out))
        ):
            raise InputError(
                f"{station} at {format_iso(overlap_time)} is both in --train and among the inputs: "
                "leave it out of one, or leave out --train to have the inputs split"
            )
    if overlap_time := _find_first_overlap(_list_time_ranges(training), _list_time_ranges(held_out)):
        return (
            f"Training and measured recordings both aired at {format_iso(overlap_time)}, on different stations. "
            "If those carried the same audio, the figures are too good."
        )
    return None


def _get_time_range(recording: Recording) -> tuple[AirTime, AirTime]:
    start_time, starts = from_datetime(recording.started_at), [word.start for word in recording.words] or [0.0]
    return start_time + round(min(starts) * SECOND), start_time + round(max(starts) * SECOND)


def _list_time_ranges(corpus: LabelledCorpus, station: str | None = None) -> list[tuple[AirTime, AirTime]]:
    recordings = (recording for recording, _ in corpus.recordings if recording.words)
    return sorted(_get_time_range(recording) for recording in recordings if station in (None, recording.station))


def _find_first_overlap(left: list[tuple[AirTime, AirTime]], right: list[tuple[AirTime, AirTime]]) -> AirTime | None:
    latest_ends = list(accumulate((last for _, last in left), max))
    for first, last in right:
        index = bisect_left(latest_ends, first)
        if index < len(left) and left[index][0] <= last:
            return max(first, left[index][0])
    return None
