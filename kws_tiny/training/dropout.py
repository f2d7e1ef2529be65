"""Dropout on what a frozen encoder gives the layers that train. It is no part of a stored model.

A few of the encoder's channels are enough to know a phrase in synthetic voices, and they are often
not the ones that real voices stir. With some always missing, the network learns to use them all.
"""

from itertools import pairwise
from typing import Any

from kws_tiny.models.framework import keras, tf


class _Thinned(keras.layers.Layer):
    def __init__(self, layer: Any, share: float) -> None:
        super().__init__()
        self._layer, self._share = layer, share

    def call(self, tensor: Any, training: bool = False) -> Any:
        if training:
            # The batch seeds its own mask, so a job that resumes draws the same ones.
            seed = tf.stack([tf.bitcast(tf.reduce_sum(tensor[0]), tf.int32), 0])
            tensor = tf.nn.experimental.stateless_dropout(tensor, self._share, seed)
        return self._layer(tensor)


def with_dropout(model: Any, share: float) -> Any:
    """A twin whose first trainable layer after frozen ones loses `share` of its inputs."""
    weighted = [each for each in model.layers if each.weights]
    after = [b for a, b in pairwise(weighted) if b.trainable_weights and not a.trainable_weights]
    if not (share and after):
        return model
    return keras.models.clone_model(
        model, clone_function=lambda each: _Thinned(each, share) if each is after[0] else each
    )
