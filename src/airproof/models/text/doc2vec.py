"""Paragraph vectors, inferred by gensim from saved weights. Needs the `train` extra."""

from threading import Lock
from typing import Any

import numpy as np
from gensim.models.doc2vec import Doc2Vec
from gensim.models.doc2vec_inner import train_document_dbow, train_document_dm

from airproof.models.text.arrays import Arrays, Floats
from airproof.models.text.spec import TextSpec
from airproof.text.documents import Documents


def build_gensim_settings(spec: TextSpec) -> dict[str, Any]:
    """Return the keyword arguments that all gensim embedding classes accept."""
    shared = {name: getattr(spec, name) for name in ("min_count", "negative", "sample", "epochs", "seed")}
    return {"vector_size": spec.vector_size, "window": spec.context_size, **shared}


class DocumentVectors:
    """Infers each document's vector from a zero vector, reseeding the random generator for each document.

    gensim's own `infer_vector` starts from Python's salted string hash and carries its generator from one document to
    the next, so it gives another vector in every process and every batch.
    """

    def __init__(self, spec: TextSpec, arrays: Arrays) -> None:
        self._spec, self._lock = spec, Lock()
        self._model = model = Doc2Vec(dm=spec.architecture == "dm", **build_gensim_settings(spec))
        names = [str(key) for key in arrays["keys"].tolist()]
        model.build_vocab_from_freq(dict(zip(names, arrays["counts"].tolist(), strict=True)))
        indices = [model.wv.key_to_index[name] for name in names]
        model.wv.vectors[indices], model.syn1neg[indices] = arrays["vectors"], arrays["outputs"]

    def __call__(self, documents: Documents) -> Floats:
        model, spec = self._model, self._spec
        vectors = np.zeros((documents.size, spec.vector_size), np.float32)
        step = train_document_dm if spec.architecture == "dm" else train_document_dbow
        fixed = {"learn_words": False, "learn_hidden": False, "doctags_lockf": np.ones(1, np.float32)}
        rates = np.linspace(model.alpha, model.min_alpha, spec.epochs).tolist()
        with self._lock:
            for row, keys in enumerate(documents.to_lists()):
                model.random.seed(spec.seed)
                names = [str(key) for key in keys]
                for rate in rates:
                    step(model, names, [0], rate, doctag_vectors=vectors[row : row + 1], **fixed)
        return vectors
