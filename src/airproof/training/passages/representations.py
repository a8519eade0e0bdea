"""Fit the spelling dictionary and the representations that passages share with the scorers of hits."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from airproof.errors import ModelError
from airproof.ingest.files import open_source
from airproof.models.passages.ngrams import Passages
from airproof.models.passages.recipe import PassageRecipe
from airproof.models.passages.scorers import build_passage_encoder
from airproof.models.text.arrays import Arrays, SparseMatrix
from airproof.schemas.passages import LabelledPassage
from airproof.text.documents import hash_token
from airproof.text.tokens import split_tokens


def fit_dictionary(passages: Sequence[LabelledPassage]) -> Arrays:
    """Return the reference words in descending frequency.

    Passages with no reference contribute the words that were recognised more than once.
    """
    spoken = Counter(token for passage in passages for word in passage.reference for token in split_tokens(word))
    recognised = Counter(
        token for passage in passages if not passage.reference for word in passage.words for token in split_tokens(word)
    )
    words = spoken + Counter({token: count for token, count in recognised.items() if count > 1})
    return {"dictionary": np.frombuffer(" ".join(word for word, _ in words.most_common()).encode(), np.uint8)}


def fit_inputs(recipe: PassageRecipe, passages: Passages) -> tuple[Arrays, Any]:
    """Return a representation's arrays, and the passages as a NumPy or SciPy matrix. Dense inputs are standardised."""
    arrays = {} if recipe.representation == "bert" else _fit_tables(recipe, passages)
    inputs = build_passage_encoder(recipe, arrays)(passages)
    if isinstance(inputs, SparseMatrix):
        return arrays, inputs.to_scipy(len(arrays["keys"]))
    centre, deviation = inputs.mean(axis=0), inputs.std(axis=0)
    deviation[deviation < 1e-8] = 1
    return arrays | {"centre": centre, "spread": deviation}, (inputs - centre) / deviation


def _fit_tables(recipe: PassageRecipe, passages: Passages) -> Arrays:
    from airproof.training.text.preprocessing import fit_preprocessor
    from airproof.training.text.representations import fit_representation

    preprocessor, spellings = fit_preprocessor(recipe.text_spec, passages, [None] * len(passages))
    documents = preprocessor.encode_passages(passages)
    if not len(documents.keys):
        raise ModelError("the passages have nothing but stop words to learn from")
    if recipe.pretrained:
        return preprocessor.tables | _read_pretrained_vectors(Path(recipe.pretrained).expanduser(), recipe.vocabulary)
    return preprocessor.tables | fit_representation(recipe.text_spec, documents, spellings)


@cache
def _read_pretrained_vectors(path: Path, vocabulary: int) -> Arrays:
    """Read the first `vocabulary` vectors of a GloVe or word2vec text file."""
    from gensim.models import KeyedVectors

    with open_source(path) as stream:
        has_header = len(stream.readline().split()) == 2
    try:
        vectors = KeyedVectors.load_word2vec_format(str(path.resolve()), no_header=not has_header, limit=vocabulary)
    except (ValueError, EOFError, TypeError) as error:
        raise ModelError(f"{path}: is not a text file of word vectors ({error})") from error
    names = [hash_token(" ".join(split_tokens(word))) for word in vectors.index_to_key]
    keys, first = np.unique(np.array(names, np.uint32), return_index=True)
    return {"keys": keys, "vectors": vectors.vectors[first].astype(np.float16)}
