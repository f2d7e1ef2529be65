"""What the pipeline asks of a model's runner, a decoder and a verifier.

`firmware/core/kws_part.h` describes the C side of the same interface.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from kws_tiny.compiler import ModelSources
from kws_tiny.graph import Graph, read_graph, stream_graph
from kws_tiny.runs.decoders import Decoder
from kws_tiny.runs.folder import Run
from kws_tiny.runs.models import Model
from kws_tiny.runs.records import SCORE_ONE
from kws_tiny.runs.verifiers import Verifier
from kws_tiny.support.c_text import c_fields
from kws_tiny.support.errors import KwsError
from kws_tiny.support.storage import read_firmware

EmitModel = Callable[..., ModelSources]
"""An engine: `emit_model(graph, name=...)` gives a model's C."""

ACCEPTED = 0
"""The verdict of a candidate that no verifier rejects."""


def to_score(threshold: float) -> int:
    """The lowest integer score that reaches a threshold between 0 and 1."""
    return math.ceil(threshold * SCORE_ONE)


@dataclass(frozen=True)
class PartCode:
    """The C that one part adds to a bundle. Sizes are C expressions."""

    files: dict[str, str]
    constants: str
    """Goes into kws_config.c, and defines `const kws_KIND_config_t kws_NAME_config`."""
    memory_bytes: str
    scratch_bytes: str = ""
    model_headers: tuple[str, ...] = ()
    """The generated headers that those expressions need."""


class Firing(NamedTuple):
    """A keyword fires at this step, at every integer threshold from `lowest` to `highest`."""

    step: int
    keyword: int
    lowest: int
    highest: int


class VerifierGraph(NamedTuple):
    """A graph that a verifier runs, and how often, for `kws budget`."""

    model: Model
    """Its timing. A graph that does not take the front end's frames has a stand-in."""
    role: str
    """Of its file, among those of the verifier's model."""
    calls_per_candidate: int
    most_calls_per_hop: int
    instructions_per_output: int = 0
    """The verifier's own work on each value that the graph gives."""


class PipelinePart(ABC):
    """Making a part reads no file, so a run that is not yet quantized has parts too."""

    kind: ClassVar[str]
    """Its C names start with `kws_KIND_`."""
    name: str
    """Its field in `kws_state_t`."""

    @abstractmethod
    def code(self, emit_model: EmitModel) -> PartCode: ...


class Runner(PipelinePart):
    """Collects frames for one model and runs it. `stage` is the number that `on_scores` gets."""

    kind = "runner"

    def __init__(self, run: Run, model: Model, stage: int) -> None:
        self.run, self.model, self.stage = run, model, stage
        self.name, self.c_name = f"runner{stage}", f"kws_model{stage or ''}"
        input_bytes = model.input_frames * run.manifest.frontend.width
        self._state_offset = 16 * math.ceil(input_bytes / 16)

    @cached_property
    def graph(self) -> Graph:
        """The graph that runs at each step."""
        model, folder = self.model, self.run.folder
        graph = read_graph(self.run.int8_model(model))
        frames = model.interval_frames if model.stateful else model.window_frames
        expected = (frames * self.run.manifest.frontend.width, model.output_bytes, model.stateful)
        if (graph.input.size, graph.output.size, bool(graph.variables)) != expected:
            raise KwsError(f"The model in {folder} does not fit its manifest. Train it again.")
        if not model.streamed:
            return graph
        streamed = stream_graph(graph)
        if streamed.step_frames != model.interval_frames:
            raise KwsError(f"The interval in {folder} is not its model's step. Quantize it again.")
        return streamed.graph

    @property
    def memory_bytes(self) -> str:
        return f"{self._state_offset} + KWS_ALIGN_UP({self.c_name.upper()}_STATE_BYTES)"

    @property
    def config(self) -> dict[str, object]:
        """The fields of `kws_runner_config_t`."""
        model = self.model
        return {
            **{f"{verb}_model": f"{self.c_name}_{verb}" for verb in ("init", "reset", "step")},
            "state_offset": self._state_offset,
            "input_frames": model.input_frames,
            "interval_frames": model.interval_frames,
            "lead_frames": -model.window_frames % model.input_frames,
            "partial_steps": (model.window_frames - 1) // model.input_frames,
            "output_bytes": model.output_bytes,
            "stage": self.stage,
        }

    def code(self, emit_model: EmitModel) -> PartCode:
        return PartCode(
            read_firmware("core", "kws_runner.h", "kws_runner.c")
            | emit_model(self.graph, name=self.c_name).files,
            f"const kws_runner_config_t kws_{self.name}_config = {c_fields(self.config)};",
            self.memory_bytes,
            f"{self.c_name.upper()}_SCRATCH_BYTES",
            (f"{self.c_name}.h",),
        )


class DecoderPart(PipelinePart):
    """A decoder in a run. Methods that take `outputs` take its columns of the model's output, as
    int8 shaped (steps, columns), from a reset on."""

    shows_scores: ClassVar[bool] = False
    """Whether its C has `kws_KIND_take_scores`. If not, a web page draws the probability that
    the model gives each keyword, where it gives one."""

    def __init__(self, run: Run, record: Decoder) -> None:
        manifest = run.manifest
        index = [each.name for each in manifest.decoders].index(record.name)
        self.run, self.record, self.model = run, record, manifest.model_of(record)
        self.output, self.columns = self.model.find_output(record.output)
        self.name, self.decoder_mask = f"decoder{index}", 1 << index
        self.stage = [each.name for each in manifest.models].index(record.model)
        self.first_keyword = sum(len(each.keywords) for each in manifest.decoders[:index])
        """The `keyword_index` of its first keyword in a detection."""
        self.keyword_indices = range(self.first_keyword, self.first_keyword + len(record.keywords))

    @property
    def thresholds(self) -> list[int]:
        return [to_score(keyword.threshold) for keyword in self.record.keywords]

    @property
    def warm_up_frames(self) -> int:
        """After this many frames, it can report a keyword."""
        return self.model.window_frames + self.model.interval_frames * self.warm_up_steps

    @property
    def closing_samples(self) -> int:
        """How long it waits on purpose, after a keyword's end, before it reports it."""
        return 0

    @property
    def delay_frames(self) -> int:
        """The longest time from a keyword's end to its candidate."""
        return self.run.frames_for(self.model.wait_ms)

    @property
    @abstractmethod
    def warm_up_steps(self) -> int:
        """The outputs that it must see before one that it can fire on."""

    @property
    @abstractmethod
    def most_candidates(self) -> int:
        """The most that it emits in one step."""

    @property
    def step_work(self) -> dict[str, float]:
        """Counts of what its C does in one step, which `kws budget` multiplies by fitted costs."""
        return {"steps": 1, "values": self.output.size, "keywords": len(self.record.keywords)}

    @abstractmethod
    def sweep(
        self, outputs: np.ndarray, lowest: Sequence[int], highest: Sequence[int]
    ) -> Iterator[Firing]:
        """What its C fires on, in order of time, at each keyword's range of integer thresholds."""

    @abstractmethod
    def peak_score(self, outputs: np.ndarray, keyword: int, first: int, last: int) -> int:
        """A keyword's highest score from step `first` to step `last`."""

    def forced_code(self, emit_model: EmitModel) -> PartCode:
        """Its code, changed to emit one candidate as soon as it has `warm_up_steps` outputs. Every
        second stage accepts that one. It serves to measure what the verifiers cost."""
        raise KwsError(f"The cost of verifiers after a {self.kind} decoder cannot be measured.")


class VerifierPart(PipelinePart):
    """A verifier in a run. In one frame it emits no more candidates than its decoders can."""

    title: ClassVar[str]
    """Its name in reports."""
    verdict: ClassVar[int]
    """The `verdict` of what it rejects, which no other kind uses."""
    stack_bytes: ClassVar[int] = 0
    """What its C needs beyond a model's step."""

    def __init__(self, run: Run, record: Verifier, index: int, decoders: list[DecoderPart]) -> None:
        self.run, self.record, self.name = run, record, f"verifier{index}"
        self.decoders = [each for each in decoders if record.judges(each.record)]
        self.decoder_mask = sum(each.decoder_mask for each in self.decoders)
        self.stage = len(run.manifest.models) + index
        """The number that `on_scores` gets with its scores."""

    @property
    def delay_frames(self) -> int:
        """From a candidate to its verdict."""
        return 0

    @property
    def warm_up_frames(self) -> int:
        """After this many frames, it judges as well as it ever does."""
        return 0

    @property
    @abstractmethod
    def recent_frames(self) -> int:
        """How many of the newest frames it reads."""

    @property
    @abstractmethod
    def score_width(self) -> int:
        """The bytes that it passes to `on_scores` at a time."""

    @property
    @abstractmethod
    def graphs(self) -> list[VerifierGraph]: ...

    @abstractmethod
    def most_score_rows(self, candidates: int) -> int:
        """The most calls of `on_scores` in a frame that brings this many candidates."""
