"""Runs a training job, and stores its model in a run folder."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from kws_tiny.datasets.inventory import Inventory, OnInventory, collecting
from kws_tiny.evaluation.validation import Validation
from kws_tiny.models.backbones import ENCODERS
from kws_tiny.runs.folder import (
    CHECKPOINT_NAME,
    MANIFEST_NAME,
    changing,
    open_run,
    pack_fingerprints,
    single_run,
)
from kws_tiny.runs.models import Recipe
from kws_tiny.support.errors import KwsError
from kws_tiny.support.progress import Progress
from kws_tiny.support.storage import cache_path, digest
from kws_tiny.tasks.jobs import Job
from kws_tiny.tasks.quantizing import QuantizeResult, quantize_run
from kws_tiny.tasks.teaching import Teaching, words_taught_by
from kws_tiny.training.epochs import Epochs
from kws_tiny.training.inputs import audio_sources, gather
from kws_tiny.training.material import Material

if TYPE_CHECKING:
    from kws_tiny.training.distillation import Lesson


@dataclass(frozen=True)
class TrainResult:
    run: str
    model: str
    labels: tuple[str, ...]
    training_clips: int
    validation_accuracy: float
    already_trained: bool
    notes: list[str]
    inventories: list[Inventory]
    """What each source of audio holds."""
    quantized: QuantizeResult | None
    """None if the run was finished already."""


def is_finished(folder: Path, recipe: Recipe) -> bool:
    """Whether the folder holds this very job's result. It refuses to hold another's."""
    from kws_tiny.training.loop import Checkpoint

    if (folder / MANIFEST_NAME).exists():
        manifest = open_run(folder).manifest
        keys = [model.recipe and model.recipe.key for model in manifest.models]
        if manifest.always_listens and keys == [recipe.key]:
            return True
    elif not Checkpoint(folder / CHECKPOINT_NAME, recipe.key).holds_another_job():
        return False
    raise KwsError(
        f"{folder} holds a run with other data or settings. Choose another folder, or "
        "replace it with --overwrite (make: RUN= or OVERWRITE=1)."
    )


def _recipe(job: Job, network: Any, batches: Epochs, seed: int) -> Recipe:
    start = digest(network.to_json(), *(weights.tobytes() for weights in network.get_weights()))
    settings = asdict(job.task) | job.settings
    settings |= {"learning_rate": job.learning_rate, "steps": batches.steps, "start": start}
    return Recipe(
        inputs=job.inputs,
        epochs=job.epochs,
        seed=seed,
        target_fa=job.target_fa,
        key=digest(batches.key, settings, job.model.interval_frames, job.epochs, job.target_fa),
        version=version("kws-tiny"),
        task=job.task.name,
        settings=to_jsonable_python(settings),
    )


def _lesson(job: Job, seed: int, material: Material, progress: Progress) -> "Lesson | None":
    """Train the job's larger network, if it has one. That run is kept in the cache."""
    from kws_tiny.models.keras_model import load_model
    from kws_tiny.training.distillation import Lesson

    if not job.larger:
        return None
    larger = replace(job.larger, epochs=min(job.larger.epochs, job.epochs))
    network = larger.network(seed)
    batches = larger.task.examples(material, larger.frontend, larger.model, seed)
    recipe = _recipe(larger, network, batches, seed)
    with changing(folder := cache_path("larger", recipe.key)):
        if not (folder / MANIFEST_NAME).exists():
            _fit(folder, larger, recipe, network, material, batches, progress)
    run = open_run(folder)
    blocks = (len(ENCODERS[str(each.settings["encoder"])].blocks) for each in (larger, job))
    return Lesson(load_model(run.read(run.model, "weights")), *blocks)


def _fit(
    folder: Path,
    job: Job,
    recipe: Recipe,
    network: Any,
    material: Material,
    batches: Epochs,
    progress: Progress,
    lesson: "Lesson | None" = None,
) -> None:
    from kws_tiny.models.keras_model import model_bytes
    from kws_tiny.training.conversion import to_float_tflite
    from kws_tiny.training.loop import Checkpoint, Schedule, fit, predictor

    model, checkpoint = job.model, Checkpoint(folder / CHECKPOINT_NAME, recipe.key)
    run = single_run(folder, job.frontend, model, decoder=job.decoder)
    fit(
        network,
        batches,
        frontend=job.frontend,
        interval_frames=model.interval_frames,
        objective=job.task.loss,
        score=job.task.metric(run, material),
        schedule=Schedule(job.epochs, job.learning_rate, progress, checkpoint, job.task.muon),
        lesson=lesson,
        encoder_dropout=job.task.encoder_dropout,
    )
    validation = Validation(material.validation, job.frontend, model)
    rule, accuracy = validation.fit(predictor(network, job.frontend, model.interval_frames))
    model = model.with_changes(
        clip_rule=rule,
        recipe=recipe,
        sources=tuple(dict.fromkeys([*audio_sources(job.inputs), *job.sources])),
        metrics={"float_validation_accuracy": accuracy},
    )
    run.with_model(
        model,
        {
            "weights": model_bytes(network),
            "float": to_float_tflite(network, model.window_frames),
            "trained": pack_fingerprints(material.fingerprints | job.trained_on),
            "validated": pack_fingerprints(material.validation_fingerprints),
        },
    ).save()
    checkpoint.path.unlink()


def run_job(
    job: Job,
    folder: Path,
    *,
    seed: int,
    overwrite: bool,
    progress: Progress,
    on_inventory: OnInventory,
    teaching: Teaching | None = None,
) -> TrainResult:
    """Train a job into `folder`, or resume it there, and then quantize and tune it."""
    from kws_tiny.training.loop import Checkpoint

    inventories: list[Inventory] = []
    report = collecting(inventories, on_inventory)
    material = gather(job.inputs, job.model.labels, progress, job.corpus, report)
    if teaching:
        material, heard = words_taught_by(teaching, material, seed, progress)
        job = replace(
            job,
            sources=job.sources + teaching.sources,
            trained_on=job.trained_on | heard,
            settings=job.settings | teaching.settings,
        )
    network, batches = job.network(seed), job.task.examples(material, job.frontend, job.model, seed)
    recipe, quantized = _recipe(job, network, batches, seed), None
    with changing(folder):
        if overwrite:
            Checkpoint(folder / CHECKPOINT_NAME, recipe.key).discard_unless_own()
        already_trained = not overwrite and is_finished(folder, recipe)
        if not already_trained:
            lesson = _lesson(job, seed, material, progress)
            _fit(folder, job, recipe, network, material, batches, progress, lesson)
        run = open_run(folder)
        if "int8" not in run.model.files:
            quantized = quantize_run(
                run, qat=False, data=None, progress=progress, material=material
            )
    return TrainResult(
        run=str(folder),
        model=run.model.architecture,
        labels=run.model.labels,
        training_clips=len(material.clips),
        validation_accuracy=run.model.metrics["float_validation_accuracy"],
        already_trained=already_trained,
        notes=material.notes,
        inventories=inventories,
        quantized=quantized,
    )
