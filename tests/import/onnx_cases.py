# SPDX-License-Identifier: Apache-2.0
"""Models that must be imported, each with the most layers that it may fold into."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto
from onnx_builder import Builder

Build = Callable[[Builder], str]


class Case(NamedTuple):
    build: Build
    layers: int
    options: dict[str, Any]


CASES: dict[str, Case] = {}


def case(layers: int, name: str = "", **options: Any) -> Callable[[Build], Build]:
    def register(build: Build) -> Build:
        CASES[name or build.__name__] = Case(build, layers, options)
        return build

    return register


def normalise(b: Builder, source: str, width: int, shift: bool = True) -> str:
    parameters = b.normal(width), b.normal(width) * shift, b.normal(width), b.positive(width)
    return b.op("BatchNormalization", source, *parameters, epsilon=0.1)


@case(2, "fixed_batch", shape=(8, 6))
@case(2, "batch_of_one", shape=(1, 6))
@case(2, "opset_7", opset=7)
@case(2, "opset_21", opset=21)
@case(2, "float64", dtype=np.float64)
@case(2)
def classifier(b: Builder) -> str:
    return b.op("Softmax", b.dense(b.dense("x", 6, 9, "Relu"), 9, 4))


@case(1)
def square_transposed_weights(b: Builder) -> str:
    return b.op("Gemm", "x", b.normal(6, 6), b.normal(1, 6), transB=1, alpha=0.3, beta=-2.0)


@case(1)
def transposed_rows(b: Builder) -> str:
    return b.op("Gemm", b.op("Transpose", "x"), b.normal(6, 6), transA=1)


@case(2)
def weights_on_the_left(b: Builder) -> str:
    hidden = b.op("Tanh", b.op("Gemm", b.normal(6, 6), "x", b.normal(6, 1), transA=1, transB=1))
    return b.op("Transpose", b.op("MatMul", b.normal(3, 6), hidden))


@case(1, "input_of_one_axis", shape=(6,))
@case(1)
def transposed_constant(b: Builder) -> str:
    return b.op("Add", b.normal(6), b.op("MatMul", "x", b.op("Transpose", b.normal(6, 6))))


@case(1)
def vector_of_weights(b: Builder) -> str:
    return b.op("Sigmoid", b.op("MatMul", "x", b.normal(6)))


@case(1, shape=("N", 3, 2, 2))
def scaling_by_channel(b: Builder) -> str:
    scaled = b.op("Div", b.op("Sub", "x", b.normal(3, 1, 1)), b.positive(1, 3, 1, 2))
    return b.dense(b.op("Flatten", normalise(b, scaled, 3)), 12, 4)


@case(1)
def feature_scaled_by_zero(b: Builder) -> str:
    masked = b.op("Mul", b.op("Add", "x", b.normal(6)), np.array([1.0, 0, 2, 0, -1, 3]))
    return b.dense(b.op("Mul", b.op("Sub", b.normal(6), masked), 0.5), 6, 3)


@case(2)
def normalisation_without_biases(b: Builder) -> str:
    hidden = b.op("Relu", normalise(b, b.op("MatMul", "x", b.normal(6, 8)), 8, shift=False))
    return b.dense(normalise(b, hidden, 8), 8, 3)


@case(1, shape=("N", 1, 6))
def transposes_around_normalisation(b: Builder) -> str:
    channels = b.op("Transpose", b.op("MatMul", "x", b.normal(6, 5)), perm=[0, 2, 1])
    return b.op("LogSoftmax", b.op("Transpose", normalise(b, channels, 5), perm=[0, 2, 1]))


@case(1, "computed_shape_of_fixed_batch", shape=(4, 2, 3))
@case(1, shape=("N", 2, 3))
def computed_shape(b: Builder) -> str:
    shape = b.op("Shape", "x")
    batch = b.op("Unsqueeze", b.op("Gather", shape, 0), b.op("Constant", value_ints=[0]))
    rest = b.op("Cast", b.op("Slice", shape, [1], [2**63 - 1]), to=TensorProto.FLOAT)
    width = b.op("Cast", b.op("ReduceProd", rest), to=TensorProto.INT64)
    return b.dense(b.op("Reshape", "x", b.op("Concat", batch, width, axis=0)), 6, 3)


@case(1, opset=11, shape=("N", 1, 2, 3))
def softmax_that_flattens(b: Builder) -> str:
    rows = b.op("Reshape", b.op("Squeeze", "x", axes=[1]), [0, -1, 2])
    return b.op("Softmax", b.op("Dropout", b.op("Identity", rows)))


@case(1)
def output_map_after_softmax(b: Builder) -> str:
    chances = b.op("Softmax", b.dense("x", 6, 4, "Relu"))
    return b.op("Add", b.op("Mul", chances, 50 * b.normal(4)), b.normal(4))


@case(1)
def one_minus_sigmoid(b: Builder) -> str:
    return b.op("Sub", 1.0, b.dense("x", 6, 2, "Sigmoid"))


@case(1)
def log_of_softmax(b: Builder) -> str:
    return b.op("Log", b.op("Softmax", b.dense("x", 6, 4)))


@case(4)
def residual_block(b: Builder) -> str:
    trunk = b.dense("x", 6, 8, "Relu")
    branch = normalise(b, b.dense(b.dense(trunk, 8, 5, "Tanh"), 5, 8), 8)
    return b.dense(b.op("Relu", b.op("Add", trunk, branch)), 8, 3)


@case(4)
def residual_before_its_function(b: Builder) -> str:
    trunk = b.dense("x", 6, 8)
    branch = b.op("Gemm", b.op("Relu", trunk), b.normal(8, 8), trunk, beta=0.5)
    return b.dense(b.op("Tanh", branch), 8, 2)


@case(1)
def residual_of_one_layer(b: Builder) -> str:
    return b.op("Sub", b.op("Mul", "x", b.normal(6)), b.dense("x", 6, 6))


@case(4)
def three_branches(b: Builder) -> str:
    branches = b.dense("x", 6, 4, "Relu"), b.dense("x", 6, 4, "Tanh"), b.dense("x", 6, 4)
    return b.op("Sum", b.normal(4), *branches)


@case(2)
def function_of_a_function(b: Builder) -> str:
    return b.op("Sigmoid", b.op("Neg", b.dense("x", 6, 3, "Relu")))


@case(1)
def linear_layers_and_a_dead_one(b: Builder) -> str:
    b.op("Sin", b.dense("x", 6, 7))
    return b.dense(b.dense(b.dense("x", 6, 20), 20, 9), 9, 3)


@case(2, shape=("N", 40))
def linear_bottleneck(b: Builder) -> str:
    return b.dense(b.dense("x", 40, 2), 2, 40)


@case(1)
def nothing_but_identity(b: Builder) -> str:
    return b.op("Identity", "x")


@case(2, shape=("N", 2, 1, 3))
def convolution_as_dense(b: Builder) -> str:
    hidden = b.op("Relu", b.op("Conv", "x", b.normal(5, 2, 1, 3), b.normal(5), pads=[0] * 4))
    return b.op("Flatten", b.op("Conv", hidden, b.normal(2, 5, 1, 1), auto_pad="SAME_UPPER"))


def gelu_by_erf(b: Builder, x: str) -> str:
    gate = b.op("Add", b.op("Erf", b.op("Div", x, 2**0.5)), 1.0)
    return b.op("Mul", b.op("Mul", x, gate), 0.5)


def gelu_by_erfc(b: Builder, x: str) -> str:
    gate = b.op("Sub", 1.0, b.op("Erf", b.op("Mul", b.op("Neg", x), 0.5**0.5)))
    return b.op("Mul", b.op("Mul", 0.5, x), gate)


FUNCTIONS: dict[str, Callable[[Builder, str], str]] = {
    "leaky_relu": lambda b, x: b.op("LeakyRelu", x),
    "negative_leaky_relu": lambda b, x: b.op("LeakyRelu", x, alpha=-0.4),
    "elu": lambda b, x: b.op("Elu", x, alpha=0.7),
    "selu": lambda b, x: b.op("Selu", x),
    "softplus": lambda b, x: b.op("Softplus", x),
    "softsign": lambda b, x: b.op("Softsign", x),
    "erf": lambda b, x: b.op("Erf", x),
    "gelu": lambda b, x: b.op("Gelu", x),
    "gelu_by_tanh": lambda b, x: b.op("Gelu", x, approximate="tanh"),
    "gelu_by_erf": gelu_by_erf,
    "gelu_by_erfc": gelu_by_erfc,
    "silu": lambda b, x: b.op("Mul", x, b.op("Sigmoid", x)),
    "quick_gelu": lambda b, x: b.op("Mul", b.op("Sigmoid", b.op("Mul", x, 1.702)), x),
    "hard_swish": lambda b, x: b.op("HardSwish", x),
    "spelt_hard_swish": lambda b, x: b.op("Mul", x, b.op("HardSigmoid", x, alpha=1 / 6)),
    "hard_sigmoid": lambda b, x: b.op("HardSigmoid", x),
    "clip": lambda b, x: b.op("Clip", x, -0.5, 1.5),
    "clip_above": lambda b, x: b.op("Clip", x, "", 1.0),
    "prelu": lambda b, x: b.op("PRelu", x, [0.25]),
    "prelu_by_feature": lambda b, x: b.op("PRelu", x, b.normal(8)),
}


def add_function_cases(name: str, function: Callable[[Builder, str], str]) -> None:
    extra = 2 * (name == "prelu_by_feature")
    case(2 + extra, name, opset=20)(lambda b: b.dense(function(b, b.dense("x", 6, 8)), 8, 3))
    case(1 + extra, f"last_{name}", opset=20)(lambda b: function(b, b.dense("x", 6, 8)))


for entry in FUNCTIONS.items():
    add_function_cases(*entry)
