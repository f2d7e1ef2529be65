"""A small streaming network learns from a large one that was trained for the same words.

Synthetic voices alone would teach the small one to listen for the synthesizer. The large one's
hidden layers say which sounds matter, and they say so for real speech too.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from kws_tiny.models.framework import keras, tf
from kws_tiny.training.fast_layers import faster_twin

_SOUNDS_WEIGHT, _WORDS_WEIGHT, _LOGITS_WEIGHT = 4.0, 1.0, 1.0
_TEMPERATURE = 2.0
_RIDGE = 1e-3


class Lesson(NamedTuple):
    """The teacher is a trained Keras model with the student's window and classes."""

    teacher: Any
    teacher_encoder_blocks: int
    student_encoder_blocks: int


def _first_block_after(network: Any, encoder_blocks: int) -> Any:
    blocks = [each for each in network.layers if type(each) is keras.layers.DepthwiseConv2D]
    return blocks[encoder_blocks]


def _with_hidden_layers(network: Any, encoder_blocks: int) -> Any:
    """A twin that returns what follows the encoder, what precedes the logits, and the logits."""
    last = [each for each in network.layers if type(each) is keras.layers.Conv2D][-1]
    outputs = [_first_block_after(network, encoder_blocks).input, last.input, network.output]
    return faster_twin(keras.Model(network.input, outputs))


def unexplained_share(student: Any, teacher: Any) -> Any:
    """The share of the teacher's variance that no linear map of the student's channels gives.

    Both are shaped (batch, steps, 1, channels), and their newest steps are of the same moment.
    """
    steps = tf.minimum(tf.shape(student)[1], tf.shape(teacher)[1])

    def centred(hidden: Any) -> Any:
        newest = tf.slice(hidden, [0, tf.shape(hidden)[1] - steps, 0, 0], [-1] * 4)
        rows = tf.reshape(newest, [-1, hidden.shape[-1]])
        return rows - tf.reduce_mean(rows, axis=0)

    given, wanted = centred(student), centred(teacher)
    exact = [tf.cast(tf.stop_gradient(each), tf.float64) for each in (given, wanted)]
    ridge = _RIDGE * tf.cast(tf.shape(given)[0], tf.float64)
    fitted = given @ tf.cast(tf.linalg.lstsq(*exact, l2_regularizer=ridge), tf.float32)
    return tf.reduce_mean(tf.square(fitted - wanted)) / (tf.reduce_mean(tf.square(wanted)) + 1e-6)


def freeze_encoder(network: Any, lesson: Lesson) -> None:
    """Later training, such as fine-tuning, has no teacher to keep the encoder to real speech."""
    after = _first_block_after(network, lesson.student_encoder_blocks)
    for layer in keras.Model(network.input, after.input).layers:
        layer.trainable = False


def taught_loss(
    network: Any, lesson: Lesson, objective: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    """The loss of a batch of features and labels: `objective`, and unlikeness to the teacher. A
    teacher on another front end gets its own features, which come third in the batch."""
    student = _with_hidden_layers(network, lesson.student_encoder_blocks)
    lesson.teacher.trainable = False
    teacher = _with_hidden_layers(lesson.teacher, lesson.teacher_encoder_blocks)

    def loss(features: Any, labels: Any, theirs: Any = None) -> Any:
        theirs = features if theirs is None else theirs
        sounds, words, logits = student(features[..., None], training=True)
        taught = [tf.stop_gradient(each) for each in teacher(theirs[..., None], training=False)]
        soft = tf.nn.softmax_cross_entropy_with_logits(
            tf.nn.softmax(taught[2] / _TEMPERATURE), logits / _TEMPERATURE
        )
        return (
            objective(logits, labels)
            + _SOUNDS_WEIGHT * unexplained_share(sounds, taught[0])
            + _WORDS_WEIGHT * unexplained_share(words, taught[1])
            + _LOGITS_WEIGHT * _TEMPERATURE**2 * tf.reduce_mean(soft)
        )

    return loss
