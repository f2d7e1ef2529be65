"""Dropout between a frozen encoder and the layers that learn a phrase."""

import numpy as np
import pytest

from kws_tiny.models import ARCHITECTURES


def twins(frozen):
    from kws_tiny.models.keras_model import build_model
    from kws_tiny.training.dropout import with_dropout
    from kws_tiny.training.encoder import with_encoder
    from kws_tiny.training.fast_layers import faster_twin

    model = with_encoder(build_model(ARCHITECTURES["stream-m"], 3, 0), "small", frozen=frozen)
    return model, faster_twin(model), with_dropout(faster_twin(model), 0.4)


@pytest.fixture
def features():
    shape = (8, ARCHITECTURES["stream-m"].window_frames, 40, 1)
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def test_dropout_acts_in_training_alone_and_a_batch_always_gets_the_same_mask(features):
    model, plain, thinned = twins(frozen=True)
    np.testing.assert_array_equal(thinned(features), plain(features))
    first = thinned(features, training=True).numpy()
    assert np.abs(first - plain(features, training=True)).max() > 0.1
    np.testing.assert_array_equal(thinned(features, training=True), first)
    assert {id(each) for each in thinned.trainable_weights} == set(map(id, model.trainable_weights))


def test_an_encoder_that_trains_gets_no_dropout(features):
    _, plain, thinned = twins(frozen=False)
    np.testing.assert_array_equal(thinned(features, training=True), plain(features, training=True))
