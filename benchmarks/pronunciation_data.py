"""Build `airproof/text/data/english.msgpack.gz`: `python -m benchmarks.pronunciation_data`.

The sources are the CMU Pronouncing Dictionary and the language model in the PocketSphinx package. Letter-to-sound
rules are learned from the dictionary, so the file needs only the entries that the rules get wrong.
"""

import gzip
import math
from collections import Counter, defaultdict
from pathlib import Path

from msgspec import msgpack
from pocketsphinx import Config, LogMath, NGramModel

from airproof.text.pronunciation import DATA_PATH, PHONE_CODES, EnglishData, apply_rules, get_contexts

ALIGNMENT_ITERATIONS = 4
PAIRED_WORD_COUNT = 2000
MIN_PAIR_FREQUENCY = 3.0


def read_dictionary():
    """Return each word's first pronunciation."""
    lines = map(str.split, Path(Config()["dict"]).read_text(encoding="utf-8").splitlines())
    return {word: "".join(map(PHONE_CODES.get, phones)) for word, *phones in lines if word.replace("'", "").isalpha()}


def align_letters(word, phones, costs):
    """Return the zero to two phones of each letter on the cheapest path, or None if there is no path."""
    paths = {0: (0.0, ())}
    for letter in word:
        extended = {}
        for start, (cost, outputs) in paths.items():
            for end in range(start, min(start + 2, len(phones)) + 1):
                total = cost + costs.get((letter, phones[start:end]), 12.0)
                if end not in extended or total < extended[end][0]:
                    extended[end] = total, (*outputs, phones[start:end])
        paths = extended
    return paths[len(phones)][1] if len(phones) in paths else None


def align_dictionary(dictionary):
    """Align letters with phones by Viterbi training, starting from the words with one phone per letter."""
    aligned = {word: tuple(phones) for word, phones in dictionary.items() if len(word) == len(phones)}
    for iteration in range(ALIGNMENT_ITERATIONS):
        counts = Counter(pair for word, outputs in aligned.items() for pair in zip(word, outputs, strict=True))
        totals = Counter("".join(aligned))
        costs = {(letter, ""): 3.0 for letter in totals}
        costs |= {pair: math.log(totals[pair[0]] / count) for pair, count in counts.items()}
        sample = list(dictionary)[:: 1 if iteration == ALIGNMENT_ITERATIONS - 1 else 20]
        aligned = {word: outputs for word in sample if (outputs := align_letters(word, dictionary[word], costs))}
    return aligned


def learn_rules(aligned):
    """Keep a context's commonest output only where it corrects the narrower contexts at least twice."""
    letters = [
        (get_contexts(word, index)[::-1], output)
        for word, outputs in aligned.items()
        for index, output in enumerate(outputs)
    ]
    rules, predictions = {}, [None] * len(letters)
    for level in range(len(letters[0][0])):
        counts, correct_counts = defaultdict(Counter), Counter()
        for (contexts, output), prediction in zip(letters, predictions, strict=True):
            counts[contexts[level]][output] += 1
            correct_counts[contexts[level]] += output == prediction
        for context, outputs in counts.items():
            ((output, count),) = outputs.most_common(1)
            if count >= correct_counts[context] + 2:
                rules[context] = output
        predictions = [rules.get(contexts[level], old) for (contexts, _), old in zip(letters, predictions, strict=True)]
    return rules


def read_frequencies(words):
    """Return the Zipf frequencies of words and of common word pairs, in tenths."""
    log_math = LogMath()
    model = NGramModel(Config(loglevel="FATAL"), log_math, Config()["lm"])
    frequencies = {word: zipf for word in words if (zipf := 9 + log_math.log_to_log10(model.prob([word]))) > 0}
    commonest = sorted(frequencies, key=frequencies.get, reverse=True)[:PAIRED_WORD_COUNT]
    for first in commonest:
        for second in commonest:
            zipf = frequencies[first] + log_math.log_to_log10(model.prob([second, first]))
            if zipf >= max(MIN_PAIR_FREQUENCY, frequencies[first] + frequencies[second] - 9):
                frequencies[f"{first} {second}"] = zipf
    return {text: round(10 * zipf) for text, zipf in frequencies.items()}


def main():
    dictionary = read_dictionary()
    rules = learn_rules(align_dictionary(dictionary))
    exceptions = {word: phones for word, phones in dictionary.items() if apply_rules(word, rules) != phones}
    data = EnglishData(rules, exceptions, read_frequencies(dictionary))
    DATA_PATH.write_bytes(gzip.compress(msgpack.encode(data), mtime=0))
    print(f"{len(rules):,} rules; {len(exceptions):,} exceptions in {len(dictionary):,} words")


if __name__ == "__main__":
    main()
