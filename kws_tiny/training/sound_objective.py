"""The loss for sounds, of which several may be present, at times that need not be known."""

from typing import Any

from kws_tiny.models.framework import tf
from kws_tiny.runs.decoders import ClipPooling
from kws_tiny.support.pooling import pool_steps

_EPSILON = 1e-6
_STEP_WEIGHT = 1.5


def sound_loss(logits: Any, holds: Any, least: Any, most: Any, pooling: ClipPooling) -> Any:
    """The mean loss of a batch.

    Args:
        logits: Shaped (examples, steps, classes), and then as many again for attention.
        holds: For each example and class, the probability that the sound is somewhere in it.
        least, most: Bounds on that probability at each step. Where they meet, it is known.
    """
    classes = holds.shape[-1]
    clip = pool_steps(tf.sigmoid(logits), classes, pooling, tf.reduce_sum, tf.reduce_max)
    odds = tf.math.log(clip + _EPSILON) - tf.math.log(1 - clip + _EPSILON)
    presence = tf.reduce_sum(tf.nn.sigmoid_cross_entropy_with_logits(holds, odds), axis=1)
    # Setting the classes against each other tells them apart in far fewer steps.
    shares = holds / tf.maximum(1.0, tf.reduce_sum(holds, axis=1, keepdims=True))
    ranking = -tf.reduce_sum(shares * tf.nn.log_softmax(odds), axis=1)
    at_steps = tf.nn.sigmoid_cross_entropy_with_logits(least, logits[..., :classes])
    timing = tf.reduce_mean(tf.reduce_sum(at_steps * tf.cast(least >= most, tf.float32), 2), 1)
    return tf.reduce_mean(presence + ranking + _STEP_WEIGHT * timing)
