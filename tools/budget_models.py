"""Seeded models for fitting and checking the budget's estimates."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib import import_module
from itertools import count, islice
from typing import Any

import numpy as np

from kws_tiny.budgeting.model import BudgetModel, model_of_graph, model_of_run
from kws_tiny.budgeting.sizes import shell_file
from kws_tiny.frontends import FRONTENDS
from kws_tiny.graph import Graph, Tensor, examples
from kws_tiny.graph.builder import GraphBuilder
from kws_tiny.runs.decoders import PhraseKeyword, SoundDecoder, SoundKeyword, Wording
from kws_tiny.runs.folder import Run, open_run
from kws_tiny.runs.manifest import Gate, Mode
from kws_tiny.runs.models import MAX_CLASSES, LivenessModel
from kws_tiny.runs.verifiers import SecondStage
from kws_tiny.synthesis.lexicon import PHONEMES

HELD_OUT_SEED = 1000
"""No seed from here on is used in a fit."""


def seeded_models(first_seed: int) -> Iterator[tuple[str, BudgetModel]]:
    """Arbitrary graphs and the shapes of keyword models in turn, windowed and streamed."""
    for seed in count(first_seed):
        streams = seed % 6 in (1, 5)
        if seed % 3 == 2:
            graph = keyword_graph(seed, streamable=streams)
        else:
            graph = examples.random_graph(seed, streamable=streams)
        if graph.output.size <= MAX_CLASSES:
            model = model_of_graph(graph)
            yield f"seed {seed}", model.streaming() if streams else model


def keyword_graph(seed: int, *, streamable: bool = False) -> Graph:
    """Wider layers than an arbitrary graph has. A windowed one ends in a pool and uses no more
    operators than the smallest builds of TFLite-Micro have."""
    random = np.random.default_rng(seed)

    def pick(*choices: int) -> int:
        return int(random.choice(choices))

    classes = pick(3, 4, 12, 35)
    if streamable:
        taps = [pick(3, 5, 9, 13) for _ in range(pick(2, 3, 4))]
        return examples.residual_1d(pick(110, 125), pick(24, 40, 64, 100), taps, classes=classes)
    net = GraphBuilder((1, pick(12, 17, 25), pick(10, 13, 40)), seed=seed)
    if pick(0, 0, 0, 1):
        x = net.reshape(net.input, (1, -1))
        for _ in range(pick(1, 2, 3)):
            x = net.dense(x, pick(32, 50, 128), activation="relu", per_channel=bool(pick(0, 1)))
        return net.classify(x, classes)
    _, frames, bands = net.input.shape
    flat = pick(0, 0, 1)
    x = net.reshape(net.input, (1, frames, 1, bands) if flat else (1, frames, bands, 1))
    size = (pick(3, 5, 10), 1 if flat else pick(3, 4, 8))
    x = net.conv(x, pick(16, 28, 64), size, stride=(2, max(2, bands // 5)), padding="same")
    for _ in range(pick(2, 3)):
        size = (pick(3, 5, 9), 1) if flat else (pick(3, 3, 5), 3)
        stride = (pick(1, 1, 2),) * 2
        if pick(0, 1, 1, 1):
            x = net.depthwise(x, size, stride=stride, padding="same")
            x = net.conv(x, pick(24, 48, 64, 96, 130))
        else:
            x = net.conv(x, pick(16, 24, 40), size, stride=stride, padding="same")
    return net.classify(_pooled(net, x), classes)


def _pooled(net: GraphBuilder, x: Tensor) -> Tensor:
    size = x.shape[1], x.shape[2]
    return net.pool("AVERAGE_POOL_2D", x, size, size)


def depthwise_graph(seed: int) -> Graph:
    """3x3 depthwise layers of many shapes, which have kernels of their own."""
    net = GraphBuilder((1, 16, 8 + 5 * (seed % 4), 1), seed=seed)
    x = net.input
    for stride in (1, 1, 2, 1, 2):
        x = net.conv(x, int(net.random.choice((6, 16, 20, 36))))
        padding = net.random.choice(("same", "same", "valid")) if x.shape[2] > 3 else "same"
        activation = net.random.choice(("relu", "none"))
        x = net.depthwise(x, (3, 3), stride=(1, stride), padding=padding, activation=activation)
    return net.classify(_pooled(net, x), 12)


def operator_graphs() -> Iterator[Graph]:
    """Each operator alone, so that a fit can tell its code from that of its usual company."""
    layers: list[Callable[[GraphBuilder, Tensor], Tensor]] = [
        lambda net, x: x,
        lambda net, x: net.conv(x, 4, (3, 1)),
        lambda net, x: net.depthwise(x, (3, 3)),
        lambda net, x: net.dense(net.reshape(x, (1, -1)), 8),
        lambda net, x: net.unary("SOFTMAX", net.reshape(x, (1, -1))),
        lambda net, x: net.pool("AVERAGE_POOL_2D", x, (2, 2), (2, 2)),
        lambda net, x: net.pool("MAX_POOL_2D", x, (2, 2), (2, 2)),
        lambda net, x: net.reduce("MEAN", x, (1, 2)),
        lambda net, x: net.reduce("REDUCE_MAX", x, (1, 2)),
        lambda net, x: net.binary("ADD", x, x),
        lambda net, x: net.binary("MUL", x, x),
        lambda net, x: net.binary("ADD", x, net.constant((1, 1, 1, 4), 0.05)),
        lambda net, x: net.binary("MUL", x, net.constant((1, 1, 1, 4), 0.05)),
        lambda net, x: net.binary("SUB", x, x),
        # A second size tells the cost of a call from that of a value.
        lambda net, x: net.transpose(net.pool("MAX_POOL_2D", x, (5, 3), (1, 1)), (0, 1, 3, 2)),
        lambda net, x: net.pool("AVERAGE_POOL_2D", x, (5, 3), (1, 1)),
        lambda net, x: net.reduce("MEAN", net.unary("TANH", net.conv(x, 40)), (1, 2)),
        lambda net, x: net.reduce("MEAN", net.unary("LOGISTIC", net.conv(x, 40)), (1, 2)),
        lambda net, x: net.transpose(x, (0, 1, 3, 2)),
        lambda net, x: net.unary("TANH", x),
        lambda net, x: net.unary("LOGISTIC", x),
        lambda net, x: net.unary("QUANTIZE", x),
        lambda net, x: net.unary("RELU", x),
        lambda net, x: net.slice(x, 1, slice(2, None)),
        lambda net, x: net.split(x, 1, (2, 4))[1],
        lambda net, x: net.split(x, 1, (3, 3))[1],
        lambda net, x: net.concatenate([x, x], 3),
        lambda net, x: net.pad(x, ((0, 0), (1, 0), (0, 0), (0, 0))),
    ]
    for layer in layers:
        net = GraphBuilder((1, 6, 4, 4))
        yield net.graph(net.reshape(layer(net, net.input), (1, -1)))


def with_awkward_numbers(graph: Graph) -> Graph:
    """With a weight of -128 in each layer, which takes the compiler's portable kernels."""

    def changed(tensor: Tensor) -> Tensor:
        if tensor.name != "weights":
            return tensor
        return replace(
            tensor,
            data=np.where(tensor.values == tensor.values.min(), -128, tensor.values).astype(
                np.int8
            ),
        )

    layers = (replace(layer, inputs=tuple(map(changed, layer.inputs))) for layer in graph.layers)
    return replace(graph, layers=tuple(layers))


def compiled_candidates() -> list[Graph]:
    """Graphs that reach every loop of the compiled engine, of which a fit takes a few."""
    return [
        *(keyword_graph(seed) for seed in range(500, 512)),
        *(with_awkward_numbers(keyword_graph(seed)) for seed in (512, 513)),
        *map(depthwise_graph, range(4)),
        # By name, so that mypy does not follow the import into the untyped tests.
        *import_module("tests.compiler.cases").edge_graphs().values(),
        *(model.graphs[0] for _, model in islice(seeded_models(0), 150)),
    ]


def tflm_graphs(seeded_count: int) -> list[Graph]:
    return [
        *(keyword_graph(seed) for seed in range(500, 506)),
        *operator_graphs(),
        *(model.graphs[0] for _, model in islice(seeded_models(0), seeded_count)),
    ]


def bare_model(
    frames: int = 4, classes: int = 3, hop_ms: int = 10, interval_hops: int = 1, **parts: object
) -> BudgetModel:
    """A model whose graph does not matter, with these fields of its manifest changed."""
    net = GraphBuilder((1, frames, getattr(parts.get("frontend"), "width", 40)))
    graph = net.graph(net.slice(net.reshape(net.input, (1, -1)), 1, slice(classes)))
    model = model_of_graph(graph, hop_ms=hop_ms).deciding_every(interval_hops * hop_ms)
    run = replace(model.run, manifest=model.run.manifest.model_copy(update=parts))
    return BudgetModel(run, model.file_graphs)


def _typed_words(count: int) -> BudgetModel:
    """Phrases of one word, whose states all hold a path even on an empty model's output."""
    run = open_run("phonemes")
    wordings = (Wording(text=each, words=((f"{each} AA T",),)) for each in PHONEMES[:count])
    keywords = [PhraseKeyword(words=(each.text,), wordings=(each,)) for each in wordings]
    return model_of_run(run.with_decoder(run.decoders[0].with_changes(keywords=keywords)))


def bare_sounds(count: int) -> BudgetModel:
    """A decoder of this many sounds."""
    bare = bare_model(classes=count)
    (output,) = bare.run.model.outputs
    model = bare.run.model.with_changes(outputs=[output.with_changes(activation="sigmoid")])
    decoder = SoundDecoder(keywords=tuple(SoundKeyword(words=(each,)) for each in output.labels))
    return BudgetModel(bare.run.with_parts(models=[model], decoders=[decoder]), bare.file_graphs)


def timed_pipelines() -> list[BudgetModel]:
    """Every kind of front end and decoder, in settings that tell their counts of work apart."""
    settings = ((4, 3, 10, 1), (4, 40, 10, 1), (30, 3, 10, 1), (4, 3, 32, 4))
    others = (FRONTENDS[name] for name in ("micro", "mfcc-hello-edge", "mfcc-mlperf"))
    return [
        *(bare_model(*each) for each in settings),
        *(bare_model(frontend=each) for each in others),
        *map(_typed_words, (1, 30)),
        bare_sounds(100),
    ]


def linked_runs() -> list[Run]:
    """One run for each other kind of part, whose code is sized."""
    plain, speaker = bare_model().run, open_run("speaker")
    second = SecondStage(model=plain.model, trigger_threshold=0.5, delay_steps=2)
    modes = (Mode(name="listening", decoders=(plain.decoder.name,)),)
    voices = bare_model(frontend=speaker.manifest.frontend, verifiers=speaker.manifest.verifiers)
    parts: list[dict[str, Any]] = [{"gate": Gate()}, {"verifiers": (second,)}, {"modes": modes}]
    frontend = plain.manifest.frontend
    return [
        *(bare_model(**each).run for each in parts),
        replace(voices.run, contents=speaker.contents),
        plain.with_liveness(
            LivenessModel(architecture="liveness", window_frames=40),
            {"int8": shell_file(40 * frontend.width, 1, *frontend.quantization)},
        ),
    ]
