"""The functions of the Python API. Each converts its arguments, calls a service and converts the result."""

import os
import warnings
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

import msgspec

from airproof.api.records import (
    FindingRecord,
    ScanSummary,
    ScoredMention,
    TrainingSummary,
    VerdictRecord,
    build_finding_record,
    build_scored_mention,
    build_verdict_record,
)
from airproof.errors import AirproofError, AirproofWarning, InputError
from airproof.ingest.files import Upload
from airproof.ingest.watchlists import read_watchlist
from airproof.models.model import DEFAULT_ACCEPTED_ERROR
from airproof.schemas.messages import Message, decode_message
from airproof.schemas.verdicts import LIVE, MentionClassifier
from airproof.services.classifiers import ClassifierOptions
from airproof.services.connections import open_run
from airproof.services.contract_options import ContractOptions, TermOptions
from airproof.services.contracts import ReconcileOptions, run_reconciliation
from airproof.services.scanning import scan_inputs, score_in_memory
from airproof.services.transcripts import InputOptions, open_inputs
from airproof.services.verdict_queries import VerdictQueryOptions, export_verdicts, resolve_names
from airproof.text.matcher import Matcher

Watchlist: TypeAlias = Matcher
"""The result of `load_watchlist`. Its attributes are internal."""
Classifier: TypeAlias = MentionClassifier
"""The result of `load_model`. Only its `name` is public."""

_PathLike: TypeAlias = str | os.PathLike[str]
_Paths: TypeAlias = _PathLike | Iterable[_PathLike]
_Time: TypeAlias = str | date
"""Text such as `2026-11-02T08:00Z`, a `datetime`, or a `date` for its midnight."""

_DEFAULT_DB = "airproof.db"


def read_transcript(
    path: _PathLike, *, station: str | None = None, started_at: _Time | None = None, timezone: str | None = None
) -> list[Message]:
    """Read a transcript, a directory of transcripts or a recordings table as messages.

    `station` and `started_at` apply to a transcript that does not state them. `timezone` is the zone of times that
    have no offset. If any file is unreadable, raise `InputError`.
    """
    inputs = open_inputs(InputOptions([_to_path(path)], station, _format_time(started_at), timezone))
    messages = list(inputs.iter_messages())
    inputs.raise_failures()
    return messages


def load_watchlist(source: _PathLike | Iterable[str], *, timezone: str | None = None) -> Watchlist:
    """Compile the watchlist file at the path `source`, or a list of queries such as `['apple -"apple pie"']`.

    `timezone` is the zone of the `from` and `to` columns in rows that have none.
    """
    if isinstance(source, str | os.PathLike):
        return read_watchlist(_to_path(source), timezone)
    return read_watchlist(Upload("queries", "\n".join(source).encode()), timezone)


def load_model(
    directory: _PathLike | None = None,
    *,
    accepted_error: float = DEFAULT_ACCEPTED_ERROR,
    passage_model: _PathLike | None = None,
) -> Classifier:
    """Load the model in `directory`. The default is the built-in starter model, and "none" accepts every hit.

    `accepted_error` is the share of the verdicts that need no review that may be wrong. With the directory of a
    `passage_model`, each verdict gets a `label`.
    """
    if not 0 <= accepted_error <= 1:
        raise InputError(f"accepted_error must be from 0 to 1, not {accepted_error}")
    model = None if directory is None else os.fspath(directory)
    return ClassifierOptions(model, accepted_error, _to_optional_path(passage_model)).load_classifier()


def score_messages(
    messages: Iterable[Message | Mapping[str, Any]],
    watchlist: Watchlist | _PathLike | Iterable[str],
    model: Classifier | _PathLike | None = None,
) -> list[ScoredMention]:
    """Score each hit of `watchlist` in `messages`, with no database. The result is in order of station and air time.

    A message is a `Message`, or a dictionary with the fields of a message on the words topic. `watchlist` and `model`
    are the results of `load_watchlist` and `load_model`, or their first arguments.
    """
    validated = (_validate_message(message, index) for index, message in enumerate(messages))
    verdicts = score_in_memory(validated, _to_watchlist(watchlist), _to_classifier(model))
    return sorted(map(build_scored_mention, verdicts), key=lambda mention: mention[:3])


def scan(
    paths: _Paths,
    watchlist: Watchlist | _PathLike | Iterable[str],
    model: Classifier | _PathLike | None = None,
    *,
    db: _PathLike = _DEFAULT_DB,
    station: str | None = None,
    started_at: _Time | None = None,
    timezone: str | None = None,
    stations: _PathLike | None = None,
) -> ScanSummary:
    """Score the transcripts in `paths`, and store the verdicts in `db`, an SQLite file or a postgresql:// URL.

    `stations` is a table of each station's time zone. The other parameters are those of `read_transcript` and
    `score_messages`. If a file is unreadable, store the other files' verdicts and then raise `InputError`.
    """
    inputs = open_inputs(
        InputOptions(_to_paths(paths), station, _format_time(started_at), timezone, _to_optional_path(stations))
    )
    summary, _ = scan_inputs(inputs, _to_watchlist(watchlist, timezone), _to_classifier(model), os.fspath(db))
    _issue_warnings(f"{notice.subject}: {notice.detail}" for notice in summary.notices.values())
    inputs.raise_failures()
    return ScanSummary(
        summary.word_count,
        summary.genuine_count,
        summary.false_count,
        summary.needs_review_count,
        summary.removed_count,
    )


def query_verdicts(
    db: _PathLike = _DEFAULT_DB,
    *,
    station: str | None = None,
    keyword: str | None = None,
    label: str | None = None,
    since: _Time | None = None,
    until: _Time | None = None,
    timezone: str | None = None,
    run: str = LIVE,
) -> list[VerdictRecord]:
    """Return the verdicts in `db` that match every given filter, in order of station and air time.

    `since` is inclusive and `until` is exclusive; `timezone` applies if they have no offset. `station` and `keyword`
    ignore case, accents and punctuation. `label` is a passage label.
    """
    verdict_filter = VerdictQueryOptions(
        run=run,
        station=station,
        keyword=keyword,
        label=label,
        since=_format_time(since),
        until=_format_time(until),
        timezone=timezone,
    ).parse_filter()
    notes: list[str] = []
    with open_run(os.fspath(db), run) as engine:
        verdict_filter, hint = resolve_names(engine, verdict_filter, notes.append)
        records = list(map(build_verdict_record, export_verdicts(engine, verdict_filter)))
    if hint and not records:
        notes.append(f"no verdicts match{hint}")
    _issue_warnings(notes)
    return records


def reconcile(
    bookings: _PathLike | None = None,
    *,
    db: _PathLike = _DEFAULT_DB,
    stations: _PathLike | None = None,
    timezone: str | None = None,
    terms: TermOptions | None = None,
    as_of: _Time | None = None,
    run: str = LIVE,
) -> list[FindingRecord]:
    """Return one record for each spot in the file `bookings`, and then one for each extra airing.

    With no `bookings`, use those uploaded to `db`. Each station needs a time zone, from the table `stations` or from
    `timezone`. Nothing that aired after `as_of` counts. Candidates for missing spots are added to the review queue.
    """
    options = ReconcileOptions(
        db=os.fspath(db),
        bookings=_to_optional_path(bookings),
        contract=ContractOptions(terms or TermOptions(), _to_optional_path(stations), timezone),
        run=run,
        as_of=_format_time(as_of),
    )
    reconciliation = run_reconciliation(options)
    _issue_warnings(reconciliation.warnings)
    return list(map(build_finding_record, reconciliation.findings))


def train(
    output_directory: _PathLike,
    paths: _Paths = (),
    watchlist: Watchlist | _PathLike | Iterable[str] | None = None,
    *,
    labels: _PathLike | None = None,
    db: _PathLike | None = None,
    recipe: _PathLike = "default",
    timezone: str | None = None,
) -> TrainingSummary:
    """Train a model, and save it in `output_directory`. This needs the `train` extra.

    The examples are the hits of `watchlist` in the recordings tables `paths`, and the reviews in `db` if it is given.
    The ground truth of the hits is the file `labels`, or else the recordings' reference transcripts. If
    `output_directory` holds a better model, save the new one beside it and raise `ModelError`.
    """
    from airproof.training.workflows.train import TrainOptions, train_model

    options = TrainOptions(
        output_directory=_to_path(output_directory),
        inputs=InputOptions(_to_paths(paths), timezone=timezone),
        matcher=None if watchlist is None else _to_watchlist(watchlist, timezone),
        labels=_to_optional_path(labels),
        recipe=os.fspath(recipe),
        include_reviews=db is not None,
        db=os.fspath(db or _DEFAULT_DB),
    )
    notes: list[str] = []
    outcome = train_model(options, notes.append)
    _issue_warnings(notes)
    outcome.raise_if_worse()
    metrics = [{"model": name, **values} for name, values in outcome.metrics]
    return TrainingSummary(outcome.model_name, outcome.directory, outcome.example_count, metrics, outcome.conclusion)


def _validate_message(message: Message | Mapping[str, Any], index: int) -> Message:
    """Apply the validation of the words topic. `enc_hook` converts NumPy's floats, which recognisers return."""
    try:
        return decode_message(msgspec.json.encode(message, enc_hook=float))
    except (AirproofError, TypeError, ValueError) as error:
        raise InputError(f"messages[{index}]: {error}") from None


def _to_watchlist(watchlist: Watchlist | _PathLike | Iterable[str], timezone: str | None = None) -> Watchlist:
    return watchlist if isinstance(watchlist, Matcher) else load_watchlist(watchlist, timezone=timezone)


def _to_classifier(model: Classifier | _PathLike | None) -> Classifier:
    return load_model(model) if model is None or isinstance(model, str | os.PathLike) else model


def _to_path(path: _PathLike) -> Path:
    return Path(path).expanduser()


def _to_optional_path(path: _PathLike | None) -> Path | None:
    return None if path is None else _to_path(path)


def _to_paths(paths: _Paths) -> list[Path]:
    return [_to_path(paths)] if isinstance(paths, str | os.PathLike) else list(map(_to_path, paths))


def _format_time(time: _Time | None) -> str | None:
    return time.isoformat() if isinstance(time, date) else time


def _issue_warnings(messages: Iterable[str]) -> None:
    """Attribute each warning to the code that called the API function."""
    for message in messages:
        warnings.warn(message, AirproofWarning, stacklevel=3)
