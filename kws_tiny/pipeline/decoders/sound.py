"""The decoder for sounds, which gives each event a start and an end."""

import heapq
import math
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from kws_tiny.pipeline.parts import DecoderPart, EmitModel, Firing, PartCode
from kws_tiny.runs.decoders import SoundDecoder
from kws_tiny.runs.folder import Run
from kws_tiny.runs.records import SCORE_ONE
from kws_tiny.support.c_text import render_firmware
from kws_tiny.support.native import Library, header_declarations, load_library
from kws_tiny.support.storage import read_firmware

SCORE_STEP = SCORE_ONE // 256
"""A probability is one byte, so this many neighbouring thresholds act alike."""
_TRACKER = ("kws_sound_track.h", "kws_sound_track.c")
_BYTES_PER_KEYWORD = 10
_DECLARATION = """size_t kws_host_sound_events(
    const kws_sound_rule_t *, uint16_t, const int8_t *, size_t, size_t, int64_t *, void *);"""


class SoundEvent(NamedTuple):
    """An event, by the numbers of the model's steps."""

    reported: int
    first: int
    last: int
    loud_steps: int
    score: int


@cache
def _library() -> Library:
    sources = read_firmware("decoders", *_TRACKER) | read_firmware("host", "kws_host_sound.c")
    return load_library(sources, header_declarations(sources[_TRACKER[0]]) + _DECLARATION)


def sound_parts(run: Run) -> list["Part"]:
    return [Part(run, each) for each in run.decoders if isinstance(each, SoundDecoder)]


class Part(DecoderPart):
    kind = "sound"
    record: SoundDecoder

    def _steps(self, milliseconds: int) -> int:
        return math.ceil(round(milliseconds / 1000 / self.run.interval_s(self.model), 6))

    @cached_property
    def rules(self) -> list[dict[str, int]]:
        """The fields of each keyword's `kws_sound_rule_t`."""
        return [
            {
                "column": self.output.labels.index(each.name),
                "release_share": math.ceil(256 * each.release_share),
                "least_steps": max(1, self._steps(each.least_ms)),
                "gap_steps": self._steps(each.gap_ms),
                "longest_steps": self._steps(self.record.longest_ms),
            }
            for each in self.record.keywords
        ]

    @property
    def lag_frames(self) -> int:
        """A step describes the middle of its window."""
        return (self.model.window_frames - self.model.interval_frames) // 2

    @property
    def closing_steps(self) -> int:
        """After this many steps without a sound, every event has ended."""
        return max(rule["gap_steps"] for rule in self.rules) + 1

    @property
    def delay_frames(self) -> int:
        return self.model.window_frames + self.closing_steps * self.model.interval_frames

    @property
    def closing_samples(self) -> int:
        frames = self.lag_frames + self.closing_steps * self.model.interval_frames
        return frames * self.run.manifest.frontend.hop_samples

    @property
    def memory_bytes(self) -> int:
        return _BYTES_PER_KEYWORD * self.most_candidates

    @property
    def warm_up_steps(self) -> int:
        return 0

    @property
    def most_candidates(self) -> int:
        return len(self.record.keywords)

    @property
    def step_work(self) -> dict[str, float]:
        return {"keywords": len(self.record.keywords)}

    def code(self, emit_model: EmitModel) -> PartCode:
        return PartCode(
            read_firmware("decoders", "kws_sound.h", "kws_sound.c", *_TRACKER),
            render_firmware("decoders", "kws_sound", part=self, all_parts=sound_parts(self.run)),
            str(self.memory_bytes),
        )

    def events(self, outputs: np.ndarray, keyword: int, threshold: int) -> list[SoundEvent]:
        """What its C reports of one keyword, at an integer threshold."""
        library, outputs = _library(), np.ascontiguousarray(outputs, np.int8)
        reported, tracks = np.empty(len(outputs), np.int64), np.empty((len(outputs), 4), np.uint16)
        count = library.functions.kws_host_sound_events(
            *(library.ffi.new("kws_sound_rule_t *", self.rules[keyword]), threshold),
            *(library.pointer(outputs), *outputs.shape),
            *(library.pointer(reported), library.pointer(tracks)),
        )
        found = zip(reported[:count].tolist(), tracks[:count].tolist(), strict=True)
        return [
            SoundEvent(step, step + 1 - steps, step - quiet_steps, loud_steps, peak)
            for step, (steps, quiet_steps, loud_steps, peak) in found
        ]

    def _firings(self, outputs: np.ndarray, keyword: int, low: int, high: int) -> list[Firing]:
        """Neighbouring thresholds that report at the same step share one firing."""
        ended, lasting = list[Firing](), dict[int, Firing]()
        while low <= high:
            top = min(high, low + -low % SCORE_STEP)
            before, lasting = lasting, {}
            for step, *_ in self.events(outputs, keyword, low):
                lowest = before.pop(step).lowest if step in before else low
                lasting[step] = Firing(step, keyword, lowest, top)
            ended += before.values()
            low = top + 1
        return sorted([*ended, *lasting.values()])

    def sweep(
        self, outputs: np.ndarray, lowest: Sequence[int], highest: Sequence[int]
    ) -> Iterator[Firing]:
        outputs, ranges = np.ascontiguousarray(outputs), zip(lowest, highest, strict=True)
        each = (self._firings(outputs, index, *limits) for index, limits in enumerate(ranges))
        return iter(heapq.merge(*each))

    def peak_score(self, outputs: np.ndarray, keyword: int, first: int, last: int) -> int:
        """A sound counts until the decoder must have reported it."""
        first -= min(first, self.closing_steps)
        column = outputs[first : last + 1, self.rules[keyword]["column"]]
        return SCORE_STEP * (int(column.max(initial=-128)) + 128)
