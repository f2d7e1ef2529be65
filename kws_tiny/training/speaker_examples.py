"""Takes in groups by speaker, through random rooms, backgrounds and microphones."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from kws_tiny.audio import augment, words
from kws_tiny.audio.files import to_pcm
from kws_tiny.frontends import SAMPLE_RATE_HZ, Frontend, FrontendSettings
from kws_tiny.speaker.speech import speech_crop
from kws_tiny.support.storage import digest
from kws_tiny.training import feature_bank, mixing
from kws_tiny.training.feature_cache import ahead, cached_set, code_key
from kws_tiny.training.material import Pool
from kws_tiny.training.sounds import Draw

GROUP_TAKES = 4
_COLUMNS = 14
# Faster or slower, a voice is another person's, which triples the speakers.
_SPEEDS = (0.9, 1.0, 1.1)
_PIECE_SAMPLES, _BLOCK_SAMPLES = SAMPLE_RATE_HZ, SAMPLE_RATE_HZ // 10
_LOUD_BLOCK_SHARE = 0.1
_MIN_STEPS, _MAX_STEPS, _SETS = 10, 200, 5
_MANY_SPEAKERS = 1000
_MOST_SECONDS_EACH, _MAIN_SHARE = 60, 0.55
_ROOMS, _ROOM_SHARE, _TALKERS = 300, 0.45, 300
_MIXED_SHARE = {"dry": 0.4, "in a room": 0.85}
_ACOUSTICS = mixing.Acoustics(
    talk_share=0.15,
    talk_snr_db=(8, 25),
    music_share=0.1,
    noise_share=0.2,
    sound_snr_db=(5, 25),
    hiss_snr_db=(8, 40),
    hiss_share=0.8,
    band_limit_share=0.05,
)


class SpeakerEpochs:
    """A batch is features, which columns are speech, and speakers. With `grouped`, each speaker's
    takes lie side by side.

    Rooms and speeds need audio, so a few sets of them are made once and cached. Backgrounds and
    microphones are added to the features, anew for every batch."""

    def __init__(
        self,
        takes: Pool,
        speakers: Sequence[str],
        main_speakers: set[str],
        backgrounds: tuple[Pool, Pool],
        frontend: FrontendSettings,
        seed: int,
        *,
        grouped: bool,
    ) -> None:
        """`main_speakers` give over half of the examples. `backgrounds` are music and noise."""
        by_speaker = defaultdict(list)
        for index, speaker in zip(takes.indices, speakers, strict=True):
            by_speaker[speaker].append(index)
        self._takes, self._groups, self._backgrounds = takes, list(by_speaker.values()), backgrounds
        self._seed, self._grouped, self._frontend = seed, grouped, Frontend(frontend)
        seconds = np.array([takes.store.lengths[each].sum() for each in self._groups])
        seconds = seconds / SAMPLE_RATE_HZ
        weights = np.minimum(seconds, _MOST_SECONDS_EACH) ** 0.7
        is_main = np.array([speaker in main_speakers for speaker in by_speaker])
        share = max(_MAIN_SHARE, weights[is_main].sum() / weights.sum())
        for chosen, total in ((is_main, share), (~is_main, 1 - share)):
            weights[chosen] = total * weights[chosen] / weights[chosen].sum()
        self._speaker = Draw(np.arange(len(weights)), weights)
        self._loud_places = cache(self._find_loud_places)
        self._batch_groups = 64 if len(self._groups) >= _MANY_SPEAKERS else 32
        self.class_count = len(self._groups) * len(_SPEEDS)
        self.steps = int(
            np.clip(seconds.sum() / GROUP_TAKES / self._batch_groups, _MIN_STEPS, _MAX_STEPS)
        )
        code = code_key(augment, feature_bank, mixing, sys.modules[__name__])
        audio = (takes.fingerprints, list(speakers), is_main.tolist())
        self.frontend = frontend
        self.key = digest(audio, [each.key for each in backgrounds], frontend, seed, code)

    def _find_loud_places(self, index: int) -> np.ndarray:
        """A piece around one of these samples holds speech, and not just a pause."""
        pcm = self._takes.store.read(index)
        blocks = words.cut(pcm, 0, max(1, len(pcm) // _BLOCK_SAMPLES) * _BLOCK_SAMPLES)
        power = blocks.reshape(-1, _BLOCK_SAMPLES).astype(np.float32).var(axis=1)
        loud = np.flatnonzero(power >= _LOUD_BLOCK_SHARE * np.sort(power)[int(0.9 * len(power))])
        return loud * _BLOCK_SAMPLES + _BLOCK_SAMPLES // 2

    def _piece(self, rng: np.random.Generator, index: int, speed: float) -> np.ndarray:
        count, places = int(_PIECE_SAMPLES * speed), self._loud_places(index)
        start = places[rng.integers(len(places))] - count // 2 + rng.integers(_BLOCK_SAMPLES)
        start = int(max(0, min(start, self._takes.store.lengths[index] - count)))
        audio = self._takes.store.read(index, start, count).astype(np.float32)
        audio = audio if speed == 1 else augment.change_speed(audio, speed)
        return words.cut(audio, 0, _PIECE_SAMPLES)

    def _draw(self, rng: np.random.Generator) -> list[np.ndarray]:
        rooms, rows = [feature_bank.random_room(rng) for _ in range(_ROOMS)], []
        for _ in range(self.steps * self._batch_groups):
            speaker, speed = self._speaker(rng), int(rng.integers(len(_SPEEDS)))
            for index in np.resize(rng.permutation(self._groups[speaker]), GROUP_TAKES):
                audio = self._piece(rng, index, _SPEEDS[speed])
                if in_room := rng.random() < _ROOM_SHARE:
                    audio = augment.reverberate(audio, rooms[rng.integers(_ROOMS)])[: len(audio)]
                # A word fills about half of its piece, and it is the word that must have the level.
                audio = augment.at_rms(audio, feature_bank.REFERENCE_RMS / 1.4)
                features = self._frontend.features(to_pcm(audio))
                rows.append((features, in_room, speaker * len(_SPEEDS) + speed))
        return [np.array(column) for column in zip(*rows, strict=True)]

    @cached_property
    def _mixer(self) -> mixing.Mixer:
        def banks(rng: np.random.Generator) -> list[np.ndarray]:
            longest = self._takes.indices[np.argsort(self._takes.lengths)[-_TALKERS:]]
            talk = Pool(self._takes.store, longest)
            return mixing.background_banks(rng, talk, *self._backgrounds)

        return mixing.Mixer(cached_set(self.key, [self._seed, _SETS], banks), _ACOUSTICS)

    def _examples(self, epoch: int) -> list[np.ndarray]:
        return cached_set(self.key, [self._seed, epoch % _SETS], self._draw)

    def __call__(self, numbers: range) -> Iterator[Iterator[list[np.ndarray]]]:
        for epoch, examples in ahead(numbers, self._examples):
            yield self._batches(*examples, rng=np.random.default_rng([self._seed, 1, epoch]))

    def _batches(
        self, *examples: np.ndarray, rng: np.random.Generator
    ) -> Iterator[list[np.ndarray]]:
        features, in_room, labels = examples
        order = rng.permutation(
            np.arange(len(labels)).reshape(-1, GROUP_TAKES if self._grouped else 1)
        )
        for rows in order.reshape(self.steps, -1):
            batch = features[rows]
            shares = np.where(in_room[rows], _MIXED_SHARE["in a room"], _MIXED_SHARE["dry"])
            mixed = rng.random(len(rows)) < shares
            batch[mixed] = _through_microphones(self._mixer(batch[mixed], rng).features, rng)
            crops = (speech_crop(each, _COLUMNS, rng) for each in batch)
            levelled, is_speech = map(np.array, zip(*crops, strict=True))
            yield [self.frontend.to_float(_masked(levelled, rng)), is_speech, labels[rows]]


def _through_microphones(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half get finer ripples than the mixer gives, and lose bass and treble."""
    count, _, width = features.shape
    bands = np.arange(width)
    ripples = np.cos(np.outer(np.arange(1, 9), np.linspace(0, np.pi, width)))
    response = rng.normal(0, 2 / np.sqrt(np.arange(1, 9)), (count, 8)) @ ripples
    for distance in (bands, bands[::-1]):
        lost = np.maximum(0, rng.uniform(-2, 8, (count, 1)) - distance)
        response -= lost * rng.uniform(0, 4, (count, 1))
    response = np.rint(response * (rng.random((count, 1)) < 0.5)).astype(np.float32)
    return np.clip(features + response[:, None], -128, 127)


def _masked(levelled: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A third lose a few bands (Park et al. 2019)."""
    count, _, width = levelled.shape
    offsets = np.arange(width) - rng.integers(width, size=(count, 1))
    masked = (offsets >= 0) & (offsets < rng.integers(-7, 5, (count, 1)))
    means = levelled.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    return np.where(masked[:, None], means, levelled)
