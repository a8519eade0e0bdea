"""Remove speaker labels from captions, and keep a brand that only looks like one.

A deleted brand makes an aired spot read as missed, and a kept name costs at most a false hit. So text before a colon
is removed only on evidence that it names a speaker.
"""

import re
from collections import defaultdict

from airproof.ingest.transcripts.cues import Cue

_NAME = r"[^\W\d_][\w.'-]{0,30}(?: [\w.'-]{1,30}){0,3}"
_LABEL = re.compile(rf"(?P<mark>[-\s]*>>+\s*|-[-\s]*)?(?P<name>{_NAME}):(?: |$)")
_NUMBERED = re.compile(r"[-\s>]*\(?(?:speaker|spk)[ _]?\w{1,3}(?:\):?|:)", re.IGNORECASE)
_ROLE = re.compile(
    r"(?:(?:fe)?male )?(?:narrator|announcer|voice-?over|reporter|host|anchor|presenter|caller|(?:wo)?man)(?: \d+)?",
    re.IGNORECASE,
)
_NOT_A_NAME = re.compile(
    r"(?i:\b(?:by|from|at|to|with|for|is|are|was|you|your|our|new|now)\b)|^[B-DF-HJ-NP-TV-XZ]{3,}$"
)
"""A phrase such as `BROUGHT TO YOU BY`, or an initialism such as `KFC`."""
_MIXED_CASE_SENTENCE = re.compile(r"$|[A-Z](?:'?[a-z]|\s[a-z])")
_SENTENCE_ENDS = tuple('.?!…"”♪-—')
_MAX_SENTENCE_PAUSE_SECONDS = 3.0
_MIN_TURNS = 3
_DIALOGUE_CUES = 2
_MAX_REMEMBERED_LABELS = 1000


class SpeakerLabels:
    """Removes speaker labels from a whole file, or from a live feed a few cues at a time."""

    def __init__(self) -> None:
        self._turns: defaultdict[str, set[str]] = defaultdict(set)
        """The distinct first words that have followed each name."""
        self._previous = Cue(0.0, 0.0, [], {})
        self._previous_decisions: dict[str, bool] = {}
        """Rolling captions show a line again without the text before it, so its label must get the same decision."""

    def remove_labels(self, cues: list[Cue]) -> list[Cue]:
        """Return the cues without their speaker labels."""
        if len(self._turns) > _MAX_REMEMBERED_LABELS:
            self._turns.clear()
        labels = [_match_labels(cue) for cue in cues]
        for cue_labels in filter(None, labels):
            for label in cue_labels.values():
                if label.re is _LABEL and len(turns := self._turns[label["name"]]) < _MIN_TURNS:
                    turns.update(label.string[label.end() :].split()[:1])
        is_script = sum(0 in cue_labels for cue_labels in labels) >= max(3, 0.8 * len(cues))
        stripped = []
        for index, (cue, cue_labels) in enumerate(zip(cues, labels, strict=True)):
            decisions = {}
            original = cue
            for line_index, label in reversed(cue_labels.items()):
                nearby = labels[max(index - _DIALOGUE_CUES, 0) : index + _DIALOGUE_CUES + 1]
                is_speaker = self._previous_decisions.get(label[0])
                if is_speaker is None:
                    is_speaker = self._is_speaker(label, original, line_index, nearby, is_script)
                decisions[label[0]] = is_speaker
                if is_speaker:
                    cue = _replace_line(cue, line_index, label.string[label.end() :].split())
            self._previous, self._previous_decisions = original, decisions
            stripped.append(cue)
        return stripped

    def _is_speaker(
        self, label: re.Match[str], cue: Cue, line_index: int, nearby: list[dict[int, re.Match[str]]], is_script: bool
    ) -> bool:
        """Return True if `label` names a speaker. `is_script` is True if nearly every cue begins with a label."""
        if label.re is _NUMBERED or _ROLE.fullmatch(name := label["name"]):
            return True
        if _NOT_A_NAME.search(name):
            return False
        mark = label["mark"] or ""
        if ">>" in mark or (is_script and not line_index):
            return True
        if not (name.isupper() and _MIXED_CASE_SENTENCE.match(label.string, label.end())):
            return False
        if mark:
            return True
        is_dialogue = any(
            other[0] != label[0] for cue_labels in nearby for other in cue_labels.values() if _is_name(other)
        )
        return self._starts_sentence(cue, line_index) and (is_dialogue or len(self._turns[name]) >= _MIN_TURNS)

    def _starts_sentence(self, cue: Cue, line_index: int) -> bool:
        if line_index:
            return cue.lines[line_index - 1][-1].endswith(_SENTENCE_ENDS)
        previous = self._previous
        is_after_pause = cue.start - previous.end > _MAX_SENTENCE_PAUSE_SECONDS
        return is_after_pause or not previous.lines or previous.lines[-1][-1].endswith(_SENTENCE_ENDS)


def _is_name(label: re.Match[str]) -> bool:
    return label.re is _NUMBERED or (label["name"].isupper() and not _NOT_A_NAME.search(label["name"]))


def _match_labels(cue: Cue) -> dict[int, re.Match[str]]:
    """Return what may be a label at the start of each line, by the line's index."""
    labels = {}
    for line_index, line in enumerate(cue.lines):
        if ":" in (text := " ".join(line)) and (label := _NUMBERED.match(text) or _LABEL.match(text)):
            labels[line_index] = label
    return labels


def _replace_line(cue: Cue, line_index: int, remainder: list[str]) -> Cue:
    first, removed_count = sum(map(len, cue.lines[:line_index])), len(cue.lines[line_index]) - len(remainder)
    timestamps = {max(index - removed_count, min(index, first)): start for index, start in cue.timestamps.items()}
    lines = [*cue.lines[:line_index], remainder, *cue.lines[line_index + 1 :]]
    return cue._replace(lines=list(filter(None, lines)), timestamps=timestamps)
