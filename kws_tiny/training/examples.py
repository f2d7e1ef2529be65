"""Augmented training examples, with balanced classes, through the device's front end."""

from typing import NamedTuple

import numpy as np

from kws_tiny.audio import augment
from kws_tiny.audio.files import to_pcm
from kws_tiny.audio.words import cut
from kws_tiny.frontends import Frontend, FrontendSettings
from kws_tiny.training.material import Material
from kws_tiny.training.sounds import Sounds, Spoken

NO_KEYWORD = -1
"""The label of audio that is silence or unknown, whichever the model likes."""
MINED = -2
"""The same, for a stretch that was mined from long negatives."""


class Examples(NamedTuple):
    features: np.ndarray
    """int8 (examples, frames, bands)"""
    labels: np.ndarray


class ClipExamples:
    """One-second clips, each with the class of the word in it."""

    def __init__(self, material: Material, frontend: FrontendSettings, clip_samples: int) -> None:
        self._sounds, self._frontend = Sounds(material), Frontend(frontend)
        self._samples, self._class_count = clip_samples, len(material.labels)
        self.frames = frontend.frames_in(clip_samples)

    def draw(self, rng: np.random.Generator, count: int) -> Examples:
        weights = np.ones(self._class_count)
        weights[self._sounds.unknown_class] = 2.5
        weights[self._sounds.silence_class] = 0.5
        labels = rng.choice(self._class_count, count, p=weights / weights.sum())
        features = [self._frontend.features(to_pcm(self._audio(rng, label))) for label in labels]
        return Examples(np.stack(features), labels)

    def _audio(self, rng: np.random.Generator, label: int) -> np.ndarray:
        sounds, count = self._sounds, self._samples
        if label == sounds.silence_class:
            return sounds.background(rng, count)
        audio, start, end = (
            self._unknown(rng) if label == sounds.unknown_class else sounds.word(rng, label)
        )
        level = augment.rms(audio[start:end])
        # The word may sit anywhere in the clip, and lose a little of either end.
        slack = (end - start) // 10
        first, last = sorted((end - slack - count, start + slack))
        if rng.random() < 0.5:
            first, last = np.clip(np.array([-1600, 1600]) + (len(audio) - count) // 2, first, last)
        audio = cut(audio, int(rng.integers(first, last + 1)), count)
        if rng.random() < 0.6:
            snr_db = rng.uniform(5, 40)
            audio += augment.at_rms(sounds.noise(rng, count), level * augment.gain_factor(-snr_db))
        return audio * np.float32(augment.gain_factor(rng.triangular(-30, 0, 12)))

    def _unknown(self, rng: np.random.Generator) -> Spoken:
        sounds, chance = self._sounds, rng.random()
        if sounds.has_speech and chance > (0.7 if sounds.has_unknown_words else 0.2):
            audio = sounds.speech(rng, int(rng.uniform(0.3, 1.2) * self._samples))
            return audio, 0, len(audio)
        return sounds.other_word(rng, backwards=chance <= 0.1)
