"""Runs a job that trains on sounds, from its audio to a tuned int8 model in a run folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from pydantic_core import to_jsonable_python

from kws_tiny.audio.files import LeftOut
from kws_tiny.datasets import download as public
from kws_tiny.datasets.inventory import Inventory, OnInventory, collecting
from kws_tiny.datasets.names import class_key
from kws_tiny.datasets.sound_corpus import read_sound_corpus
from kws_tiny.evaluation.sound_clips import play_clip
from kws_tiny.evaluation.sound_stream import with_thresholds_for
from kws_tiny.evaluation.sources import Recording
from kws_tiny.evaluation.stream import process_stream
from kws_tiny.frontends import SAMPLE_RATE_HZ
from kws_tiny.pipeline.bundle import Bundle, build_bundle
from kws_tiny.pipeline.decoders.sound import sound_parts
from kws_tiny.pipeline.detector import HostDetector
from kws_tiny.runs.decoders import ClipPooling, SoundDecoder, SoundKeyword
from kws_tiny.runs.folder import (
    CHECKPOINT_NAME,
    Run,
    changing,
    open_run,
    pack_fingerprints,
    single_run,
)
from kws_tiny.runs.models import Inputs, Recipe
from kws_tiny.support.next_step import NextStep, measure_it, next_step
from kws_tiny.support.progress import Progress
from kws_tiny.support.storage import digest
from kws_tiny.tasks.fitting import is_finished
from kws_tiny.tasks.teaching import Teaching, sounds_taught_by
from kws_tiny.training.inputs import audio_sources
from kws_tiny.training.sound_material import SoundMaterial, choose_sounds, gather_sounds

_FEW_CLIPS = 20
_TIMED_CLIPS = 24
_LONGEST_LEAST_MS = 480
_TUNING_HOURS = 10


@dataclass(frozen=True)
class SoundJob:
    inputs: Inputs
    sounds: Sequence[str]
    test_fold: int | None
    teaching: Teaching | None
    pooling: ClipPooling
    epochs: int | None
    seed: int
    target_fa: float


@dataclass(frozen=True)
class TrainedSound:
    name: str
    training_clips: int
    test_clips: int
    threshold: float
    least_ms: int


@dataclass(frozen=True)
class TrainedSounds:
    run: str
    classes: list[TrainedSound]
    layouts: tuple[str, ...]
    teacher: str | None
    tuning_hours: float
    """The held-out negatives that chose the thresholds."""
    already_trained: bool
    left_out: list[LeftOut]
    notes: list[str]
    inventories: list[Inventory]
    next_step: NextStep


def _with_public_negatives(inputs: Inputs, progress: Progress) -> Inputs:
    """Without negatives of the user's own, add public speech and music. Public noise may hold the
    very sounds that are wanted, so it stays out."""
    if inputs.negatives:
        return inputs
    speech = public.download(public.LIBRISPEECH, progress) / "LibriSpeech" / "train-clean-100"
    music = inputs.music or (str(public.download(public.MUSAN, progress) / "musan" / "music"),)
    return inputs.with_changes(negatives=(str(speech),), music=music)


def _with_least_durations(bundle: Bundle, material: SoundMaterial) -> Run:
    """A sound's least duration is a third of what its briefer training clips show."""
    (part,), detector, keywords = sound_parts(bundle.run), HostDetector(bundle), []
    step_ms = 1000 * bundle.run.interval_s(part.model)
    for index, (keyword, holds) in enumerate(
        zip(part.record.keywords, material.holds.T, strict=True)
    ):
        chosen = np.random.default_rng(0).permutation(material.pool.indices[holds > 0])
        longest = []
        for clip in chosen[: max(4, min(_TIMED_CLIPS, 6 * _TIMED_CLIPS // len(material.labels)))]:
            pcm = material.pool.store.read(clip, count=60 * SAMPLE_RATE_HZ)
            outputs = play_clip(bundle, detector, iter([pcm])).output.scores[0][:, part.columns]
            events = part.events(outputs, index, part.thresholds[index])
            longest += sorted(event.loud_steps for event in events)[-1:]
        least_ms = step_ms * np.ceil(np.percentile(longest or [0], 20) / 3)
        keywords.append(keyword.with_changes(least_ms=round(min(least_ms, _LONGEST_LEAST_MS))))
    return bundle.run.with_decoder(part.record.with_changes(keywords=keywords))


def _tuned(
    run: Run, material: SoundMaterial, target_fa: float, progress: Progress
) -> tuple[Run, list[str]]:
    bundle = build_bundle(run)
    run = _with_least_durations(bundle, material)
    sources = [Recording(path, first_sample=at) for path, at in material.tuning_negatives.items()]
    negatives = process_stream(
        bundle, sources, max_hours=_TUNING_HOURS, task="Choosing thresholds", progress=progress
    )
    if not negatives.hours:
        return run, ["The negatives are too short to choose thresholds on, so each is 0.5."]
    run, notes = with_thresholds_for(run, negatives, target_fa)
    model = run.model.with_changes(metrics={"validation_hours": negatives.hours})
    return run.with_model(model), notes


def _fit(
    job: SoundJob, material: SoundMaterial, folder: Path, overwrite: bool, progress: Progress
) -> list[str] | None:
    """Returns notes on the training, or None if the folder holds its result already."""
    from kws_tiny.tasks.sounds import FRONTEND, SoundTask, quantized
    from kws_tiny.training.loop import Checkpoint

    task = SoundTask.for_classes(len(material.labels))
    task = replace(task, pooling=job.pooling, epochs=job.epochs or task.epochs)
    teaching = job.teaching and job.teaching.key
    recipe = Recipe(
        inputs=job.inputs,
        epochs=task.epochs,
        seed=job.seed,
        target_fa=job.target_fa,
        key=digest(material.key, task, teaching, job.seed, job.target_fa),
        version=version("kws-tiny"),
        task="sounds",
        settings=to_jsonable_python(asdict(task) | {"test_fold": job.test_fold})
        | (job.teaching.settings if job.teaching else {}),
    )
    checkpoint = Checkpoint(folder / CHECKPOINT_NAME, recipe.key)
    if overwrite:
        checkpoint.discard_unless_own()
    elif is_finished(folder, recipe):
        return None
    clips, trained, notes = material.taught(progress), material.fingerprints, list[str]()
    sources = audio_sources(job.inputs)
    if job.teaching:
        clips, heard, notes = sounds_taught_by(job.teaching, material, clips, job.seed, progress)
        trained, sources = trained | heard, sources + job.teaching.sources
    model = task.model(material.labels)
    model = model.with_changes(recipe=recipe, sources=tuple(dict.fromkeys(sources)))
    examples = task.examples(clips, material.backgrounds())
    network = task.train(examples, model, checkpoint, progress, job.seed)
    files = {"int8": quantized(network, examples), "trained": pack_fingerprints(trained)}
    keywords = tuple(SoundKeyword(words=(label,)) for label in material.labels)
    decoder = SoundDecoder(keywords=keywords, pooling=task.pooling)
    run = single_run(folder, FRONTEND, model, files, decoder)
    run, tuning_notes = _tuned(run, material, job.target_fa, progress)
    run.save()
    checkpoint.path.unlink()
    return notes + task.notes_on(clips) + tuning_notes


def run_sound_job(
    job: SoundJob, folder: Path, *, overwrite: bool, progress: Progress, on_inventory: OnInventory
) -> TrainedSounds:
    """Train a job into `folder`, or resume it there."""
    inventories, data = list[Inventory](), str(job.inputs.data)
    corpus = read_sound_corpus(Path(data), job.sounds)
    labels = choose_sounds(corpus, data, job.sounds)
    job = replace(job, inputs=_with_public_negatives(job.inputs, progress))
    report = collecting(inventories, on_inventory)
    material = gather_sounds(corpus, job.inputs, labels, job.test_fold, progress, report)
    with changing(folder):
        notes = _fit(job, material, folder, overwrite, progress)
        run = open_run(folder)
    classes = [
        TrainedSound(
            each.name,
            sum(class_key(each.name) in clip.sounds for clip in material.clips),
            sum(class_key(each.name) in clip.sounds for clip in material.test_clips),
            each.threshold,
            each.least_ms,
        )
        for each in sound_parts(run)[0].record.keywords
    ]
    few = [each.name for each in classes if each.training_clips < _FEW_CLIPS]
    advice = [f"Few recordings, so expect misses: {', '.join(few[:10])}."] * bool(few)
    return TrainedSounds(
        run=str(folder),
        classes=classes,
        layouts=corpus.layouts,
        teacher=job.teaching.teacher.name if job.teaching else None,
        tuning_hours=run.model.metrics.get("validation_hours", 0),
        already_trained=notes is None,
        left_out=material.left_out,
        notes=[*material.notes, *advice, *(notes or ())],
        inventories=inventories,
        next_step=next_step("test it on the clips that were kept back", "evaluate {}", folder)
        if material.test_clips
        else measure_it(folder),
    )
