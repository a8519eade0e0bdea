import pytest

from airproof.models.text import TextSpec
from airproof.training.text.preprocessing import extract_distinct_passages, fit_preprocessor

TRAINING_PASSAGES = [["new", "york", *(f"w{row}x{n}" for n in range(20))] for row in range(20)] + [
    ["geese", "caring", "cars"]
]


@pytest.fixture(scope="module")
def preprocess_text(parse_window):
    preprocessor, spellings = fit_preprocessor(TextSpec(), TRAINING_PASSAGES, [None] * len(TRAINING_PASSAGES))

    def format_tokens(text, language=None, size=121):
        documents = preprocessor.encode_windows([parse_window(text, language=language)], 30).truncate_context(size)
        return " ".join((documents.spellings() | spellings)[token_key] for token_key in documents.keys.tolist())

    return format_tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The GEESE, we're (caring) for [Disney] in New York!", "goose care disney new_york"),
        ("don't [Disney] car's", "disney car"),
        ("new [york] cars", "new york car"),
        ("geese [the] geese", "goose the goose"),
        ("[Cars] geese", "cars goose"),
        ("[Warner Bros] - geese", "warner_bros goose"),
        ("новый фильм [Дисней] हिन्दी فيلم", "новый фильм дисней हिन्दी فيلم"),
    ],
)
def test_context_is_normalised_and_keyword_is_preserved(preprocess_text, text, expected):
    assert preprocess_text(text) == expected


def test_stop_words_and_lemmas_apply_only_to_english(preprocess_text):
    assert preprocess_text("dit is geese [disney] was", "af") == "dit is geese disney was"
    assert preprocess_text("dit is geese [disney] was", "en-ZA") == "dit goose disney"


def test_window_size_counts_tokens(preprocess_text):
    assert preprocess_text("one1 two2 of the geese [disney] and new york three3 four4", size=5) == (
        "two2 goose disney new_york three3"
    )


def test_overlapping_windows_contribute_each_word_once(parse_window):
    passages, _ = extract_distinct_passages([parse_window("a b [c] d e"), parse_window("c d [e] f g", start=2)], 30)
    assert passages == [["a", "b", "c", "d", "e"], ["f", "g"]]
