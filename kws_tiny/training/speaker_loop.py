"""Training a speaker model, and converting it to int8."""

import itertools
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from kws_tiny.graph import read_graph
from kws_tiny.models.framework import keras, tf
from kws_tiny.models.keras_model import load_model, model_bytes
from kws_tiny.models.speaker_networks import build_speaker_networks, pool
from kws_tiny.runs.models import Pooling
from kws_tiny.speaker.backend import DIMENSIONS
from kws_tiny.speaker.plda import discriminant_axes
from kws_tiny.speaker.speech import CONTEXT_FRAMES, Embed
from kws_tiny.training.conversion import function_to_int8, to_int8_tflite
from kws_tiny.training.fast_layers import faster_twin
from kws_tiny.training.loop import Schedule, run_training
from kws_tiny.training.speaker_examples import GROUP_TAKES, SpeakerEpochs

_AAM_MARGIN, _AAM_SCALE, _GE2E_SCALE = 0.2, 30.0, 10.0
_AAM_RIVALS, _CENTRE_SPREAD = 3072, 0.05
_CALIBRATION_BATCHES, _CALIBRATION_TAKES = 4, 1000


def aam_loss(embeddings: Any, labels: Any, centres: Any) -> Any:
    """Softmax with an additive angular margin (Deng et al. 2019). Among very many speakers, each
    batch meets only some as rivals, since all of them would cost more than the network does."""
    count, labels = centres.shape[0], tf.cast(labels, tf.int32)
    rivals = tf.range(count)
    if count > _AAM_RIVALS:
        each = _AAM_RIVALS // labels.shape[0]
        rivals = tf.reshape(labels[:, None] + tf.range(each) * (count // each), [-1]) % count
    embeddings, owners, others = (
        tf.nn.l2_normalize(each, axis=1)
        for each in (embeddings, tf.gather(centres, labels), tf.gather(centres, rivals))
    )
    own = tf.reduce_sum(embeddings * owners, axis=1)
    harder = tf.minimum(own, tf.cos(tf.acos(tf.clip_by_value(own, -0.999, 0.999)) + _AAM_MARGIN))
    # No logit passes the scale, so these exponentials cannot overflow.
    odds = tf.exp(tf.matmul(_AAM_SCALE * embeddings, others, transpose_b=True))
    against = tf.reduce_sum(odds * tf.cast(labels[:, None] != rivals, tf.float32), axis=1)
    return tf.reduce_mean(tf.nn.softplus(tf.math.log(against) - _AAM_SCALE * harder))


def ge2e_loss(embeddings: Any, labels: Any) -> Any:
    """Each take against every group's centroid, its own without itself (Wan et al. 2018)."""
    takes = tf.nn.l2_normalize(embeddings, axis=1)
    sums = tf.reduce_sum(tf.reshape(takes, (-1, GROUP_TAKES, DIMENSIONS)), axis=1)
    others = tf.nn.l2_normalize(tf.repeat(sums, GROUP_TAKES, axis=0) - takes, axis=1)
    own = _GE2E_SCALE * tf.reduce_sum(takes * others, axis=1, keepdims=True)
    rivals = _GE2E_SCALE * tf.matmul(takes, tf.nn.l2_normalize(sums, axis=1), transpose_b=True)
    # A speaker may have two groups in a batch, and is no rival of their own.
    rivals = tf.where(labels[:, None] == labels[::GROUP_TAKES], -1e4, rivals)
    return tf.reduce_mean(tf.reduce_logsumexp(tf.concat([own, rivals], 1), 1, True) - own)


def _discriminant(head: Any, embeddings: np.ndarray, speakers: np.ndarray) -> Any:
    """The head and the embeddings' discriminant axes as one dense layer. The cosine then discounts
    rooms and words, at no cost on the device."""
    axes, width = discriminant_axes(embeddings, speakers), head.input_shape[1]
    offset = head(np.zeros((1, width))).numpy()[0]
    kernel, bias = head(np.eye(width)).numpy() - offset, offset - embeddings.mean(axis=0)
    dense = keras.layers.Dense(DIMENSIONS)
    joined = keras.Sequential([keras.Input(width), dense])
    dense.set_weights([kernel @ axes, bias @ axes])
    return joined


def train_speaker_model(
    epochs: SpeakerEpochs,
    architecture: str,
    pooling: Pooling,
    loss: Literal["aam", "ge2e"],
    *,
    seed: int,
    score: Callable[[Embed], float],
    embed_cohort: Callable[[Embed], tuple[np.ndarray, np.ndarray]],
    schedule: Schedule,
    start: tuple[bytes, bytes] | None = None,
) -> dict[str, bytes]:
    """The files of the model that `score` rated highest. `start` holds the weights and the head's
    weights of a model of this architecture and pooling, to go on from. `embed_cohort` gives
    embeddings of training speakers, and who said each."""
    frames, head = build_speaker_networks(architecture, pooling, seed)
    trained = keras.layers.Layer()
    trained.networks = [frames, head]
    if loss == "aam":
        # Flat, because Muon would treat a matrix as a layer's weights.
        normal = keras.initializers.RandomNormal(stddev=_CENTRE_SPREAD, seed=seed)
        centres = trained.add_weight(
            "centres", [epochs.class_count * DIMENSIONS], initializer=normal
        )
    twin = faster_twin(frames, time_delay=True)

    def pooled(features: Any, is_speech: Any, training: bool = False) -> Any:
        return pool(twin(features[..., None], training=training), is_speech, pooling)

    def batch_loss(features: Any, is_speech: Any, labels: Any) -> Any:
        embeddings = head(pooled(features, is_speech, True), training=True)
        return (
            aam_loss(embeddings, labels, tf.reshape(centres, (-1, DIMENSIONS)))
            if loss == "aam"
            else ge2e_loss(embeddings, labels)
        )

    def embed(features: np.ndarray, is_speech: np.ndarray) -> np.ndarray:
        return head(pooled(epochs.frontend.to_float(features), is_speech)).numpy()

    pooled_batch = tf.function(pooled)

    def pooled_epoch(number: int) -> list[np.ndarray]:
        batches = next(epochs(range(number, number + 1)))
        rows = [(pooled_batch(features, is_speech), who) for features, is_speech, who in batches]
        return [np.concatenate(column) for column in zip(*rows, strict=True)]

    if start:
        frames.set_weights(load_model(start[0]).get_weights())
        head.layers[1].set_weights(load_model(start[1]).get_weights()[:1])
    if start and loss == "aam":
        # Against random centres, the first steps would undo what the network knows.
        samples, speakers = pooled_epoch(0)
        sums = centres.numpy().reshape(-1, DIMENSIONS)
        np.add.at(sums, speakers, head(samples, training=True).numpy())
        centres.assign((_CENTRE_SPREAD * sums / sums.std(axis=1, keepdims=True)).ravel())
    run_training(
        trained,
        batch_loss,
        epochs,
        steps=epochs.steps,
        score=lambda: score(embed),
        schedule=schedule,
    )
    samples, _ = pooled_epoch(0)
    head = _discriminant(head, *embed_cohort(embed))
    first = itertools.islice(next(epochs(range(1))), _CALIBRATION_BATCHES)
    features = np.rint(
        np.concatenate([each[0] for each in first]) / epochs.frontend.quantization[0]
    )
    starts = np.arange(len(features)) % (features.shape[1] - CONTEXT_FRAMES + 1)
    windows = np.array(
        [each[at : at + CONTEXT_FRAMES] for each, at in zip(features, starts, strict=True)]
    )
    frames_file = to_int8_tflite(
        frames, windows.astype(np.int8), epochs.frontend, activation="logits"
    )
    # The head takes the pooled bytes as they are, so its input spans just the columns' range.
    top = 255 * read_graph(frames_file).output.scale
    samples = samples[:_CALIBRATION_TAKES].clip(0, top)
    samples[0, 0], samples[-1, 0] = 0, top
    return {
        "int8": frames_file,
        "head": function_to_int8(head, samples),
        "weights": model_bytes(frames),
        "head_weights": model_bytes(head),
    }
