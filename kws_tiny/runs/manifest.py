"""A run's manifest.json: its front end, gate, models, decoders, verifiers and modes."""

from collections.abc import Iterable
from typing import Literal, Self

from pydantic import Field, model_validator

from kws_tiny.frontends import AnyFrontend
from kws_tiny.runs.decoders import AnyDecoder, Decoder
from kws_tiny.runs.models import LivenessModel, Model, Network, SpeakerModel
from kws_tiny.runs.records import FileHolder, Name, Record
from kws_tiny.runs.verifiers import AnyVerifier, LivenessCheck, SecondStage, SpeakerCheck

MAX_MODELS = 16
"""Also the most decoders, verifiers and modes. The firmware keeps sets of them in 16 bits."""

LONGEST_HANGOVER_MS = 10_000


class Gate(Record):
    """Lets audio through to the front end only around sounds that rise above the background."""

    look_back_ms: int = Field(default=320, ge=0, le=2000)
    hangover_ms: int = Field(default=700, ge=100, le=LONGEST_HANGOVER_MS)


class Mode(Record):
    """A set of decoders that listen together. Only their models run."""

    name: Name
    decoders: tuple[Name, ...]
    after_detection: Name | None = None
    """The mode that an accepted detection leads to. None stays in this one."""
    timeout_ms: int | None = Field(default=None, ge=1, le=3_600_000)
    after_timeout: Name | None = None
    """None means the first mode."""
    catch_up_ms: int = Field(default=0, ge=0, le=5000)
    """Decoders that start with this mode begin this long before the change. Their model first
    works off the buffered features, unless another decoder goes on reading it."""
    catch_up_speed: int = Field(default=4, ge=2, le=64)
    """The frames that such a model works off for each new one."""


class Duty(Record):
    """How much of a pipeline ran, on the negatives that measured it."""

    hours: float = Field(ge=0)
    awake_share: float = Field(ge=0, le=1)
    triggers_per_hour: float = Field(ge=0, le=1e6)
    mode_shares: dict[Name, float] = Field(default_factory=dict)
    """The share of the time in each mode."""
    wakes_per_hour: float | None = Field(default=None, ge=0, le=1e6)
    """Accepted detections of the first mode's keywords."""


class Manifest(Record):
    format_version: Literal[2] = 2
    frontend: AnyFrontend
    gate: Gate | None = None
    models: tuple[Model, ...] = Field(default=(), max_length=MAX_MODELS)
    """The models that decoders read. The run of a speaker or liveness model has none."""
    decoders: tuple[AnyDecoder, ...] = Field(default=(), max_length=MAX_MODELS)
    verifiers: tuple[AnyVerifier, ...] = Field(default=(), max_length=MAX_MODELS)
    """A candidate meets them in this order, until one rejects it."""
    modes: tuple[Mode, ...] = Field(default=(), max_length=MAX_MODELS)
    """The pipeline starts in the first. Without modes, every decoder listens all the time."""
    duty: Duty | None = None
    copied_from: dict[str, str] | None = None
    """In a run that combines others, the run folder that each int8 file was copied from."""

    @model_validator(mode="after")
    def _check_decoders(self) -> Self:
        if not (self.models or self.speaker or self.liveness):
            raise ValueError("it has no model")
        for parts in (self.models, self.decoders, self.modes):
            if len({part.name for part in parts}) < len(parts):
                raise ValueError("two of its parts have the same name")
        if {each.model for each in self.decoders} != {each.name for each in self.models}:
            raise ValueError("each decoder needs a model, and each model a decoder")
        for decoder in self.decoders:
            decoder.check_output(self.model_of(decoder).find_output(decoder.output)[0])
        return self

    @model_validator(mode="after")
    def _check_verifiers(self) -> Self:
        for verifier in self.verifiers:
            _require_known("decoder", verifier.decoders, self.decoders)
            judged = filter(verifier.judges, self.decoders)
            verifier.check_decoders([(each, self.model_of(each)) for each in judged])
        if sum(isinstance(each, SpeakerCheck) for each in self.verifiers) > 1:
            raise ValueError("it has two speaker checks")
        for decoder in self.decoders:
            if sum(isinstance(v, SecondStage) and v.judges(decoder) for v in self.verifiers) > 1:
                raise ValueError("a decoder has two second stages")
        return self

    @model_validator(mode="after")
    def _check_modes(self) -> Self:
        if len(self.modes) == 1:
            raise ValueError("it needs two modes or more, or none")
        for mode in self.modes:
            _require_known("decoder", mode.decoders, self.decoders)
            following = filter(None, (mode.after_detection, mode.after_timeout))
            _require_known("mode", following, self.modes)
        return self

    def model_of(self, decoder: Decoder) -> Model:
        return next(model for model in self.models if model.name == decoder.model)

    def second_stage_of(self, decoder: Decoder) -> SecondStage | None:
        stages = (each for each in self.verifiers if isinstance(each, SecondStage))
        return next((each for each in stages if each.judges(decoder)), None)

    @property
    def speaker(self) -> SpeakerModel | None:
        return next((each.model for each in self.verifiers if isinstance(each, SpeakerCheck)), None)

    @property
    def liveness(self) -> LivenessModel | None:
        return next((v.model for v in self.verifiers if isinstance(v, LivenessCheck)), None)

    @property
    def networks(self) -> tuple[Network, ...]:
        """The models, and then those of the verifiers."""
        return (*self.models, *(verifier.model for verifier in self.verifiers))

    @property
    def frame_models(self) -> tuple[Model, ...]:
        """The networks that run on the front end's frames as they are."""
        return tuple(each for each in self.networks if isinstance(each, Model))

    @property
    def file_holders(self) -> tuple[FileHolder, ...]:
        return (*self.networks, *self.decoders)

    @property
    def always_listens(self) -> bool:
        """Whether every model sees all audio and every candidate is a detection: it has no gate,
        verifier or mode."""
        return not (self.gate or self.verifiers or self.modes)

    @property
    def is_personal(self) -> bool:
        """Whether it holds voice profiles, which only their owner may read."""
        return bool(self.speaker and "profiles" in self.speaker.files)


def _require_known(what: str, names: Iterable[str], parts: Iterable[Decoder | Mode]) -> None:
    if unknown := set(names) - {part.name for part in parts}:
        raise ValueError(f"it has no {what} {min(unknown)!r}")
