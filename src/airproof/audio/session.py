"""A listening session: build the engine that the options select, and turn one source into messages.

The options classes are in `airproof.audio.session_options`. An engine's libraries are imported only if it is selected.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from threading import Event

from airproof.audio.containers import Warn, open_file
from airproof.audio.decoding import decode_audio, estimate_block_count, limit_duration, parse_source
from airproof.audio.engine import SpeechEngine
from airproof.audio.listener import Listener
from airproof.audio.live import LiveStream
from airproof.audio.session_options import (
    EngineOptions,
    ListenOptions,
    SphinxOptions,
    WhisperOptions,
    get_base_language,
)
from airproof.errors import ConfigurationError
from airproof.ingest.message_limits import check_message_header
from airproof.ingest.watchlists import read_watchlist
from airproof.progress import track_progress
from airproof.schemas.airtime import get_current_time, to_datetime
from airproof.schemas.messages import Message
from airproof.schemas.recordings import Recording


def start_session(options: ListenOptions, warn: Warn, stop: Event | None = None) -> Iterator[Message]:
    """Validate `options`, build the engine, and return an iterator that reads the source as it is consumed.

    `warn` receives one line for each warning. Setting `stop` ends a live stream after the audio that has arrived.
    """
    validate_options(options)
    source, station = parse_source(options.source), options.station.strip()
    listener = Listener(build_engine(options.engine, options.language, warn), station, options.audio_directory)
    if options.started_at is None:
        stream = LiveStream(str(source), stop or Event(), warn, options.duration_seconds)
        messages = listener.transcribe_stream(stream.iterate_connections())
    else:
        blocks = track_progress(
            limit_duration(decode_audio(source, warn), options.duration_seconds),
            "Listening",
            estimate_block_count(source),
        )
        audio_url = str(source.resolve()) if isinstance(source, Path) else None
        messages = listener.transcribe_recording(options.started_at, blocks, audio_url)
    return _warn_of_signal_loss(messages, warn)


def validate_options(options: ListenOptions) -> None:
    """Raise if the source, station or start time is invalid. No model is downloaded, and no URL is opened."""
    source = parse_source(options.source)
    check_message_header(
        Recording(options.station.strip(), options.started_at or to_datetime(get_current_time()), [], options.language)
    )
    if isinstance(source, Path):
        open_file(source).close()
        if options.started_at is None:
            raise ConfigurationError(f"{source}: a file needs its air time, as in --started-at 2026-11-02T08:00Z")


def build_engine(options: EngineOptions, language: str | None, warn: Warn) -> SpeechEngine:
    if isinstance(options, WhisperOptions):
        from airproof.audio.whisper import WhisperEngine

        return WhisperEngine(options.model, language, options.thread_count, options.device)
    if isinstance(options, SphinxOptions):
        return _build_sphinx_engine(options, language, warn)
    from airproof.audio.examples.enrolment import load_examples

    if options.directory is None:
        raise ConfigurationError("--engine examples needs --examples, a directory of recordings for each keyword")
    return load_examples(options.directory, language, options.method, options.threshold)


def _build_sphinx_engine(options: SphinxOptions, language: str | None, warn: Warn) -> SpeechEngine:
    from airproof.audio.sphinx.builder import build_spotter
    from airproof.audio.sphinx.keywords import list_phrases

    if options.watchlist is None:
        raise ConfigurationError("--engine sphinx needs --watchlist")
    if language and get_base_language(language) != "en":
        raise ConfigurationError(f"--engine sphinx recognises only English; for {language} use whisper or examples")
    spotter = build_spotter(list_phrases(read_watchlist(options.watchlist, options.timezone).entries), options)
    if spotter.unpronounceable:
        warn(f"warning: skipped, with no pronunciation: {', '.join(spotter.unpronounceable)}; see --pronunciations")
    return spotter


def _warn_of_signal_loss(messages: Iterable[Message], warn: Warn) -> Iterator[Message]:
    """Yield `messages`, and report the duration of each loss of signal when it ends."""
    lost_seconds, previous_until = 0.0, 0.0
    for message in messages:
        until = message.until or 0.0
        if message.no_signal:
            lost_seconds += until - (previous_until if message.seq else 0.0)
        elif lost_seconds:
            warn(f"warning: {message.station} had no signal for {lost_seconds:.0f} s")
            lost_seconds = 0.0
        previous_until = until
        yield message
