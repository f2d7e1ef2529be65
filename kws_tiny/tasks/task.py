"""The two ways to train a classifier of words: on clips, and for a stream."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from kws_tiny.evaluation.sources import Source
from kws_tiny.evaluation.validation import StreamValidation, Validation
from kws_tiny.frontends import FrontendSettings
from kws_tiny.runs.folder import Run
from kws_tiny.runs.models import Model
from kws_tiny.tasks import validation_audio
from kws_tiny.training.epochs import ClipEpochs, Epochs, Predict
from kws_tiny.training.material import Material
from kws_tiny.training.mixes import Mix
from kws_tiny.training.stream_epochs import StreamEpochs


@dataclass(frozen=True)
class Task(ABC):
    """Everything that decides how a classifier is trained and tuned. A run's recipe names its
    task, and records these fields."""

    name: str
    learning_rate: float = 0.006
    muon: bool = False
    """Whether the optimizer is Muon. Otherwise it is AdamW."""
    encoder_learning_rate: float | None = 0.002
    """The rate for a network that starts from an encoder. With None, the encoder stays frozen."""
    encoder_dropout: float = 0
    """The share of a frozen encoder's outputs that each training step leaves out."""
    taught_learning_rate: float | None = None
    """The rate for a network that a larger one teaches. With None, no network is taught."""
    wait_ms: int = 0
    """The least time after a word's end that the model goes on listening."""
    smoothing_steps: int = 3
    """The detector's smoothing while the epochs are compared."""
    tuned_smoothing_steps: tuple[int, ...] = (3,)
    """The smoothings to choose from, when it is tuned for a rate of false accepts. A whole word
    scores for longer than its start, or than speech that sounds like it."""
    target_fa: float | None = None
    """The false accepts an hour to tune for, unless the user names a rate."""
    most_word_starts: float = 1
    """The largest share of validation keywords that may fire on their start alone."""

    @abstractmethod
    def examples(
        self, material: Material, frontend: FrontendSettings, model: Model, seed: int
    ) -> Epochs:
        """The batches to train on."""

    @abstractmethod
    def loss(self, logits: Any, labels: Any) -> Any:
        """The loss of a batch, from logits shaped (examples, decisions, classes)."""

    @abstractmethod
    def metric(self, run: Run, material: Material) -> Callable[[Predict], float]:
        """A score on validation audio, which is higher for a better epoch."""

    def scenes(self, run: Run, material: Material) -> dict[str, list[Source]]:
        """The validation keywords in each scene that thresholds are chosen on, if any."""
        return {}


@dataclass(frozen=True)
class ClipTask(Task):
    """Labels one-second clips, as the public benchmarks do."""

    def examples(
        self, material: Material, frontend: FrontendSettings, model: Model, seed: int
    ) -> Epochs:
        return ClipEpochs(material, frontend, model, seed)

    def loss(self, logits: Any, labels: Any) -> Any:
        from kws_tiny.training.objective import clip_loss

        return clip_loss(logits, labels)

    def metric(self, run: Run, material: Material) -> Callable[[Predict], float]:
        return Validation(material.validation, run.manifest.frontend, run.model).accuracy


@dataclass(frozen=True)
class StreamTask(Task):
    """Fires just after a keyword, and at no other time, in the scenes of a home."""

    muon: bool = True
    mix: Mix = field(default_factory=Mix)
    mined_weight: float = 1
    """How much more a false accept counts in the mined negatives than in the other examples. A few
    of them in each batch stand for hours of listening."""

    def examples(
        self, material: Material, frontend: FrontendSettings, model: Model, seed: int
    ) -> Epochs:
        return StreamEpochs(material, frontend, model, seed, self.mix)

    def loss(self, logits: Any, labels: Any) -> Any:
        from kws_tiny.training.objective import stream_loss

        return stream_loss(logits, labels, self.mined_weight)

    def metric(self, run: Run, material: Material) -> Callable[[Predict], float]:
        scenes = [each for sources in self.scenes(run, material).values() for each in sources]
        others = validation_audio.other_words(run, material)
        sources = [*scenes, *others, *validation_audio.negatives(material)]
        return StreamValidation(run, sources, self.smoothing_steps).hit_rate

    def scenes(self, run: Run, material: Material) -> dict[str, list[Source]]:
        return validation_audio.keywords_in_scenes(run, material)
