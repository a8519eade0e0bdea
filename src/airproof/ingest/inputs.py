"""Read the input paths of a command as recordings or as messages."""

import os
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from airproof.errors import AirproofError, InputError
from airproof.ingest import failures
from airproof.ingest.manifests import InputFile, ZoneLookup, expand_input
from airproof.ingest.message_limits import check_message_header, get_message_word_count
from airproof.ingest.times import get_zone
from airproof.ingest.transcripts.clips import LabelledClip
from airproof.ingest.transcripts.file_reader import Transcript, read_file
from airproof.ingest.transcripts.results import TranscriptError
from airproof.progress import track_progress
from airproof.schemas.messages import Message, Word, encode_json
from airproof.schemas.recordings import Recording
from airproof.schemas.windows import GroundTruth, Mention


class InputReader:
    """Reads transcripts, directories, recordings tables, labelled clips and message files.

    Each iteration reads the files again, one at a time. Read errors are appended to `failures` and reading continues,
    so call `raise_failures` at the end. `clip_truths` is filled as clips are read.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        station: str | None = None,
        started_at: str | None = None,
        timezone: str | None = None,
        zone_lookup: ZoneLookup | None = None,
    ) -> None:
        self.failures: list[str] = []
        self.clip_truths: GroundTruth = {}
        self._conflicting_mentions: set[Mention] = set()
        # Validate the options once, here. A table's stations may still supply a missing time zone.
        parse_start_option(
            started_at, timezone or ("UTC" if zone_lookup and not station else None), station, zone_lookup
        )
        defaults = InputFile(Path(), station, timezone=timezone, zone_lookup=zone_lookup, default_start=started_at)
        all_entries = (
            entry for path in paths for entry in expand_input(defaults._replace(path=Path(path)), self.failures)
        )
        unique_entries = {
            (os.path.realpath(entry.path), entry.station, entry.started_at, entry.recording): entry
            for entry in all_entries
        }
        self.entries = list(unique_entries.values())
        self._cached_file: tuple[Path, list[Transcript]] | None = None

    def __len__(self) -> int:
        """Return the number of files. A file of clips or messages may contain several recordings."""
        return len(self.entries)

    def __iter__(self) -> Iterator[Recording]:
        return (recording for recording, _ in self.iter_with_references())

    def iter_with_references(self) -> Iterator[tuple[Recording, Path | None]]:
        """Yield each recording with the path of its reference transcript, if its recordings table names one."""
        for entry in self.entries:
            for recording in assemble_recordings(self._read_entry(entry)):
                yield recording, entry.reference

    def iter_messages(self, words_per_message: int = 1000) -> Iterator[Message]:
        """Iterate over the recordings as messages, with a progress bar. Message files are passed through."""
        if len(self) == 1:
            return iter(track_progress(self._iter_messages(self.entries, words_per_message), "Messages"))
        return self._iter_messages(track_progress(self.entries, "Files", len(self)), words_per_message)

    def _iter_messages(self, files: Iterable[InputFile], words_per_message: int) -> Iterator[Message]:
        next_seqs: dict[tuple[str, datetime], int] = {}
        for entry in files:
            for content in self._read_entry(entry):
                if isinstance(content, Message):
                    yield content
                    continue
                # Files with the same station and start share a sequence, or the second would be dropped as a duplicate.
                key = content.station, content.started_at
                seq = next_seqs.get(key, 0)
                for message in content.iter_messages(get_message_word_count(content.words, words_per_message)):
                    message.seq, seq = seq, seq + 1
                    yield message
                next_seqs[key] = seq

    def iter_words(self) -> Iterator[tuple[str, Sequence[Word]]]:
        """Yield each recording's name and words, even if its station or start is unknown."""
        return ((name, transcript.words) for name, transcript in self.iter_transcripts())

    def iter_transcripts(self) -> Iterator[tuple[str, Transcript]]:
        """Yield each recording's name and `Transcript`, which includes its separate channels."""
        for entry in self.entries:
            messages = []
            try:
                for content in read_file(entry.path, self.failures):
                    if isinstance(content, Message):
                        messages.append(content)
                    elif not isinstance(content, Transcript):
                        yield str(entry.path), Transcript(content.get_words())
                    elif entry.recording in (None, content.recording) or not content.recording:
                        yield f"{entry.path} {content.recording}".strip(), content
            except TranscriptError as error:
                self.failures.append(f"{entry.path}: {error}")
            except AirproofError as error:
                self.failures.append(str(error))
            for recording in assemble_recordings(messages):
                yield f"{recording.station} {recording.started_at.isoformat()}", Transcript(list(recording.words))

    def raise_failures(self) -> None:
        failures.raise_failures(self.failures)

    def _read_entry(self, entry: InputFile) -> Iterator[Recording | Message]:
        # A table may have a row for each recording in one large file. That file is read once.
        path, transcripts = (
            self._cached_file if self._cached_file and self._cached_file[0] == entry.path else (None, [])
        )
        try:
            for content in () if path else read_file(entry.path, self.failures):
                if isinstance(content, Message):
                    yield content
                elif isinstance(content, Transcript):
                    transcripts.append(content)
                else:
                    yield from self._read_clip(content, entry)
        except AirproofError as error:
            self.failures.append(str(error))
        self._cached_file = (entry.path, transcripts) if len(transcripts) > 1 else None
        try:
            if transcripts:
                yield _build_recording(entry, transcripts)
        except AirproofError as error:
            self.failures.append(f"{entry.path}: {error}")

    def _read_clip(self, clip: LabelledClip, entry: InputFile) -> Iterator[Recording]:
        try:
            recording = clip.build_recording(entry.get_zone)
            check_message_header(recording)
            truths = clip.get_truths(recording)
        except AirproofError as error:
            self.failures.append(f"{entry.path}: {error}")
            return
        # Clips of different queries may share a mention. If their truths conflict, both are discarded.
        for mention, truth in truths.items():
            if mention in self._conflicting_mentions or self.clip_truths.setdefault(mention, truth) != truth:
                self._conflicting_mentions.add(mention)
                self.clip_truths.pop(mention, None)
        yield recording


def parse_start_option(
    started_at: str | None, timezone: str | None, station: str | None = None, zone_lookup: ZoneLookup | None = None
) -> datetime | None:
    """Parse `--started-at` in the time zone of `station`, or else in `timezone`."""
    if timezone:
        get_zone(timezone)
    entry = InputFile(Path(), station, timezone=timezone, zone_lookup=zone_lookup, default_start=started_at)
    return entry.get_start() if started_at else None


def assemble_recordings(contents: Iterable[Recording | Message]) -> Iterator[Recording]:
    """Yield the recordings in `contents`, then those assembled from its messages, without duplicate messages."""
    recordings: dict[tuple[str, datetime], tuple[Recording, list[Word], set[tuple[int, int]]]] = {}
    for content in contents:
        if isinstance(content, Recording):
            yield content
            continue
        key = content.station, content.started_at
        if key not in recordings:
            words: list[Word] = []
            recordings[key] = Recording(*key, words), words, set()
        recording, words, seen = recordings[key]
        recording.language = recording.language or content.language
        recording.audio_url = recording.audio_url or content.audio_url
        if content.seq is not None and content.words:
            if (message_key := (content.seq, hash(encode_json(content.words)))) in seen:
                continue
            seen.add(message_key)
        words += content.words
    yield from (recording for recording, _, _ in recordings.values())


def _build_recording(entry: InputFile, transcripts: list[Transcript]) -> Recording:
    selected = (
        [candidate for candidate in transcripts if candidate.recording == entry.recording]
        if len(transcripts) > 1
        else transcripts
    )
    if not selected:
        names = ", ".join(candidate.recording[:60] for candidate in transcripts[:3]) + ", …" * (len(transcripts) > 3)
        raise InputError(
            f"holds {len(transcripts):,} recordings ({names}), each timed from zero; "
            "give each a row in a recordings table, with its name in a `recording` column"
        )
    if not entry.station:
        raise InputError("does not name its station; give --station, or list it in a recordings table")
    transcript = selected[0]
    language = entry.language or transcript.language
    recording = Recording(
        entry.station,
        entry.get_start(),
        transcript.words,
        language,
        entry.audio_url,
        transcript.length,
        transcript.gaps,
    )
    check_message_header(recording)
    return recording
