"""False accepts, misses and latency at a run's own thresholds."""

import bisect
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kws_tiny.evaluation.intervals import binomial_interval, poisson_interval
from kws_tiny.evaluation.stream import Stream
from kws_tiny.evaluation.sweep import (
    count_words,
    hit_within_samples,
    match,
    peak_score,
    stored_events,
    triggers,
)
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.pipeline.plan import Pipeline
from kws_tiny.runs.folder import Run


@dataclass(frozen=True)
class Rates:
    hours: float
    false_accepts: int
    fa_per_hour: float | None
    """None without negatives, as `frr` is without positives."""
    fa_per_hour_interval: tuple[float, float]
    positives: int
    misses: int
    frr: float | None
    frr_interval: tuple[float, float]
    wrong_triggers: int
    """Among the positives: for another keyword, at the wrong time, or a second time."""
    median_latency_s: float | None
    p90_latency_s: float | None


@dataclass(frozen=True)
class Mistake:
    kind: Literal["false accept", "miss"]
    keyword: str
    score: float
    """The keyword's peak there."""
    file: str
    time_s: float
    """In the file: the trigger, or the missed word's end."""
    stream_sample: int


@dataclass(frozen=True)
class Confusion:
    said: str
    heard: str
    count: int


class Outcome:
    """The triggers of a run's stored detector on two streams."""

    def __init__(self, run: Run, positives: Stream, negatives: Stream) -> None:
        self._pipeline = pipeline = Pipeline(run)
        self._positives, self._negatives = positives, negatives
        self._on_positives = stored_events(pipeline, positives)
        self._on_negatives = triggers(pipeline, negatives)

    def rates(self, keyword: int | None = None) -> Rates:
        """For one keyword, or in all."""
        pipeline, words, hours = self._pipeline, self._positives.words, self._negatives.hours
        chosen = range(len(pipeline.keywords)) if keyword is None else [keyword]
        spoken = count_words(pipeline, self._positives, chosen)
        events = [each for each in self._on_positives if each.keyword in chosen]
        fired = match(pipeline, self._positives, events)
        false_accepts = sum(each.keyword in chosen for each in self._on_negatives)
        latencies = [each.sample - words[each.word].end for each in fired if each.word is not None]
        misses = spoken - len(latencies)
        median_s, p90_s = (
            (np.percentile(latencies, [50, 90]) / SAMPLE_RATE_HZ).tolist()
            if latencies
            else (None, None)
        )
        return Rates(
            hours=hours,
            false_accepts=false_accepts,
            fa_per_hour=false_accepts / hours if hours else None,
            fa_per_hour_interval=poisson_interval(false_accepts, hours),
            positives=spoken,
            misses=misses,
            frr=misses / spoken if spoken else None,
            frr_interval=binomial_interval(misses, spoken),
            wrong_triggers=len(fired) - len(latencies),
            median_latency_s=median_s,
            p90_latency_s=p90_s,
        )

    def confusions(self) -> list[Confusion]:
        """Which keywords were taken for which among the positives, the most frequent first."""
        names = [keyword.name for keyword in self._pipeline.keywords]
        words, counts = sorted(self._positives.words), Counter[tuple[str, str]]()
        for trigger in match(self._pipeline, self._positives, self._on_positives):
            begun = bisect.bisect_right(words, trigger.sample, key=lambda word: word.start)
            if trigger.word is None and begun:
                word = words[begun - 1]
                said, heard = names[word.keyword], names[trigger.keyword]
                latest = word.end + hit_within_samples(self._pipeline, trigger.keyword)
                if said != heard and trigger.sample <= latest:
                    counts[said, heard] += 1
        return [Confusion(*pair, count) for pair, count in counts.most_common()]

    def false_accepts(self) -> list[Mistake]:
        """The most confident first."""
        mistakes = (
            self._mistake("false accept", self._negatives, each.keyword, each.sample, each.sample)
            for each in self._on_negatives
        )
        return sorted(mistakes, key=lambda mistake: -mistake.score)

    def misses(self) -> list[Mistake]:
        """The least confident first."""
        hit = {
            trigger.word for trigger in match(self._pipeline, self._positives, self._on_positives)
        }
        mistakes = (
            self._mistake("miss", self._positives, word.keyword, word.start, word.end)
            for index, word in enumerate(self._positives.words)
            if index not in hit
        )
        return sorted(mistakes, key=lambda mistake: mistake.score)

    def _mistake(
        self,
        kind: Literal["false accept", "miss"],
        stream: Stream,
        keyword: int,
        start: int,
        end: int,
    ) -> Mistake:
        played = stream.playing_at(end)
        latest = end + hit_within_samples(self._pipeline, keyword)
        score = peak_score(self._pipeline, stream, keyword, start, latest)
        time_s = (end - played.start - played.lead_samples) / SAMPLE_RATE_HZ
        return Mistake(
            kind, self._pipeline.keywords[keyword].name, score, str(played.source.path), time_s, end
        )
