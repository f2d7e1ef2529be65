"""A linear head on a teacher: one ridge regression for each layer, and a learned weighted sum.

A ridge regression tells exactly what it would say of a clip that it had not seen. So even ten clips
a class can show which layers to trust, and how far, with none set aside.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_RIDGE, _REFITS = 0.2, 2
_SCORE_SCALE = 3


class Head(NamedTuple):
    """Its probabilities are shaped (clips, classes)."""

    predict: Callable[[np.ndarray], np.ndarray]
    guesses: np.ndarray
    """The probabilities of the unlabelled clips."""


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One layer's weights, and each clip's scores from a fit to all the other clips."""
    gram = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1], dtype=np.float32)
    solved = np.linalg.solve(gram, inputs.T)
    weights, leverage = solved @ targets, np.einsum("cw,wc->c", inputs, solved)[:, None]
    return weights, (inputs @ weights - leverage * targets) / (1 - leverage)


def fit_head(embeddings: np.ndarray, holds: np.ndarray, *, exclusive: bool) -> Head:
    """Fit the labelled clips, and then fit again with the guesses about the unlabelled ones.

    Args:
        embeddings: Shaped (clips, layers, width), with the labelled clips first.
        holds: Which labelled clip holds which class, shaped (labelled clips, classes).
        exclusive: Whether each clip holds exactly one class.
    """
    from sklearn.linear_model import LogisticRegression

    mean, spread = embeddings.mean(axis=0), embeddings.std(axis=0) + 1e-5
    known, usual = len(holds), holds.mean(axis=0)

    def by_layer(values: np.ndarray) -> np.ndarray:
        values = ((values - mean) / spread).swapaxes(0, 1)
        return np.asarray(values / (np.linalg.norm(values, axis=2, keepdims=True) + 1e-9))

    def pairs(scores: np.ndarray) -> np.ndarray:
        """A row for each clip and class, with its score in each layer."""
        return _SCORE_SCALE * scores.reshape(len(scores), -1).T

    def probabilities(scores: np.ndarray) -> np.ndarray:
        shares = mix.predict_proba(pairs(scores))[:, 1].reshape(scores.shape[1:])
        return np.asarray(shares / shares.sum(axis=1, keepdims=True) if exclusive else shares)

    inputs, labels = by_layer(embeddings), holds
    mix = LogisticRegression()
    for _ in range(1 + _REFITS * (known < len(embeddings))):
        fits = [_ridge(layer[: len(labels)], labels - usual) for layer in inputs]
        weights, left_out = map(np.stack, zip(*fits, strict=True))
        mix.fit(pairs(left_out[:, :known]), holds.ravel() > 0.5)
        scores = np.concatenate([left_out, inputs[:, len(labels) :] @ weights], axis=1)
        labels = np.concatenate([holds, probabilities(scores)[known:]], dtype=np.float32)
    return Head(lambda values: probabilities(by_layer(values) @ weights), labels[known:])
