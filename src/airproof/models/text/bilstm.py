"""The bidirectional LSTM over word vectors. Needs the `train` extra."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from airproof.models.text.arrays import Arrays, Floats, sigmoid
from airproof.models.text.representations import WordVectors
from airproof.models.text.spec import TextSpec
from airproof.text.documents import Documents

LAYER_COUNT = 2
DROPOUT = 0.2
ARRAY_NAME_PREFIX = "bilstm."


class BiLstm(nn.Module):
    """Gives the log odds of each sequence, from the last state in each direction."""

    def __init__(self, spec: TextSpec) -> None:
        super().__init__()
        width = spec.hidden_size
        self.lstm = nn.LSTM(spec.vector_size, width, LAYER_COUNT, dropout=DROPOUT, bidirectional=True, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Dropout(DROPOUT), nn.Linear(width, 1))

    def forward(self, sequences: torch.Tensor) -> torch.Tensor:
        _, (states, _) = self.lstm(sequences)
        log_odds: torch.Tensor = self.head(torch.cat([states[-2], states[-1]], dim=1))
        return log_odds[:, 0]


class VectorSequences:
    """Documents as `window` vectors each, with the keyword in the middle and zeros where there is no vector."""

    def __init__(self, vectors: WordVectors, documents: Documents, window: int) -> None:
        known, table, indices = vectors.look_up_tokens(documents)
        self._table = torch.from_numpy(np.vstack([table, np.zeros_like(table, shape=(1, table.shape[1]))]))
        vector_indices = np.full((documents.size, window), len(table))
        vector_indices[known.rows, known.distances + window // 2] = indices
        self._vector_indices = torch.from_numpy(vector_indices)

    def __getitem__(self, rows: torch.Tensor | slice) -> torch.Tensor:
        return self._table[self._vector_indices[rows]]


class BiLstmClassifier:
    def __init__(self, spec: TextSpec, vectors: WordVectors, arrays: Arrays) -> None:
        self._window, self._vectors, self._network = spec.window, vectors, BiLstm(spec).eval()
        self._network.load_state_dict(
            {name: torch.tensor(arrays[ARRAY_NAME_PREFIX + name]) for name in self._network.state_dict()}
        )

    def __call__(self, documents: Documents) -> Floats:
        sequences = VectorSequences(self._vectors, documents, self._window)
        with torch.inference_mode():
            # Score each row separately: torch's rounding depends on the batch size.
            rows = pairwise(range(documents.size + 1))
            return sigmoid(np.array([self._network(sequences[start:stop]).item() for start, stop in rows]))
