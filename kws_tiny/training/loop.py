"""The training loop: seeded, resumable, and keeping the best weights by validation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kws_tiny.frontends import FrontendSettings
from kws_tiny.models.framework import tf
from kws_tiny.models.networks import ZeroSum
from kws_tiny.support.errors import KwsError
from kws_tiny.support.progress import Progress
from kws_tiny.support.storage import replacing
from kws_tiny.training.distillation import Lesson, freeze_encoder, taught_loss
from kws_tiny.training.dropout import with_dropout
from kws_tiny.training.epochs import Epochs, Predict
from kws_tiny.training.fast_layers import faster_twin
from kws_tiny.training.objective import slide
from kws_tiny.training.optimizer import make_optimizer
from kws_tiny.training.precision import bfloat16_products

_PREDICT_BATCH = 256


@dataclass(frozen=True)
class Checkpoint:
    """Where an interrupted job keeps its state, and which job that is."""

    path: Path
    key: str

    def holds_another_job(self) -> bool:
        """A checkpoint of run format 1 hashed that release's code into its key, so no later job
        can match it. It is taken as this job's, if it has this network's shape."""
        if not self.path.exists():
            return False
        with np.load(self.path) as stored:
            return "format_version" in stored and str(stored["key"]) != self.key

    def save(self, epochs_done: int, best_score: float, arrays: list[np.ndarray]) -> None:
        with replacing(self.path) as temporary:
            np.savez(
                temporary,
                *arrays,
                key=self.key,
                format_version=2,
                epochs_done=epochs_done,
                best_score=best_score,
            )

    def discard_unless_own(self) -> None:
        """For a job that was told to start again: keep only a checkpoint with its very key."""
        if self.path.exists():
            with np.load(self.path) as stored:
                is_own = str(stored["key"]) == self.key
            if not is_own:
                self.path.unlink()

    def load(self) -> tuple[int, float, list[np.ndarray]] | None:
        if not self.path.exists() or self.holds_another_job():
            return None
        with np.load(self.path) as stored:
            arrays = [stored[name] for name in stored if name.startswith("arr_")]
            return int(stored["epochs_done"]), float(stored["best_score"]), arrays


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    progress: Progress
    checkpoint: Checkpoint | None = None
    muon: bool = False
    """Muon keeps only a gradient's directions, so its gradients may be in bfloat16."""


def predictor(model: Any, frontend: FrontendSettings, interval_frames: int) -> Predict:
    @tf.function(reduce_retracing=True)
    def posteriors(features: Any) -> Any:
        return tf.nn.softmax(slide(model, features, interval_frames, training=False))

    def predict(features: np.ndarray) -> np.ndarray:
        starts = range(0, len(features), _PREDICT_BATCH)
        batches = (frontend.to_float(features[at : at + _PREDICT_BATCH]) for at in starts)
        return np.concatenate([posteriors(batch) for batch in batches])

    return predict


def fit(
    model: Any,
    epochs: Epochs,
    *,
    frontend: FrontendSettings,
    interval_frames: int,
    objective: Callable[[Any, Any], Any],
    score: Callable[[Predict], float],
    schedule: Schedule,
    lesson: Lesson | None = None,
    encoder_dropout: float = 0,
) -> None:
    """Train a classifier, and leave it with the weights that `score` rated highest."""
    twin = with_dropout(faster_twin(model), encoder_dropout)
    predict = predictor(twin, frontend, interval_frames)

    def own_loss(features: Any, labels: Any) -> Any:
        return objective(slide(twin, features, interval_frames, training=True), labels)

    run_training(
        model,
        taught_loss(model, lesson, objective) if lesson else own_loss,
        lambda numbers: epochs(numbers, predict),
        steps=epochs.steps,
        score=lambda: score(predict),
        schedule=schedule,
    )
    if lesson:
        freeze_encoder(model, lesson)


def run_training(
    model: Any,
    batch_loss: Callable[..., Any],
    epochs: Callable[[range], Iterable[Iterable[Sequence[np.ndarray]]]],
    *,
    steps: int,
    score: Callable[[], float],
    schedule: Schedule,
) -> None:
    """Minimize the loss on each epoch's `steps` batches, and keep the best-scoring weights."""
    epoch_count, progress, checkpoint = schedule.epochs, schedule.progress, schedule.checkpoint
    total_steps = epoch_count * steps
    optimizer = make_optimizer(model, total_steps, schedule.learning_rate, muon=schedule.muon)
    state = [*model.variables, *optimizer.variables]
    weights = model.trainable_variables

    @tf.function
    def differentiate(*batch: Any) -> tuple[Any, Any]:
        with tf.GradientTape() as tape:
            loss = batch_loss(*batch) + sum(model.losses)
        return loss, tape.gradient(loss, weights)

    @tf.function
    def update(gradients: Any) -> None:
        # What the constraint takes out again would otherwise swamp Adam's estimates.
        optimizer.apply_gradients(
            (each.constraint(gradient) if isinstance(each.constraint, ZeroSum) else gradient, each)
            for gradient, each in zip(gradients, weights, strict=True)
        )

    first_epoch, best_score, best_weights = 0, -np.inf, model.get_weights()
    if checkpoint and (resumed := checkpoint.load()):
        first_epoch, best_score, arrays = resumed
        shapes = [tuple(each.shape) for each in (*state, *best_weights)]
        if [each.shape for each in arrays] != shapes or first_epoch > epoch_count:
            raise KwsError(
                f"{checkpoint.path} is of another network or a longer job. Finish it with the "
                "command and the release that began it, or start again with --overwrite."
            )
        for variable, value in zip(state, arrays, strict=False):
            variable.assign(value)
        best_weights = arrays[len(state) :]

    progress("Training", first_epoch * steps, total_steps)
    for epoch, batches in enumerate(epochs(range(first_epoch, epoch_count)), start=first_epoch):
        for done, batch in enumerate(batches, start=epoch * steps + 1):
            with bfloat16_products(schedule.muon):
                loss, gradients = differentiate(*batch)
            if not np.isfinite(loss):
                raise KwsError("The loss is no longer a number. Add normalization to the network.")
            update(gradients)
            progress("Training", done, total_steps)
        # While the learning rate is high, an epoch scores best only by luck.
        if epoch >= 0.75 * (epoch_count - 1):
            epoch_score = score()
            if epoch_score >= best_score:
                best_score, best_weights = epoch_score, model.get_weights()
        if checkpoint:
            checkpoint.save(
                epoch + 1, best_score, [*(each.numpy() for each in state), *best_weights]
            )
    model.set_weights(best_weights)
