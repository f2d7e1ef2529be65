"""What the training loop needs of a source of batches, and that source for one-second clips."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from kws_tiny.audio import augment, words
from kws_tiny.frontends import FrontendSettings
from kws_tiny.runs.models import FIRST_KEYWORD_CLASS, Model
from kws_tiny.support.storage import digest
from kws_tiny.training import examples, sounds
from kws_tiny.training.disturbances import spec_augment
from kws_tiny.training.examples import ClipExamples, Examples
from kws_tiny.training.feature_cache import ahead, cached_set, code_key
from kws_tiny.training.material import Material

Batch = Sequence[np.ndarray]
"""Float features and labels, and at times the features for a teacher."""
Predict = Callable[[np.ndarray], np.ndarray]
"""From int8 features (clips, frames, bands) to posteriors (clips, decisions, classes)."""

BATCH_SIZE = 128
_MIN_STEPS, _MAX_STEPS = 20, 400
_CACHE_BYTES = 2**30
_MASK_SAMPLES, _WORD_SAMPLES = 1550, 12_000


class Epochs(Protocol):
    """An epoch depends on the seed, its number and the weights alone, so a run resumes exactly."""

    steps: int
    """The number of batches in an epoch."""
    key: str
    """A hash that changes whenever the batches would."""

    def sample(self, count: int) -> np.ndarray:
        """The int8 features of up to `count` examples, to calibrate quantization on."""

    def __call__(self, numbers: range, predict: Predict) -> Iterator[Iterator[Batch]]:
        """For each epoch, its batches of float features."""


def steps_per_epoch(material: Material, examples_per_clip: float) -> int:
    keyword_clips = np.count_nonzero(material.clip_classes >= FIRST_KEYWORD_CLASS)
    return int(np.clip(examples_per_clip * keyword_clips / BATCH_SIZE, _MIN_STEPS, _MAX_STEPS))


def longest_mask_frames(frontend: FrontendSettings, model: Model) -> int:
    """A window that is shorter than a word cannot see around a mask, so it gets none."""
    spans_a_word = frontend.samples_for(model.window_frames) >= _WORD_SAMPLES
    return _MASK_SAMPLES // frontend.hop_samples * spans_a_word


class ClipEpochs:
    """The epochs take turns over a few cached sets of augmented clips, each time with new masks."""

    def __init__(
        self, material: Material, frontend: FrontendSettings, model: Model, seed: int
    ) -> None:
        self._seed, self._frontend = seed, frontend
        self._mask_frames = longest_mask_frames(frontend, model)
        self._source = ClipExamples(material, frontend, model.clip_samples)
        self.steps = steps_per_epoch(material, 1.3)
        set_bytes = self.steps * BATCH_SIZE * self._source.frames * frontend.width
        self._set_count = _CACHE_BYTES // set_bytes or 1
        code = code_key(augment, words, sounds, examples)
        self.key = digest(material.key, frontend, self._source.frames, self.steps, seed, code)

    def _examples(self, epoch: int) -> Examples:
        seeds, count = [self._seed, 0, epoch % self._set_count], self.steps * BATCH_SIZE
        return Examples(*cached_set(self.key, seeds, lambda rng: self._source.draw(rng, count)))

    def sample(self, count: int) -> np.ndarray:
        return self._examples(0).features[:count]

    def __call__(self, numbers: range, predict: Predict) -> Iterator[Iterator[Examples]]:
        for epoch, drawn in ahead(numbers, self._examples):
            yield self._batches(drawn, np.random.default_rng([self._seed, 1, epoch]))

    def _batches(self, drawn: Examples, rng: np.random.Generator) -> Iterator[Examples]:
        for rows in rng.permutation(len(drawn.labels)).reshape(self.steps, -1):
            features = spec_augment(
                drawn.features[rows], self._mask_frames, rng, is_spectrum=self._frontend.is_spectrum
            )
            yield Examples(self._frontend.to_float(features), drawn.labels[rows])
