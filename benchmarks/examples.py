"""Keywords and topics by example, with the test speakers unseen: python -m benchmarks.examples [dev] [all]

`all` adds HMM alone and DTW alone, and takes three times as long.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from airproof.audio.engine import SAMPLE_RATE
from airproof.audio.examples.spotter import ExampleSpotter
from airproof.audio.examples.topics import TopicClassifier, learn_topics
from airproof.audio.session_options import MatchMethod
from benchmarks.rig import print_header, print_row
from benchmarks.spoken_words import (
    build_continuous_trial,
    build_speaker_clips,
    build_topic_clips,
    build_vocabulary,
    grade_match,
    list_arabic_words,
    list_digit_words,
    list_speakers,
)

ARABIC_TOPICS = {"a": ["open"], "b": ["close"], "c": ["stop"]}
DIGIT_TOPICS = {"a": ["0", "1"], "b": ["2", "3"], "c": ["4", "5"]}
METHODS = list(MatchMethod) if "all" in sys.argv else [MatchMethod.BOTH]
SPEEDS = {}


def measure_cpu_time(name, clips, process):
    start_time = time.process_time()
    results = [process(clip) for clip in clips]
    SPEEDS.setdefault(name, Counter()).update(
        cpu=time.process_time() - start_time, audio_seconds=sum(len(clip.samples) for clip in clips) / SAMPLE_RATE
    )
    return results


def build_arabic_folds(part, voices):
    """Return pairs of training and test recordings."""
    known, unseen = (range(1, 16), range(16, 31)) if part == "test" else (range(1, 11), range(11, 16))
    return [
        (
            [recording for recording in list_arabic_words(known[:voices]) if recording.number == 1],
            list_arabic_words(unseen),
        )
    ]


def build_digit_folds(part, known=range(2)):
    train, test = list_digit_words(known), list_digit_words(range(20, 25) if part == "test" else range(5, 8))
    return [
        (
            [recording for recording in train if recording.speaker != speaker],
            [recording for recording in test if recording.speaker == speaker],
        )
        for speaker in list_speakers(test)
    ]


def measure_accuracy(folds, method):
    """Return the fraction of isolated words whose best match is the correct keyword."""
    is_correct = []
    for train, test in folds:
        spotter = ExampleSpotter(build_vocabulary(train), method)
        for recording in test:
            best = max(spotter.find_matches(recording.samples), key=lambda match: match.confidence, default=None)
            is_correct.append(best is not None and best.keyword == recording.word)
    return f"{np.mean(is_correct):.1%}"


def split_keywords(folds):
    """Yield two trials for each fold: one half of the words is enrolled, and the other half are distractors."""
    for train, test in folds:
        words = sorted({recording.word for recording in test})
        for keywords in (words[::2], words[1::2]):
            yield [recording for recording in train if recording.word in keywords], build_speaker_clips(test)


def measure_spotting(name, trials, method):
    grades, reference_count = Counter(), 0
    for train, clips in trials:
        spotter = ExampleSpotter(build_vocabulary(train), method)
        results = measure_cpu_time(
            (name, method), clips, lambda clip, s=spotter: s.select_matches(s.find_matches(clip.samples))
        )
        for clip, matches in zip(clips, results, strict=True):
            claimed = set()
            grades.update(grade_match(clip, match.keyword, match.span, claimed) for match in matches)
            reference_count += sum(word in spotter.vocabulary.keywords for word, _, _ in clip.words)
    return f"{grades[True] / reference_count:.2f}, {grades[True] / max(1, grades[True] + grades[False]):.2f}"


def measure_topic_f1(folds, topics, train_clip_count, test_clip_count):
    """Return the clip count and each method's macro F1. A clip with no topic counts as an error."""
    truth, predictions = [], {method: [] for method in METHODS}
    for train, test in folds:
        with tempfile.TemporaryDirectory() as directory:
            clips = build_topic_clips(train, topics, train_clip_count, 0)
            start_time = time.process_time()
            learn_topics(
                {topic: [clip.samples for clip in topic_clips] for topic, topic_clips in clips.items()},
                Path(directory),
                12,
            )
            audio_seconds = (
                sum(len(clip.samples) for topic_clips in clips.values() for clip in topic_clips) / SAMPLE_RATE
            )
            SPEEDS.setdefault(("Learning topics", MatchMethod.BOTH), Counter()).update(
                cpu=time.process_time() - start_time, audio_seconds=audio_seconds
            )
            clips = build_topic_clips(test, topics, test_clip_count, 1)
            truth += [topic for topic, topic_clips in clips.items() for _ in topic_clips]
            all_clips = [clip for topic_clips in clips.values() for clip in topic_clips]
            for method in METHODS:
                model = TopicClassifier(Path(directory), method)
                results = measure_cpu_time(
                    ("Classifying", method), all_clips, lambda clip, m=model: m.classify_clip([clip.samples])
                )
                predictions[method] += [prediction.topic or "" for prediction in results]
    return len(truth), [f"{f1_score(truth, predictions[m], labels=list(topics), average='macro'):.2f}" for m in METHODS]


def main(part):
    sets = {f"Arabic, {voices} example{'s' * (voices > 1)}": build_arabic_folds(part, voices) for voices in (1, 3, 10)}
    sets["Digits, 10 examples"] = build_digit_folds(part)
    print_header("Single words: accuracy", "Words", *METHODS)
    for name, folds in sets.items():
        print_row(name, sum(len(test) for _, test in folds), *(measure_accuracy(folds, method) for method in METHODS))
    print()
    print_header("Spotting: recall, precision", *METHODS)
    for name, folds in list(sets.items())[1:]:
        print_row(
            name,
            *(measure_spotting("Spotting, words with pauses", split_keywords(folds), method) for method in METHODS),
        )
    reading = [build_continuous_trial(part, 3)]
    print_row(
        "LJ Speech, 3 examples", *(measure_spotting("Spotting, running speech", reading, method) for method in METHODS)
    )
    print()
    print_header("Topics: F1", "Clips", *METHODS)
    ((train, test),) = build_arabic_folds(part, 15)
    clips, scores = measure_topic_f1(
        [(list_arabic_words({int(recording.speaker) for recording in train}), test)], ARABIC_TOPICS, 1, 2
    )
    print_row("Arabic", clips, *scores)
    clips, scores = measure_topic_f1(build_digit_folds(part, range(5)), DIGIT_TOPICS, 2, 4)
    print_row("Digits", clips, *scores)
    print()
    print_header("Times real time", *METHODS)
    for name in dict.fromkeys(name for name, _ in SPEEDS):
        totals = (SPEEDS.get((name, method)) for method in METHODS)
        print_row(name, *(f"{total['audio_seconds'] / total['cpu']:.0f}" if total else "" for total in totals))


if __name__ == "__main__":
    main("dev" if "dev" in sys.argv else "test")
