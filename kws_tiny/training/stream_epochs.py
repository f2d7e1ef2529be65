"""The batches of a model that listens all the time, with the negatives that it finds hardest."""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from kws_tiny.audio import augment, words
from kws_tiny.frontends import FrontendSettings, LogMel
from kws_tiny.runs.models import FIRST_KEYWORD_CLASS, SILENCE, Model
from kws_tiny.support.storage import digest
from kws_tiny.training import (
    band_levels,
    feature_bank,
    mixing,
    sounds,
    stream_examples,
    surroundings,
)
from kws_tiny.training.disturbances import at_uneven_tempo, random_spectral_gain, spec_augment
from kws_tiny.training.epochs import (
    BATCH_SIZE,
    Batch,
    Predict,
    longest_mask_frames,
    steps_per_epoch,
)
from kws_tiny.training.examples import MINED, NO_KEYWORD
from kws_tiny.training.feature_cache import ahead, cached_set, code_key
from kws_tiny.training.material import Material
from kws_tiny.training.mixes import Mix
from kws_tiny.training.mixing import Mixer, background_banks, can_mix
from kws_tiny.training.stream_examples import Drawn, StreamExamples

_MINED_PER_BATCH, _RANDOM_PER_BATCH = 20, 4
_DRAWN_PER_BATCH = BATCH_SIZE - _MINED_PER_BATCH - _RANDOM_PER_BATCH
_NEGATIVE_ROWS_PER_STEP, _MOST_NEGATIVE_ROWS = 16, 1500
_USUAL_HOP_SAMPLES = 320
_MIXED_ROWS = 32
"""So few long rows at a time stay in the processor's cache."""


class StreamEpochs:
    """The epochs take turns over a few cached sets of speech, each time in new mixtures."""

    def __init__(
        self, material: Material, frontend: FrontendSettings, model: Model, seed: int, mix: Mix
    ) -> None:
        self._material, self._frontend, self._model = material, frontend, model
        self._seed, self._mix = seed, mix
        self._source = StreamExamples(material, frontend, model, mix)
        self.steps = steps_per_epoch(material, mix.examples_per_clip)
        # Frames that come twice as often make a set take twice the room and time.
        self._sets = math.ceil(mix.sets * min(1, frontend.hop_samples / _USUAL_HOP_SAMPLES))
        self._code = code_key(
            augment, words, sounds, surroundings, stream_examples, band_levels, feature_bank, mixing
        )
        timing = (self._source.frames, model.interval_frames, model.wait_ms)
        self.key = digest(material.key, frontend, timing, mix, seed, self._code)

    @cached_property
    def _mixer(self) -> Mixer:
        pools = (self._material.negatives, self._material.music, self._material.noise)
        key = digest(self._code, [pool.key for pool in pools], self._frontend)
        banks = cached_set(key, [0], lambda rng: background_banks(rng, *pools, self._frontend))
        return Mixer(banks, self._mix.acoustics, self._frontend)

    def _mixed(
        self, speech: np.ndarray, rng: np.random.Generator, quiet: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Features, and which rows have talk. For a teacher, each frame's levels follow it."""
        if not can_mix(self._frontend):
            return speech, np.zeros(len(speech), bool)
        features, has_talk, levels = self._mixer(speech, rng, quiet)
        return np.dstack([features, levels]) if self._mix.with_log_mel else features, has_talk

    def _as_log_mel(self, levels: np.ndarray) -> np.ndarray:
        every = _USUAL_HOP_SAMPLES // self._frontend.hop_samples
        return LogMel().to_float(levels[:, ::every] @ band_levels.to_log_mel_bands(self._frontend))

    def _examples(self, epoch: int) -> Drawn:
        draw = partial(self._source.draw, count=self.steps * _DRAWN_PER_BATCH)
        return Drawn(*cached_set(self.key, [self._seed, 0, epoch % self._sets], draw))

    def _prepare(self, epoch: int) -> tuple[Drawn, np.ndarray]:
        """An epoch's examples, and the long mixed negatives that it mines."""
        count = min(_MOST_NEGATIVE_ROWS, _NEGATIVE_ROWS_PER_STEP * self.steps)
        draw = partial(self._source.negatives, count=count)
        speech, _ = cached_set(self.key, [self._seed, 2, epoch % self._mix.negative_sets], draw)
        rng = np.random.default_rng([self._seed, 3, epoch])
        parts = np.split(speech, range(_MIXED_ROWS, count, _MIXED_ROWS))
        mixed = [self._mixed(part, rng)[0].astype(np.int8) for part in parts]
        return self._examples(epoch), np.concatenate(mixed)

    def sample(self, count: int) -> np.ndarray:
        features, _ = self._mixed(self._examples(0).features[:count], np.random.default_rng(0))
        return features[..., : self._frontend.width].astype(np.int8)

    def __call__(self, numbers: range, predict: Predict) -> Iterator[Iterator[Batch]]:
        for epoch, (drawn, negatives) in ahead(numbers, self._prepare):
            rng = np.random.default_rng([self._seed, 1, epoch])
            yield self._batches(drawn, self._mine(negatives, predict, rng), rng)

    def _mine(
        self, negatives: np.ndarray, predict: Predict, rng: np.random.Generator
    ) -> np.ndarray:
        """The stretches where the model now comes closest to firing, and some random ones."""
        frames, interval = self._source.frames, self._model.interval_frames
        decisions = (frames - self._model.window_frames) // interval + 1
        posteriors = predict(negatives[..., : self._frontend.width])
        keywords = posteriors[:, :, FIRST_KEYWORD_CLASS:].max(axis=2)
        stretches = keywords.shape[1] // decisions
        peaks = keywords[:, : stretches * decisions].reshape(-1, decisions).max(axis=1)
        count = self.steps * _MINED_PER_BATCH
        # Squaring the rank returns to the worst few again and again.
        mined = np.argsort(-peaks)[(rng.random(count) ** 2 * min(count, len(peaks))).astype(int)]
        random = rng.integers(len(peaks), size=self.steps * _RANDOM_PER_BATCH)
        rows, stretch = np.divmod(rng.permutation(np.append(mined, random)), stretches)
        starts = stretch * decisions * interval + rng.integers(-1, 2, len(rows))
        starts = np.clip(starts, 0, negatives.shape[1] - frames)
        return negatives[rows[:, None], starts[:, None] + np.arange(frames)]

    def _batches(
        self, drawn: Drawn, mined: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Batch]:
        order = rng.permutation(len(drawn.labels)).reshape(self.steps, -1)
        mask_frames = longest_mask_frames(self._frontend, self._model)
        silence, is_spectrum = self._model.labels.index(SILENCE), self._frontend.is_spectrum
        hop = self._frontend.hop_samples
        for rows, negatives in zip(order, np.split(mined, self.steps), strict=True):
            speech, labels = drawn.features[rows], drawn.labels[rows]
            if self._mix.varies_voices:
                speech = at_uneven_tempo(speech, self._source.word_end_frame, rng, hop)
            if self._mix.varies_voices and is_spectrum:
                speech = random_spectral_gain(speech, rng, hop)
            features, has_talk = self._mixed(speech, rng, drawn.stops_dead[rows])
            labels = np.where(has_talk & (labels == silence), NO_KEYWORD, labels)
            features, levels = np.dsplit(np.vstack([features, negatives]), [self._frontend.width])
            features = spec_augment(
                features, mask_frames, rng, self._mix.masked_share, is_spectrum=is_spectrum
            )
            labels = np.append(labels, np.full(len(negatives), MINED))
            for_teacher = [self._as_log_mel(levels)] if self._mix.with_log_mel else []
            yield (self._frontend.to_float(features), labels, *for_teacher)
