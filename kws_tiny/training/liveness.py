"""The liveness network, its examples and its training."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from kws_tiny.frontends import FrontendSettings
from kws_tiny.models.framework import keras, tf
from kws_tiny.models.networks import normalized_relu
from kws_tiny.speaker.speech import speech_window, trimmed
from kws_tiny.training.conversion import to_int8_tflite
from kws_tiny.training.loop import Schedule, run_training

layers = keras.layers
WINDOW_FRAMES = 40
_BATCH, _STEPS = 64, 50
_SHORTEST_FRAMES, _MIXUP_ALPHA = 25, 0.4
_RIPPLE, _FINE_RIPPLE = (-6, 12, -6), (2, -8, 12, -8, 2)
"""Filters over the bands, scaled so that nearly all ripples are within the range of a ReLU6."""
_REGRESSION_WINDOWS, _REGRESSION_TRUST, _LEAST_SPREAD, _NETWORK_WEIGHT = 8000, 4, 0.01, 0.3


def _mean_over_time(hidden: Any) -> Any:
    if hidden.shape[1] > 1:
        hidden = layers.AveragePooling2D((hidden.shape[1], 1))(hidden)
    return layers.Flatten()(hidden)


def _network(bands: int, seed: int) -> Any:
    """Small filters that all bands share, the mean over time, and a verdict from all bands.

    Filters as wide as the spectrum learn the training voices instead."""
    keras.backend.clear_session()
    keras.utils.set_random_seed(seed)
    hidden = features = keras.Input((WINDOW_FRAMES, bands, 1), name="features")
    for channels, frames in ((8, 4), (16, 3)):
        hidden = normalized_relu(layers.Conv2D(channels, (frames, 2), 2, use_bias=False)(hidden))
    hidden = layers.Dense(16, activation="relu")(layers.Dropout(0.2)(_mean_over_time(hidden)))
    return keras.Model(features, layers.Dense(1)(hidden))


def _ripples(features: Any, peaks: Any) -> Any:
    """How far each band is from its neighbours, upwards and downwards by turns: in the mean
    spectrum, in that of the peaks, in single frames, and in the changes from frame to frame.

    A replay has passed through two rooms, and each room's echoes put ripples in the spectrum. They
    show even through a perfect loudspeaker. The filters are fixed, since a few hundred clips are
    too few to learn them from."""
    mean, measures = np.full(WINDOW_FRAMES, 1 / WINDOW_FRAMES), []
    single, change = np.ones(1), np.array([-1.0, 1.0])
    for source, over_time, over_bands in (
        *((features, mean, each) for each in (_RIPPLE, _FINE_RIPPLE)),
        *((peaks, single, each) for each in (_RIPPLE, _FINE_RIPPLE)),
        *((features, each, _RIPPLE) for each in (single, change)),
    ):
        kernel = np.outer(over_time, over_bands)[..., None, None] * [1, -1]
        filters = layers.Conv2D(2, kernel.shape[:2], use_bias=False)
        measures.append(_mean_over_time(layers.ReLU(6)(filters(source))))
        filters.set_weights([kernel])
    return layers.Concatenate()(measures)


def _with_ripples(network: Any, windows: np.ndarray, is_live: np.ndarray) -> Any:
    """A model that adds to the network's logit that of a regression on the ripples and on the
    bands' levels. Training them apart keeps each from leaning on the other."""
    from sklearn.linear_model import LogisticRegression

    features = network.input
    peaks = layers.MaxPooling2D((WINDOW_FRAMES, 1))(features)
    # Joining the levels into one tensor would make the converter give the input their scale.
    measures = [_ripples(features, peaks), _mean_over_time(features), _mean_over_time(peaks)]
    ripples, *levels = keras.Model(features, measures).predict(windows, 500, verbose=0)
    values = np.hstack([ripples[:, ::2] + ripples[:, 1::2], *levels])
    mean, spread = values.mean(axis=0), values.std(axis=0) + _LEAST_SPREAD
    regression = LogisticRegression(C=_REGRESSION_TRUST / len(values))
    weights = regression.fit((values - mean) / spread, is_live).coef_.T / spread[:, None]
    of_ripples, of_levels = np.split(weights, [ripples.shape[1] // 2])
    kernels, logits = [of_ripples.repeat(2, axis=0), *np.split(of_levels, len(levels))], []
    for measure, kernel in zip(measures, kernels, strict=True):
        logits.append((head := layers.Dense(1))(measure))
        head.set_weights([kernel, (regression.intercept_ - mean @ weights) / len(measures)])
    last = network.layers[-1]
    last.set_weights([_NETWORK_WEIGHT * each for each in last.get_weights()])
    return keras.Model(features, layers.Add()([network.output, *logits]))


def _windows(rng: np.random.Generator, recordings: Sequence[np.ndarray], count: int) -> np.ndarray:
    """Of random stretches, as long as a word or longer."""
    windows = []
    for index in rng.integers(len(recordings), size=count):
        features, length = recordings[index], int(rng.integers(_SHORTEST_FRAMES, 2 * WINDOW_FRAMES))
        start = rng.integers(max(1, len(features) - length))
        windows.append(speech_window(features[start : start + length], WINDOW_FRAMES))
    return np.array(windows)


def train_liveness_model(
    live: Sequence[np.ndarray],
    replayed: Sequence[np.ndarray],
    frontend: FrontendSettings,
    *,
    seed: int,
    schedule: Schedule,
) -> bytes:
    """The int8 model, from each recording's features. Its one output is a logit."""
    model = _network(frontend.width, seed)
    kinds = [list(map(trimmed, each)) for each in (live, replayed)]
    is_live = np.repeat(np.array([[1], [0]], np.float32), _BATCH // 2, axis=0)

    def both(rng: np.random.Generator, count: int) -> np.ndarray:
        return np.concatenate([_windows(rng, each, count // 2) for each in kinds])

    def batches(epoch: int) -> Iterator[list[np.ndarray]]:
        rng = np.random.default_rng([seed, epoch])
        for _ in range(_STEPS):
            # Blends of two examples keep the network from learning voices (Zhang et al. 2018).
            features, others = frontend.to_float(both(rng, _BATCH)), rng.permutation(_BATCH)
            share = rng.beta(_MIXUP_ALPHA, _MIXUP_ALPHA, (_BATCH, 1)).astype(np.float32)
            blended = features + share[..., None] * (features[others] - features)
            yield [blended[..., None], is_live + share * (is_live[others] - is_live)]

    def batch_loss(features: Any, labels: Any) -> Any:
        logits = model(features, training=True)
        return tf.reduce_mean(tf.nn.sigmoid_cross_entropy_with_logits(labels, logits))

    # A few validation speakers would choose an epoch by luck, so all score alike and the last wins.
    run_training(
        model,
        batch_loss,
        lambda numbers: map(batches, numbers),
        steps=_STEPS,
        score=lambda: 0,
        schedule=schedule,
    )
    windows = both(np.random.default_rng(seed), _REGRESSION_WINDOWS)
    labels = np.arange(len(windows)) < len(windows) // 2
    whole = _with_ripples(model, frontend.to_float(windows)[..., None], labels)
    return to_int8_tflite(whole, windows[::20], frontend, activation="logits")
