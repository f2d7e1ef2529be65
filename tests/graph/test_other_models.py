"""What the reader makes of files from other people: state, dilation, loops and NPUs."""

from dataclasses import replace

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from kws_tiny.compiler import HostModel, compile_graph
from kws_tiny.device.reference import reference_outputs
from kws_tiny.graph import Graph, Layer, Tensor, read_graph, write_graph
from kws_tiny.graph.builder import GraphBuilder, random_inputs
from kws_tiny.graph.model import Subgraph, custom_operator, integer_constant
from kws_tiny.graph.writer import write_subgraph
from kws_tiny.support.errors import KwsError
from tests.graph.oracle import run_tflm, runtime


def edited(data, edit):
    model, builder = schema.ModelT.InitFromPackedBuf(data), flatbuffers.Builder()
    edit(model)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def two_states(input_names, output_names, order=(0, 1, 2), result_size=5):
    """Two recurrent layers of one size. The names are for features or result, and the states."""
    net = GraphBuilder((1, 7))
    x, olds, news = net.input, [], []
    for _ in range(2):
        olds.append(replace(net.input, shape=(1, 6)))
        x = net.dense(net.concatenate([olds[-1], x], 1), 6)
        news.append(x)
    ends = [net.input, *olds], [net.dense(x, result_size), *news]
    inputs, outputs = ([each[index] for index in order] for each in ends)
    model = write_subgraph(Subgraph(tuple(inputs), tuple(outputs[::-1]), tuple(net.layers)))

    def sign(model):
        main = model.subgraphs[0]
        sides = ((input_names, main.inputs), (output_names, main.outputs[::-1]))
        maps = (
            [schema.TensorMapT(names[end], int(at)) for end, at in zip(order, places, strict=True)]
            for names, places in sides
        )
        model.signatureDefs = [schema.SignatureDefT(*maps)]

    return edited(model, sign), write_subgraph(Subgraph(*map(tuple, ends), tuple(net.layers)))


def fed_back(model, inputs):
    """Runs a file whose first input and output are no state, and rescales the others."""
    interpreter = runtime.Interpreter.from_bytes(model)

    def quantization(details):
        found = details["quantization_parameters"]
        return float(found["scales"][0]), int(found["zero_points"][0])

    state = np.zeros((2, 1, 6))
    for values in inputs:
        interpreter.set_input(values[None], 0)
        for index, real in enumerate(state, 1):
            scale, zero_point = quantization(interpreter.get_input_details(index))
            stored = (np.round(real / scale) + zero_point).clip(-128, 127)
            interpreter.set_input(stored.astype(np.int8), index)
        interpreter.invoke()
        for index in (1, 2):
            scale, zero_point = quantization(interpreter.get_output_details(index))
            state[index - 1] = scale * (interpreter.get_output(index).astype(int) - zero_point)
        yield interpreter.get_output(0)[0].copy()


@pytest.mark.parametrize("result_size", [5, 6])
@pytest.mark.parametrize(
    ("input_names", "output_names"),
    [
        (["input_8", "input_9", "input_10"], ["output_0", "output_1", "output_2"]),
        (["audio", "h", "c"], ["scores", "new_h", "new_c"]),
        (["x", "state_1", "state_2"], ["y", "state_1", "state_2"]),
    ],
)
def test_extra_inputs_and_outputs_become_state(input_names, output_names, result_size):
    model, in_order = two_states(input_names, output_names, (2, 0, 1), result_size)
    graph = read_graph(model)
    assert len(graph.variables) == 2
    inputs = random_inputs(graph, 30)
    assert np.array_equal(run_tflm(write_graph(graph), inputs), list(fed_back(in_order, inputs)))


def test_state_is_refused_where_names_and_data_disagree():
    model, _ = two_states(["x", "state_2", "state_1"], ["y", "state_1", "state_2"])
    with pytest.raises(KwsError, match="3 inputs and 3 outputs, and it is not clear how"):
        read_graph(model)


def test_state_that_crosses_as_float_is_kept_as_int8():
    net = GraphBuilder((1, 7))
    outside = [Tensor(name, (1, 6), "float32") for name in ("old", "new")]
    old = net.add_layer("QUANTIZE", outside[:1], replace(net.input, shape=(1, 6)))
    new = net.dense(net.concatenate([old, net.input], 1), 6)
    ends = (
        (net.input, outside[0]),
        (net.dense(new, 3), net.add_layer("DEQUANTIZE", [new], outside[1])),
    )
    graph = read_graph(write_subgraph(Subgraph(*ends, tuple(net.layers))))
    assert compile_graph(graph).state_bytes == 8


def test_an_output_that_is_no_state_is_refused():
    net = GraphBuilder((1, 7))
    outputs = net.dense(net.input, 3), net.dense(net.input, 4)
    with pytest.raises(KwsError, match="1 inputs and 2 outputs, and their shapes do not pair up"):
        read_graph(write_subgraph(Subgraph((net.input,), outputs, tuple(net.layers))))


@pytest.mark.parametrize(
    ("before", "after", "operators"),
    [(0, 0, []), (3, 3, []), (6, 0, ["PAD"])],
    ids=["valid", "same", "causal"],
)
def test_a_dilated_convolution_is_folded_back(before, after, operators):
    net = GraphBuilder((1, 14, 4))
    spare = -(14 + before + after) % 3
    length = (14 + before + after + spare) // 3
    block = integer_constant("block", [3])
    inputs = [net.input, block, integer_constant("padding", [[before, after + spare]])]
    x = net.add_layer("SPACE_TO_BATCH_ND", inputs, replace(net.input, shape=(3, length, 4)))
    x = net.conv(net.reshape(x, (3, 1, length, 4)), 5, (1, 3), activation="none")
    x = replace(x, shape=(3, *x.shape[1:]))
    net.layers[-1] = replace(net.layers[-1], outputs=(x,))
    inputs = [net.reshape(x, (3, -1, 5)), block, integer_constant("crops", [[0, spare]])]
    output = replace(x, shape=(1, 8 + before + after, 5))
    original = net.graph(net.add_layer("BATCH_TO_SPACE_ND", inputs, output))

    graph = read_graph(write_graph(original))
    kept = [layer.operator for layer in graph.layers if layer.operator != "RESHAPE"]
    assert kept == [*operators, "CONV_2D"]
    values = random_inputs(graph, 5)
    assert np.array_equal(run_tflm(write_graph(graph), values), reference_outputs(original, values))


def test_a_tile_becomes_a_resize():
    net = GraphBuilder((1, 3, 2, 4))
    inputs = [net.input, integer_constant("multiples", [1, 1, 3, 1])]
    graph = net.graph(net.add_layer("TILE", inputs, replace(net.input, shape=(1, 3, 6, 4))))
    values = random_inputs(graph, 2)
    tiled = np.tile(values.reshape(2, 3, 2, 4), (1, 1, 3, 1)).reshape(2, -1)
    assert np.array_equal(run_tflm(write_graph(read_graph(write_graph(graph))), values), tiled)


def split_in_float(scale_ratio):
    """Two of three pieces are quantized again and joined, as in the first step of a GRU."""
    net = GraphBuilder((1, 24))
    real = net.add_layer("DEQUANTIZE", [net.input], Tensor("real", (1, 24), "float32"))
    again = replace(net.input, shape=(1, 8), scales=(net.input.scale * scale_ratio,))
    pieces = net.split(real, 1, (8, 8, 8))[::2]
    parts = [net.add_layer("QUANTIZE", [piece], replace(again)) for piece in pieces]
    return write_graph(net.graph(net.concatenate(parts, 1)))


def test_a_split_left_in_float_compiles_to_the_same_bytes():
    model = split_in_float(1)
    graph = read_graph(model)
    values = random_inputs(graph, 40)
    expected = run_tflm(model, values)
    assert np.array_equal(HostModel(graph).run(values), expected)
    assert len(np.unique(expected)) > 100


def test_a_float_split_between_two_scales_is_refused():
    with pytest.raises(KwsError, match="not fully int8"):
        compile_graph(read_graph(split_in_float(2)))


def test_int4_weights_are_widened():
    net = GraphBuilder((1, 7))
    graph = net.graph(net.dense(net.input, 3, per_channel=False))

    def narrow(model):
        weights = next(each for each in model.subgraphs[0].tensors if each.name == b"weights")
        weights.type = schema.TensorType.INT4
        model.buffers[weights.buffer].data = model.buffers[weights.buffer].data[:11]

    model, values = edited(write_graph(graph), narrow), random_inputs(graph, 20)
    expected = run_tflm(model, values)
    assert np.array_equal(run_tflm(write_graph(read_graph(model)), values), expected)
    assert len(np.unique(expected)) > 8


def doubling_loop():
    """Doubles its input three times."""

    def ends():
        return Tensor("count", (1,), "int32"), Tensor("values", (1, 8), "float32")

    tested, before, after, results = ends(), ends(), ends(), ends()
    goes_on, add = Tensor("goes_on", (1,), "bool"), schema.AddOptionsT()
    test = Layer("LESS", (tested[0], integer_constant("limit", [3])), (goes_on,))
    body = (
        Layer("ADD", (before[0], integer_constant("one", [1])), after[:1], add),
        Layer("ADD", (before[1], before[1]), after[1:], add),
    )
    parts = {
        "condSubgraphIndex": Subgraph(tested, (goes_on,), (test,)),
        "bodySubgraphIndex": Subgraph(before, after, body),
    }
    inputs = (integer_constant("zero", [0]), ends()[1])
    loop = Layer("WHILE", inputs, results, schema.WhileOptionsT(), subgraphs=parts)
    return Graph(inputs[1], results[1], (loop,))


def test_a_loop_survives_reading_and_writing():
    values = np.arange(8, dtype=np.float32)[None]
    model = write_graph(read_graph(write_graph(doubling_loop())))
    assert np.array_equal(run_tflm(model, values), 8 * values)


def with_custom(code, options=b""):
    net = GraphBuilder((1, 1, 1, 8))
    output = replace(net.input, name="out", shape=(1, 3, 1, 8))
    return net.graph(net.add_layer(custom_operator(code), [net.input], output, options))


def test_a_custom_operator_keeps_its_code_and_options():
    (layer,) = read_graph(write_graph(with_custom("it's", b"\x00\xff"))).layers
    assert (layer.operator, layer.options) == (custom_operator("it's"), b"\x00\xff")


@pytest.mark.parametrize(
    ("code", "name"), [("ethos-u", "Ethos-U NPU"), ("edgetpu-custom-op", "TPU")]
)
def test_a_model_for_an_npu_is_refused_as_that(code, name):
    with pytest.raises(KwsError, match=f"is compiled for .*{name}"):
        read_graph(write_graph(with_custom(code)))
