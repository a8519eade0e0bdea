"""Passages as the mean of a pretrained transformer's last layer. Needs the `load_bert` extra."""

from functools import cache

import numpy as np
import torch
from cachetools import LRUCache
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from airproof.errors import ModelError
from airproof.models.passages.ngrams import Passages
from airproof.models.text.arrays import Floats

BATCH_SIZE = 32
CACHED_PASSAGE_COUNT = 20_000
"""The transformer is frozen, so all folds and recipes of a run share each passage's vector."""


class BertEncoder:
    def __init__(self, name: str) -> None:
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._network = AutoModel.from_pretrained(name, trust_remote_code=False, use_safetensors=True).eval()
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load the pretrained model {name}: {str(error).splitlines()[0]}") from error
        self._max_length = min(self._tokenizer.model_max_length, self._network.config.max_position_embeddings)
        self._cache: LRUCache[str, Floats] = LRUCache(CACHED_PASSAGE_COUNT)

    def __call__(self, passages: Passages) -> Floats:
        texts = list(map(" ".join, passages))
        vectors = {text: self._cache[text] for text in texts if text in self._cache}
        uncached = sorted(set(texts) - vectors.keys(), key=lambda text: (len(text), text))
        for batch in (uncached[first : first + BATCH_SIZE] for first in range(0, len(uncached), BATCH_SIZE)):
            vectors.update(zip(batch, self._encode_batch(batch), strict=True))
        self._cache.update(vectors)
        return np.array([vectors[text] for text in texts], np.float32)

    def _encode_batch(self, texts: list[str]) -> Floats:
        inputs = self._tokenizer(texts, padding=True, truncation=True, max_length=self._max_length, return_tensors="pt")
        with torch.inference_mode():
            states, mask = self._network(**inputs).last_hidden_state, inputs["attention_mask"][:, :, None]
            means: Floats = ((states * mask).sum(dim=1) / mask.sum(dim=1)).numpy()
        return means


load_bert = cache(BertEncoder)
