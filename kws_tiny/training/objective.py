"""A model slid over an example as it slides over a stream, and the loss on its decisions."""

from typing import Any

from kws_tiny.models.framework import tf
from kws_tiny.runs.models import FIRST_KEYWORD_CLASS
from kws_tiny.training.examples import MINED

_LABEL_SMOOTHING = 0.05
_SILENCE_CLASS = 0


def slide(model: Any, features: Any, interval_frames: int, *, training: bool) -> Any:
    """Logits shaped (batch, decisions, classes), for features shaped (batch, frames, bands)."""
    window_frames, bands = model.input_shape[1:3]
    if window_frames is None:
        return model(features[..., None], training=training)
    starts = tf.range(0, features.shape[1] - window_frames + 1, interval_frames)
    windows = tf.gather(features, starts[:, None] + tf.range(window_frames), axis=1)
    logits = model(tf.reshape(windows, [-1, window_frames, bands, 1]), training=training)
    return tf.reshape(logits, [-1, windows.shape[1], model.output_shape[-1]])


def _cross_entropy(logits: Any, labels: Any) -> Any:
    """For logits shaped (batch, decisions, classes), at each decision."""
    class_count = logits.shape[-1]
    truth = tf.one_hot(labels, class_count)[:, None, :]
    target = truth * (1 - _LABEL_SMOOTHING) + _LABEL_SMOOTHING / class_count
    return -tf.reduce_sum(target * tf.nn.log_softmax(logits), axis=-1)


def clip_loss(logits: Any, labels: Any) -> Any:
    """Cross-entropy on each logit's peak over the clip. The device sees posteriors alone, so with
    several decisions their peaks compete too, by log odds, and silence is what remains."""
    loss = _cross_entropy(tf.reduce_max(logits, axis=1, keepdims=True), labels)
    if logits.shape[1] > 1:
        peaks = tf.reduce_max(tf.nn.softmax(logits), axis=1, keepdims=True)[:, :, 1:]
        odds = tf.math.log(peaks + 1e-6) - tf.math.log(1 - peaks + 1e-6)
        loss += _cross_entropy(tf.pad(odds, [[0, 0], [0, 0], [1, 0]]), labels)
    return tf.reduce_mean(loss)


def stream_loss(logits: Any, labels: Any, mined_weight: float) -> Any:
    """Max pooling (Sun et al. 2016): the word must peak at some decision, no other keyword may at
    any, and silence must hold at all. An example without a class may be silence or unknown."""
    losses = _cross_entropy(logits, labels)
    # Pooling over three neighbours asks for a peak that survives the detector's smoothing.
    losses = tf.nn.avg_pool1d(losses[:, :, None], min(3, logits.shape[1]), 1, "VALID")[:, :, 0]
    pooled = tf.where(
        tf.equal(labels, _SILENCE_CLASS), tf.reduce_mean(losses, 1), tf.reduce_min(losses, 1)
    )
    pooled *= tf.cast(labels >= 0, tf.float32)
    others = 1 - tf.one_hot(labels, logits.shape[-1])[:, None, :]
    wrong = (tf.nn.softmax(logits) * others)[:, :, FIRST_KEYWORD_CLASS:]
    false_peaks = -tf.math.log(1.001 - tf.reduce_max(wrong, axis=1))
    weights = tf.where(tf.equal(labels, MINED), float(mined_weight), 1.0)
    return tf.reduce_mean(pooled + weights * tf.reduce_sum(false_peaks, axis=1))
