"""Random words, speech and noise from the training material."""

from functools import cache, cached_property

import numpy as np

from kws_tiny.audio import augment
from kws_tiny.audio.files import origins
from kws_tiny.audio.words import cut, is_cut_off, word_span
from kws_tiny.frontends.log_mel import SAMPLE_RATE_HZ
from kws_tiny.runs.models import FIRST_KEYWORD_CLASS, SILENCE, UNKNOWN
from kws_tiny.training.material import Material, Pool

_LONGEST_CLIP_SAMPLES = 30 * SAMPLE_RATE_HZ
_SAVED_ERROR_WEIGHT = 10
_PROBED_CLIPS = 500
_CUT_SHORT_SHARE = 0.7
STEADY_SHARE = 0.15

Spoken = tuple[np.ndarray, int, int]
"""Audio, and its word's start and end."""


class Draw:
    """Weighted random choice, cheap enough to call once an example."""

    def __init__(self, values: np.ndarray, weights: np.ndarray) -> None:
        self._values, self._limits = values, np.cumsum(weights, dtype=float)

    def __len__(self) -> int:
        return len(self._values)

    def __call__(self, rng: np.random.Generator) -> int:
        return int(self._values[self._limits.searchsorted(rng.random() * self._limits[-1])])


class Noise:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._draw = pool, Draw(pool.indices, pool.lengths)

    def __call__(
        self, rng: np.random.Generator, count: int, steady_share: float = STEADY_SHARE
    ) -> np.ndarray:
        if not len(self._draw) or rng.random() < steady_share:
            return augment.coloured_noise(rng, count, exponent=int(rng.integers(3)))
        return augment.looped(piece(rng, self._pool, self._draw(rng), count), 0, count)


class Sounds:
    def __init__(self, material: Material) -> None:
        self._material = material
        self.unknown_class, self.silence_class = map(material.labels.index, (UNKNOWN, SILENCE))
        self._by_class = [
            Draw(material.clips.indices[chosen], material.clip_weights[chosen])
            for chosen in (material.clip_classes == label for label in range(len(material.labels)))
        ]
        negatives = material.negatives
        is_error = [bool(origins(negatives.store.paths[index])) for index in negatives.indices]
        weights = negatives.lengths * np.where(is_error, _SAVED_ERROR_WEIGHT, 1)
        self._speech = Draw(negatives.indices, weights)
        self.noise = Noise(material.noise)
        self._music = Noise(material.music) if len(material.music) else self.noise
        self._span = cache(lambda index: word_span(self._clip(index)))

    def _clip(self, index: int) -> np.ndarray:
        return self._material.clips.store.read(index, count=_LONGEST_CLIP_SAMPLES)

    def _probe(self, label: int) -> list[int]:
        rng, draw = np.random.default_rng(0), self._by_class[label]
        return [draw(rng) for _ in range(_PROBED_CLIPS)]

    @cached_property
    def _whole_word_samples(self) -> dict[int, float]:
        """For each class of words, a length that the clips which are cut short do not sway."""
        lengths = {
            label: np.diff([self._span(index) for index in self._probe(label)])
            for label, draw in enumerate(self._by_class)
            if len(draw) and label != self.silence_class
        }
        return {label: float(np.percentile(each, 75)) for label, each in lengths.items()}

    def is_cut_short(self, word: Spoken, label: int) -> bool:
        """A closely trimmed clip also ends while it is loud, but it has a whole word's length."""
        audio, start, end = word
        whole = self._whole_word_samples.get(label, 0)
        return end - start < _CUT_SHORT_SHARE * whole and is_cut_off(audio)

    @cached_property
    def cut_off_share(self) -> float:
        """Of clips that are cut short, for the keyword with the most of them."""
        counts = (
            sum(
                self.is_cut_short((self._clip(at), *self._span(at)), label)
                for at in self._probe(label)
            )
            for label in range(FIRST_KEYWORD_CLASS, len(self._by_class))
        )
        return max(counts) / _PROBED_CLIPS

    @property
    def has_unknown_words(self) -> bool:
        return len(self._by_class[self.unknown_class]) > 0

    @property
    def has_speech(self) -> bool:
        return len(self._speech) > 0

    def keyword_class(self, rng: np.random.Generator) -> int:
        return int(rng.integers(FIRST_KEYWORD_CLASS, len(self._by_class)))

    def other_word(self, rng: np.random.Generator, backwards: bool) -> Spoken:
        """Backwards, a keyword is a word-like sound in the very voices that say the keywords."""
        if self.has_unknown_words and not backwards:
            return self.word(rng, self.unknown_class)
        audio, start, end = self.word(rng, self.keyword_class(rng))
        return audio[::-1], len(audio) - end, len(audio) - start

    def word(self, rng: np.random.Generator, label: int) -> Spoken:
        """A clip at a random speed, with its word's start and end."""
        index = self._by_class[label](rng)
        start, end = self._span(index)
        speed = rng.uniform(0.86, 1.16)
        return augment.change_speed(self._clip(index), speed), int(start / speed), int(end / speed)

    def speech(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """At most `count` samples of the negatives."""
        return piece(rng, self._material.negatives, self._speech(rng), count)

    def background(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Noise alone, from digital silence up to loud."""
        level = augment.FULL_SCALE * augment.gain_factor(rng.uniform(-95, -8))
        return augment.at_rms(self.noise(rng, count), level * (rng.random() > 0.03))

    def household(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Noise, music or an appliance's tone at any pitch, from faint to loud."""
        kind, speed = rng.random(), 1.5 ** rng.uniform(-1, 1)
        if kind < 0.15:
            audio = augment.tone(rng, count)
        else:
            played = (self._music if kind < 0.4 else self.noise)(rng, int(count * speed) + 1)
            audio = cut(augment.change_speed(played, speed), 0, count)
        return augment.at_rms(
            audio, augment.FULL_SCALE * augment.gain_factor(rng.uniform(-50, -12))
        )


def piece(rng: np.random.Generator, pool: Pool, index: int, count: int) -> np.ndarray:
    start = int(rng.integers(max(1, pool.store.lengths[index] - count)))
    return pool.store.read(index, start, count).astype(np.float32)
