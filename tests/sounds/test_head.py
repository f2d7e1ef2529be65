"""The head that is fitted on a teacher's layers, on made-up embeddings."""

import numpy as np
import pytest

from kws_tiny.teachers.head import fit_head

CLASSES, WIDTH = 5, 24


def embeddings(count, seed, noise=0.7):
    """Only the second of four layers tells the classes apart. The others are louder."""
    centres = np.random.default_rng(0).normal(size=(CLASSES, WIDTH))
    rng, classes = np.random.default_rng([1, seed]), np.arange(count) % CLASSES
    layers = rng.normal(0, 30, (count, 4, WIDTH))
    layers[:, 1] = centres[classes] + rng.normal(0, noise, (count, WIDTH))
    return layers.astype(np.float32), np.eye(CLASSES, dtype=np.float32)[classes]


@pytest.mark.parametrize("exclusive", [False, True])
def test_it_finds_the_layer_that_matters(exclusive):
    (known, holds), (new, truth) = embeddings(50, 0), embeddings(200, 1)
    head = fit_head(np.concatenate([known, new[:100]]), holds, exclusive=exclusive)
    probabilities = np.concatenate([head.guesses, head.predict(new[100:])])
    assert np.mean(probabilities.argmax(1) == truth.argmax(1)) > 0.95
    assert np.allclose(probabilities.sum(1), 1) == exclusive


def test_it_is_unsure_where_the_layers_tell_nothing():
    (known, holds), (new, _) = embeddings(100, 0, noise=100), embeddings(200, 1, noise=100)
    head = fit_head(known, holds, exclusive=False)
    assert head.guesses.shape == (0, CLASSES)
    assert np.median(head.predict(new).max(1)) < 0.5
