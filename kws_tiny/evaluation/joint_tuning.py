"""Both stages' thresholds at once. Their errors go together, so neither can be tuned alone."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from kws_tiny.evaluation.stream import Stream
from kws_tiny.evaluation.sweep import Event, tally, verdict_event
from kws_tiny.evaluation.tuning import (
    Curve,
    allowed_false_accepts,
    can_show,
    lowest_within,
    raised_to_silence,
    with_target,
)
from kws_tiny.pipeline.plan import Pipeline
from kws_tiny.pipeline.verifiers import check
from kws_tiny.runs.folder import Run
from kws_tiny.runs.manifest import LONGEST_HANGOVER_MS
from kws_tiny.runs.records import SCORE_ONE
from kws_tiny.runs.verifiers import SecondStage
from kws_tiny.support.errors import KwsError

_TRIGGER_THRESHOLDS = (32, 48, 64, 96, 128, 192, 256, 384, 512, 640, 768, 896, 960)
_FIRST_STAGE_WEIGHTS = (0, 1, 2)


def _second_stage(run: Run) -> SecondStage:
    return cast(SecondStage, run.manifest.second_stage_of(run.decoder))


def both_listening(run: Run) -> Run:
    """A cascade's two stages as two models that listen all the time, behind its gate."""
    name = f"{run.model.name} (second stage)"
    models = (run.model, _second_stage(run).model.with_changes(name=name))
    decoders = (run.decoder, run.decoder.with_changes(name=name, model=name, output=None))
    if gate := run.manifest.gate:
        # On the device, a candidate holds the gate open until its verdict, however late it comes.
        stage = _second_stage(run)
        delay_ms = round(1000 * stage.delay_steps * run.interval_s(stage.model))
        gate = gate.with_changes(hangover_ms=min(gate.hangover_ms + delay_ms, LONGEST_HANGOVER_MS))
    return run.with_parts(models=models, decoders=decoders, verifiers=(), gate=gate)


def verdicts(pipeline: Pipeline, stream: Stream) -> list[Event]:
    """What the pipeline's first verifier, a second stage, says of a stream of `both_listening`."""
    part, (first, second) = cast(check.Part, pipeline.verifiers[0]), stream.output.scores
    # The longer window fills later.
    second = np.pad(second, ((len(first) - len(second), 0), (0, 0)), constant_values=-128)
    rows = part.replay(stream.outputs_of(part.first_stage), second).tolist()
    samples = stream.output.score_samples[0]
    return [verdict_event(int(samples[step]), keyword, score) for step, keyword, score in rows]


def _with_setting(run: Run, trigger_score: int, weight: int) -> Run:
    stage = _second_stage(run)
    changed = stage.with_changes(
        trigger_threshold=trigger_score / SCORE_ONE, first_stage_weight=weight
    )
    return run.with_parts(verifiers=[changed if v == stage else v for v in run.manifest.verifiers])


def tune_jointly(
    run: Run,
    positives: Sequence[Stream],
    negatives: Stream,
    target_fa: float,
    most_triggers_per_hour: float,
) -> Run:
    """The setting with the fewest misses around the target, of those that cost little enough.

    The streams are those of `both_listening(run)`.
    """
    # The first stage's own table of sensitivities does not describe the mixed score.
    run = run.with_decoder(run.decoder.with_changes(sensitivities=()))
    words, hours = sum(len(each.words) for each in positives), negatives.hours
    allowed, candidates = allowed_false_accepts(target_fa, hours), []
    choices: Sequence[int] = _TRIGGER_THRESHOLDS
    if not (shown := can_show(target_fa, hours)):
        choices = [max(Pipeline(run).decoders[0].thresholds)]
    for threshold, weight in ((t, w) for t in reversed(choices) for w in _FIRST_STAGE_WEIGHTS):
        pipeline = Pipeline(_with_setting(run, threshold, weight))
        woken = verdicts(pipeline, negatives)
        if len(woken) > most_triggers_per_hour * hours:
            break
        misses = words - np.sum(
            [tally(pipeline, each, verdicts(pipeline, each)).hits for each in positives], axis=0
        )
        false_accepts = tally(pipeline, negatives, woken).strays
        curve = Curve(run.decoder.smoothing_steps, false_accepts, misses, hours, words)
        # One count alone would rest on a handful of events.
        counts = (allowed, 2 * allowed + 1, 4 * allowed + 3)
        indices = [lowest_within(curve, count) for count in counts]
        # Short negatives lower no threshold, so the mix must suit the one that will be stored.
        cost = int(misses[indices if shown else raised_to_silence(run.decoder, curve)[1]].sum())
        candidates.append(((cost, -threshold, weight), pipeline.run, curve))
    if not candidates:
        raise KwsError(
            "The first stage triggers so often that the second would cost more than --max-extra "
            "allows. Raise that, or train the first stage with --negatives."
        )
    _, run, curve = min(candidates, key=lambda each: each[0])
    return with_target(run, run.decoder, [curve], target_fa, [negatives, *positives])
