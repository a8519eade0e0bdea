"""Derive the ground truth of hits from reference transcripts."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from airproof.errors import AirproofError, ConfigurationError, InputError
from airproof.ingest.inputs import InputReader
from airproof.progress import track_progress
from airproof.schemas.windows import Mention
from airproof.stream.monitor import extract_windows
from airproof.text.matcher import Matcher
from airproof.training.ground_truth import derive_ground_truth

_CONTEXT_WORD_COUNT = 8


class LabelledMention(NamedTuple):
    mention: Mention
    truth: bool
    context: str | None
    """None for a clip that carries its own label."""


class LabellingJob:
    """Labels the hits in `inputs`. `reference` is the transcript of a single input, in place of its own."""

    def __init__(self, inputs: InputReader, matcher: Matcher, reference: Path | None = None) -> None:
        if reference and len(inputs) > 1:
            raise ConfigurationError(
                "--reference is for one recording: give several in a recordings table's reference column"
            )
        self._inputs, self._matcher, self._reference = inputs, matcher, reference
        self.hit_counts: Counter[bool | None] = Counter()
        """By truth. None counts the hits where the reference is unclear."""
        self.recording_count = 0
        self.unreferenced_count = 0
        self.missed_mention_count = 0

    def iter_mentions(self) -> Iterator[LabelledMention]:
        """Yield each hit whose truth is known, and update the counts."""
        inputs = self._inputs
        for recording, own_reference in track_progress(inputs.iter_with_references(), "Labelling", len(inputs)):
            if (reference := self._reference or own_reference) is None:
                self.unreferenced_count += 1
                continue
            windows = sorted(extract_windows([recording], self._matcher), key=lambda window: window.mention)
            try:
                ground_truth = derive_ground_truth(reference, recording, windows, self._matcher)
            except AirproofError as error:
                inputs.failures.append(str(error))
                continue
            self.recording_count += 1
            self.missed_mention_count += ground_truth.missed_counts.total()
            for window in windows:
                self.hit_counts[truth := ground_truth.truths.get(window.mention)] += 1
                if truth is not None:
                    words = window.words[max(0, window.first - _CONTEXT_WORD_COUNT) : window.last + _CONTEXT_WORD_COUNT]
                    yield LabelledMention(window.mention, truth, " ".join(words))
        for mention, clip_truth in sorted(inputs.clip_truths.items()):
            yield LabelledMention(mention, clip_truth, None)

    def raise_failures(self) -> None:
        """Raise an error if an input was unreadable, or if no input had ground truth."""
        self._inputs.raise_failures()
        if not self.recording_count and not self._inputs.clip_truths:
            raise InputError(
                "no recording has a reference: give --reference, or a reference column in a recordings table"
            )
