"""Training data: labelled hits, and recordings aligned with their references."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import nan
from pathlib import Path
from typing import NamedTuple

import numpy as np

from airproof.errors import ModelError
from airproof.models.lookup import Array
from airproof.schemas.airtime import SECOND, from_datetime
from airproof.schemas.packing import Floats, Times
from airproof.schemas.recordings import Recording
from airproof.schemas.windows import DEFAULT_CONTEXT_WORD_COUNT, GroundTruth, Mention, Window
from airproof.stream.monitor import extract_windows
from airproof.text.documents import hash_token
from airproof.text.matcher import Matcher
from airproof.training.evaluation import match_truths_to_hits
from airproof.training.folds import compute_group_starts, find_groups
from airproof.training.ground_truth import align_recording, derive_ground_truth


class AlignedTranscript(NamedTuple):
    """A recording's words, with masks of the correct and scorable ones."""

    station: str
    language: str | None
    approximate: bool
    words: list[str]
    starts: Times
    durations: Floats
    confidences: Floats
    is_correct: Array
    is_scorable: Array
    reference_keys: Array
    """The keys of the reference's tokens."""
    reference_times: Array
    """The air time of each."""


@dataclass(frozen=True)
class TrainingExamples:
    windows: Sequence[Window]
    truths: Array
    group_starts: Array
    transcripts: Sequence[AlignedTranscript] = ()
    unmatched_count: int = 0
    """The number of labelled mentions with no matching hit in the inputs."""
    weights: Array | float = 1.0
    """Each hit's sample weight for the stack."""

    @classmethod
    def from_windows(
        cls,
        windows: Sequence[Window],
        truths: Sequence[bool],
        transcripts: Sequence[AlignedTranscript] = (),
        unmatched_count: int = 0,
    ) -> "TrainingExamples":
        genuine = np.array(truths, np.bool_)
        if not len(genuine):
            raise ModelError("there are no labelled hits to learn from")
        if genuine.all() or not genuine.any():
            kind = "true" if genuine[0] else "false"
            raise ModelError(f"all {len(genuine):,} labelled hits are {kind}: training needs true and false ones")
        return cls(windows, genuine, compute_group_starts(windows), transcripts, unmatched_count)

    @property
    def groups(self) -> Array:
        return find_groups(self.group_starts, np.array([window.aired_at for window in self.windows]))


def collect_examples(
    recordings: Iterable[tuple[Recording, Path | None]],
    matcher: Matcher,
    truths: GroundTruth | None,
    context_word_count: int = DEFAULT_CONTEXT_WORD_COUNT,
    align: bool = True,
    reviews: Iterable[tuple[Window, bool]] = (),
    clip_truths: GroundTruth | None = None,
) -> TrainingExamples:
    """Return the hits that have ground truth. `reviews` override `truths`.

    If `truths` is None, ground truth comes from the references and from `clip_truths`, which is read after the
    recordings.
    """
    hits: dict[Mention, Window] = {}
    computed: GroundTruth = {}
    transcripts = []
    for recording, reference in recordings:
        windows = list(extract_windows([recording], matcher, context_word_count))
        hits |= {window.mention: window for window in windows}
        if reference and truths is None:
            computed |= derive_ground_truth(reference, recording, windows, matcher).truths
        if reference and align and recording.words:
            transcripts.append(build_aligned_transcript(recording, reference))
    ground_truth = computed | (clip_truths or {}) if truths is None else truths
    paired = (
        [(hits[hit], truth) for hit, truth in match_truths_to_hits(ground_truth, hits).items()] if ground_truth else []
    )
    examples = {window.mention: (window, truth) for window, truth in (*paired, *reviews)}
    windows, genuine = [window for window, _ in examples.values()], [truth for _, truth in examples.values()]
    return TrainingExamples.from_windows(windows, genuine, transcripts, len(ground_truth) - len(paired))


def build_aligned_transcript(recording: Recording, reference: Path) -> AlignedTranscript:
    words, start_time = recording.words, from_datetime(recording.started_at)
    alignment = align_recording(recording, reference)
    starts = array("q", [start_time + round(word.start * SECOND) for word in words])
    durations = np.array([word.duration for word in words], np.float32)
    confidences = np.array([word.confidence for word in words], np.float32)
    _, indices, recognised = zip(*alignment.iter_reference_words(), strict=True)
    return AlignedTranscript(
        recording.station,
        recording.language,
        words[0].approximate,
        [word.word for word in words],
        starts,
        array("f", np.where((durations >= 0) & (durations <= 600), durations, nan).tobytes()),
        array("f", np.where((confidences >= 0) & (confidences <= 1), confidences, nan).tobytes()),
        alignment.is_correct,
        alignment.is_scorable,
        np.array([hash_token(token) for token in alignment.reference_tokens], np.uint32),
        np.repeat(np.array(starts)[list(recognised)], np.diff([*indices, len(alignment.reference_tokens)])),
    )
