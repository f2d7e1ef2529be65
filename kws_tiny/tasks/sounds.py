"""The task that trains a model of sounds, from clips whose times need not be known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kws_tiny.frontends import SAMPLE_RATE_HZ, LogMel
from kws_tiny.models.framework import tf
from kws_tiny.models.sound_network import STEP_FRAMES, WINDOW_FRAMES, sound_network
from kws_tiny.runs.decoders import ClipPooling
from kws_tiny.runs.models import Model, Output
from kws_tiny.support.progress import Progress
from kws_tiny.training.conversion import function_to_int8
from kws_tiny.training.fast_layers import faster_twin
from kws_tiny.training.loop import Checkpoint, Schedule, run_training
from kws_tiny.training.sound_examples import (
    BANK_RATE_HZ,
    SHORT_CLIP_S,
    Batch,
    SoundExamples,
    SoundMix,
    Taught,
)
from kws_tiny.training.sound_objective import sound_loss

FRONTEND = LogMel(hop_samples=320)
"""That of the streaming wake words, so that the two can be joined."""
STEP_S = STEP_FRAMES * FRONTEND.hop_samples / SAMPLE_RATE_HZ
LONGEST_EXAMPLE_S = 10
_SHORT_EXAMPLE_S = 2.0
_CALIBRATION_ROWS, _MOST_NARROW_CLASSES = 200, 16


@dataclass(frozen=True)
class SoundTask:
    """Everything that decides how a model of sounds is trained. Its recipe records these fields."""

    pooling: ClipPooling = "linear"
    epochs: int = 30
    steps: int = 100
    batch_rows: int = 24
    learning_rate: float = 0.01
    planar_channels: tuple[int, ...] = (16, 32, 32, 64)
    channels: int = 128
    mix: SoundMix = field(default_factory=SoundMix)

    @classmethod
    def for_classes(cls, count: int) -> "SoundTask":
        """With few classes to tell apart, more of the work goes into all that is none of them.
        Many classes get a wider network."""
        task = cls(mix=SoundMix(negative_share=round(min(0.4, max(0.06, 1 / count)), 2)))
        if count > _MOST_NARROW_CLASSES:
            return replace(task, planar_channels=(24, 40, 48, 80), channels=192)
        return task

    def model(self, labels: tuple[str, ...]) -> Model:
        """What a run's manifest says of the model."""
        names = ("sounds", "attention") if self.pooling == "attention" else ("sounds",)
        return Model(
            architecture="sounds",
            outputs=tuple(Output(name=n, labels=labels, activation="sigmoid") for n in names),
            window_frames=WINDOW_FRAMES,
            interval_frames=STEP_FRAMES,
            streamed=True,
            clip_samples=2 * SAMPLE_RATE_HZ,
        )

    def examples(self, clips: Sequence[Taught], backgrounds: list[np.ndarray]) -> SoundExamples:
        """A short clip's sound is taken to be among its louder moments. A long clip's may be
        anywhere, so an example then holds all of it."""
        weak_frames = [len(clip.variants[0]) for clip in clips if clip.events is None]
        usual_s = float(np.median(weak_frames or [0])) / BANK_RATE_HZ
        span_s = min(usual_s, LONGEST_EXAMPLE_S) if usual_s > SHORT_CLIP_S else _SHORT_EXAMPLE_S
        return SoundExamples(
            clips,
            backgrounds,
            self.mix,
            window_frames=WINDOW_FRAMES,
            step_frames=STEP_FRAMES,
            steps=round(span_s / STEP_S),
        )

    def notes_on(self, clips: Sequence[Taught]) -> list[str]:
        longest_frames = 1.5 * LONGEST_EXAMPLE_S * BANK_RATE_HZ
        weak = (clip for clip in clips if clip.events is None and clip.holds.any())
        if count := sum(len(clip.variants[0]) > longest_frames for clip in weak):
            return [
                f"{count:,} long recordings have no times, so their sounds were taken to be in "
                f"every {LONGEST_EXAMPLE_S} seconds that are loud. Cut them, or give label files."
            ]
        return []

    def train(
        self,
        examples: SoundExamples,
        model: Model,
        checkpoint: Checkpoint | None,
        progress: Progress,
        seed: int,
    ) -> Any:
        """The Keras model after the last epoch. A few dozen clips have none to spare for choosing
        an epoch, and the learning rate ends at zero."""
        shape = (self.planar_channels, self.channels, model.output_bytes)
        network = sound_network(FRONTEND.width, *shape, seed)
        twin, (scale, _) = faster_twin(network), FRONTEND.quantization

        @tf.function(reduce_retracing=True)
        def peak(features: Any) -> Any:
            logits = twin(scale * features[..., None], training=False)
            return tf.reduce_max(logits[..., : len(model.labels)], axis=(1, 2))

        def epochs(numbers: range) -> Iterator[Iterator[Batch]]:
            searched = int(2 * self.mix.negative_share * self.steps * self.batch_rows) + 1
            for epoch in numbers:
                rng = np.random.default_rng([seed, epoch])
                mined = examples.mined(rng, searched, peak) if epoch > self.epochs / 3 else []
                yield examples.batches(rng, self.steps, self.batch_rows, mined)

        def loss(features: Any, holds: Any, least: Any, most: Any) -> Any:
            logits = twin(scale * features[..., None], training=True)
            return sound_loss(logits, holds, least, most, self.pooling)

        schedule = Schedule(self.epochs, self.learning_rate, progress, checkpoint, muon=True)
        run_training(network, loss, epochs, steps=self.steps, score=lambda: 0, schedule=schedule)
        return network


def quantized(network: Any, examples: SoundExamples) -> bytes:
    """The int8 file, which takes one window and gives probabilities."""
    features = examples.batch(np.random.default_rng(0), _CALIBRATION_ROWS).features
    start = (features.shape[1] - WINDOW_FRAMES) // 2
    windows = features[:, start : start + WINDOW_FRAMES]
    # With both extremes seen, the int8 input is the front end's bytes as they are.
    windows[0, 0, 0], windows[-1, 0, 0] = -128, 127
    return function_to_int8(
        lambda window: tf.sigmoid(tf.reshape(network(window, training=False), (1, -1))),
        FRONTEND.to_float(windows)[..., None],
    )
