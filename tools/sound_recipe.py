"""Rebuild the shipped `sounds`, and copy it into the package.

    python -m tools.sound_recipe DATA

docs/models.md describes DATA. The run is kept in runs/sounds, and an interrupted one resumes.
"""

from pathlib import Path

import typer

import kws_tiny
from kws_tiny.audio.files import find_audio
from kws_tiny.cli.output import progress_bars
from kws_tiny.runs.folder import changing, open_run
from kws_tiny.support.progress import Progress
from tools import recipes, training_audio

_EVERY_NTH_FILE = {
    "speechocean762": 3,
    "common_voice_other": 5,
    "librispeech/dev-other": 8,
    "arabic_speech_commands": 30,
    "household/speech": 1,
}
"""Children, many languages and poor microphones are what a cry is most easily confused with."""
_CRY_GAP_MS, _CRY_LEAST_MS = 7000, 1200
"""A baby may pause for seconds between two wails, and cries for longer than anyone shouts."""
_THRESHOLDS = {"baby_cry": 0.7, "dog_bark": 0.95}
"""Calm speech sets them too low for shouts and knocks. These are the highest at which a model of
ESC-10's first three folds still finds every cry and bark of the fourth."""
_TUNING_FILES = {
    "speechocean762": slice(1, None, 3),
    "common_voice_other": slice(2, None, 5),
    "common_voice_en": slice(0, None, 12),
    "librispeech/test-other": slice(0, None, 6),
    "household/speech": slice(None),
}


def tune(data: Path, out: Path, progress: Progress) -> None:
    """The negatives that training holds out are too short to show so low a rate."""
    paths = [
        path for name, some in _TUNING_FILES.items() for path in find_audio([data / name])[some]
    ]
    negatives = training_audio.listed(out.parent, "sounds-tuning", paths)
    kws_tiny.stream(out, negatives=[negatives], target_fa=0.3, progress=progress)


def time_the_cry(out: Path) -> None:
    run = open_run(out)
    (decoder,) = run.decoders
    cry, bark = decoder.keywords
    keywords = (cry.with_changes(gap_ms=_CRY_GAP_MS, least_ms=_CRY_LEAST_MS), bark)
    with changing(out):
        run.with_decoder(decoder.with_changes(keywords=keywords)).save()


def main(data: Path, out: Path = Path("runs/sounds"), epochs: int = 50) -> None:
    data = data.absolute()
    out.parent.mkdir(parents=True, exist_ok=True)
    speech = [
        training_audio.listed(out.parent, f"sounds-{number}", find_audio([data / name])[::nth])
        for number, (name, nth) in enumerate(_EVERY_NTH_FILE.items())
    ]
    with progress_bars() as progress:
        kws_tiny.train_sounds(
            data=data / "esc10",
            sounds=["baby_cry", "dog_bark"],
            negatives=speech,
            music=[data / "music"],
            noise=[data / "household" / "sounds"],
            test_fold=5,
            target_fa=0.3,
            epochs=epochs,
            out=out,
            progress=progress,
        )
        time_the_cry(out)
        tune(data, out, progress)
    kws_tiny.configure(out, thresholds=_THRESHOLDS)
    recipes.ship(out, "sounds")


if __name__ == "__main__":
    typer.run(main)
