"""Curves of misses against false accepts, and the choice of a point on them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from kws_tiny.evaluation.intervals import poisson_interval
from kws_tiny.evaluation.stream import Stream
from kws_tiny.evaluation.sweep import THRESHOLDS, count_words, sweep
from kws_tiny.pipeline.parts import to_score
from kws_tiny.pipeline.plan import Pipeline
from kws_tiny.runs.decoders import Decoder, PosteriorDecoder, Sensitivity
from kws_tiny.runs.folder import Run, pack_fingerprints
from kws_tiny.runs.records import SCORE_ONE
from kws_tiny.support.errors import KwsError

_SMOOTHING_S = (0, 0.1, 0.2, 0.3)
_SENSITIVITY_ROWS = 16
# Without a target, ten false accepts an hour cost as much as missing 2% more words.
_FRR_PER_FA_PER_HOUR = 0.002

Tuned = TypeVar("Tuned", bound=Decoder)


@dataclass(frozen=True)
class Curve:
    """One smoothing window, at each of `THRESHOLDS`, shared by all keywords."""

    smoothing_steps: int | None
    """None for the decoders' own."""
    false_accepts: np.ndarray
    """The most at this threshold or any higher one. A score that stays above a low threshold
    fires only once, and must not look better for it."""
    misses: np.ndarray
    hours: float
    words: int

    def misses_most(self, index: int) -> bool:
        return bool(2 * self.misses[index] > self.words)


def smoothing_choices(run: Run, decoder: Decoder) -> list[int | None]:
    # A second stage's scores were measured with the smoothing that it has.
    if not isinstance(decoder, PosteriorDecoder) or run.manifest.second_stage_of(decoder):
        return [None]
    interval_s = run.interval_s(run.manifest.model_of(decoder))
    choices = {max(1, round(seconds / interval_s)) for seconds in _SMOOTHING_S}
    return [*sorted(choices | {decoder.smoothing_steps})]


def _smoothed(decoder: Tuned, steps: int | None) -> Tuned:
    return decoder.with_changes(smoothing_steps=steps) if steps else decoder


def measure_curve(
    run: Run,
    positives: Stream,
    negatives: Stream,
    smoothing_steps: int | None = None,
    decoder: Decoder | None = None,
) -> Curve:
    """The curve of one decoder, or by default of all of them together."""
    chosen = {each.name: each for each in ([decoder] if decoder else run.decoders)}
    for each in chosen.values():
        run = run.with_decoder(_smoothed(each, smoothing_steps))
    pipeline = Pipeline(run)
    parts = [each for each in pipeline.decoders if each.record.name in chosen]
    found = sweep(pipeline, positives, parts)
    fired = found if negatives is positives else sweep(pipeline, negatives, parts)
    most = np.maximum.accumulate(fired.strays[::-1])[::-1]
    words = count_words(pipeline, positives, (i for each in parts for i in each.keyword_indices))
    return Curve(smoothing_steps, most, words - found.hits, negatives.hours, words)


def _best(curves: Sequence[Curve], cost: Callable[[Curve], np.ndarray]) -> tuple[Curve, int]:
    """The cheapest point, then the one with fewest false accepts, then the least smoothing. Of
    equal thresholds, the middle one leaves the widest margin both ways."""
    points = []
    for curve in curves:
        costs = cost(curve)
        cheapest = np.flatnonzero(costs == costs.min())
        fewest = curve.false_accepts[cheapest].min()
        equal = cheapest[curve.false_accepts[cheapest] == fewest]
        points.append(
            ((costs.min(), fewest, curve.smoothing_steps or 0), curve, int(equal[len(equal) // 2]))
        )
    return min(points, key=lambda point: point[0])[1:]


def allowed_false_accepts(fa_per_hour: float, hours: float) -> int:
    """A threshold set just above k false accepts gives k + 1, on average, on as much new audio."""
    return max(0, math.floor(fa_per_hour * hours) - 1)


def can_show(fa_per_hour: float, hours: float) -> bool:
    """Whether the negatives are long enough to expect one false accept at that rate."""
    return fa_per_hour * hours >= 1


def index_of(threshold: float) -> int:
    """The place in `THRESHOLDS` of a threshold between 0 and 1."""
    return int(THRESHOLDS.searchsorted(to_score(threshold)))


def point_within(curves: Sequence[Curve], false_accepts: int) -> tuple[Curve, int]:
    """The curve, and the index on it, with the fewest misses within a count of false accepts."""
    return _best(curves, lambda c: np.where(c.false_accepts <= false_accepts, c.misses, np.inf))


def lowest_within(curve: Curve, false_accepts: int) -> int:
    """The index of the most sensitive threshold within a count of false accepts."""
    return int(np.argmax(curve.false_accepts <= false_accepts))


def balanced_point(curves: Sequence[Curve]) -> tuple[Curve, int]:
    return _best(
        curves, lambda c: c.misses / c.words + _FRR_PER_FA_PER_HOUR * c.false_accepts / c.hours
    )


def sensitivities(curve: Curve) -> tuple[Sensitivity, ...]:
    allowed = np.geomspace(1, curve.false_accepts[0] + 1, _SENSITIVITY_ROWS) - 1
    indices = {lowest_within(curve, round(count)) for count in allowed}
    return tuple(
        Sensitivity(
            threshold=THRESHOLDS[index] / SCORE_ONE,
            fa_per_hour=min(1e6, poisson_interval(curve.false_accepts[index], curve.hours)[1]),
            frr=curve.misses[index] / curve.words,
        )
        for index in sorted(indices)
        if curve.misses[index] < curve.words
    )


def settings_at(settings: Tuned, curve: Curve, index: int) -> Tuned:
    """The decoder at one point of its curve, with the table of the others."""
    threshold = THRESHOLDS[index] / SCORE_ONE
    return _smoothed(settings, curve.smoothing_steps).with_changes(
        keywords=tuple(keyword.with_changes(threshold=threshold) for keyword in settings.keywords),
        sensitivities=sensitivities(curve),
    )


def raised_to_silence(settings: Decoder, curve: Curve) -> tuple[Decoder, int]:
    """Raise each threshold that the curve's negatives reach, and lower none."""
    index = max(lowest_within(curve, 0), min(index_of(k.threshold) for k in settings.keywords))
    keywords = tuple(
        each
        if index_of(each.threshold) >= index
        else each.with_changes(threshold=THRESHOLDS[index] / SCORE_ONE)
        for each in settings.keywords
    )
    return settings.with_changes(keywords=keywords), index


def with_target(
    run: Run, before: Decoder, curves: Sequence[Curve], target_fa: float, audio: Sequence[Stream]
) -> Run:
    """Put a decoder at its best point within the target, and record the audio that chose it.

    Negatives too short to show the target can only show that a threshold is too low. They may
    raise thresholds, and change nothing else."""
    hours = curves[0].hours
    if can_show(target_fa, hours):
        curve, index = point_within(curves, allowed_false_accepts(target_fa, hours))
        settings = settings_at(before, curve, index)
    else:
        curve = next(each for each in curves if _smoothed(before, each.smoothing_steps) == before)
        settings, index = raised_to_silence(before, curve)
        if settings == before and not run.manifest.second_stage_of(before):
            return run
        if settings == before and curve.misses_most(index):
            raise KwsError(
                f"With the second stage, {curve.misses[index]:,} of {curve.words:,} words are "
                "missed, and the negatives are too short to choose a lower threshold, so nothing "
                f"was stored. Give at least {60 / target_fa:,.0f} minutes of negatives, or train "
                "a second stage on such words."
            )
    if curve.misses_most(index):
        raise KwsError(
            f"Within {target_fa:g} false accepts an hour, {curve.misses[index]:,} of "
            f"{curve.words:,} words are missed, so nothing was stored. Raise the target, or "
            "train with --negatives."
        )
    played = {fingerprint for stream in audio for fingerprint in stream.fingerprints}
    files = {"tuned": pack_fingerprints(played)}
    return run.with_decoder(settings).with_model(run.manifest.model_of(before), files)


def share_of_target(run: Run, target_fa: float) -> float:
    """Joined decoders share a rate of false accepts equally, as in `kws_set_sensitivity`."""
    return target_fa / len(run.decoders)


def unshown_target(run: Run, target_fa: float, hours: float) -> float | None:
    """Each decoder's share of the target, if the negatives are too short to tune for that."""
    share = share_of_target(run, target_fa)
    return None if can_show(share, hours) else share


def require_tunable(run: Run) -> None:
    if run.manifest.modes:
        raise KwsError(
            f"What {run.folder} listens for depends on its mode, so one target cannot tune it. "
            "Tune the runs that it is made of, and combine them again."
        )


def tuned(run: Run, positives: Stream, negatives: Stream, target_fa: float) -> Run:
    """The run with each decoder tuned for its share of the target. A second stage keeps its
    trigger threshold."""
    require_tunable(run)
    for decoder in run.decoders:
        choices = smoothing_choices(run, decoder)
        curves = [measure_curve(run, positives, negatives, steps, decoder) for steps in choices]
        if not curves[0].words:
            raise KwsError(
                "Tuning needs positives for each joined model, and there are none of: "
                f"{', '.join(keyword.name for keyword in decoder.keywords)}."
            )
        share = share_of_target(run, target_fa)
        run = with_target(run, decoder, curves, share, (positives, negatives))
    return run
