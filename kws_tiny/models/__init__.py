"""The architectures by name. Importing this does not import TensorFlow; building one does."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kws_tiny.frontends import SAMPLE_RATE_HZ, FrontendSettings, LogMel, Micro
from kws_tiny.models.backbones import ENCODERS, STEP_FRAMES, Backbone, Block
from kws_tiny.runs.models import FIRST_KEYWORD_CLASS, Model, Output
from kws_tiny.support.errors import KwsError

Network = Callable[[Any, int], Any]
"""Takes a Keras tensor shaped (batch, frames, features, 1) and a class count, and returns logits.
The log-mel front end has 40 features."""


@dataclass(frozen=True)
class Architecture:
    """A network, and how it listens. The defaults make one window span a one-second clip."""

    network: Network
    window_frames: int = 41
    hop_samples: int = 384
    interval_frames: int = 4
    """Frames between decisions when the whole window is recomputed."""
    epochs: int = 80
    convolutional: bool = False
    """The network takes any number of frames, and returns (batch, decisions, classes) logits, one
    decision every `interval_frames`. It is trained for the stream, not the clip."""
    wait_ms: int = 0
    """For a convolutional second stage: how long after a word it goes on listening."""
    encoder: str | None = None
    """For a built-in network: the shipped speech encoder that its first layers start from."""
    taught_by: str | None = None
    """For a built-in network: a larger one with the same window, which teaches it a wake word."""
    other_frontend: FrontendSettings | None = None
    """What `kws train --frontend` puts in place of the log-mel front end."""
    for_esphome: bool = False
    """It has one keyword, does without a softmax, and fires by ESPHome's rule."""

    @property
    def frontend(self) -> FrontendSettings:
        return self.other_frontend or LogMel(hop_samples=self.hop_samples)

    def on_frontend(self, frontend: FrontendSettings, *, adapts: bool) -> "Architecture":
        """This architecture on other features, without its encoder.

        With `adapts`, layers before the network give it frames of about the hop and width that it
        was designed for. A window that is not fixed by convolutions keeps its length in seconds.
        """
        if frontend == self.frontend:
            return self
        if self.for_esphome:
            raise KwsError("ESPHome has only the micro front end. Leave out --frontend.")
        pooled = max(1, round(self.hop_samples / frontend.hop_samples)) if adapts else 1
        window, interval = pooled * self.window_frames, pooled * self.interval_frames
        if not self.convolutional:
            frames = frontend.frames_in(self.frontend.samples_for(self.window_frames))
            window = max(1, frames // pooled) * pooled
            interval = round(self.interval_frames * self.hop_samples / frontend.hop_samples)
        bands = None if frontend.is_spectrum else self.frontend.width
        adapted = _built_in("adapted", network=self.network, pooled_frames=pooled, bands=bands)
        return replace(
            self,
            network=adapted if adapts else self.network,
            window_frames=window,
            hop_samples=frontend.hop_samples,
            interval_frames=min(max(1, interval), window),
            encoder=None,
            other_frontend=frontend,
        )

    def record(self, name: str, labels: tuple[str, ...]) -> Model:
        """What a run's manifest says of an untrained model of this architecture."""
        window = self.frontend.samples_for(self.window_frames)
        if self.for_esphome and len(labels) != FIRST_KEYWORD_CLASS + 1:
            raise KwsError("A model for ESPHome has one wake word. Name just one with --keywords.")
        return Model(
            architecture=name,
            outputs=(
                Output(labels=labels, activation="sigmoid" if self.for_esphome else "softmax"),
            ),
            window_frames=self.window_frames,
            interval_frames=self.interval_frames,
            wait_ms=self.wait_ms,
            clip_samples=window + SAMPLE_RATE_HZ
            if self.convolutional
            else max(window, SAMPLE_RATE_HZ),
        )


def _built_in(function: str, **options: object) -> Network:
    def network(features: Any, class_count: int) -> Any:
        from kws_tiny.models import networks

        return getattr(networks, function)(features, class_count, **options)

    return network


def _streaming(
    start: Backbone, *blocks: tuple[int, int], epochs: int = 60, wait_ms: int = 0
) -> Architecture:
    """`start` and then blocks of these channels and taps, with a decision every 60 ms."""
    shape = start.followed_by(*(Block(*each) for each in blocks))
    return Architecture(
        _built_in("streaming", shape=shape),
        window_frames=shape.window_frames,
        hop_samples=320,
        interval_frames=STEP_FRAMES,
        epochs=epochs,
        convolutional=True,
        wait_ms=wait_ms,
        encoder=next((name for name, each in ENCODERS.items() if each == start), None),
    )


_LINEAR_STEM, _PLANAR_STEM = Backbone(()), Backbone((), 32)
_ON_THE_TWIN = _streaming(ENCODERS["micro"], (56, 6), (56, 6), (56, 5), epochs=48)
ESPHOME_MODEL = "stream-esphome"

ARCHITECTURES = {
    "dnn": Architecture(_built_in("dnn"), hop_samples=160, interval_frames=3, epochs=35),
    "ds-cnn": Architecture(_built_in("ds_cnn", stem=64, early=(64, 64), late=(96,) * 4)),
    "ds-cnn-m": Architecture(_built_in("ds_cnn", stem=96, early=(128,) * 2, late=(172,) * 5)),
    "ds-cnn-l": Architecture(_built_in("ds_cnn", stem=128, early=(192,) * 3, late=(276,) * 6)),
    "stream-s": _streaming(_LINEAR_STEM, (48, 3), (48, 5), (48, 7), (48, 11)),
    "stream-m": replace(
        _streaming(ENCODERS["small"], (40, 7), (40, 7), (40, 8), epochs=80), taught_by="stream-l"
    ),
    "stream-l": _streaming(ENCODERS["large"], *[(72, 5)] * 2, *[(72, 4)] * 2, epochs=48),
    "stream-2d": _streaming(_PLANAR_STEM, *[(104, 3)] * 3, (104, 4), *[(160, 4)] * 4, epochs=80),
    "stream-check": _streaming(ENCODERS["large"], *[(128, 7)] * 3, epochs=30, wait_ms=300),
    ESPHOME_MODEL: replace(
        _ON_THE_TWIN.on_frontend(Micro(), adapts=True),
        encoder="micro",
        taught_by="stream-l",
        for_esphome=True,
    ),
}


def find_architecture(name: str, frontend: FrontendSettings | None = None) -> Architecture:
    """A built-in name, or FILE.py:NAME for the user's own function or `Architecture`."""
    found = ARCHITECTURES.get(name) or _users_architecture(name)
    return found.on_frontend(frontend, adapts=name in ARCHITECTURES) if frontend else found


def _users_architecture(name: str) -> Architecture:
    file, _, attribute = name.rpartition(":")
    spec = importlib.util.spec_from_file_location("user_architecture", file)
    if not spec or not spec.loader:
        raise KwsError(
            f"No model is named {name}. Use {', '.join(ARCHITECTURES)} or FILE.py:FUNCTION."
        )
    if not Path(file).is_file():
        raise KwsError(f"{file} does not exist.")
    # The user's file imports TensorFlow, which reads its settings once.
    import kws_tiny.models.framework  # noqa: F401

    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    found = getattr(module, attribute, None)
    if isinstance(found, Architecture):
        return found
    if not callable(found):
        raise KwsError(f"{file} has no function named {attribute}.")
    return Architecture(found)
