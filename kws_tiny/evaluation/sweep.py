"""Matches what a pipeline fires on to the spoken words, at one threshold or at all of them.

The firmware's C decides what fires. This module only matches and counts.
"""

import bisect
import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kws_tiny.evaluation.sources import Word
from kws_tiny.evaluation.stream import Stream
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.pipeline.parts import ACCEPTED, DecoderPart
from kws_tiny.pipeline.plan import Pipeline
from kws_tiny.runs.records import SCORE_ONE

HIT_WITHIN_SAMPLES = SAMPLE_RATE_HZ
LOWEST_THRESHOLD = SCORE_ONE // 32
"""Below it, scores cross by rounding alone, which costs time and tells nothing."""
THRESHOLDS = np.arange(LOWEST_THRESHOLD, SCORE_ONE + 1)


class Event(NamedTuple):
    """The keyword of this index fires here, at each threshold from `lowest` to `highest`."""

    sample: int
    keyword: int
    lowest: int = 0
    highest: int = 0


def verdict_event(sample: int, keyword: int, score: int) -> Event:
    """A second stage's score passes every threshold that it reaches."""
    return Event(sample, keyword, min(LOWEST_THRESHOLD, score), score)


def _decoded(
    stream: Stream, decoder: DecoderPart, lowest: Sequence[int], highest: Sequence[int]
) -> Iterator[Event]:
    samples = stream.output.score_samples[decoder.stage]
    for step, keyword, *thresholds in decoder.sweep(stream.outputs_of(decoder), lowest, highest):
        yield Event(int(samples[step]), decoder.first_keyword + keyword, *thresholds)


def _at_every_threshold(stream: Stream, decoder: DecoderPart) -> Iterable[Event]:
    """Where a decoder has a second stage, its keywords' thresholds apply to that stage's score."""
    count = len(decoder.record.keywords)
    if not decoder.run.manifest.second_stage_of(decoder.record):
        return _decoded(stream, decoder, [LOWEST_THRESHOLD] * count, [SCORE_ONE] * count)
    return (
        verdict_event(each.sample_index, each.keyword_index, each.score)
        for each in stream.output.triggers
        if each.keyword_index in decoder.keyword_indices
    )


def stored_events(
    pipeline: Pipeline, stream: Stream, verdicts: Collection[int] = (ACCEPTED,)
) -> list[Event]:
    """What gets one of these verdicts at the run's own thresholds."""
    if not pipeline.run.manifest.always_listens:
        triggers = stream.output.triggers
        return [Event(t.sample_index, t.keyword_index) for t in triggers if t.verdict in verdicts]
    # The stream may have been computed in stretches, or before the run was tuned.
    found = (_decoded(stream, each, each.thresholds, each.thresholds) for each in pipeline.decoders)
    return [Event(each.sample, each.keyword) for each in heapq.merge(*found)]


def hit_within_samples(pipeline: Pipeline, keyword: int) -> int:
    """How long after its end a keyword may be reported. A sound is reported only after a pause."""
    return HIT_WITHIN_SAMPLES + pipeline.decoder_of(keyword).closing_samples


class _Match(NamedTuple):
    """An event, split into the thresholds at which it hits a word and those where it hits none."""

    event: Event
    hits: list[tuple[int, np.ndarray]]
    stray: np.ndarray


def _matches(pipeline: Pipeline, stream: Stream, events: Iterable[Event]) -> Iterator[_Match]:
    """An event hits the earliest word of its keyword's name that it may. A word is hit once."""
    names = [keyword.name for keyword in pipeline.keywords]
    spoken = defaultdict[str, list[tuple[int, Word]]](list)
    for index, word in sorted(enumerate(stream.words), key=lambda pair: pair[1].end):
        spoken[names[word.keyword]].append((index, word))
    longest = max((word.end - word.start for word in stream.words), default=0)
    unhit = np.ones((len(stream.words), SCORE_ONE + 1), bool)
    within = [hit_within_samples(pipeline, index) for index in range(len(names))]
    any_damage = bool(stream.damaged)
    for event in events:
        if any_damage and stream.playing_at(event.sample).damage:
            continue
        words, hits = spoken[names[event.keyword]], []
        stray = np.ones(event.highest + 1 - event.lowest, bool)
        first, last = (
            bisect.bisect_left(words, end, key=lambda pair: pair[1].end)
            for end in (event.sample - within[event.keyword], event.sample + longest + 1)
        )
        for index, word in words[first:last]:
            if word.start <= event.sample:
                still = unhit[index, event.lowest : event.highest + 1]
                hit = stray & still
                still &= ~hit
                stray &= ~hit
                hits.append((index, hit))
        yield _Match(event, hits, stray)


class Trigger(NamedTuple):
    sample: int
    keyword: int
    word: int | None
    """The index of the word that it hits."""


def match(pipeline: Pipeline, stream: Stream, events: Iterable[Event]) -> list[Trigger]:
    """The word that each event at one threshold hits. Events in damaged audio are left out."""
    return [
        Trigger(event.sample, event.keyword, next((i for i, hit in hits if hit[0]), None))
        for event, hits, _ in _matches(pipeline, stream, events)
    ]


def triggers(
    pipeline: Pipeline, stream: Stream, verdicts: Collection[int] = (ACCEPTED,)
) -> list[Trigger]:
    """What gets one of these verdicts at the run's own thresholds, and the words that it hits."""
    return match(pipeline, stream, stored_events(pipeline, stream, verdicts))


@dataclass(frozen=True)
class Tally:
    """Counts at each of `THRESHOLDS`."""

    strays: np.ndarray
    """Triggers that hit no word."""
    hits: np.ndarray


def tally(pipeline: Pipeline, stream: Stream, events: Iterable[Event]) -> Tally:
    strays, hit_words = np.zeros((2, SCORE_ONE + 1), int)
    for event, hits, stray in _matches(pipeline, stream, events):
        thresholds = slice(event.lowest, event.highest + 1)
        strays[thresholds] += stray
        for _, hit in hits:
            hit_words[thresholds] += hit
    return Tally(strays[THRESHOLDS], hit_words[THRESHOLDS])


def sweep(pipeline: Pipeline, stream: Stream, decoders: Iterable[DecoderPart]) -> Tally:
    """What these decoders fire on with one threshold for all keywords, before any speaker check."""
    events = heapq.merge(*(_at_every_threshold(stream, each) for each in decoders))
    return tally(pipeline, stream, events)


def count_words(pipeline: Pipeline, stream: Stream, keywords: Iterable[int]) -> int:
    """How often the keywords of these indices are spoken."""
    names = {pipeline.keywords[index].name for index in keywords}
    return sum(pipeline.keywords[word.keyword].name in names for word in stream.words)


def peak_score(pipeline: Pipeline, stream: Stream, keyword: int, start: int, end: int) -> float:
    """A keyword's highest score between two samples, from 0 to 1."""
    decoder = pipeline.decoder_of(keyword)
    first, last = stream.output.score_samples[decoder.stage].searchsorted([start, end]).tolist()
    outputs = stream.outputs_of(decoder)
    return decoder.peak_score(outputs, keyword - decoder.first_keyword, first, last) / SCORE_ONE
