"""Explain a verdict in sentences for reviewers.

Each feature set is weighted by ablation: the hit is scored again with those features at a typical value, or missing as
in training. Ablation includes the word detector, which SHAP on the stack would report as one opaque input. A reason
states a fact about the window, and the direction of its effect.
"""

import re
from collections.abc import Callable, Mapping
from functools import cache
from math import exp, expm1, isnan, nan
from typing import NamedTuple

import numpy as np

from airproof.models.feature_pipeline import FeaturePipeline
from airproof.models.features import RARE_WORD_ZIPF, stack_columns
from airproof.models.lookup import Array, Columns
from airproof.schemas.windows import Window

MAX_REASON_COUNT = 4
MIN_REASON_WEIGHT = 0.15
"""In log odds."""

_SUSPECT_REASON = "Against: the recogniser probably invented these words, as it does in music, silence or a loop."
_TYPICAL_CONFIDENCE = 0.95
"""The baseline confidence for ablation."""
_TYPICAL_DOUBT = (1 - _TYPICAL_CONFIDENCE) ** 0.5


class _ReasonContext(NamedTuple):
    window: Window
    values: Mapping[str, float]
    sound_alike: str
    supports: bool

    def quote_hit(self, before: int = 0, after: int = 0) -> str:
        window = self.window
        return "“" + " ".join(window.words[max(0, window.first - before) : window.last + after]).strip(",.;:?!") + "”"


def explain_window(
    window: Window, pipeline: FeaturePipeline, compute_probability: Callable[[Columns, Array], Array]
) -> list[str]:
    """Return up to `MAX_REASON_COUNT` reasons. `compute_probability` takes features and word classes."""
    features, classes = pipeline.extract_features([window])
    names = tuple(features)
    original, (replaced, baselines) = stack_columns(features, names), _build_baselines(names)
    inputs = np.where(replaced & ~np.isnan(original), baselines.astype(original.dtype), original)
    probabilities = compute_probability(
        dict(zip(names, inputs, strict=True)), np.repeat(classes, inputs.shape[1], axis=1)
    )
    log_odds = np.log(probabilities / (1 - probabilities))
    weights = log_odds[0] - log_odds[1:]

    values, sound_alike = dict(zip(names, inputs[:, 0].tolist(), strict=True)), _find_sound_alike(pipeline, window)
    reasons = [_SUSPECT_REASON] if window.suspect else []
    for ablation_index in np.argsort(-np.abs(weights), kind="stable"):
        supports = bool(weights[ablation_index] > 0)
        describe_hit, hit = _ABLATIONS[ablation_index][1], _ReasonContext(window, values, sound_alike, supports)
        if abs(weights[ablation_index]) >= MIN_REASON_WEIGHT and (description := describe_hit(hit)):
            reasons.append(f"{'For' if supports else 'Against'}: {description}.")
    return reasons[:MAX_REASON_COUNT] or ["Nothing stands out for or against this hit."]


@cache
def _build_baselines(names: tuple[str, ...]) -> tuple[Array, Array]:
    """Return a mask of the replaced features, and their baseline values.

    Column 0 is the unmodified hit, and each ablation has one further column.
    """
    shape = len(names), 1 + len(_ABLATIONS)
    replaced, values = np.zeros(shape, np.bool_), np.zeros(shape)
    for column, (baselines, _) in enumerate(_ABLATIONS, 1):
        for pattern, value in baselines.items():
            rows = [bool(re.match(pattern, name)) for name in names]
            replaced[rows, column], values[rows, column] = True, value
    return replaced, values


def _find_sound_alike(pipeline: FeaturePipeline, window: Window) -> str:
    if pipeline.encoder is None:
        return ""
    lexicon = pipeline.encoder.lexicon
    batch, spans = pipeline.encoder.encode_windows([window])
    before, word, after = (batch.word_ids[spans.first + step] for step in (-1, 0, 1))
    return lexicon.get_sound_alike(int(word[0]), int(lexicon.score_sound_alikes(before, word, after).argmax()))


def _describe_confidence(hit: _ReasonContext) -> str | None:
    confidence = np.nanmean(hit.window.confidences[hit.window.first : hit.window.last])
    return (
        f"the recogniser's confidence in {hit.quote_hit()} was {confidence:.2f}"
        if hit.supports == (confidence > _TYPICAL_CONFIDENCE)
        else None
    )


def _describe_neighbour_confidence(hit: _ReasonContext) -> str | None:
    if hit.supports != (hit.values["confidence.doubt_near"] < _TYPICAL_DOUBT):
        return None
    return f"the recogniser was {'sure' if hit.supports else 'unsure'} of the words nearby"


def _describe_timing(hit: _ReasonContext) -> str | None:
    seconds, pace = exp(hit.values["timing.duration"]) - 0.02, hit.values["timing.unusual_pace"]
    if hit.supports:
        return f"{hit.quote_hit()} took {seconds:.2f} s, which suits it"
    if pace < -0.1 or pace > 0.5:
        return f"{hit.quote_hit()} took {seconds:.2f} s, which is {'short' if pace < 0 else 'long'} for this speaker"
    return f"the pace and pauses around {hit.quote_hit()} are like those of misheard words"


def _describe_case(hit: _ReasonContext) -> str | None:
    capital = hit.values["case.capital_first"] > 0
    if capital == hit.supports:
        return f"the recogniser wrote {hit.quote_hit()} {'with' if capital else 'without'} a capital"
    adjective = "usual" if hit.supports else "unusual"
    return f"the capitals and punctuation of {hit.quote_hit(1, 1)} are {adjective} for a true hit"


def _describe_length(hit: _ReasonContext) -> str | None:
    words, letters = hit.window.last - hit.window.first, round(hit.values["spelling.letters"] ** 2)
    if hit.supports and words > 1:
        return f"the whole phrase {hit.quote_hit()} was heard, which seldom happens by mistake"
    if hit.supports == (letters > 6):
        return (
            f"{hit.quote_hit()} is {'long, and so hard' if hit.supports else 'short, and so easy'} to hear by mistake"
        )
    return None


def _describe_frequency(hit: _ReasonContext) -> str | None:
    rare = hit.values["english.written"] < RARE_WORD_ZIPF
    if rare == hit.supports or hit.window.last - hit.window.first > 1:
        return None
    frequency = "rare in English, and rare words are misheard more" if rare else "well known in English"
    return f"{hit.quote_hit()} is {frequency}"


def _describe_ngram_fit(hit: _ReasonContext) -> str | None:
    return f"{hit.quote_hit(1, 1)} is {'a likely' if hit.supports else 'an unlikely'} run of words in English"


def _describe_sound_alike(hit: _ReasonContext) -> str | None:
    if hit.window.last - hit.window.first > 1:
        return None
    if hit.supports:
        return f"no commoner words sound like {hit.quote_hit()}" if hit.values["english.rivals"] < 0 else None
    return f"“{hit.sound_alike}” sounds much the same, and could be what was said" if hit.sound_alike else None


def _describe_fluency(hit: _ReasonContext) -> str | None:
    return f"the words around it read {'naturally' if hit.supports else 'as if many were misheard'}"


def _describe_recent_hits(hit: _ReasonContext) -> str | None:
    previous_count = hit.window.history.keyword_hits
    if hit.supports and previous_count:
        return f"the station had this keyword {_format_count(previous_count)} in the hour before"
    return None if hit.supports or previous_count else "the station had not had this keyword in the hour before"


def _describe_watchlist(hit: _ReasonContext) -> str | None:
    watchlist = hit.window.watchlist_features
    if hit.supports and 100 in (watchlist.before, watchlist.after):
        name = hit.quote_hit(watchlist.before == 100, watchlist.after == 100)
        return f"{name} is part of a longer name on the watchlist"
    if hit.supports and max(watchlist.before, watchlist.after) >= 60:
        return f"{hit.quote_hit(1, 1)} is close to a longer name on the watchlist"
    if not hit.supports and watchlist.instead >= 50:
        return f"the watchlist has a like name that would suit {hit.quote_hit(1, 1)}"
    if not hit.supports and watchlist.sound_alikes:
        return "another keyword of the watchlist sounds much the same"
    return None


def _describe_training_hits(hit: _ReasonContext) -> str | None:
    if not (programme_count := round(expm1(hit.values.get("metadata.keyword_seen", 0)))):
        return "in training, hits beside these words were " + ("mostly genuine" if hit.supports else "often false")
    summary = "mostly genuine" if hit.supports else "often false"
    return f"in training, hits like this were {summary} (the keyword was in {programme_count} of the programmes)"


def _describe_corpus(hit: _ReasonContext) -> str | None:
    verb = "have" if hit.supports else "seldom have"
    return f"the training recordings {verb} wording like {hit.quote_hit(1, 1)} heard rightly"


def _describe_station(hit: _ReasonContext) -> str | None:
    return f"{hit.window.station} had {'few' if hit.supports else 'many'} false hits like this in training"


def _describe_text_scores(hit: _ReasonContext) -> str | None:
    scores = (
        f"{name[8:]} {score:.2f}"
        for name, score in hit.values.items()
        if name.startswith("scorers.") and not isnan(score)
    )
    return f"the words around it resemble those of {'genuine' if hit.supports else 'false'} hits ({', '.join(scores)})"


def _format_count(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, "several times" if count < 10 else "many times")


_ABLATIONS: tuple[tuple[dict[str, float], Callable[[_ReasonContext], str | None]], ...] = (
    (
        {"confidence.(doubt|doubt_first|doubt_last|most_doubt)$": _TYPICAL_DOUBT, "confidence.unusual": 0},
        _describe_confidence,
    ),
    ({"confidence.doubt_(near|wide|before|after)": _TYPICAL_DOUBT}, _describe_neighbour_confidence),
    ({"timing": nan}, _describe_timing),
    ({"case": nan}, _describe_case),
    ({"memory.(earlier|recency)": nan}, _describe_recent_hits),
    ({"watchlist|longer_name": 0}, _describe_watchlist),
    ({"spelling.letters$": 2.4, "spelling.words": 1, "english.phones": 5}, _describe_length),
    ({"english.(written|spoken|written_last)$": RARE_WORD_ZIPF + 0.5, "english.spoken_over": 0}, _describe_frequency),
    ({"english.fit_(first|after)$": 0.3, "english.fit_both": 0.6, "english.triple": 0}, _describe_ngram_fit),
    ({"english.rival(s|s_last|_margin)?$": -1, "english.homophones": -3}, _describe_sound_alike),
    ({"english.mean_fit_": 0.6, "english.listed_share_": 0.85, "english.rare_share_": 0.06}, _describe_fluency),
    ({"metadata.keyword|history": 0}, _describe_training_hits),
    ({"corpus|heard": 0}, _describe_corpus),
    ({"metadata.station": 0}, _describe_station),
    ({"scorers": nan}, _describe_text_scores),
)
"""For each ablation: feature name patterns with their baseline values, and the function that words the reason."""
