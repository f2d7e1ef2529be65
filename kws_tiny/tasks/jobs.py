"""What a training job starts from: a corpus, a phrase or another run."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from kws_tiny.datasets import download as public
from kws_tiny.datasets.clips import Corpus
from kws_tiny.datasets.corpus import choose_labels, read_corpus
from kws_tiny.frontends import FrontendSettings
from kws_tiny.models import ARCHITECTURES, find_architecture
from kws_tiny.runs.decoders import PosteriorDecoder
from kws_tiny.runs.esphome import firing_rule
from kws_tiny.runs.folder import Run
from kws_tiny.runs.models import SILENCE, UNKNOWN, Inputs, Model, Source
from kws_tiny.support.errors import KwsAdvice, KwsError
from kws_tiny.support.progress import Progress
from kws_tiny.synthesis.phrase import synthesize
from kws_tiny.tasks.registry import PHRASE, default_task, task_of
from kws_tiny.tasks.task import StreamTask, Task
from kws_tiny.training import encoder

ChooseModel = Callable[[Sequence[str], int], str]
"""Names the architecture to train, given those that suit the job and its number of classes."""

_FINE_TUNING_EPOCHS, _FINE_TUNING_RATE = 10, 0.001
_FIRST_STAGES = tuple(
    name for name, each in ARCHITECTURES.items() if not (each.wait_ms or each.for_esphome)
)
_PHRASE_MODELS = tuple(name for name in _FIRST_STAGES if ARCHITECTURES[name].encoder)
"""Any other would learn the synthetic voices, without an encoder to carry over to real ones."""


@dataclass
class Job:
    """A task, with the audio and the network to train it on."""

    task: Task
    inputs: Inputs
    frontend: FrontendSettings
    model: Model
    network: Callable[[int], Any]
    """Builds the Keras model from a seed."""
    epochs: int
    learning_rate: float
    target_fa: float | None
    corpus: Corpus | None = None
    sources: list[Source] = field(default_factory=list)
    trained_on: set[int] = field(default_factory=set)
    """The fingerprints of the audio that trained the starting weights."""
    decoder: PosteriorDecoder | None = None
    settings: dict[str, JsonValue] = field(default_factory=dict)
    """What else the recipe must record, for the job to be repeated."""
    larger: "Job | None" = None
    """The job of a larger network with the same window, which trains first and then teaches."""


def _new_job(
    inputs: Inputs,
    labels: tuple[str, ...],
    name: str,
    task: Task | None,
    frontend: FrontendSettings | None,
) -> Job:
    architecture = find_architecture(name, frontend)
    model = architecture.record(Path(name).name, labels)
    if not (task and architecture.convolutional):
        task = default_task(model, convolutional=architecture.convolutional)
    model = model.with_changes(wait_ms=max(model.wait_ms, task.wait_ms))
    start, larger = architecture.encoder, None
    if start and task.taught_learning_rate and architecture.taught_by:
        larger = _new_job(inputs, labels, architecture.taught_by, task, frontend)
        if isinstance(task, StreamTask):
            # With an encoder that trains, the cheapest way to refuse real speech would be to
            # refuse real voices. The larger network's answers tell of the mined negatives instead.
            mix = replace(task.mix, with_log_mel=larger.frontend != architecture.frontend)
            task = replace(task, mined_weight=1, mix=mix)
    encoder_rate = task.taught_learning_rate if larger else task.encoder_learning_rate

    def network(seed: int) -> Any:
        from kws_tiny.models.keras_model import build_model

        built = build_model(architecture, len(labels), seed)
        return encoder.with_encoder(built, start, frozen=not encoder_rate) if start else built

    rate = encoder_rate if start and encoder_rate else task.learning_rate
    epochs = architecture.epochs
    job = Job(task, inputs, architecture.frontend, model, network, epochs, rate, task.target_fa)
    if architecture.for_esphome:
        job.decoder = PosteriorDecoder.for_words(model.words, **firing_rule())
    if not start and name in ARCHITECTURES and ARCHITECTURES[name].encoder:
        warnings.warn(
            f"The speech encoder of {name} takes only its own log-mel features. On others it "
            "trains from nothing, which needs more real recordings and more --epochs.",
            KwsAdvice,
            stacklevel=1,
        )
    if start:
        job.sources, job.trained_on = encoder.encoder_sources(), encoder.encoder_fingerprints()
        job.settings["encoder"], job.larger = start, larger
    return job


def corpus_job(
    inputs: Inputs,
    keywords: Sequence[str],
    choose: ChooseModel,
    frontend: FrontendSettings | None,
    progress: Progress,
) -> Job:
    if inputs.data is None:
        inputs = inputs.with_changes(data=str(public.download(public.SPEECH_COMMANDS, progress)))
    corpus = read_corpus(Path(str(inputs.data)), keywords, progress)
    labels = choose_labels(corpus, keywords)
    job = _new_job(inputs, labels, choose(_FIRST_STAGES, len(labels)), None, frontend)
    job.corpus = corpus
    return job


def _with_public_negatives(inputs: Inputs, progress: Progress) -> Inputs:
    """Without negatives of the user's own, add public speech, music, noise and single words."""
    if inputs.negatives:
        return inputs
    speech, sounds = (
        public.download(each, progress) for each in (public.LIBRISPEECH, public.MUSAN)
    )
    return inputs.with_changes(
        data=inputs.data or str(public.download(public.SPEECH_COMMANDS, progress)),
        negatives=(str(speech / "LibriSpeech" / "train-clean-100"),),
        noise=inputs.noise or (str(sounds / "musan" / "noise"),),
        music=inputs.music or (str(sounds / "musan" / "music"),),
    )


def phrase_job(
    inputs: Inputs,
    phrase: str,
    pronunciation: str | None,
    voices: Sequence[str | Path],
    choose: ChooseModel,
    frontend: FrontendSettings | None,
    progress: Progress,
) -> Job:
    labels = (SILENCE, UNKNOWN, phrase)
    job = _new_job(inputs, labels, choose(_PHRASE_MODELS, len(labels)), PHRASE, frontend)
    folders, speakers = synthesize(phrase, pronunciation, voices, progress)
    job.sources += speakers
    job.inputs = _with_public_negatives(inputs, progress).with_changes(synthetic=folders)
    job.target_fa = PHRASE.target_fa
    job.settings |= {"pronunciation": pronunciation, "voices": [each.name for each in speakers]}
    return job


def _added(before: Inputs, new: Inputs) -> Inputs:
    """A corpus that is no longer where it was can only be replaced."""
    corpora = [name for name in (before.data, *before.more_data) if name]
    if new.data and (gone := [name for name in corpora if not Path(name).is_dir()]):
        warnings.warn(
            f"The run's own corpus {gone[0]} is gone, so {new.data} trains in its place.",
            KwsAdvice,
            stacklevel=4,
        )
        corpora = [name for name in corpora if name not in gone]
    if new.data and Path(new.data).resolve() not in [Path(name).resolve() for name in corpora]:
        corpora.append(new.data)
    lists = {
        name: tuple(dict.fromkeys(getattr(before, name) + getattr(new, name)))
        for name in ("recordings", "negatives", "noise", "music")
    }
    return before.with_changes(
        data=next(iter(corpora), None), more_data=tuple(corpora[1:]), **lists
    )


def fine_tuning_job(inputs: Inputs, parent: Run, progress: Progress) -> Job:
    """The parent's own audio trains again with the new, so that nothing is forgotten."""
    old = parent.model

    def network(seed: int) -> Any:
        from kws_tiny.models.keras_model import load_model

        return load_model(parent.read(old, "weights"))

    if not (old.recipe or "weights" in old.files):
        raise KwsError(f"{parent.folder} holds no float weights, so it cannot be fine-tuned.")
    # A shipped model's own audio is the public sets.
    before = old.training_inputs or _with_public_negatives(inputs.with_changes(data=None), progress)
    return Job(
        task=task_of(parent),
        inputs=_added(before, inputs),
        frontend=parent.manifest.frontend,
        # Its keywords and timing carry over. Quantizing chooses the thresholds anew.
        model=old.with_changes(files={}, metrics={}, streamed=False),
        network=network,
        epochs=_FINE_TUNING_EPOCHS,
        learning_rate=_FINE_TUNING_RATE,
        target_fa=old.recipe.target_fa if old.recipe else None,
        sources=list(old.sources),
        trained_on=parent.fingerprints("trained"),
        decoder=parent.decoder,
        settings={"from_weights": old.files.get("weights")},
    )
