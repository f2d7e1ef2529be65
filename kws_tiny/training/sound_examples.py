"""Batches of sounds: balanced draws of clips, mixed with each other and with a home's sounds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from kws_tiny.audio import augment
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.frontends.log_mel import DB_PER_STEP
from kws_tiny.training.feature_bank import (
    BANK_FRONTEND,
    REFERENCE_RMS,
    bank_frames,
    random_rows,
    varied,
)
from kws_tiny.training.mixing import Acoustics, Mixer

BANK_RATE_HZ = SAMPLE_RATE_HZ / BANK_FRONTEND.hop_samples
SPEEDS = (1.0, 0.89, 1.12)
"""A clip is in the bank once at each speed. All but the first may be in a room."""
_BANDS = BANK_FRONTEND.width
_POWERS = np.exp2(np.arange(256, dtype=np.uint8).view(np.int8) / np.float32(4))
"""By a feature's byte."""
_INAUDIBLE_DB, _AUDIBLE_REACH_FRAMES = 40, 41
_LOUD_DB, _LOUD_REACH_FRAMES = 20, 25
SHORT_CLIP_S = 5.5
"""A clip up to this long was cut around its sound, so that is what its loud moments hold."""
_OVERHANG_FRAMES = 40
_TONES = 60
_MINED_ROWS = 48


@dataclass(frozen=True)
class SoundMix:
    """What the examples are made of."""

    negative_share: float = 0.15
    """Of the examples, those with no clip: speech, music, noise, tones or quiet."""
    mixup_share: float = 0.4
    """Of the others, those with a second clip on top."""
    tempo: tuple[float, float] = (0.8, 1.25)
    acoustics: Acoustics = Acoustics(0.2, (5, 25), 0.06, 0.2, (5, 25), (8, 60), 0.5, 0.15)  # noqa: RUF009


class Taught(NamedTuple):
    """A recording to learn from."""

    variants: Sequence[np.ndarray]
    """Its bank frames at the first few of `SPEEDS`."""
    holds: np.ndarray
    """For each class, the probability that it holds that sound."""
    weight: float
    """How often it is drawn."""
    events: np.ndarray | None = None
    """If its times are known: rows of a class, a start and an end in seconds."""


class Batch(NamedTuple):
    """Features, and the targets that `sound_loss` describes."""

    features: np.ndarray
    holds: np.ndarray
    least: np.ndarray
    most: np.ndarray


def variants_of(rng: np.random.Generator, pcm: np.ndarray, count: int) -> list[np.ndarray]:
    """The bank frames of a clip, whose loudest second is at the banks' level."""
    played = []
    for speed in SPEEDS[:count]:
        audio = varied(
            rng, np.pad(pcm, (0, BANK_FRONTEND.window_samples)), speed, 0.4 * (speed != 1)
        )
        seconds = np.array_split(audio, max(1, len(audio) // SAMPLE_RATE_HZ))
        played.append(audio * (REFERENCE_RMS / max(1e-3, *map(augment.rms, seconds))))
    return bank_frames(played)


def _power(features: np.ndarray) -> np.ndarray:
    return _POWERS.take(features.view(np.uint8))


class _Variant(NamedTuple):
    frames: np.ndarray
    """With a silent frame at each end."""
    audible: np.ndarray
    loud: np.ndarray
    loudness: np.ndarray
    """The running sum of the frames' amplitudes."""

    @classmethod
    def of(cls, frames: np.ndarray) -> "_Variant":
        frames = np.pad(frames, ((1, 1), (0, 0)), constant_values=-128)
        power = _power(frames).sum(axis=1)
        below_peak_db = 10 * np.log10(power.max() / power)
        sounds = below_peak_db < _INAUDIBLE_DB
        audible = maximum_filter1d(sounds, _AUDIBLE_REACH_FRAMES)
        loud = maximum_filter1d(below_peak_db < _LOUD_DB, _LOUD_REACH_FRAMES)
        audible[[0, -1]] = loud[[0, -1]] = False
        return cls(frames, audible, loud, np.cumsum(np.sqrt(power) * sounds, dtype=np.float32))


def _shifted(frames: np.ndarray, bands: int | np.integer) -> np.ndarray:
    """Higher or lower by whole bands."""
    return frames.take(np.arange(_BANDS) - bands, axis=1, mode="clip") if bands else frames


class SoundExamples:
    """Examples of `steps` decisions, for a model of this window and step."""

    def __init__(
        self,
        clips: Sequence[Taught],
        backgrounds: list[np.ndarray],
        mix: SoundMix,
        *,
        window_frames: int,
        step_frames: int,
        steps: int,
    ) -> None:
        self._clips, self._mix, self._mixer = clips, mix, Mixer(backgrounds, mix.acoustics)
        self._variants = [list(map(_Variant.of, clip.variants)) for clip in clips]
        self._limits = np.cumsum([clip.weight for clip in clips])
        self._frames = window_frames + step_frames * (steps - 1)
        self._centres = window_frames // 2 + step_frames * np.arange(steps)
        self._classes = len(clips[0].holds)
        rng = np.random.default_rng(0)
        tones = (augment.tone(rng, 2 * SAMPLE_RATE_HZ) * REFERENCE_RMS for _ in range(_TONES))
        # A fan or a tap must not pass for rain, or for any other sound that hisses.
        hisses = (augment.coloured_noise(rng, 2**16, n % 3) * REFERENCE_RMS for n in range(12))
        banks = [*backgrounds, *(np.concatenate(bank_frames(each)) for each in (tones, hisses))]
        shares = np.array([0.5, 0.15, 0.17, 0.06, 0.12]) * [len(bank) > 0 for bank in banks]
        self._negatives, self._negative_shares = banks, shares / shares.sum()

    def _clip(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """A stretch of a random clip around one of its louder moments, or one of its events."""
        index = self._limits.searchsorted(rng.random() * self._limits[-1])
        clip, which = self._clips[index], rng.integers(len(self._variants[index]))
        variant, rate_hz = self._variants[index][which], BANK_RATE_HZ / SPEEDS[which]
        stride = 2 * np.exp(rng.uniform(*np.log(self._mix.tempo)))
        span = stride * (self._centres[-1] - self._centres[0])
        anchor = float(variant.loudness.searchsorted(rng.random() * variant.loudness[-1]))
        if clip.events is not None and len(clip.events) and rng.random() < 0.7:
            sound = rng.choice(np.unique(clip.events[:, 0]))
            anchor = rate_hz * rng.uniform(*rng.choice(clip.events[clip.events[:, 0] == sound])[1:])
        earliest, latest = sorted((0, len(variant.frames) - span))
        start = anchor - rng.random() * span
        start = min(max(start, earliest - _OVERHANG_FRAMES), latest + _OVERHANG_FRAMES)
        places = start + stride * (np.arange(self._frames) - self._centres[0])
        rows = places.astype(np.int64)
        frames = _shifted(variant.frames.take(rows, axis=0, mode="clip"), rng.integers(-1, 2))
        least = np.zeros((len(self._centres), self._classes), np.float32)
        if clip.events is None:
            # Where a clip is silent its sounds are absent, however weak its label.
            audible = variant.audible.take(rows[self._centres], mode="clip")
            most = (audible[:, None] * (clip.holds > 0.05)).astype(np.float32)
            # The pooled label alone is met by marking the clearest moment, and no other.
            if len(variant.frames) <= SHORT_CLIP_S * rate_hz and (clip.holds > 0.5).sum() <= 1:
                loud = variant.loud.take(rows[self._centres], mode="clip")
                least[loud] = most[loud] = clip.holds
            return frames, clip.holds, least, most
        times_s = places[self._centres] / rate_hz
        reach_s = (times_s[1] - times_s[0]) / 2
        near = (clip.events[:, 2] > times_s[0]) & (clip.events[:, 1] < times_s[-1])
        for sound, start_s, end_s in clip.events[near]:
            least[(times_s > start_s - reach_s) & (times_s < end_s + reach_s), int(sound)] = 1
        return frames, least.max(axis=0), least, least

    def _negative(self, rng: np.random.Generator) -> np.ndarray:
        """Slow, high speech stands in for song, shouts and children."""
        bank = self._negatives[rng.choice(len(self._negatives), p=self._negative_shares)]
        tempo = (0.3, 0.8) if rng.random() < 0.25 else self._mix.tempo
        frames = bank[random_rows(rng, len(bank), 1, self._frames, tempo)[0]]
        return _shifted(frames, rng.integers(-1, 4))

    def batch(self, rng: np.random.Generator, rows: int, mined: Sequence[np.ndarray] = ()) -> Batch:
        """Half of the negatives come from `mined`, if there are any."""
        power = np.full((rows, self._frames, _BANDS), _POWERS.min())
        holds = np.zeros((rows, self._classes), np.float32)
        least, most = np.zeros((2, rows, len(self._centres), self._classes), np.float32)
        for row in range(rows):
            if rng.random() >= self._mix.negative_share:
                for layer in range(1 + (rng.random() < self._mix.mixup_share)):
                    frames, *targets = self._clip(rng)
                    gain = np.float32(10 ** (layer * rng.uniform(-0.8, 0.3)))
                    power[row] += _power(frames) * gain
                    for merged, target in zip((holds, least, most), targets, strict=True):
                        np.maximum(merged[row], target, out=merged[row])
            elif len(mined) and rng.random() < 0.5:
                power[row] = _power(mined[int(rng.integers(len(mined)))])
            elif rng.random() > 0.1:
                power[row] = _power(self._negative(rng))
        features = self._mixer(4 * np.log2(power), rng).features
        # Sounds can be much louder than the speech that the mixer's gains are meant for.
        louder = np.rint(rng.uniform(4, 14, (rows, 1, 1)) / DB_PER_STEP).astype(np.float32)
        features = np.where(features < -105, -128, np.minimum(features + louder, 127))
        return Batch(features, holds, least, most)

    def mined(
        self, rng: np.random.Generator, count: int, peak: Callable[[np.ndarray], np.ndarray]
    ) -> list[np.ndarray]:
        """Those of `count` random negatives that `peak` rates most like a sound."""
        negatives = np.stack([self._negative(rng) for _ in range(count)])
        groups = np.array_split(negatives, -(-count // 64))
        peaks = np.concatenate([peak(each.astype(np.float32)) for each in groups])
        return list(negatives[np.argsort(-peaks)[: min(_MINED_ROWS, 1 + count // 10)]])

    def batches(
        self, rng: np.random.Generator, count: int, rows: int, mined: Sequence[np.ndarray] = ()
    ) -> Iterator[Batch]:
        return (self.batch(rng, rows, mined) for _ in range(count))
