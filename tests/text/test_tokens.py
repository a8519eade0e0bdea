import pytest
from hypothesis import given
from hypothesis import strategies as st

from airproof.text.tokens import CACHED_WORDS, MAX_CACHED_LENGTH, cache_by_word, split_tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("COVID-19's", ("covid", "19")),
        ("Yeti’s,", ("yeti",)),
        ("don't", ("don't",)),
        ("O'Neil", ("o'neil",)),
        ("l'Oréal", ("l", "oreal")),
        ("Nestlé®", ("nestle",)),
        ("Nike™", ("nike",)),
        ("STRAßE", ("strasse",)),
        ("İSTANBUL'da", ("istanbul",)),
        ("Işık", ("isik",)),
        ("أَرَامْكُو", ("ارامكو",)),
        ("زيــن", ("زين",)),
        ("٢٤", ("24",)),
        ("ＢＭＷ", ("bmw",)),
        ("東京", ("東", "京")),
        ("किताब", ("किताब",)),
        ("--", ()),
        ("", ()),
    ],
)
def test_words_are_folded(text, expected):
    assert split_tokens(text) == expected


@given(st.text(max_size=30))
def test_any_text_gives_tokens_without_spaces(text):
    assert all(token.split() == [token] for token in split_tokens(text))


@given(st.text("abXY09", min_size=1, max_size=6), st.text(".,?!", max_size=3))
def test_ascii_fast_path_agrees_with_general_path(word, punctuation):
    assert split_tokens(word + punctuation) == split_tokens(f"«{word}{punctuation}»")


def test_word_cache_is_bounded_and_skips_long_words():
    get_length = cache_by_word(len)
    assert [get_length("x" * size) for size in range(200)] == list(range(200))
    assert len(get_length.__self__) == MAX_CACHED_LENGTH + 1
    assert [get_length(f"{index:07}") for index in range(CACHED_WORDS)] == [7] * CACHED_WORDS
    assert len(get_length.__self__) <= CACHED_WORDS
