"""Replaces layers by others that compute the same, and that an engine can run."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from kws_tiny.graph.model import Layer, Tensor, integer_constant
from kws_tiny.graph.operators import CONVOLUTIONS


def simplified(layers: Iterable[Layer]) -> list[Layer]:
    """Layers that give the same bytes. Those that were replaced may be left, with no reader."""
    layers = list(layers)
    writers: dict[Tensor, Layer | None] = defaultdict(lambda: None)
    writers.update((tensor, layer) for layer in layers for tensor in layer.outputs)
    int8_pieces: dict[Tensor, Tensor] = {}
    result: list[Layer] = []
    for layer in layers:
        replacement: list[Layer] = []
        if layer.operator == "BATCH_TO_SPACE_ND":
            replacement += _dilated_convolution(layer, writers)
        elif layer.operator == "TILE":
            replacement += _tile_as_resize(layer)
        elif layer.operator == "SPLIT" and (twin := _split_in_int8(layer, writers)):
            int8_pieces.update(zip(layer.outputs, twin.outputs, strict=True))
            replacement += [layer, twin]
        elif layer.operator == "QUANTIZE" and (piece := int8_pieces.get(layer.inputs[0])):
            replacement += _round_trip_as_reshape(layer, piece)
        result += replacement or [layer]
    return result


def _dilated_convolution(last: Layer, writers: dict[Tensor, Layer | None]) -> Iterator[Layer]:
    """SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND, as one dilated convolution.

    With an open batch size, the file gives the tensors between them a batch of 1 in place of the
    dilation. So only the shapes at the two ends are used."""

    def before(layer: Layer | None) -> Layer | None:
        while layer and (layer := writers[layer.inputs[0]]) and layer.operator == "RESHAPE":
            pass
        return layer

    convolution = before(last)
    first = before(convolution)
    if not (convolution and convolution.operator in CONVOLUTIONS):
        return
    if not (first and first.operator == "SPACE_TO_BATCH_ND"):
        return
    if any(tensor.data is None for tensor in (*first.inputs[1:], *last.inputs[1:])):
        return
    (source, block, padding), (_, last_block, crops) = first.inputs, last.inputs
    options = copy(convolution.options)
    steps = (options.strideH, options.strideW, options.dilationHFactor, options.dilationWFactor)
    if steps != (1, 1, 1, 1) or not np.array_equal(block.values, last_block.values):
        return
    # A 1-D convolution is written as a 2-D one, with one of its axes of length 1.
    taps = convolution.inputs[1].shape[1:3]
    axes = [1, 2] if block.size == 2 else [2] if convolution.inputs[0].shape[1] == 1 else [1]
    amounts = padding.values - crops.values
    lengths = np.add(source.shape[1:-1], amounts.sum(axis=1))
    reach = block.values * [taps[axis - 1] - 1 for axis in axes]
    if amounts.min() < 0 or tuple(lengths - reach) != last.output.shape[1:-1]:
        return
    if options.padding != schema.Padding.VALID and max(taps) > 1:
        return

    def in_two_dimensions(tensor: Tensor) -> Tensor:
        sizes = dict(zip(axes, tensor.shape[1:-1], strict=True))
        return replace(tensor, shape=(1, sizes.get(1, 1), sizes.get(2, 1), tensor.shape[-1]))

    dilations = dict(zip(axes, block.values.tolist(), strict=True))
    options.dilationHFactor, options.dilationWFactor = dilations.get(1, 1), dilations.get(2, 1)
    options.padding = schema.Padding.VALID
    if amounts.any() and np.array_equal(amounts.T, [reach // 2, reach - reach // 2]):
        options.padding = schema.Padding.SAME
    elif amounts.any():
        padded = replace(source, shape=(1, *lengths.tolist(), source.shape[-1]))
        all_axes = integer_constant("amounts", np.pad(amounts, ((1, 1), (0, 0))))
        yield Layer("PAD", (source, all_axes), (padded,))
        source = padded
    image = in_two_dimensions(source)
    result = replace(convolution.output, shape=in_two_dimensions(last.output).shape)
    yield Layer("RESHAPE", (source,), (image,))
    inputs = (image, *convolution.inputs[1:])
    yield replace(convolution, inputs=inputs, outputs=(result,), options=options)
    yield Layer("RESHAPE", (result,), last.outputs)


def _tile_as_resize(layer: Layer) -> Iterator[Layer]:
    """Keras 3 upsamples with a TILE along one axis, which TFLite-Micro has no kernel for."""
    source, multiples = layer.inputs
    if multiples.data is None or np.count_nonzero(multiples.data > 1) != 1:
        return
    outer = math.prod(source.shape[: multiples.data.argmax()])
    size = (outer, int(multiples.data.max()))
    column = replace(source, shape=(1, outer, 1, source.size // outer))
    repeated = replace(layer.output, shape=(1, *size, column.shape[-1]))
    options = schema.ResizeNearestNeighborOptionsT()
    yield Layer("RESHAPE", (source,), (column,))
    yield Layer(
        "RESIZE_NEAREST_NEIGHBOR", (column, integer_constant("size", size)), (repeated,), options
    )
    yield Layer("RESHAPE", (repeated,), layer.outputs)


def _split_in_int8(layer: Layer, writers: dict[Tensor, Layer | None]) -> Layer | None:
    """The same SPLIT on the values before a DEQUANTIZE.

    Asked for full int8, the converter still leaves the first SPLIT of some GRUs in float."""
    axis, real = layer.inputs
    writer = writers[real]
    if not (writer and writer.operator == "DEQUANTIZE" and writer.inputs[0].dtype == "int8"):
        return None
    source = writer.inputs[0]
    if source.data is not None:
        return None
    pieces = tuple(replace(source, name=each.name, shape=each.shape) for each in layer.outputs)
    return replace(layer, inputs=(axis, source), outputs=pieces)


def _round_trip_as_reshape(layer: Layer, piece: Tensor) -> Iterator[Layer]:
    """A QUANTIZE gives back the bytes that were dequantized, if it goes to the same scale."""
    output = layer.output
    same_scale = (output.scales, output.zero_points) == (piece.scales, piece.zero_points)
    if same_scale and output.dtype == piece.dtype:
        yield Layer("RESHAPE", (piece,), layer.outputs)


def dense_as_convolution(layer: Layer) -> list[Layer]:
    """An integer dense layer as a 1x1 convolution, with the same bytes in TFLite-Micro."""
    source, weights, *bias = layer.inputs
    channels, depth = weights.shape
    pixels = replace(source, shape=(1, source.size // depth, 1, depth))
    kernel = replace(weights, shape=(channels, 1, 1, depth))
    offsets = bias[0] if bias else integer_constant("bias", np.zeros(channels))
    if not bias and source.dtype == "int16":
        offsets = replace(offsets, dtype="int64", data=np.zeros(channels, np.int64))
    result = replace(layer.output, shape=(*pixels.shape[:3], channels))
    options = schema.Conv2DOptionsT(
        strideW=1, strideH=1, fusedActivationFunction=layer.options.fusedActivationFunction
    )
    return [
        Layer("RESHAPE", (source,), (pixels,)),
        Layer("CONV_2D", (pixels, kernel, offsets), (result,), options),
        Layer("RESHAPE", (result,), layer.outputs),
    ]
