"""Examples for a model that listens all the time: a few decisions each, aligned to a word's end."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from kws_tiny.audio import augment
from kws_tiny.audio.files import to_pcm
from kws_tiny.audio.scenes import Sound
from kws_tiny.audio.words import cut, quietest_cuts
from kws_tiny.frontends import SAMPLE_RATE_HZ, Frontend, FrontendSettings
from kws_tiny.runs.models import Model
from kws_tiny.training.band_levels import level_meter
from kws_tiny.training.examples import NO_KEYWORD, Examples
from kws_tiny.training.feature_bank import REFERENCE_RMS, random_room
from kws_tiny.training.material import Material
from kws_tiny.training.mixes import Mix
from kws_tiny.training.mixing import can_mix
from kws_tiny.training.sounds import Sounds, Spoken
from kws_tiny.training.surroundings import Harshness, Surroundings

_DECISIONS_S = 0.3
_LAST_DECISION_AFTER_WORD_S = (0.24, 0.32)
_NEGATIVE_S = 8
_CROSSFADE_SAMPLES = 240
_ROOMS = 200


class Drawn(NamedTuple):
    """Examples before their backgrounds are added."""

    features: np.ndarray
    labels: np.ndarray
    stops_dead: np.ndarray
    """Whether each has its label from a sudden stop, which a background would hide."""


class _Example(NamedTuple):
    audio: np.ndarray
    label: int = NO_KEYWORD
    stops_dead: bool = False


def _samples(rng: np.random.Generator, shortest_s: float, longest_s: float) -> int:
    return int(rng.uniform(shortest_s, longest_s) * SAMPLE_RATE_HZ)


def _fade_out(audio: np.ndarray, count: int) -> np.ndarray:
    return audio * np.minimum(np.arange(len(audio), 0, -1, dtype=np.float32) / count, 1)


def _joined(head: np.ndarray, tail: np.ndarray) -> np.ndarray:
    overlap = min(_CROSSFADE_SAMPLES, len(head), len(tail))
    audio = cut(_fade_out(head, _CROSSFADE_SAMPLES), 0, len(head) + len(tail) - overlap)
    audio[len(head) - overlap :] += _fade_out(tail[::-1], _CROSSFADE_SAMPLES)[::-1]
    return audio


def _spliced(first: Spoken, second: Spoken, share: float) -> Spoken:
    """The `share` of one word from its start, and the rest of another at the same level."""
    (head, start, head_end), (tail, tail_start, end) = first, second
    gain = augment.rms(head[start:head_end]) / max(augment.rms(tail[tail_start:end]), 1)
    audio = _joined(
        head[: start + int(share * (head_end - start))],
        tail[tail_start + int(share * (end - tail_start)) :] * np.float32(gain),
    )
    return audio, start, max(start + 1, len(audio) - len(tail) + end)


class StreamExamples:
    """Draws speech in rooms. If the front end's features can be mixed, this gives band levels and
    leaves the backgrounds to the mixer. Otherwise noise is added here, to the audio."""

    def __init__(
        self, material: Material, frontend: FrontendSettings, model: Model, mix: Mix
    ) -> None:
        self._sounds = Sounds(material)
        self._frames_of = (
            level_meter(frontend) if can_mix(frontend) else Frontend(frontend).features
        )
        steps = round(_DECISIONS_S * SAMPLE_RATE_HZ / frontend.hop_samples / model.interval_frames)
        self.frames = model.window_frames + steps * model.interval_frames
        self._count = frontend.samples_for(self.frames)
        self._wait_samples = model.wait_samples
        after_word = model.wait_samples + np.mean(_LAST_DECISION_AFTER_WORD_S) * SAMPLE_RATE_HZ
        self.word_end_frame = max(0, self.frames - 1 - int(after_word / frontend.hop_samples))
        self.mix = mix
        rng = np.random.default_rng(0)
        self._rooms = [random_room(rng) for _ in range(_ROOMS)]
        noisy = Surroundings(self._sounds.noise, Harshness(room_share=0))
        self._surroundings = None if can_mix(frontend) else noisy

    def draw(self, rng: np.random.Generator, count: int) -> Drawn:
        examples = (self._example(rng) for _ in range(count))
        rows = [(self._frames_of(to_pcm(audio)), *facts) for audio, *facts in examples]
        return Drawn(*map(np.array, zip(*rows, strict=True)))

    def negatives(self, rng: np.random.Generator, count: int) -> Examples:
        """Long stretches without a keyword, to mine for what the model gets wrong."""
        features = [self._frames_of(to_pcm(self._negative(rng))) for _ in range(count)]
        return Examples(np.stack(features), np.full(count, NO_KEYWORD))

    def _example(self, rng: np.random.Generator) -> _Example:
        sounds = self._sounds
        after_word = self._wait_samples + _samples(rng, *_LAST_DECISION_AFTER_WORD_S)
        if rng.random() < self.mix.keyword_share:
            label = sounds.keyword_class(rng)
            word = sounds.word(rng, label)
            # Keywords are spliced too, or the joint alone would give the near misses away.
            if rng.random() < self.mix.spliced_keyword_share:
                word = _spliced(word, sounds.word(rng, label), rng.uniform(0.3, 0.7))
                return _Example(self._scene(rng, *word, after_word), label)
            return self._at_times_cut_off(rng, word, label, after_word)
        kind = rng.random()
        if kind < self.mix.near_miss_share:
            return _Example(self._scene(rng, *self._near_miss(rng), after_word))
        if kind < 0.5:
            return self._unknown(rng, after_word)
        if kind < 0.62:
            word = sounds.other_word(rng, backwards=False)
            return _Example(self._scene(rng, *word, _samples(rng, -0.2, 1.2)))
        if kind < 0.88:
            return self._part_of_keyword(rng)
        if kind < 0.93:
            return _Example(self._no_speech(rng, self._count, sounds.household))
        return _Example(self._no_speech(rng, self._count, sounds.background), sounds.silence_class)

    def _no_speech(self, rng: np.random.Generator, count: int, sound: Sound) -> np.ndarray:
        """A sound that lasts, or sounds that start and stop as words do."""
        if rng.random() < 0.35:
            return sound(rng, count)
        audio, at = np.zeros(count, np.float32), _samples(rng, -0.5, 1.5)
        while at < count:
            noise = sound(rng, _samples(rng, 0.15, 1.3))
            audio += cut(noise, -at, count)
            at += len(noise) + _samples(rng, 0.3, 1.2)
        return audio

    def _unknown(self, rng: np.random.Generator, after_word: int) -> _Example:
        """A corpus has few other words, so some are made up."""
        sounds, kind = self._sounds, rng.random()
        if sounds.has_speech and kind < 0.25:
            audio = self._syllables(rng)
            word = audio, 0, len(audio)
            return _Example(self._scene(rng, *word, after_word), sounds.unknown_class)
        word = sounds.other_word(rng, backwards=kind > 0.92)
        if 0.25 < kind < 0.45:
            word = _spliced(word, sounds.other_word(rng, backwards=False), rng.uniform(0.25, 0.6))
            return _Example(self._scene(rng, *word, after_word), sounds.unknown_class)
        return self._at_times_cut_off(rng, word, sounds.unknown_class, after_word)

    def _at_times_cut_off(
        self, rng: np.random.Generator, word: Spoken, label: int, after_word: int
    ) -> _Example:
        (audio, start, end), mix, sounds = word, self.mix, self._sounds
        stops_dead = mix.quiet_cuts and sounds.is_cut_short(word, label)
        if mix.cut_off and rng.random() < min(0.15, mix.cuts_per_cut_clip * sounds.cut_off_share):
            end = start + max(1, int(rng.uniform(*mix.cut_off) * (end - start)))
            audio, stops_dead = audio[:end], mix.quiet_cuts
        return _Example(self._scene(rng, audio, start, end, after_word), label, stops_dead)

    def _syllables(self, rng: np.random.Generator) -> np.ndarray:
        """A word's length of running speech, cut where it is quietest, to stand alone."""
        speech = self._sounds.speech(rng, _samples(rng, 0.6, 1.1))
        start, end = quietest_cuts(speech)
        audio = augment.change_speed(speech[start:end], rng.uniform(0.8, 1.1))
        return _fade_out(_fade_out(audio[::-1], _CROSSFADE_SAMPLES)[::-1], _samples(rng, 0.02, 0.1))

    def _near_miss(self, rng: np.random.Generator) -> Spoken:
        """At most half of a keyword, and the rest of another word."""
        sounds, share = self._sounds, rng.uniform(0.3, 0.5)
        keyword = sounds.word(rng, sounds.keyword_class(rng))
        if sounds.has_speech and rng.random() < 0.5:
            speech = sounds.speech(rng, _samples(rng, 0.5, 0.9))
            other = speech, 0, len(speech)
        else:
            other = sounds.other_word(rng, backwards=False)
        if rng.random() < 0.5:
            return _spliced(keyword, other, share)
        return _spliced(other, keyword, 1 - share)

    def _part_of_keyword(self, rng: np.random.Generator) -> _Example:
        """Half a word must not fire: not yet finished, broken off, or without its start."""
        audio, start, end = self._sounds.word(rng, self._sounds.keyword_class(rng))
        part, kind = int(rng.uniform(*self.mix.part_of_word) * (end - start)), rng.random()
        if kind < 0.25:
            return _Example(self._scene(rng, audio, start, end, start + part - end))
        if kind < 0.8:
            # A voice takes a moment to die away.
            fade = _samples(rng, 0.02, 0.12)
            if is_late := rng.random() < self.mix.late_break_share:
                part = int(rng.uniform(*self.mix.late_break) * (end - start))
                fade = _samples(rng, 0.01, 0.035)
            broken = _fade_out(audio[: start + part], fade)
            after_word = self._wait_samples + _samples(rng, 0.2, 0.6)
            heard = self._scene(rng, broken, start, start + part, after_word, runs_on=not is_late)
            return _Example(heard, stops_dead=is_late)
        part = part * 3 // 4
        return _Example(self._scene(rng, audio[end - part :], 0, part, _samples(rng, 0.2, 0.6)))

    def _scene(
        self,
        rng: np.random.Generator,
        clip: np.ndarray,
        start: int,
        end: int,
        after_word: int,
        *,
        runs_on: bool = True,
    ) -> np.ndarray:
        """A word that ends `after_word` samples before the example does, at times amid speech."""
        count, level = self._count, augment.rms(clip[start:end])
        offset = count - after_word - end
        audio = cut(clip, -offset, count)
        # Were a cut-off word followed by speech, it would be like any word that starts the same.
        if self.mix.cut_off and len(clip) - end < _CROSSFADE_SAMPLES:
            runs_on = False
        for chance, is_before in ((0.15, True), (self.mix.run_on_share * runs_on, False)):
            if rng.random() < chance:
                speech = self._talk(rng, SAMPLE_RATE_HZ)
                speech = augment.at_rms(speech, level * rng.uniform(0.4, 1.3))
                gap = int((0.4 * rng.random() ** 3 - 0.02) * SAMPLE_RATE_HZ)
                at = offset + (start - gap - len(speech) if is_before else end + gap)
                audio += cut(speech, -at, count)
        return self._in_room(rng, audio, level)

    def _in_room(self, rng: np.random.Generator, audio: np.ndarray, level: float) -> np.ndarray:
        """`level` is the RMS of the speech in `audio`."""
        if rng.random() < self.mix.room_share:
            audio = augment.reverberate(audio, self._rooms[rng.integers(_ROOMS)])[: len(audio)]
        audio = audio * np.float32(REFERENCE_RMS / max(level, 1))
        return self._surroundings.apply(rng, audio, REFERENCE_RMS) if self._surroundings else audio

    def _talk(self, rng: np.random.Generator, count: int) -> np.ndarray:
        if self._sounds.has_speech:
            return self._sounds.speech(rng, count)
        audio, start, end = self._sounds.other_word(rng, backwards=False)
        return audio[start:end]

    def _negative(self, rng: np.random.Generator) -> np.ndarray:
        sounds, count, kind = self._sounds, _NEGATIVE_S * SAMPLE_RATE_HZ, rng.random()
        if rng.random() < self.mix.mined_sounds_share:
            return self._no_speech(rng, count, sounds.household)
        pieces, missing = [], count
        while missing > 0:
            if sounds.has_speech and kind > 1 - self.mix.mined_syllables_share:
                piece = self._syllables(rng)
            elif sounds.has_speech and kind > 0.2:
                piece = augment.change_speed(sounds.speech(rng, count), rng.uniform(0.82, 1.2))
                # Shuffled or backwards, speech holds sound sequences that a small corpus lacks.
                if rng.random() < 0.4:
                    parts = np.split(
                        piece, np.sort(rng.integers(len(piece), size=len(piece) // 4000))
                    )
                    piece = reduce(_joined, (parts[at] for at in rng.permutation(len(parts))))
                piece = piece[::-1] if rng.random() < 0.1 else piece
            else:
                piece = sounds.other_word(rng, backwards=False)[0]
            pieces += [np.zeros(_samples(rng, 0, 0.8), np.float32), piece]
            missing -= len(pieces[-2]) + len(piece)
        audio = np.concatenate(pieces)[:count]
        return self._in_room(rng, audio, augment.rms(audio))
