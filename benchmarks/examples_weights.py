"""Fit the weights that turn a match's features into a confidence: python -m benchmarks.examples_weights

The trials mix what users do: one example or many, one keyword or several, the same voice or a new one, single words,
pauses and running speech. All are from the `dev` part. It prints `WEIGHTS` for airproof.audio.examples.spotter.
"""

import random

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from airproof.audio.examples.spotter import ExampleSpotter
from airproof.audio.session_options import MatchMethod
from benchmarks.spoken_words import (
    build_continuous_trial,
    build_speaker_clips,
    build_vocabulary,
    concatenate_words,
    grade_match,
    list_arabic_words,
    list_digit_words,
    list_speakers,
)


def generate_trials():
    """Yield pairs of recordings to enrol and clips to search."""
    rng, words, numbers = random.Random(0), list_arabic_words(range(1, 16)), list_digit_words(range(8))
    for voices, keywords in ((1, 3), (1, 5), (2, 1), (3, 2), (3, 5), (5, 4), (5, 1), (5, 6), (10, 3), (10, 5)):
        sampled_speakers, selected_words = (
            rng.sample(list_speakers(words), voices + 5),
            rng.sample(sorted({recording.word for recording in words}), keywords),
        )
        enrolled = [
            recording
            for recording in words
            if recording.speaker in sampled_speakers[:voices]
            and recording.word in selected_words
            and recording.number == 1
        ]
        others = [recording for recording in words if recording.speaker in sampled_speakers[voices:]]
        yield (
            enrolled,
            build_speaker_clips(others, (0, 0.2))
            + [concatenate_words([recording], rng) for recording in rng.sample(others, 20)],
        )
    for index, speaker in enumerate(list_speakers(numbers) * 2):
        selected_words = rng.sample("0123456789", (5, 3, 7, 10)[index % 4])
        speaker_words = [recording for recording in numbers if recording.speaker == speaker and recording.number >= 3]
        gaps = (0, 0) if index % 5 == 4 else (0.1, 0.5)
        clips = build_speaker_clips(rng.sample(speaker_words, 30), gaps) + [
            concatenate_words([recording], rng) for recording in rng.sample(speaker_words, 10)
        ]
        yield (
            [
                recording
                for recording in numbers
                if recording.speaker != speaker and recording.word in selected_words and recording.number <= index % 3
            ],
            clips,
        )
        if index % 2:
            yield (
                [
                    recording
                    for recording in numbers
                    if recording.speaker == speaker
                    and recording.word in selected_words
                    and recording.number <= index % 3
                ],
                clips,
            )
    enrolled, clips = build_continuous_trial("dev", 3)
    yield enrolled, clips
    yield [recording for recording in words if int(recording.speaker) <= 5 and recording.number == 1], clips[:8]
    yield [recording for recording in numbers if recording.number == 0], clips[8:16]


def fit_weights(method):
    searched, reference_count = [], 0
    for enrolled, clips in generate_trials():
        spotter = ExampleSpotter(build_vocabulary(enrolled), method, threshold=0.01)
        searched += [(spotter, clip, spotter.find_matches(clip.samples)) for clip in clips]
        reference_count += sum(word in spotter.vocabulary.keywords for clip in clips for word, _, _ in clip.words)
    rows = [
        (match.features, grade_match(clip, match.keyword, match.span, set()))
        for _, clip, matches in searched
        for match in matches
    ]
    for _ in range(3):  # Iterate: the matches that survive overlap suppression depend on the weights.
        features, is_correct = zip(*(row for row in rows if row[1] is not None), strict=True)
        weights = LogisticRegression(C=10, solver="newton-cholesky").fit(np.array(features)[:, :-1], is_correct)
        weights, rows = np.append(weights.coef_, weights.intercept_), []
        for spotter, clip, matches in searched:
            claimed = set()
            for match in spotter.select_matches(
                match._replace(confidence=expit(match.features @ weights)) for match in matches
            ):
                rows.append((match.features, grade_match(clip, match.keyword, match.span, claimed)))
    print(f"    Method.{method.name}: np.array({weights.round(2).tolist()}),")
    for threshold in (0.2, 0.3, 0.4, 0.5, 0.6):
        accepted = [
            is_correct
            for features, is_correct in rows
            if is_correct is not None and expit(features @ weights) >= threshold
        ]
        print(f"    # at {threshold}: recall {sum(accepted) / reference_count:.2f}, precision {np.mean(accepted):.2f}")


if __name__ == "__main__":
    for method in MatchMethod:
        fit_weights(method)
