# SPDX-License-Identifier: Apache-2.0
"""What cannot be imported gets one message, with the file, the node and the reason."""

import gzip
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_builder import Builder
from onnx_cases import classifier


def second_input(b):
    b.inputs.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, ["N", 6]))
    return b.op("Add", "x", "y")


def foreign_relu(b):
    output = b.op("Relu", "x")
    b.nodes[0].domain = "com.example"
    return output


def short_weights(b):
    output = b.dense("x", 6, 3)
    b.constants[0].dims[1] = 2**40
    return output


def many_layers(b):
    tensor = "x"
    for _ in range(4097):
        tensor = b.op("Tanh", tensor)
    return tensor


def mean_over_batch(b):
    return b.op("Div", "x", b.op("Cast", b.op("Gather", b.op("Shape", "x"), 0), to=1))


def false_distances(b):
    norm = b.op("ReduceSumSquare", "x", axes=[1])
    return b.op("ArgMin", b.op("Add", norm, b.dense("x", 6, 3)), axis=1)


def early_threshold(b):
    return b.op("Where", b.op("Greater", "x", 2.0), "x", b.op("Softplus", "x"))


CUBE = {"shape": ("N", 3, 3)}
SQUARE = {"shape": (6, 6)}
REFUSALS = [
    ("Sin node 'n0': this operator", lambda b: b.op("Sin", "x"), {}),
    ("domain com.example", foreign_relu, {}),
    ("export the float model", lambda b: b.op("QuantizeLinear", "x", 0.1), {}),
    ("attribute 'gain'", lambda b: b.op("Relu", "x", gain=2.0), {}),
    ("attribute 'alpha'", lambda b: b.op("LeakyRelu", "x", alpha=2), {}),
    ("Softmax node 'n0': it works along axis 0", lambda b: b.op("Softmax", "x", axis=0), SQUARE),
    ("across the rows", lambda b: b.op("Softmax", "x", axis=0), {"opset": 11}),
    ("3 of a row's 9 features", lambda b: b.op("Softmax", "x"), CUBE),
    ("3 of a row's 9 features", lambda b: b.op("MatMul", "x", b.normal(3, 2)), CUBE),
    ("use a sigmoid", lambda b: b.dense("x", 6, 1, "Softmax"), {}),
    ("feeds further layers", lambda b: b.dense(b.op("Softmax", "x"), 6, 2), {}),
    ("across the rows", lambda b: b.op("Gemm", "x", b.normal(6, 6), transA=1), SQUARE),
    ("across the rows", lambda b: b.op("ArgMax", "x"), {}),
    ("select_last_index", lambda b: b.op("ArgMax", "x", axis=1, select_last_index=1), {}),
    ("reorders the features", lambda b: b.op("Transpose", "x", perm=[0, 2, 1]), CUBE),
    ("from row to row", lambda b: b.op("Add", "x", b.normal(6, 1)), SQUARE),
    ("broadcasts one computed", lambda b: b.op("Add", "x", b.op("Transpose", "x")), SQUARE),
    ("mixes or splits the rows", lambda b: b.op("Reshape", "x", [-1, 3]), {}),
    ("mixes or splits", lambda b: b.op("Reshape", b.op("Transpose", "x"), [-1, 6]), {}),
    ("batch size", mean_over_batch, {}),
    ("only as SiLU", lambda b: b.op("Mul", "x", b.dense("x", 6, 6)), {}),
    ("only inside GELU", lambda b: b.op("Mul", "x", "x"), {}),
    ("threshold of a softplus", early_threshold, {}),
    ("LSTM node 'n1': recurrent", lambda b: b.op("LSTM", b.op("Expand", "x", [1, 1, 6])), {}),
    ("across the rows", lambda b: b.op("Gather", "x", [0, 1]), {}),
    ("outside its list", lambda b: b.op("Gather", "x", [6], axis=1), {}),
    ("only as SiLU", lambda b: b.op("Mul", b.op("Add", "x", 1.0), b.op("Sigmoid", "x")), {}),
    ("division by a constant", lambda b: b.op("Div", 1.0, "x"), {}),
    ("divides feature 1 by 0", lambda b: b.op("Div", "x", 0.0), {}),
    ("arithmetic on integers", lambda b: b.op("Div", "x", 2), {"dtype": np.int64}),
    ("only casts to floating", lambda b: b.op("Cast", "x", to=TensorProto.INT64), {}),
    ("across the rows", lambda b: b.op("Concat", "x", "x", axis=0), {}),
    ("convolution is not", lambda b: b.op("Conv", "x", b.normal(2, 3, 2)), CUBE),
    ("convolution is not", lambda b: b.op("Conv", "x", b.normal(2, 3, 3), pads=[1, 1]), CUBE),
    ("training mode", lambda b: b.op("Dropout", "x", 0.5, True), {}),
    ("only in the distances of K-means", false_distances, {}),
    ("input 'y': the model also reads the input 'x'", second_input, {}),
    ("second output", lambda b: (b.op("Relu", "x"), b.op("Tanh", "x")), {}),
    ("label is not taken", lambda b: (b.op("Neg", "x"), b.op("ArgMax", "x", axis=1)), {}),
    ("more than one of its axes", lambda b: b.op("Relu", "x"), {"shape": ("N", "M")}),
    ("take 5 features, but it is given 6", lambda b: b.dense("x", 5, 2), {}),
    ("NaN or infinite", lambda b: b.op("MatMul", "x", np.full((6, 2), np.nan)), {}),
    ("nothing makes its input 'lost'", lambda b: b.op("Relu", "lost"), {}),
    ("depends on the node itself", lambda b: b.op("Relu", b.op("Relu", "t1")), {}),
    ("tensor 'c0': its data does not match", short_weights, {}),
    ("outside the limits", lambda b: b.op("Relu", "x"), {"shape": ("N", 2**21)}),
    ("4097 layers", many_layers, {}),
    ("far more numbers", lambda b: b.op("Add", b.normal(2**14, 1), b.normal(2**14)), {}),
    ("opset 5 is too old", lambda b: b.op("Relu", "x"), {"opset": 5}),
]


@pytest.fixture
def refused(gatemill):
    def call(path, words):
        (line,) = gatemill("inspect", path, status=1, timeout=60).stderr.splitlines()
        assert line.count(str(path)) == 1
        assert words in line

    return call


@pytest.mark.parametrize(("words", "make", "options"), REFUSALS)
def test_refusal(words, make, options, refused, rng, tmp_path):
    b = Builder(rng, **options)
    outputs = make(b)
    outputs = [outputs] if isinstance(outputs, str) else outputs
    refused(b.save(tmp_path / "model.onnx", *outputs), words)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        (b"MATLAB 5.0 MAT-file, Platform: GLNXA64", "cut short"),
        (
            b"% Fitted on Monday\r\n\r\nfunction [y1] = net(x1)\r\n",
            "line 3: the function's result does not depend",
        ),
        (b"1,2\n3,x\n", "read as a table of centroids: line 2, column 2"),
        (gzip.compress(b"\x08\x07", mtime=0), "gzipped ONNX"),
        (b"PK\x03\x04archive", "export the model to ONNX"),
        (b"\n\n<!DOCTYPE html>", "web page"),
        (b"\x08\x07\x3a\x7f\x0a", "cut short"),
    ],
)
def test_other_files(content, words, refused, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(content)
    refused(path, words)


def field(tag, payload):
    """A protobuf field whose length always takes four bytes."""
    length = bytes((len(payload) >> shift & 0x7F) | 0x80 * (shift < 21) for shift in (0, 7, 14, 21))
    return bytes([tag]) + length + payload


def test_deeply_nested_subgraphs(refused, rng, tmp_path):
    # Each level is a graph's node, that node's attribute, and that attribute's graph.
    tags = [0x0A, 0x2A, 0x32] * 5_000
    graph = b""
    for tag in reversed(tags):
        graph = field(tag, graph)
    path = tmp_path / "model.onnx"
    path.write_bytes(Builder(rng).model("lost").SerializeToString() + field(0x3A, graph))
    refused(path, "nothing makes the output 'lost'")


def test_millions_of_empty_nodes(refused, tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"\x08\x07" + field(0x3A, b"\x0a\x00" * 2_000_000))
    refused(path, "far more parts")


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("../data", "out of the model's folder"),
        ("../model_sibling/data", "out of the model's folder"),
        ("link", "out of the model's folder"),
        ("{folder}/data", "out of the model's folder"),
        ("absent", "put that file beside the model"),
        ("short", "cut short"),
        ("pipe", "not a regular file"),
    ],
)
def test_external_data(location, words, refused, rng, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (tmp_path / "model_sibling").mkdir()
    for path in (tmp_path / "data", tmp_path / "model_sibling" / "data"):
        path.write_bytes(bytes(1000))
    (folder / "link").symlink_to(tmp_path / "data")
    (folder / "short").write_bytes(bytes(10))
    os.mkfifo(folder / "pipe")
    b = Builder(rng)
    output = classifier(b)
    weights = b.constants[0]
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location.format(folder=tmp_path))
    (folder / "model.onnx").write_bytes(b.model(output).SerializeToString())
    refused(folder / "model.onnx", words)
