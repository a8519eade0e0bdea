"""Fit TF-IDF and the embeddings, and export each as pruned arrays sorted by key."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gensim.models import Doc2Vec, FastText, Word2Vec
from gensim.models.doc2vec import TaggedDocument
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfTransformer

from airproof.models.text.arrays import Arrays
from airproof.models.text.doc2vec import build_gensim_settings
from airproof.models.text.representations import SUBWORD_LENGTHS
from airproof.models.text.spec import TextSpec
from airproof.text.documents import Documents, Keys, find_keys


def select_frequent_keys(keys: Keys, limit: int, min_count: int = 1) -> Keys:
    """Return the most frequent keys, sorted by key."""
    distinct, counts = np.unique(keys, return_counts=True)
    selected = np.argsort(-counts, kind="stable")[:limit]
    return np.sort(distinct[selected[counts[selected] >= min_count]])


def fit_tfidf(spec: TextSpec, documents: Documents) -> Arrays:
    keys = select_frequent_keys(documents.keys, spec.vocabulary)
    columns, known = find_keys(keys, documents.keys)
    counts = csr_matrix((np.ones(known.sum()), (documents.rows[known], columns[known])), (documents.size, len(keys)))
    return {"keys": keys, "idf": TfidfTransformer().fit(counts).idf_.astype(np.float16)}


def train_embedding(spec: TextSpec, documents: Documents, spellings: Mapping[int, str]) -> Any:
    """Return a trained gensim model. Training uses one thread, because more are not deterministic."""
    sentences = [[spellings[key] for key in sentence] for sentence in documents.to_lists()]
    settings = build_gensim_settings(spec) | {"workers": 1}
    if spec.representation == "doc2vec":
        tagged = [TaggedDocument(sentence, [row]) for row, sentence in enumerate(sentences)]
        return Doc2Vec(tagged, dm=spec.architecture == "dm", **settings)
    settings["sg"] = int(spec.architecture != "cbow")
    if spec.representation == "word2vec":
        return Word2Vec(sentences, **settings)
    shortest, longest = SUBWORD_LENGTHS
    return FastText(sentences, bucket=spec.buckets, min_n=shortest, max_n=longest, **settings)


def export_embedding(spec: TextSpec, model: Any, keys: Keys, spellings: Mapping[int, str]) -> Arrays:
    """Return the vectors of `keys`, at half precision."""
    names = [spellings[key] for key in keys.tolist()]
    arrays = {"keys": keys, "vectors": model.wv[names].astype(np.float16)}
    if spec.representation == "fasttext":
        arrays["subwords"] = model.wv.vectors_ngrams.astype(np.float16)
    if spec.representation == "doc2vec":
        indices = [model.wv.key_to_index[name] for name in names]
        arrays["outputs"] = model.syn1neg[indices].astype(np.float16)
        arrays["counts"] = model.wv.expandos["count"][indices]
    return arrays


def fit_representation(
    spec: TextSpec, documents: Documents, spellings: Mapping[int, str], flags: Keys | None = None
) -> Arrays:
    """Return the tables of a representation, or none if no token is common enough.

    The keys of `flags` are never pruned.
    """
    if spec.representation == "tfidf":
        return fit_tfidf(spec, documents)
    keys = select_frequent_keys(
        documents.keys[documents.distances != 0] if spec.uses_flags else documents.keys, spec.vocabulary, 1
    )
    keys = np.intersect1d(keys, select_frequent_keys(documents.keys, len(documents.keys), spec.min_count))
    if flags is not None:
        keys = np.union1d(keys, flags)
    if not len(keys):
        return {}
    model = train_embedding(spec, documents, spellings)
    arrays = export_embedding(spec, model, keys, spellings)
    if flags is not None and spec.flag_side == "output":
        indices = [model.wv.key_to_index[spellings[flag]] for flag in flags.tolist()]
        arrays["vectors"][np.searchsorted(keys, flags)] = model.syn1neg[indices]
    return arrays
