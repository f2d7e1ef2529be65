"""The records of decoders, which turn a model's output into candidates.

`AnyDecoder` is the registry. The code for the kind KIND is in `pipeline/decoders/KIND.py`.
"""

from abc import abstractmethod
from collections.abc import Iterable
from itertools import groupby, islice
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from kws_tiny.runs.models import MAX_CLASSES, Output
from kws_tiny.runs.records import DEFAULT_NAME, FileHolder, Name, Record, Threshold

MAX_PHRASE_WORDS = 4
PHONEME_LABELS = 40
MAX_WORDINGS = 2000
MAX_WORDING_WORDS = 32
MAX_WORD_SOUNDS = 255
"""In all of a word's pronunciations."""
MAX_STATES = 100_000


class Keyword(Record):
    """Something that a decoder reports. A kind of decoder may add fields in a subclass."""

    words: tuple[str, ...] = Field(min_length=1)
    threshold: Threshold = 0.5

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def texts(self) -> tuple[str, ...]:
        """What a transcript holds where it is said."""
        return (self.name,)


class Sensitivity(Record):
    """A threshold, and what it gave on the tuning audio."""

    threshold: Threshold
    fa_per_hour: float = Field(ge=0, le=1e6)
    """The 95% upper bound."""
    frr: float


class Decoder(FileHolder):
    """What every kind of decoder has."""

    kind: str
    name: Name = DEFAULT_NAME
    model: Name = DEFAULT_NAME
    output: Name | None = None
    """The model's output that it reads. None means the first."""
    keywords: tuple[Keyword, ...] = Field(min_length=1)
    sensitivities: tuple[Sensitivity, ...] = ()
    """The table of `kws_set_sensitivity`, most sensitive first."""

    @abstractmethod
    def check_output(self, output: Output) -> None:
        """Raise ValueError unless the decoder can read this output."""


class PosteriorKeyword(Keyword):
    """One of a classifier's words, or a phrase of them."""

    words: tuple[str, ...] = Field(min_length=1, max_length=MAX_PHRASE_WORDS)
    ordered: bool = True


class PosteriorDecoder(Decoder):
    """Smooths a classifier's posteriors, and fires when a score rises to its threshold."""

    kind: Literal["posterior"] = "posterior"
    keywords: tuple[PosteriorKeyword, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    smoothing_steps: int = Field(default=1, ge=1, le=256)
    refractory_ms: int = Field(default=1000, ge=0, le=60_000)
    cool_off: bool = False
    """The refractory time passes only while the score is below the threshold."""

    @classmethod
    def for_words(cls, words: tuple[str, ...], **fields: object) -> Self:
        """An untuned decoder with one keyword for each word."""
        return cls.model_validate({"keywords": [{"words": (word,)} for word in words], **fields})

    def check_output(self, output: Output) -> None:
        if output.activation == "logits" or output.rows != 1:
            raise ValueError("the model must give one row of probabilities")
        for keyword in self.keywords:
            if missing := set(keyword.words) - set(output.labels):
                raise ValueError(f"the model has no class for {min(missing)!r}")


Nats = Annotated[float, Field(ge=-1500, le=1500)]
Byte = Annotated[int, Field(ge=0, le=255)]
SpokenWord = Annotated[tuple[str, ...], Field(min_length=1)]
"""A word's pronunciations, such as ("DH AH", "DH IY")."""


class Blend(NamedTuple):
    """A moment of a take, as the four labels that it was most like."""

    labels: tuple[str, str, str, str]
    weights: tuple[Byte, Byte, Byte, Byte]
    """In 256ths."""
    free_cost: Byte
    """What is taken off a row's cost, in 1/16 nat, because the take itself had as much."""


class Wording(Record):
    """One way to say a typed phrase. The evidence for it is the negative of its path's cost."""

    text: str
    words: tuple[SpokenWord, ...] = Field(default=(), max_length=MAX_WORDING_WORDS)
    blends: tuple[Blend, ...] = Field(default=(), max_length=MAX_WORD_SOUNDS)
    """In place of `words`, if it was learnt from a take."""
    threshold_nats: Nats = 0
    """The evidence that gets a score of 0.5. Each further nat adds 1/64."""
    slack_nats: Byte = 0
    """How much lower false accepts alone would set it. The rest refuses speech that is close."""
    chance_nats: Nats = 0
    """The evidence that other speech reaches once an hour."""

    @model_validator(mode="after")
    def _has_sounds(self) -> Self:
        if bool(self.words) == bool(self.blends):
            raise ValueError("a wording has either words or blends")
        for word in self.words:
            if len(" ".join(word).split()) > MAX_WORD_SOUNDS or not all(map(str.strip, word)):
                raise ValueError(f"a word must have 1 to {MAX_WORD_SOUNDS} phonemes")
        return self

    @property
    def phonemes(self) -> list[str]:
        """Those of each word's first pronunciation, or each blend's likeliest label."""
        spelled = " ".join(word[0] for word in self.words).split()
        return spelled or [label for label, _ in groupby(each.labels[0] for each in self.blends)]


class PhraseKeyword(Keyword):
    """A name, and the wordings that report it."""

    words: tuple[Name, ...] = Field(min_length=1)
    wordings: tuple[Wording, ...] = Field(min_length=1)

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.text for each in self.wordings))


class PhonemeScoring(Record):
    """What a path costs, in nats. It is stored because the wordings' thresholds depend on it."""

    logit_weight: float = Field(default=0.83, gt=0, le=2)
    """Below 1, because the model is too sure of itself on voices and rooms that it never heard."""
    uncertainty_weight: float = Field(default=0.5, ge=0, le=2)
    """In a row, a label costs its logit's distance from the best one, and this much of the best
    label's negative log posterior."""
    prior_weight: float = Field(default=0.6, ge=0, le=1)
    """Of the logarithm of a phoneme's frequency, since the model favours the common ones."""
    most_row_cost: float = Field(default=11, ge=1, le=15)
    duration_power: float = Field(default=0.5, ge=0, le=1)
    """A phoneme costs the sum over its rows, divided by their count to this power."""
    duration_reward: float = Field(default=0.95, ge=0, le=4)
    """Times the logarithm of that count. A phoneme that is rarely brief gets more."""
    long_row_cost: float = Field(default=0.25, ge=0, le=4)
    """For each row by which a phoneme lasts unusually long."""
    phoneme_bonus: float = Field(default=2.5, ge=0, le=4)
    """With this much, long and short phrases need about the same evidence. With less, the beam or
    a short phrase ends the path of a long one in noise."""
    blend_bonus: float = Field(default=1.5, ge=0, le=4)
    lead_cost: float = Field(default=14, ge=0, le=20)
    trail_cost: float = Field(default=11, ge=0, le=20)
    """These two are for a phrase with no pause before it, and none after it."""
    beam: float = Field(default=26, ge=1, le=100)


class PhonemeDecoder(Decoder):
    """Searches a model's phoneme logits for typed phrases."""

    kind: Literal["phoneme"] = "phoneme"
    keywords: tuple[PhraseKeyword, ...] = Field(min_length=1, max_length=MAX_WORDINGS)
    ignored: tuple[Wording, ...] = Field(default=(), max_length=2 * MAX_WORDINGS)
    """These compete with the keywords, and are never reported."""
    scoring: PhonemeScoring = PhonemeScoring()
    lag_frames: int = Field(ge=0, le=1000)
    """From the end of the audio that a step's last row describes to the newest frame's end."""
    room_states: int = Field(default=0, ge=0, le=MAX_STATES)
    """The states that a table given at run time may have, if that is more than its own."""

    @property
    def wordings(self) -> list[Wording]:
        """The keywords' in their order, and then the ignored ones."""
        return [each for keyword in self.keywords for each in keyword.wordings] + [*self.ignored]

    def with_wordings(self, wordings: Iterable[Wording]) -> Self:
        """With a replacement for each of `wordings`, in their order."""
        left = iter(wordings)
        keywords = [
            each.with_changes(wordings=tuple(islice(left, len(each.wordings))))
            for each in self.keywords
        ]
        return self.with_changes(keywords=keywords, ignored=tuple(left))

    def check_output(self, output: Output) -> None:
        if output.activation != "logits" or len(output.labels) != PHONEME_LABELS:
            raise ValueError(f"the model must give logits of {PHONEME_LABELS} labels")
        spelled = " ".join(way for each in self.wordings for word in each.words for way in word)
        blended = (label for each in self.wordings for b in each.blends for label in b.labels)
        if missing := {*spelled.split(), *blended} - set(output.labels):
            raise ValueError(f"the model has no phoneme {min(missing)!r}")


ClipPooling = Literal["linear", "max", "mean", "attention"]


class SoundKeyword(Keyword):
    """A class of sound, and what makes an event of it."""

    words: tuple[str, ...] = Field(min_length=1, max_length=1)
    release_share: float = Field(default=0.3, gt=0, le=1)
    """A sound that has reached the threshold lasts while it stays above this share of it."""
    least_ms: int = Field(default=0, ge=0, le=60_000)
    """An event is reported only if it is at the threshold for this long in all."""
    gap_ms: int = Field(default=1500, ge=0, le=60_000)
    """The longest pause within one event."""


class SoundDecoder(Decoder):
    """Follows each class's probability, and reports an event with its start when it has ended."""

    kind: Literal["sound"] = "sound"
    keywords: tuple[SoundKeyword, ...] = Field(min_length=1, max_length=MAX_CLASSES)
    longest_ms: int = Field(default=60_000, ge=1000, le=300_000)
    """A sound that goes on is reported after this long, and a new event begins."""
    pooling: ClipPooling = "linear"
    """How `kws evaluate` turns the steps of a clip into one score, as training did."""

    def check_output(self, output: Output) -> None:
        if output.activation != "sigmoid" or output.rows != 1:
            raise ValueError("the model must give one row of sigmoids")
        if missing := {keyword.name for keyword in self.keywords} - set(output.labels):
            raise ValueError(f"the model has no class for {min(missing)!r}")


AnyDecoder = Annotated[
    PosteriorDecoder | PhonemeDecoder | SoundDecoder, Field(discriminator="kind")
]
