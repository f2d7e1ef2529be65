"""`kws stream`: false accepts per hour and misses on hours of audio, and tuning a threshold."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from kws_tiny.datasets.clips import Split
from kws_tiny.datasets.inventory import OnInventory, no_inventory
from kws_tiny.evaluation import stream_report as report
from kws_tiny.evaluation.parts import measure_parts
from kws_tiny.evaluation.playing import EvaluationAudio
from kws_tiny.evaluation.scenes import read_sounds, with_negatives, with_scenes
from kws_tiny.evaluation.selection import Part
from kws_tiny.evaluation.sound_clips import hears_only_sounds
from kws_tiny.evaluation.sound_stream import stream_sounds
from kws_tiny.evaluation.stream_result import StreamResult
from kws_tiny.evaluation.tuning import require_tunable
from kws_tiny.reports.layout import save_page
from kws_tiny.reports.sounds import sound_stream_report
from kws_tiny.runs.folder import changing, find_run, open_run
from kws_tiny.support.errors import KwsError
from kws_tiny.support.progress import Progress, no_progress
from kws_tiny.support.storage import write_atomically


def stream(
    model: str | Path,
    *,
    positives: Sequence[str | Path] = (),
    negatives: Sequence[str | Path] = (),
    split: Part | None = None,
    exclude: Sequence[str] = (),
    target_fa: float | None = None,
    sweeps: bool = False,
    talk: Sequence[str | Path] = (),
    music: Sequence[str | Path] = (),
    noise: Sequence[str | Path] = (),
    html: str | Path | None = None,
    save_errors: str | Path | None = None,
    versus: Sequence[str | Path] = (),
    progress: Progress = no_progress,
    on_inventory: OnInventory = no_inventory,
) -> StreamResult | Any:
    """Count what a device running `model` would fire on and miss.

    A model of sounds gives a `SoundStreamResult`. Its positives are labelled as for `train_sounds`.

    Args:
        positives, negatives: Folders, files or lists; either alone will do. A corpus among the
            positives gives its test split, or its validation split when tuning. Other positives
            give all that did not train the run. For a personalised run, positives that are not
            named for an enrolled speaker are impostors.
        exclude: Negatives that hold one of these words, or a keyword, are left out.
        target_fa: First tune the run for this many false accepts an hour, and store the setting.
            Joined models share the rate equally.
        sweeps: Also measure in the scenes of a home, and with noise, rooms, gain and clock error.
        talk, music, noise: The scenes' sounds. Each implies `sweeps`. For one that is not given,
            the negatives serve.
        html: A page to write, with `sweeps` and the `versus` models.
        on_inventory: Told what each source holds, before any is played.
    """
    if target_fa is not None and not 0 < target_fa < math.inf:
        raise KwsError("--target-fa must be a number of false accepts an hour above 0.")
    if not (positives or negatives):
        raise KwsError("Give --positives to count misses, --negatives for false accepts, or both.")
    if save_errors and not negatives:
        raise KwsError("--save-errors saves false accepts, so it needs --negatives.")
    if hears_only_sounds(open_run(model)):
        if sweeps or talk or music or noise or versus:
            raise KwsError("--sweeps, --talk, --music, --noise and --versus are for words.")
        labelled = EvaluationAudio(positives, negatives, split, "test", exclude, progress)
        events = stream_sounds(model, labelled, target_fa, save_errors, on_inventory)
        if html:
            save_page(sound_stream_report(events), f"Sound events: {Path(model).name}", html)
        return events
    if target_fa and not (positives and negatives):
        raise KwsError(
            "--target-fa weighs misses against false accepts, so it needs both "
            "--positives and --negatives."
        )
    if (talk or music or noise) and not positives:
        raise KwsError(
            "--talk, --music and --noise are mixed with words, so they need --positives."
        )
    sweeps = bool(sweeps or html or talk or music or noise)
    rivals = [open_run(name) for name in versus]
    held_out: Split = "validation" if target_fa else "test"
    audio = EvaluationAudio(positives, negatives, split, held_out, exclude, progress)
    with changing(find_run(model)) if target_fa else nullcontext():
        run = open_run(model)
        if target_fa:
            require_tunable(run)
        words = [*(each.name for each in run.keywords), *exclude]
        own_sounds = read_sounds(
            {"talk": talk, "music": music, "noise": noise}, words, on_inventory
        )
        streams = audio.play(run, on_inventory)
        if target_fa:
            streams = report.tuned_streams(streams, audio, target_fa)
            streams.bundle.run.save()

    result = report.stream_result(model, streams)
    if target_fa:
        result = report.with_target_noted(result, run, target_fa)
    if not run.manifest.always_listens:
        from kws_tiny.budgeting.cascade_cost import instructions_by_part

        parts = measure_parts(streams, instructions_by_part)
        result = replace(result, parts=parts, impostors=report.measure_impostors(streams, progress))
    if save_errors:
        result = replace(result, saved_errors=report.save_false_accepts(streams, Path(save_errors)))
    if sweeps:
        sounds = with_negatives(own_sounds, streams.negatives)
        result = with_scenes(result, streams, sounds, progress)
        result = replace(result, sweeps=report.sweep_conditions(streams, progress))
    for name, rival in zip(versus, map(audio.play, rivals), strict=True):
        measured = replace(report.stream_result(name, rival), worst=[], inventories=[])
        measured = with_scenes(measured, rival, sounds, progress) if sweeps else measured
        result = replace(result, versus=[*result.versus, measured])
    if html:
        from kws_tiny.reports.stream_page import stream_page

        write_atomically(Path(html), stream_page(result, report.worst_audio(streams, result)))
    return result
