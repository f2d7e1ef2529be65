"""The speaker task: from many people's recordings to an int8 speaker model."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from kws_tiny.audio.files import find_audio
from kws_tiny.audio.store import AudioStore
from kws_tiny.datasets.clips import Clip, Corpus
from kws_tiny.datasets.speakers import read_speakers
from kws_tiny.evaluation import speaker_tuning
from kws_tiny.frontends import LogMel
from kws_tiny.models import ARCHITECTURES
from kws_tiny.runs.folder import (
    CHECKPOINT_NAME,
    MANIFEST_NAME,
    Run,
    changing,
    open_run,
    pack_fingerprints,
)
from kws_tiny.runs.manifest import Manifest
from kws_tiny.runs.models import Inputs, Pooling, SpeakerModel
from kws_tiny.runs.verifiers import SpeakerCheck
from kws_tiny.support.errors import KwsError
from kws_tiny.support.progress import Progress
from kws_tiny.support.storage import digest
from kws_tiny.training.inputs import audio_sources
from kws_tiny.training.material import Pool, whole_pool
from kws_tiny.training.speaker_examples import SpeakerEpochs

SpeakerArchitecture = Literal["xvector", "ecapa"]
Loss = Literal["aam", "ge2e"]
_LEARNING_RATE = 0.004
_MOST_FURTHER_TAKES = 16


@dataclass(frozen=True)
class TrainedSpeakerModel:
    run: str
    speakers: int
    takes: int
    scoring: str
    metrics: dict[str, float]
    damaged: list[str]


def voice_frontend(for_run: str | Path | None) -> LogMel:
    """That of the run, or else of the `stream-` models."""
    frontend = (
        open_run(for_run).manifest.frontend if for_run else ARCHITECTURES["stream-m"].frontend
    )
    if not isinstance(frontend, LogMel):
        raise KwsError(f"A check of the voice needs log-mel features, and {for_run} has others.")
    return frontend


def _starting_weights(run: Run, frontend: LogMel, model: str, pooling: str) -> tuple[bytes, bytes]:
    speaker = run.speaker
    if (run.manifest.frontend, speaker.architecture, speaker.pooling) != (frontend, model, pooling):
        raise KwsError(
            f"To go on from {run.folder.name}, give --model {speaker.architecture}, "
            f"--pooling {speaker.pooling} and --for with that run."
        )
    return run.read(speaker, "weights"), run.read(speaker, "head_weights")


def _further_clips(folder: Path, number: int) -> list[Clip]:
    """A few takes of each speaker, since more voices teach more than longer recordings do."""
    groups = speaker_tuning.by_speaker(read_speakers(folder).clips)
    return [
        replace(clip, speaker=f"{number}:{clip.speaker}", split="train")
        for group in groups
        for clip in group[:: -(-len(group) // _MOST_FURTHER_TAKES)]
    ]


def training_takes(
    corpus: Corpus, more_data: Sequence[Path], progress: Progress
) -> tuple[list[Clip], Pool]:
    """All that trains. Audio that is also among the held-out takes does not."""
    further = (_further_clips(folder, number) for number, folder in enumerate(more_data))
    clips = [*corpus.clips, *itertools.chain.from_iterable(further)]
    store = AudioStore([clip.path for clip in clips], progress)
    unseen = {store.fingerprints[i] for i, clip in enumerate(clips) if clip.split != "train"}
    indices = [i for i in np.flatnonzero(store.lengths) if store.fingerprints[i] not in unseen]
    return [clips[index] for index in indices], Pool(store, np.array(indices))


def fit_speaker(
    *,
    data: str | Path,
    out: str | Path,
    model: SpeakerArchitecture,
    pooling: Pooling,
    loss: Loss,
    more_data: Sequence[str | Path],
    noise: Sequence[str | Path],
    music: Sequence[str | Path],
    for_run: str | Path | None,
    start: str | Path | None,
    epochs: int,
    seed: int,
    overwrite: bool,
    progress: Progress,
) -> TrainedSpeakerModel:
    """`kws_tiny.train_speaker` describes the arguments."""
    for value, kind in ((model, SpeakerArchitecture), (pooling, Pooling), (loss, Loss)):
        if value not in get_args(kind):
            raise KwsError(f"{value!r} is none of: {', '.join(get_args(kind))}.")
    if epochs < 1 or seed < 0:
        raise KwsError("--epochs must be above 0, and --seed at least 0.")
    folder, corpus = Path(out), read_speakers(Path(data))
    frontend = voice_frontend(for_run)
    weights = _starting_weights(open_run(start), frontend, model, pooling) if start else None
    held_out = speaker_tuning.validation_takes([c for c in corpus.clips if c.split == "validation"])
    validation = speaker_tuning.SpeakerValidation(held_out, frontend, progress)
    clips, takes = training_takes(corpus, [Path(each) for each in more_data], progress)
    sounds = whole_pool([*corpus.noise, *find_audio(noise)], progress)
    tunes = whole_pool(find_audio(music), progress)
    speakers, main = [clip.speaker for clip in clips], {clip.speaker for clip in corpus.clips}
    cohort = [clip for clip in clips if clip.speaker in main]
    batches = SpeakerEpochs(
        takes, speakers, main, (tunes, sounds), frontend, seed, grouped=loss == "ge2e"
    )

    from kws_tiny.training.loop import Checkpoint, Schedule
    from kws_tiny.training.speaker_loop import train_speaker_model

    checkpoint = Checkpoint(
        folder / CHECKPOINT_NAME, digest(batches.key, model, pooling, loss, epochs, *weights or ())
    )
    with changing(folder):
        if not overwrite and ((folder / MANIFEST_NAME).exists() or checkpoint.holds_another_job()):
            raise KwsError(f"{folder} holds a run. Choose another folder, or add --overwrite.")
        if overwrite:
            checkpoint.discard_unless_own()
        schedule = Schedule(epochs, _LEARNING_RATE, progress, checkpoint, muon=True)
        files = train_speaker_model(
            batches,
            model,
            pooling,
            loss,
            seed=seed,
            score=validation.score,
            embed_cohort=partial(speaker_tuning.embed_cohort, cohort, frontend, progress),
            schedule=schedule,
            start=weights,
        )
        files["trained"] = pack_fingerprints(set(takes.fingerprints))
        named = {"more_data": more_data, "noise": noise, "music": music}
        lists = {name: tuple(map(str, paths)) for name, paths in named.items()}
        sources = audio_sources(Inputs.model_validate({"data": str(data), **lists}))
        sources += open_run(start).speaker.sources if start else ()
        credits = tuple(dict.fromkeys(sources))
        speaker = SpeakerModel(architecture=model, pooling=pooling, sources=credits)
        run = Run(folder, Manifest(frontend=frontend, verifiers=(SpeakerCheck(model=speaker),)), {})
        run = speaker_tuning.with_cohort(run.with_speaker(speaker, files), cohort, progress)
        run = speaker_tuning.tuned(run, held_out, progress)
        run.save()
        checkpoint.path.unlink()
    return TrainedSpeakerModel(
        run=str(folder),
        speakers=len(set(speakers)),
        takes=len(clips),
        scoring=run.speaker.scoring,
        metrics=run.speaker.metrics,
        damaged=[each for pool in (takes, sounds, tunes) for each in pool.store.damaged],
    )
