"""Passages of speech and their labels, such as `advert` and `news`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from airproof.errors import InputError

MAX_LABEL_LENGTH = 100


class LabelledPassage(NamedTuple):
    words: Sequence[str]
    """As they were recognised."""
    label: str
    reference: Sequence[str] = ()
    """The reference transcript, if there is one."""
    group: str = ""
    """Passages of one group, such as a programme, are never on both sides of a split."""


def clean_label(label: str) -> str:
    """Return `label` in its stored form, with its case kept and whitespace collapsed."""
    label = " ".join(label.split())
    if not 0 < len(label) <= MAX_LABEL_LENGTH or "\0" in label:
        raise InputError(f"a label needs 1 to {MAX_LABEL_LENGTH} characters of text, not {label[:MAX_LABEL_LENGTH]!r}")
    return label


def get_label_key(label: str) -> str:
    """Return the key by which labels are compared: `Advert` equals `advert`."""
    return " ".join(label.casefold().split())


def unify_labels(passages: Iterable[LabelledPassage], known: Iterable[str] = ()) -> list[LabelledPassage]:
    """Give labels that differ only in case one spelling: that in `known`, or else the most frequent."""
    passages = list(passages)
    common = [label for label, _ in Counter(passage.label for passage in passages).most_common()]
    spelling = {get_label_key(label): label for label in reversed([*known, *common])}
    return [passage._replace(label=spelling[get_label_key(passage.label)]) for passage in passages]
