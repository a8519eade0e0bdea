"""Train the feed-forward network and the Bi-LSTM with torch, and export their weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight
from torch import nn

from airproof.models.text.arrays import Arrays
from airproof.models.text.bilstm import ARRAY_NAME_PREFIX, BiLstm, VectorSequences
from airproof.models.text.spec import TextSpec

LEARNING_RATE = 0.001
EARLY_STOPPING_EPOCHS = 10
"""Epochs to wait for a gain in validation AUC."""
MIN_AUC_GAIN = 0.001
MAX_EPOCHS = 200
BILSTM_EPOCHS = 5

TruthArray: TypeAlias = NDArray[np.bool_]


class FeedForwardNetwork(nn.Module):
    """One hidden layer, on a NumPy or SciPy matrix. A single log odds equals a softmax over two classes."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(nn.init.xavier_uniform_(torch.empty(inputs, width)))
        self.bias = nn.Parameter(torch.zeros(width))
        self.output = nn.Linear(width, 1)

    def forward(self, inputs: Any) -> torch.Tensor:
        if isinstance(inputs, np.ndarray):
            hidden = torch.from_numpy(inputs) @ self.weights
        else:
            columns, starts, values = map(torch.from_numpy, (inputs.indices, inputs.indptr[:-1], inputs.data))
            hidden = nn.functional.embedding_bag(columns, self.weights, starts, mode="sum", per_sample_weights=values)
        log_odds: torch.Tensor = self.output(torch.relu(hidden + self.bias))
        return log_odds[:, 0]

    def to_arrays(self) -> Arrays:
        return {
            "hidden_weights": self.weights.detach().numpy().astype(np.float16),
            "hidden_bias": self.bias.detach().numpy(),
            "output_weights": self.output.weight.detach().numpy().T.copy(),
            "output_bias": self.output.bias.detach().numpy(),
        }


def train_network(
    spec: TextSpec, inputs: Any, truths: TruthArray, held_out: TruthArray, threads: int
) -> FeedForwardNetwork:
    """Train with early stopping on the AUC of the `held_out` rows (or all rows, if none). Return the best epoch."""
    training_rows = np.flatnonzero(~held_out)
    validation_rows = np.flatnonzero(held_out) if held_out.any() else training_rows
    validation_inputs = inputs[validation_rows]
    with _configure_torch(spec.seed, threads):
        network = FeedForwardNetwork(inputs.shape[1], spec.hidden_size)
        best, best_auc, epochs_without_gain = network, -np.inf, 0
        max_epochs = spec.passes or MAX_EPOCHS
        for _ in _run_epochs(
            spec, network, lambda rows: inputs[training_rows[rows.numpy()]], truths[training_rows], max_epochs
        ):
            if spec.passes:
                continue
            with torch.inference_mode():
                auc = roc_auc_score(truths[validation_rows], network(validation_inputs).numpy())
            if auc > best_auc + MIN_AUC_GAIN:
                best, best_auc, epochs_without_gain = deepcopy(network), auc, 0
            elif (epochs_without_gain := epochs_without_gain + 1) == EARLY_STOPPING_EPOCHS:
                break
    return best


def fit_bilstm(spec: TextSpec, sequences: VectorSequences, truths: TruthArray, threads: int) -> Arrays:
    with _configure_torch(spec.seed, threads):
        network = BiLstm(spec)
        for _ in _run_epochs(spec, network, sequences.__getitem__, truths, spec.passes or BILSTM_EPOCHS):
            pass
    return {ARRAY_NAME_PREFIX + name: weights.numpy() for name, weights in network.state_dict().items()}


def _run_epochs(
    spec: TextSpec, network: nn.Module, inputs: Callable[[torch.Tensor], Any], truths: TruthArray, max_epochs: int
) -> Iterator[None]:
    """Optimise weighted cross-entropy with Adam, yielding after each epoch."""
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    targets = torch.tensor(truths, dtype=torch.float32)
    weights = torch.tensor(compute_sample_weight("balanced" if spec.class_weights else None, truths)).float()
    for _ in range(max_epochs):
        for rows in torch.randperm(len(truths)).tensor_split(-(-len(truths) // spec.batch_size)):
            optimiser.zero_grad()
            loss = nn.functional.binary_cross_entropy_with_logits(network(inputs(rows)), targets[rows], weights[rows])
            torch.autograd.backward(loss)
            optimiser.step()
        yield


@contextmanager
def _configure_torch(seed: int, threads: int) -> Iterator[None]:
    previous_threads = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(previous_threads)
