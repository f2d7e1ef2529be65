"""A liveness model on this computer: how live a recording sounds."""

import numpy as np

from kws_tiny.compiler.host import HostModel
from kws_tiny.graph import Graph, read_graph
from kws_tiny.runs.folder import Run
from kws_tiny.runs.models import LivenessModel
from kws_tiny.speaker.speech import speech_window, trimmed
from kws_tiny.support.errors import KwsError


def liveness_graph(run: Run, model: LivenessModel) -> Graph:
    graph = read_graph(run.read(model, "int8"))
    ends = (model.window_frames * run.manifest.frontend.width, 1)
    takes_features = run.manifest.frontend.feeds(graph.input.scale, graph.input.zero_point)
    if (graph.input.size, graph.output.size) != ends or graph.variables or not takes_features:
        raise KwsError(f"The liveness model in {run.folder} does not fit its manifest.")
    return graph


def speech_windows(features: np.ndarray, count: int) -> np.ndarray:
    """A recording's speech as half-overlapping windows of `count` frames. A word gives one, which
    is what the device would judge."""
    length = len(speech := trimmed(features))
    if length <= count:
        return speech_window(features, count)[None]
    starts = np.linspace(0, length - count, 1 + 2 * (length - 1) // count).astype(int)
    return np.array([speech_window(speech[at : at + count], count) for at in starts])


class LivenessScorer:
    def __init__(self, run: Run) -> None:
        self._frames = run.liveness.window_frames
        self._model = HostModel(liveness_graph(run, run.liveness))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The int8 score of each window of a recording's features. Higher is more live."""
        return self._model.run(speech_windows(features, self._frames))[:, 0]
