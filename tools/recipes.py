"""Rebuild a shipped model, and copy it into the package.

    python -m tools.recipes NAME DATA

docs/models.md describes DATA. The run is kept in runs/NAME, and an interrupted one resumes.
tools/train_encoder.py rebuilds the encoders that the detectors start from.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import typer

import kws_tiny
from kws_tiny.audio.files import find_audio
from kws_tiny.cli.output import progress_bars
from kws_tiny.datasets.transcripts import without_keywords
from kws_tiny.runs.folder import open_run
from kws_tiny.runs.models import Inputs
from tools import training_audio
from tools.model_figures import HOMOPHONES

_SHIPPED = Path(__file__).parents[1] / "kws_tiny" / "shipped"
_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
_DETECTORS: dict[str, dict[str, Any]] = {
    "commands": {"model": "stream-l", "target_fa": 10, "epochs": 44},
    "marvin": {"model": "stream-l", "keywords": ["marvin"], "target_fa": 0.25, "epochs": 64},
    "marvin-check": {
        "model": "stream-check",
        "keywords": ["marvin"],
        "target_fa": 1,
        "seed": 1,
        "epochs": 20,
    },
    "alexa": {"phrase": "alexa", "voices": _VOICES, "target_fa": 0.35},
    "alexa-small": {
        "phrase": "alexa",
        "voices": _VOICES,
        "target_fa": 0.25,
        "size": "small",
    },
    "alexa-esphome": {"phrase": "alexa", "voices": _VOICES, "target_fa": 0.5, "runtime": "esphome"},
}
# LibriSpeech's dev-clean is left out, because it chose the settings of `kws diarize`.
_MORE_SPEAKERS = (
    *("common_voice_en", "common_voice_other", "speechocean762", "an4"),
    *("librispeech/dev-other", "librispeech/test-other", "librispeech-speakers"),
)
Name = Literal[
    "commands", "marvin", "marvin-check", "alexa", "alexa-small", "alexa-esphome", "speaker"
]


def negatives(name: str, data: Path) -> list[Path]:
    """Speech in many languages, and the sounds of a household."""
    english = training_audio.english(data)
    household = [data / "household" / kind for kind in ("speech", "sounds")]
    if name == "commands":
        # The other languages have words that sound like the commands, and no transcript shows it.
        kept = without_keywords(find_audio(english[:-1]), HOMOPHONES)
        return [training_audio.listed(data, "librispeech-without-homophones", kept), household[1]]
    others = ("common_voice_other", "speechocean762", "arabic_speech_commands")
    return [*english, *(data / each for each in others), *household]


def ship(folder: Path, name: str) -> None:
    """The recipe's folders are on this computer, so the credits take their place."""
    run = replace(open_run(folder), folder=_SHIPPED / name)
    for model in run.manifest.models:
        assert model.recipe
        named = str(model.recipe.settings.get("voices"))
        voices = [each for each in model.sources if repr(each.name) in named]
        run = run.with_model(
            model.with_changes(
                recipe=model.recipe.with_changes(inputs=Inputs()),
                sources=(*training_audio.SOURCES.values(), *voices),
            )
        )
    if run.manifest.speaker:
        sources = [each for key, each in training_audio.SOURCES.items() if "arabic" not in key]
        run = run.with_speaker(run.speaker.with_changes(sources=sources), {})
    run.save()


def main(name: Name, data: Path) -> None:
    out, data = Path("runs", name), data.absolute()
    noise = training_audio.noise(data)
    with progress_bars() as progress:
        common: dict[str, Any] = {
            "data": data / "speech_commands",
            "out": out,
            "progress": progress,
        }
        if name == "speaker":
            kws_tiny.train_speaker(
                **common,
                more_data=[data / each for each in _MORE_SPEAKERS],
                noise=noise,
                music=[data / "music"],
                start="speaker-v1",
                epochs=50,
            )
        else:
            common |= {
                "negatives": negatives(name, data),
                "noise": noise,
                "music": [data / "music"],
            }
            if not kws_tiny.train(**(common | _DETECTORS[name])).quantized:
                kws_tiny.quantize(out, progress=progress)
    ship(out, name)


if __name__ == "__main__":
    typer.run(main)
