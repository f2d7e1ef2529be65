"""Mixes talk, music and noise into batches of band levels, as a home would.

The powers of sounds add in each mel band, so mixing needs no audio and no front end. Every batch
therefore has new mixtures, for a small part of the cost of training on it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kws_tiny.audio import augment
from kws_tiny.frontends import SAMPLE_RATE_HZ, FrontendSettings, Micro
from kws_tiny.frontends.log_mel import DB_PER_STEP
from kws_tiny.training.band_levels import band_centres_hz, features_of_levels
from kws_tiny.training.feature_bank import (
    BANK_FRONTEND,
    REFERENCE_RMS,
    bank_frames,
    random_rows,
    varied,
)
from kws_tiny.training.material import Pool
from kws_tiny.training.sounds import Draw, piece

_BANDS = BANK_FRONTEND.width
_LOG_MEL = BANK_FRONTEND.with_changes(hop_samples=2 * BANK_FRONTEND.hop_samples)
_RIPPLES = np.cos(np.outer(np.arange(5), np.linspace(0, np.pi, _BANDS)))
_PIECE_SAMPLES = 10 * SAMPLE_RATE_HZ
_LONGEST_BANK_SAMPLES = 3 * 3600 * SAMPLE_RATE_HZ
_VARIANTS = 3
_PHASE_FRAMES = 4096


@dataclass(frozen=True)
class Acoustics:
    """How often each condition occurs in training, and how far below the speech it is, in dB."""

    talk_share: float = 0.33
    talk_snr_db: tuple[float, float] = (5, 20)
    music_share: float = 0.22
    noise_share: float = 0.22
    sound_snr_db: tuple[float, float] = (2, 20)
    """This is for music and for noise."""
    hiss_snr_db: tuple[float, float] = (12, 60)
    hiss_share: float = 0.9
    band_limit_share: float = 0.2


class Mixture(NamedTuple):
    features: np.ndarray
    """Whole numbers as float32, shaped (rows, frames, bands)."""
    has_talk: np.ndarray
    """Whether each row has another voice in its background."""
    levels: np.ndarray
    """The band levels that the features come from."""


def can_mix(frontend: FrontendSettings) -> bool:
    """Whether a `Mixer` can make this front end's features."""
    return frontend in (_LOG_MEL, Micro())


def _bank(
    rng: np.random.Generator,
    pool: Pool,
    speed_range: float,
    room_share: float,
    frontend: FrontendSettings,
) -> np.ndarray:
    """Random pieces of a pool's recordings, joined. It is empty if the pool is."""

    def pieces() -> Iterator[np.ndarray]:
        # A long recording is drawn more often, but it must not crowd out many short ones.
        draw = Draw(pool.indices, np.sqrt(pool.lengths))
        missing = min(_LONGEST_BANK_SAMPLES, _VARIANTS * int(pool.lengths.sum()))
        while missing > 0:
            audio = piece(rng, pool, draw(rng), _PIECE_SAMPLES)
            missing -= len(audio)
            yield varied(rng, audio, speed_range ** rng.uniform(-1, 1), room_share)

    return np.concatenate([np.empty((0, _BANDS), np.int8), *bank_frames(pieces(), frontend)])


def background_banks(
    rng: np.random.Generator,
    talk: Pool,
    music: Pool,
    noise: Pool,
    frontend: FrontendSettings = _LOG_MEL,
) -> list[np.ndarray]:
    """The banks that a `Mixer` takes. Another voice is mostly across the room, so it has echo."""
    kinds = ((talk, 1.15, 0.7), (music, 1.35, 0.3), (noise, 1.3, 0.3))
    return [_bank(rng, *kind, frontend) for kind in kinds]


def band_power(levels: np.ndarray) -> np.ndarray:
    return np.exp2(levels * np.float32(0.25))


def _from_db(gain_db: np.ndarray) -> np.ndarray:
    return (10 ** (gain_db / 10)).astype(np.float32)


def _colouring_db(rng: np.random.Generator, rows: int, spread_db: float) -> np.ndarray:
    """A smooth frequency response for each row, shaped (rows, 1, bands). It keeps the level of the
    lower bands, which hold most of the power."""
    response = rng.normal(0, spread_db, (rows, 1, len(_RIPPLES))) @ _RIPPLES
    return response - response[..., : _BANDS // 2].mean(axis=2, keepdims=True)


def _band_limit_db(
    rng: np.random.Generator, rows: int, share: float, centres_hz: np.ndarray
) -> np.ndarray:
    """A telephone's band, a microphone at 8 kHz, or a small loudspeaker's missing bass."""
    shape = (rows, 1, 1)
    highest_hz = np.where(
        rng.random(shape) < 0.7, rng.uniform(3300, 4200, shape), rng.uniform(4200, 7500, shape)
    )
    above = np.maximum(0, centres_hz - highest_hz) * rng.uniform(0.05, 0.3, shape)
    below = 24 * np.maximum(0, np.log2(rng.uniform(100, 400, shape) / centres_hz))
    low_passed, high_passed = rng.random((2, *shape)) < share
    return -np.minimum(above, 80) * low_passed - below * high_passed


class Mixer:
    """Adds backgrounds, a microphone and a gain to speech that is at the banks' level."""

    def __init__(
        self, banks: list[np.ndarray], acoustics: Acoustics, frontend: FrontendSettings = _LOG_MEL
    ) -> None:
        rng = np.random.default_rng(0)
        self._acoustics, self._frontend = acoustics, frontend
        self._centres_hz = band_centres_hz(frontend)
        noises = (augment.coloured_noise(rng, 2**18, exponent) for exponent in (0, 1, 1, 2))
        self._hiss = np.concatenate(
            bank_frames((each * REFERENCE_RMS for each in noises), frontend)
        )
        talk, music, noise = banks
        self._noise = noise if len(noise) else self._hiss
        self._music = music if len(music) else self._noise
        self._talk = talk if len(talk) else self._noise
        # Two sounds add or cancel by their phases. A wide band averages that over its bins.
        bins = np.maximum(1, np.gradient(self._centres_hz) / 50)
        phases = rng.uniform(0, np.pi, (_PHASE_FRAMES, _BANDS))
        self._coherence = (1.8 * np.cos(phases) / np.sqrt(bins)).astype(np.float32)

    def _sound(
        self,
        rng: np.random.Generator,
        bank: np.ndarray,
        shape: tuple[int, int],
        snr_db: tuple[float, float],
        tempo: tuple[float, float] = (0.85, 1.15),
    ) -> np.ndarray:
        gain_db = _colouring_db(rng, shape[0], 2.5) - rng.uniform(*snr_db, (shape[0], 1, 1))
        hop = self._frontend.hop_samples / _LOG_MEL.hop_samples
        places = random_rows(rng, len(bank), *shape, (hop * tempo[0], hop * tempo[1]))
        return band_power(bank[places]) * _from_db(gain_db)

    def __call__(
        self, speech: np.ndarray, rng: np.random.Generator, quiet: np.ndarray | None = None
    ) -> Mixture:
        """`speech` holds levels shaped (rows, frames, bands), at the front end's hop. The rows that
        `quiet` marks get no talk, music or noise, but only the microphone's hiss."""
        background, has_talk = self.backgrounds(rng, *speech.shape[:2])
        if quiet is not None:
            background[quiet], has_talk[quiet] = 0, False
        levels = self.record(rng, speech, background)
        return Mixture(features_of_levels(self._frontend, levels), has_talk, levels)

    def backgrounds(
        self, rng: np.random.Generator, rows: int, frames: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The power in each band, and whether each row has a voice."""
        acoustics = self._acoustics
        shares = (acoustics.talk_share, acoustics.music_share, acoustics.noise_share)
        kinds = np.searchsorted(np.cumsum(shares), rng.random(rows))
        talks, has_music, has_noise = (kinds == kind for kind in range(len(shares)))
        # Speech that is drawn out over music stands in for singing.
        sings = has_music & (rng.random(rows) < 0.5)
        background = np.zeros((rows, frames, _BANDS), np.float32)
        for chosen, bank, snr_db, tempo in (
            (talks, self._talk, acoustics.talk_snr_db, (0.85, 1.15)),
            (has_music, self._music, acoustics.sound_snr_db, (0.7, 1.4)),
            (sings, self._talk, (8, 22), (0.3, 0.8)),
            (has_noise, self._noise, acoustics.sound_snr_db, (0.7, 1.4)),
        ):
            background[chosen] += self._sound(rng, bank, (chosen.sum(), frames), snr_db, tempo)
        return background, talks | sings

    def record(
        self, rng: np.random.Generator, speech: np.ndarray, background: np.ndarray
    ) -> np.ndarray:
        """The levels of both together, through a random microphone."""
        acoustics, (rows, frames, _) = self._acoustics, speech.shape
        voice = band_power(speech) * _from_db(_colouring_db(rng, rows, 1.5))
        coherence = self._coherence[random_rows(rng, _PHASE_FRAMES, rows, frames, (0.5, 0.5))]
        power = voice + background + coherence * np.sqrt(voice * background)
        power *= _from_db(_band_limit_db(rng, rows, acoustics.band_limit_share, self._centres_hz))
        hiss = self._sound(rng, self._hiss, (rows, frames), acoustics.hiss_snr_db)
        power += hiss * (rng.random((rows, 1, 1)) < acoustics.hiss_share)
        gain_db = _colouring_db(rng, rows, 1.5) + rng.triangular(-36, -2, 14, (rows, 1, 1))
        levels = 4 * np.log2(power) + (gain_db / DB_PER_STEP).astype(np.float32)
        return np.clip(np.rint(levels), -128, 127)
