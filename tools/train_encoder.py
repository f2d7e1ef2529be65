"""Rebuild a shipped speech encoder, and copy it into the package.

    python -m tools.train_encoder NAME DATA

An interrupted job resumes. The large encoder's job also rebuilds the `phonemes` model. The
`micro` encoder learns from the shipped large one, so rebuild it after that.
No test audio trains it, and no recording of a wake word that the project measures.
"""

from itertools import compress
from pathlib import Path
from typing import Literal

import numpy as np
import typer
from pydantic_core import to_json

from kws_tiny.audio.files import find_audio
from kws_tiny.audio.store import AudioStore
from kws_tiny.cli.output import progress_bars
from kws_tiny.datasets.corpus import read_corpus, spread_over_words
from kws_tiny.datasets.reader import read_recordings
from kws_tiny.models.keras_model import model_bytes
from kws_tiny.phrases.defining import phoneme_run
from kws_tiny.runs.folder import pack_fingerprints
from kws_tiny.support.progress import Progress, no_progress
from kws_tiny.support.storage import write_atomically
from kws_tiny.synthesis.lexicon import split_words
from kws_tiny.tasks.micro_encoder import MicroEncoderTask
from kws_tiny.tasks.phonemes import (
    FRONTEND,
    PHONEME_TASKS,
    PhonemeTask,
    TrainedEncoder,
    TranscribedSpeech,
)
from kws_tiny.training.conversion import to_int8_tflite
from kws_tiny.training.encoder import ENCODER_FOLDER, encoder_fingerprints
from kws_tiny.training.material import Pool, held_out_negatives, whole_pool
from tools import training_audio

_UNHEARD_WORDS = {"alexa", "jarvis", "marvin", "snowboy", "computer"}
_WORD_CLIPS = 9000
_MOST_WORDS = 109
"""A longer transcript of 30 seconds is Whisper repeating itself."""
SOURCES = [each for name, each in training_audio.SOURCES.items() if "arabic" not in name]


def transcribed_speech(data: Path, progress: Progress) -> TranscribedSpeech:
    words = read_corpus(data / "speech_commands")
    others = ("common_voice_en", "common_voice_other/en", "speechocean762", "an4")
    folders = [*training_audio.english(data), *(data / name for name in others)]
    clips = [
        *(clip for folder in folders for clip in read_recordings(folder).clips),
        *spread_over_words((clip for clip in words.clips if clip.split == "train"), _WORD_CLIPS),
    ]
    clips = [
        clip
        for clip in clips
        if 0 < len(said := split_words(clip.text)) <= _MOST_WORDS
        and _UNHEARD_WORDS.isdisjoint(said)
        and not clip.doubt
    ]
    held_out = held_out_negatives(find_audio([data / "librispeech" / "dev-clean"]))
    held_out.update(find_audio([data / "transcribed"])[::10])
    return TranscribedSpeech(
        AudioStore([clip.path for clip in clips], progress),
        [clip.text for clip in clips],
        np.array([clip.path in held_out for clip in clips]),
        whole_pool(find_audio([data / "music"]), progress),
        whole_pool([*words.noise, *find_audio(training_audio.noise(data))], progress),
    )


def _ship_phonemes(task: PhonemeTask, trained: TrainedEncoder, speech: TranscribedSpeech) -> None:
    files = {
        "int8": to_int8_tflite(trained.speller, trained.windows, activation="logits"),
        "trained": pack_fingerprints(speech.fingerprints),
    }
    phoneme_run(
        ENCODER_FOLDER.with_name("phonemes"),
        FRONTEND,
        task.model.with_changes(sources=tuple(SOURCES), streamed=True),
        files,
        lag_frames=int(task.depths[-1].lookahead_frames),
        negatives=[*compress(speech.store.paths, speech.is_held_out)],
        progress=no_progress,
    ).save()


def _ship_twin(data: Path) -> None:
    with progress_bars() as progress:
        speech = transcribed_speech(data, progress)
        parts = (~speech.is_held_out, speech.is_held_out)
        training, held_out = (Pool(speech.store, np.flatnonzero(each)) for each in parts)
        checkpoint = Path("runs", "encoder-micro.npz")
        twin, explained = MicroEncoderTask().train(
            training, held_out, speech.music, speech.noise, checkpoint, progress
        )
    print(f"Of the teacher's variance on held-out speech, the twin explains {explained:.1%}.")
    write_atomically(ENCODER_FOLDER / "micro.npz", model_bytes(twin))
    fingerprints = encoder_fingerprints() | speech.fingerprints
    write_atomically(ENCODER_FOLDER / "trained.bin", pack_fingerprints(fingerprints))


def main(size: Literal["large", "small", "micro"], data: Path) -> None:
    if size == "micro":
        _ship_twin(data.absolute())
        return
    task = PHONEME_TASKS[size]
    with progress_bars() as progress:
        speech = transcribed_speech(data.absolute(), progress)
        trained = task.train(speech, Path("runs", f"encoder-{size}.npz"), progress)
    print("Held-out frames named rightly:", *(f"{share:.1%}" for share in trained.accuracies))
    write_atomically(ENCODER_FOLDER / f"{size}.npz", model_bytes(trained.encoder))
    write_atomically(ENCODER_FOLDER / "trained.bin", pack_fingerprints(speech.fingerprints))
    write_atomically(ENCODER_FOLDER / "sources.json", to_json(SOURCES, indent=1) + b"\n")
    if size == "large":
        _ship_phonemes(task, trained, speech)


if __name__ == "__main__":
    typer.run(main)
