"""The task that makes the encoder's twin on the `micro` front end.

The twin learns to give what the large encoder gives for the same speech, so no transcript is
needed. The teacher gets the speech through a perfect microphone and with a fainter background.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kws_tiny.frontends import SAMPLE_RATE_HZ, LogMel, Micro
from kws_tiny.frontends.log_mel import DB_PER_STEP
from kws_tiny.models import networks
from kws_tiny.models.backbones import MICRO_ENCODER
from kws_tiny.models.framework import keras, tf
from kws_tiny.support.progress import Progress
from kws_tiny.support.storage import digest
from kws_tiny.training import band_levels, feature_bank, mixing
from kws_tiny.training.encoder import load_encoder
from kws_tiny.training.fast_layers import faster_twin
from kws_tiny.training.feature_bank import bank_frames, random_rows, varied
from kws_tiny.training.feature_cache import cached_set, code_key
from kws_tiny.training.loop import Checkpoint, Schedule, run_training
from kws_tiny.training.material import Pool
from kws_tiny.training.mixing import Acoustics, Mixer, background_banks, band_power
from kws_tiny.training.precision import bfloat16_products

_FRONTEND, _TEACHERS_FRONTEND = Micro(), LogMel(hop_samples=320)
_ROW_FRAMES = 802
_HELD_BATCHES = 10
_TEMPO = (0.68, 1.2)
_ROOM_SHARE = 0.3
_TEACHERS_BACKGROUND = 0.1
"""The share of the background's power that the teacher gets."""
_LONGEST_RECORDING_SAMPLES = 30 * SAMPLE_RATE_HZ
_PHRASE_FRAMES, _MARGIN_FRAMES, _SPEECH_RANGE_DB = 200, 12, 30
_PAUSE_SHARE, _PAUSE_FRAMES = 0.5, (15, 90)


def _phrases(rng: np.random.Generator, frames: np.ndarray) -> Iterator[np.ndarray]:
    """A recording's speech, with pauses put in at quiet moments. A wake word follows a pause, and
    the front end's gain is then far higher than in running speech."""
    loudness = frames.max(axis=1).astype(int)
    spoken = np.flatnonzero(loudness > loudness.max() - _SPEECH_RANGE_DB / DB_PER_STEP)
    kept = slice(max(0, spoken[0] - _MARGIN_FRAMES), spoken[-1] + 2 * _MARGIN_FRAMES)
    frames, loudness = frames[kept], loudness[kept]
    starts = range(_PHRASE_FRAMES // 4, len(frames) - _PHRASE_FRAMES, _PHRASE_FRAMES)
    cuts = [at + loudness[at : at + _PHRASE_FRAMES].argmin() for at in starts]
    for phrase in np.split(frames, cuts):
        yield phrase
        if rng.random() < _PAUSE_SHARE:
            yield np.full((rng.integers(*_PAUSE_FRAMES), frames.shape[1]), -128, np.int8)


def speech_levels(rng: np.random.Generator, speech: Pool) -> np.ndarray:
    """The recordings one after another, each in its own voice and room."""
    order = rng.permutation(speech.indices[speech.lengths > SAMPLE_RATE_HZ // 10])
    recordings = (speech.store.read(index, count=_LONGEST_RECORDING_SAMPLES) for index in order)
    voices = (varied(rng, pcm, 1.17 ** rng.uniform(-1, 1), _ROOM_SHARE) for pcm in recordings)
    return np.concatenate(
        [part for frames in bank_frames(voices, _FRONTEND) for part in _phrases(rng, frames)]
    )


def paired_batches(
    rng: np.random.Generator, bank: np.ndarray, mixer: Mixer, count: int, rows: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The twin's and the teacher's float features of the same moments, at 20 ms a frame."""
    bands = band_levels.to_log_mel_bands(_FRONTEND)
    for _ in range(count):
        places = random_rows(rng, len(bank), rows, _ROW_FRAMES, (_TEMPO[0] / 2, _TEMPO[1] / 2))
        speech, (background, _) = bank[places], mixer.backgrounds(rng, *places.shape)
        features = band_levels.features_of_levels(_FRONTEND, mixer.record(rng, speech, background))
        clearer = band_power(speech[:, ::2]) + _TEACHERS_BACKGROUND * background[:, ::2]
        yield (
            _FRONTEND.to_float((features[:, ::2] + features[:, 1::2]) / 2)[..., None],
            _TEACHERS_FRONTEND.to_float(4 * np.log2(clearer @ bands))[..., None],
        )


@dataclass(frozen=True)
class MicroEncoderTask:
    """Least squares between the teacher's last layer and a mix of the twin's."""

    epochs: int = 36
    learning_rate: float = 0.007
    batches: int = 150
    batch_rows: int = 16
    passes: int = 4
    """An epoch's examples cost as much to make as to train on, so each is used this often."""

    def train(
        self,
        speech: Pool,
        held_out: Pool,
        music: Pool,
        noise: Pool,
        checkpoint: Path,
        progress: Progress,
        seed: int = 0,
    ) -> tuple[Any, float]:
        """The twin as a Keras model, and the share of the teacher's variance on `held_out` that it
        explains. The same call resumes the job."""
        pools = (speech, music, noise)
        audio = [pool.key for pool in (*pools, held_out)]
        key = digest(code_key(band_levels, feature_bank, mixing), audio)
        bank, unseen, *backgrounds = cached_set(
            key,
            [seed],
            lambda rng: [
                *(speech_levels(rng, pool) for pool in (speech, held_out)),
                *background_banks(rng, *pools, _FRONTEND),
            ],
        )
        mixer = Mixer(backgrounds, Acoustics(), _FRONTEND)

        keras.backend.clear_session()
        keras.utils.set_random_seed(seed)
        features = keras.Input((None, _FRONTEND.width, 1), name="features")
        encoder = keras.Model(features, networks.backbone(features, MICRO_ENCODER))
        teacher = faster_twin(load_encoder("large"))
        imitation = keras.layers.Conv2D(
            teacher.output_shape[-1], 1, activation="relu", bias_initializer="ones"
        )
        network = keras.Model(features, imitation(encoder.output))
        student, teach = faster_twin(network), tf.function(teacher)

        def examples(rng: np.random.Generator, levels: np.ndarray, batches: int) -> list[Any]:
            pairs = paired_batches(rng, levels, mixer, batches, self.batch_rows)
            with bfloat16_products(True):
                taught = [(ours, teach(theirs)) for ours, theirs in pairs]
            return [np.concatenate(each) for each in zip(*taught, strict=True)]

        def batches(epoch: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
            rng = np.random.default_rng([seed, 1, epoch])
            ours, targets = examples(rng, bank, self.batches)
            for _ in range(self.passes):
                for rows in rng.permutation(len(ours)).reshape(self.batches, -1):
                    yield ours[rows], targets[rows]

        held_features, held_targets = examples(np.random.default_rng(0), unseen, _HELD_BATCHES)
        variance = float(held_targets.var(axis=(0, 1, 2)).mean())

        def loss(ours: Any, targets: Any, training: bool = True) -> Any:
            return tf.reduce_mean(tf.square(student(ours, training=training) - targets)) / variance

        def explained() -> float:
            return 1 - float(loss(held_features, held_targets, training=False))

        run_training(
            network,
            loss,
            lambda numbers: map(batches, numbers),
            steps=self.passes * self.batches,
            score=explained,
            schedule=Schedule(
                self.epochs,
                self.learning_rate,
                progress,
                Checkpoint(checkpoint, digest(key, self, seed)),
                muon=True,
            ),
        )
        return encoder, explained()
