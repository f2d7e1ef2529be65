"""The audio that a stream is made of: long recordings, and clips set into noise."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kws_tiny.audio import augment
from kws_tiny.audio.files import Fingerprint, read_audio, read_blocks
from kws_tiny.audio.words import SpanFinder, cut, phrase_span, word_span
from kws_tiny.datasets.labels import require_label_within
from kws_tiny.evaluation.conditions import Condition
from kws_tiny.frontends.log_mel import SAMPLE_RATE_HZ
from kws_tiny.runs.decoders import Keyword, SoundKeyword

_ROOM_NOISE_DBFS = -66
_FADE_SAMPLES = 80
_LONGEST_QUIET_SAMPLES = 60 * SAMPLE_RATE_HZ


class Word(NamedTuple):
    """A spoken keyword, in samples."""

    start: int
    end: int
    keyword: int


@dataclass
class Playback:
    """What playing a source showed."""

    fingerprint: Fingerprint = field(default_factory=Fingerprint)
    words: list[Word] = field(default_factory=list)
    lead_samples: int = 0
    """Added before the file's own audio."""


@dataclass(frozen=True)
class Recording:
    """Played as it is. `words` are its labelled keywords."""

    path: Path
    words: tuple[Word, ...] = ()
    first_sample: int = 0
    """Where playing starts, in a recording without words whose earlier part trained the model."""
    closing_samples: int = field(default=0, repr=False)
    """The further quiet after which its last keyword is reported."""

    def play(self, condition: Condition, playback: Playback) -> Iterator[np.ndarray]:
        rng, samples, playback.lead_samples = None, 0, -self.first_sample
        for block in map(playback.fingerprint.add, read_blocks(self.path)):
            rng = rng or np.random.default_rng(playback.fingerprint.value)
            if samples + len(block) > self.first_sample:
                yield condition.apply(block[max(0, self.first_sample - samples) :], rng)
            samples += len(block)
        if self.words:
            last_s = self.words[-1].start / SAMPLE_RATE_HZ
            require_label_within(self.path, last_s, samples / SAMPLE_RATE_HZ)
        playback.words = [_at_speed(word, condition.speed) for word in self.words]
        if self.words:
            # A word at the very end needs time to be detected.
            quiet = np.full(SAMPLE_RATE_HZ + self.closing_samples, block[-1])
            yield condition.apply(quiet, np.random.default_rng(0))


@dataclass(frozen=True)
class SpokenClip:
    """One word, with quiet room noise before and after. `keyword` is None for any other word."""

    path: Path
    keyword: int | None
    find_span: SpanFinder = field(default=word_span, kw_only=True, repr=False)
    closing_samples: int = field(default=0, kw_only=True, repr=False)
    """The further quiet after which its keyword is reported."""

    def play(self, condition: Condition, playback: Playback) -> Iterator[np.ndarray]:
        clip = playback.fingerprint.add(read_audio(self.path))
        rng = np.random.default_rng(playback.fingerprint.value)
        # The random part varies where the word falls between two decisions.
        lead = playback.lead_samples = int(rng.uniform(0.75, 1) * SAMPLE_RATE_HZ)
        start, end = (lead + sample for sample in self.find_span(clip))
        count = lead + len(clip) + SAMPLE_RATE_HZ + self.closing_samples
        fade = np.minimum(np.arange(len(clip), dtype=np.float32) / _FADE_SAMPLES, 1)
        audio = cut((clip - np.float32(clip.mean())) * fade * fade[::-1], -lead, count)
        level = augment.FULL_SCALE * augment.gain_factor(_ROOM_NOISE_DBFS)
        audio += augment.coloured_noise(rng, count) * np.float32(level)
        if self.keyword is not None:
            playback.words = [_at_speed(Word(start, end, self.keyword), condition.speed)]
        yield condition.apply(audio, rng, slice(start, end))


@dataclass(frozen=True)
class SpokenDialog(SpokenClip):
    """A command that starts 0 to 1 s after a wake word, and then a whole time-out of quiet."""

    wake: SpokenClip
    timeout_samples: int

    def play(self, condition: Condition, playback: Playback) -> Iterator[np.ndarray]:
        opening = Playback()
        first = np.concatenate(list(self.wake.play(condition, opening)))
        second = np.concatenate(list(super().play(condition, playback)))
        (wake,), (command,) = opening.words, playback.words
        rng = np.random.default_rng(playback.fingerprint.value + 1)
        half_pause = int(rng.uniform(0, 0.5) * SAMPLE_RATE_HZ)
        first, skipped = first[: wake.end + half_pause], max(0, command.start - half_pause)
        shift = len(first) - skipped
        playback.words = [wake, Word(command.start + shift, command.end + shift, command.keyword)]
        playback.lead_samples += shift
        quiet = np.resize(
            second[-SAMPLE_RATE_HZ // 2 :], min(self.timeout_samples, _LONGEST_QUIET_SAMPLES)
        )
        yield np.concatenate([first, second[skipped:], quiet])


Source = Recording | SpokenClip


def _whole_clip(pcm: np.ndarray) -> tuple[int, int]:
    return 0, len(pcm)


def span_finder(keyword: Keyword) -> SpanFinder:
    """What finds the keyword in a clip of it."""
    if isinstance(keyword, SoundKeyword):
        return _whole_clip
    return phrase_span if any(" " in text for text in keyword.texts) else word_span


def _at_speed(word: Word, speed: float) -> Word:
    return Word(round(word.start / speed), round(word.end / speed), word.keyword)
