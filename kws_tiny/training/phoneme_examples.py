"""Running speech in the scenes of a home, with the phoneme that is said at each moment."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from kws_tiny.audio.store import AudioStore
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.training.alignment import PAUSE, UNSURE
from kws_tiny.training.disturbances import spec_augment
from kws_tiny.training.feature_bank import bank_frames, random_rows, varied
from kws_tiny.training.mixing import Mixer

_ROW_FRAMES = 401
_LABEL_SAMPLES = SAMPLE_RATE_HZ // 50
_ROOM_SHARE = 0.3
_TEMPO = (0.68, 1.2)
"""People say a command or a wake word more slowly than they read."""
_NEAR_SPEECH_FRAMES = 31


class SpeechBank(NamedTuple):
    frames: np.ndarray
    labels: np.ndarray
    """One for each frame."""


def speech_bank(
    rng: np.random.Generator,
    store: AudioStore,
    alignments: Sequence[np.ndarray],
    indices: np.ndarray,
) -> SpeechBank:
    """These recordings one after another, each in its own voice and room. Most follow at once, as
    in talk that runs on, and some after a pause."""
    parts, labels = [], []
    for index in rng.permutation(indices):
        aligned, speed = alignments[index], 1.17 ** rng.uniform(-1, 1)
        if not len(spoken := np.flatnonzero(aligned > PAUSE)):
            continue
        before, after = rng.integers(1, 22, 2)
        first, last = max(0, spoken[0] - before), min(len(aligned), spoken[-1] + after + 2)
        pcm = store.read(index, first * _LABEL_SAMPLES, (last - first) * _LABEL_SAMPLES)
        (frames,) = bank_frames([varied(rng, pcm, speed, _ROOM_SHARE) * 1.3 ** rng.normal()])
        # A frame's middle is 1.5 hops after its start.
        places = np.rint(((np.arange(len(frames)) + 1.5) * speed - 1.5) / 2).astype(int)
        pause_frames = int(rng.integers(30, 250)) * (rng.random() < 0.2)
        parts += [frames, np.full((pause_frames, frames.shape[1]), -128, np.int8)]
        labels += [aligned.take(first + places, mode="clip"), np.full(pause_frames, PAUSE, np.int8)]
    return SpeechBank(np.concatenate(parts), np.concatenate(labels))


def batches(
    rng: np.random.Generator, bank: SpeechBank, mixer: Mixer, count: int, rows: int, *, masks: bool
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Features shaped (rows, frames, bands), and two labels for each frame, 10 ms apart."""
    for _ in range(count):
        places = random_rows(
            rng, len(bank.labels), rows, 2 * _ROW_FRAMES, (_TEMPO[0] / 2, _TEMPO[1] / 2)
        )
        features, has_talk, _ = mixer(bank.frames[places[:, ::2]], rng)
        labels = bank.labels[places].astype(np.int32)
        # In a long pause, nothing tells a voice in the background from the speaker's own.
        near_speech = ndimage.maximum_filter1d(labels, _NEAR_SPEECH_FRAMES) > PAUSE
        labels[has_talk[:, None] & ~near_speech] = UNSURE
        yield spec_augment(features, 3, rng, 0.25) if masks else features, labels
