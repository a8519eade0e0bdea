"""The `airproof listen` command."""

import signal
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from airproof.audio import session_options
from airproof.audio.session_options import (
    EngineName,
    EngineOptions,
    ExampleOptions,
    LanguageModel,
    ListenOptions,
    SphinxOptions,
    WhisperOptions,
)
from airproof.cli import options
from airproof.cli.output import print_note
from airproof.errors import ConfigurationError
from airproof.text.escaping import escape_controls

if TYPE_CHECKING:
    from airproof.schemas.messages import Message


def run_listen(
    context: Context,
    source: Annotated[str, Argument(metavar="SOURCE", help="An audio or video file, or a live stream's URL.")],
    station: Annotated[str, Option(help="The station that it is of.")],
    started_at: Annotated[str | None, Option(metavar="TIME", help="When a file began to air.")] = None,
    stations: options.Stations = None,
    timezone: options.Timezone = None,
    out: Annotated[Path | None, Option(metavar="FILE.jsonl", help="Write a transcript here.")] = None,
    kafka: Annotated[str | None, Option(metavar="HOST:PORT", help="Publish to these bootstrap servers.")] = None,
    topic: options.Topic = options.DEFAULT_TOPIC,
    keep_audio: Annotated[Path | None, Option(metavar="DIR", help="Keep the sound here, for the desk.")] = None,
    duration: Annotated[float | None, Option(min=0.1, metavar="SECONDS", help="Stop after this much sound.")] = None,
    engine: Annotated[EngineName, Option(help="What recognises the words.")] = EngineName.WHISPER,
    language: Annotated[str | None, Option(help="As in en or af.", show_default="detected")] = None,
    whisper_model: Annotated[
        str, Option(help="whisper: a directory, or a name on Hugging Face.")
    ] = session_options.DEFAULT_WHISPER_MODEL,
    threads: Annotated[int, Option(min=1, help="whisper: the cores to use.")] = 1,
    device: Annotated[str, Option(help="whisper: cpu or cuda.")] = "cpu",
    watchlist: Annotated[Path | None, Option(help="sphinx: the phrases to listen for.")] = None,
    corpus: Annotated[list[Path] | None, Option(help="sphinx: text to learn from; may be repeated.")] = None,
    language_model: Annotated[
        LanguageModel | None, Option(help="sphinx.", show_default="bundled; with --corpus, interpolated")
    ] = None,
    lexicon_size: Annotated[
        int | None, Option(min=1, help="sphinx: ordinary words.", show_default="30000; with --corpus, 5000")
    ] = None,
    general_weight: Annotated[
        float, Option(min=0, max=1, help="sphinx: of sentences with no keyword, when interpolating.")
    ] = session_options.GENERAL_WEIGHT,
    like: Annotated[
        list[str] | None,
        Option(metavar="[PHRASE=]NAME", help="sphinx: a name in the corpus that is used as a new brand is."),
    ] = None,
    insertion_penalty: Annotated[
        float, Option(min=-5, max=20, help="sphinx: makes keywords this many powers of ten less likely.")
    ] = 0.0,
    length_bonus: Annotated[
        float, Option(min=-2, max=2, help="sphinx: and this many more likely for each phone.")
    ] = session_options.LENGTH_BONUS,
    pronunciations: Annotated[Path | None, Option(help="sphinx: a word and its phones a line.")] = None,
    examples: Annotated[Path | None, Option(metavar="DIR", help="examples: a directory of clips a keyword.")] = None,
    method: Annotated[
        session_options.MatchMethod, Option(help="examples: how to match.")
    ] = session_options.MatchMethod.BOTH,
    threshold: Annotated[
        float, Option(min=0, max=1, help="examples: the least confidence to report.")
    ] = session_options.EXAMPLE_THRESHOLD,
    kafka_setting: options.KafkaSettings = None,
    kafka_config: options.KafkaConfig = None,
) -> None:
    """Recognise the words of a file or a live stream. With neither --out nor --kafka, print them as messages."""
    from airproof.audio.session import start_session, validate_options
    from airproof.audio.transcript import write_transcript
    from airproof.ingest.inputs import parse_start_option
    from airproof.kafka.cluster import KafkaCluster
    from airproof.kafka.producer import TopicProducer
    from airproof.kafka.publishing import publish_messages
    from airproof.services.transcripts import load_zone_lookup

    engine_options: dict[EngineName, EngineOptions] = {
        EngineName.WHISPER: WhisperOptions(whisper_model, threads, device),
        EngineName.SPHINX: SphinxOptions(
            language_model=language_model,
            corpus=corpus or (),
            lexicon_size=lexicon_size,
            general_weight=general_weight,
            like=like or (),
            insertion_penalty=insertion_penalty,
            length_bonus=length_bonus,
            pronunciations=pronunciations,
            watchlist=watchlist,
            timezone=timezone,
        ),
        EngineName.EXAMPLES: ExampleOptions(examples, method, threshold),
    }
    start = parse_start_option(started_at, timezone, station, load_zone_lookup(stations))
    listen_options = ListenOptions(source, station, start, engine_options[engine], language, duration, keep_audio)
    validate_options(listen_options)
    if out and out.suffix.lower() != ".jsonl":
        raise ConfigurationError(f"--out {out}: the transcript is JSON Lines, so its name must end in .jsonl")
    if out and getattr(context.get_parameter_source("kafka"), "name", None) != "COMMANDLINE":
        kafka = None  # With --out, only an explicit --kafka publishes: a setting or variable does not.
    is_live, producer = start is None, None
    if kafka:
        # A live stream cannot be read again, so its messages have no delivery timeout.
        defaults = {"message.timeout.ms": 0} if is_live else {}
        producer = TopicProducer(KafkaCluster(kafka, kafka_setting, kafka_config), topic, defaults=defaults)

    stop = Event()
    messages = start_session(listen_options, print_note, stop)
    if is_live:
        _set_on_signal(stop)
    if out:
        messages = write_transcript(messages, out, append=is_live)
    word_count = (
        publish_messages(producer, messages)[1] if producer else _consume_messages(messages, print_lines=not out)
    )
    station = station.strip()
    print_note(f"{word_count:,} words heard on {station}" if word_count else f"no words were heard on {station}")


def _set_on_signal(stop: Event) -> None:
    """Set `stop` on the first SIGINT or SIGTERM. A second one ends the process immediately."""

    def handle_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle_signal)


def _consume_messages(messages: Iterator["Message"], print_lines: bool) -> int:
    """Exhaust `messages`, and return their word count."""
    from airproof.schemas.messages import encode_json

    word_count = 0
    for message in messages:
        word_count += len(message.words)
        if print_lines:
            print(escape_controls(encode_json(message).decode()), flush=True)
    return word_count
