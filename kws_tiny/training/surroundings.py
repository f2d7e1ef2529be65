"""Random rooms, noise and microphone gain."""

from dataclasses import dataclass

import numpy as np

from kws_tiny.audio import augment
from kws_tiny.training.sounds import STEADY_SHARE, Noise

_ROOMS = 200


@dataclass(frozen=True)
class Harshness:
    room_share: float = 0.25
    noise_share: float = 0.75
    steady_share: float = STEADY_SHARE
    """Of the noises, those that are hiss or rumble. Few recorded ones mask a word as fans do."""
    snr_db: tuple[float, float, float] = (0, 12, 60)
    """The lowest, the likeliest and the highest."""
    direct_db: tuple[float, float] = (-3, 15)
    """The range of a room's direct sound over its echo."""


class Surroundings:
    def __init__(self, noise: Noise, harshness: Harshness) -> None:
        self._noise, self._harshness = noise, harshness
        rng = np.random.default_rng(0)
        self._rooms = [
            augment.room_response(rng, rng.uniform(0.1, 0.7), rng.uniform(*harshness.direct_db))
            for _ in range(_ROOMS)
        ]

    def apply(self, rng: np.random.Generator, audio: np.ndarray, level: float) -> np.ndarray:
        """Noise is set against `level`, the RMS of the speech in `audio`."""
        if rng.random() < self._harshness.room_share:
            audio = augment.reverberate(audio, self._rooms[rng.integers(_ROOMS)])[: len(audio)]
        if rng.random() < self._harshness.noise_share:
            snr_db = rng.triangular(*self._harshness.snr_db)
            audio += augment.at_rms(
                self._noise(rng, len(audio), self._harshness.steady_share),
                level * augment.gain_factor(-snr_db),
            )
        return audio * np.float32(augment.gain_factor(rng.triangular(-30, 0, 12)))
