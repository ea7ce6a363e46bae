# SPDX-License-Identifier: Apache-2.0
"""Networks on `cpu` and `emu` against ONNX Runtime, with the same threads and the same file.

Float is set against float, and a model compiled to 8 bits against the faster of ONNX Runtime's
float and dynamic int8. The image networks are trained here, since their speed depends on how many
of their activations are zero. Arguments, if any, pick the cases whose names contain one of them.
"""

from __future__ import annotations

import harness  # isort: skip

import functools
import gzip
import itertools
import logging
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from harness import Array, Target
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

FASHION = Path("/usr/share/datasets/fashion-mnist")
THREADS = int(os.environ.get("GATEMILL_THREADS", len(os.sched_getaffinity(0))))
CALIBRATION_ROWS = 10_000

Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Case:
    widths: tuple[int, ...]
    rows: int
    function: str = "Relu"
    images: bool = False

    @property
    def name(self) -> str:
        shape = "-".join(map(str, self.widths))
        data = "images" if self.images else "dense"
        return f"{shape} {self.function.lower()}, {self.rows} {data}"


MAIN_CASES = [
    Case((784, 256, 256, 10), 10_000, images=True),
    Case((16, 64, 32, 32, 5), 200_000),
    Case((57, 20, 1), 200_000),
    Case((784, 64, 32, 10), 10_000, images=True),
    Case((30, 40, 40, 3), 200_000, "Tanh"),
    Case((13, 10, 3), 200_000, "Sigmoid"),
    Case((784, 1024, 1024, 10), 2_000, images=True),
    Case((784, 256, 256, 10), 64, images=True),
]
# These must only not be slower: nothing to skip, odd sizes, or mostly the cost of a call.
OTHER_CASES = [
    Case((784, 256, 256, 10), 10_000),
    Case((512, 512, 512, 100), 2_000, "Tanh"),
    Case((101, 77, 131, 7), 50_000),
    Case((300, 1), 50_000),
    Case((64, 32, 200), 50_000),
    Case((784, 256, 256, 10), 8, images=True),
    Case((784, 256, 256, 10), 1, images=True),
    Case((784, 1024, 1024, 10), 1, images=True),
    Case((16, 64, 32, 32, 5), 100),
    Case((16, 64, 32, 32, 5), 1),
]


@functools.cache
def fashion(part: str) -> tuple[Array, Array]:
    def read(kind: str, header: int) -> Array:
        data = gzip.decompress((FASHION / f"{part}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    images = read("images-idx3", 16).reshape(-1, 784)[:CALIBRATION_ROWS]
    return images / np.float32(255), read("labels-idx1", 8)[:CALIBRATION_ROWS]


def train(layers: Layers) -> None:
    """Two passes of plain gradient descent on a ReLU classifier."""
    images, labels = fashion("train")
    batches = zip(np.split(images, 100), np.split(labels, 100), strict=True)
    for batch, truth in list(batches) * 2:
        inputs = [batch]
        for weights, bias in layers[:-1]:
            inputs.append(np.maximum(inputs[-1] @ weights + bias, 0))
        logits = inputs[-1] @ layers[-1][0] + layers[-1][1]
        error = np.exp(logits - logits.max(axis=1, keepdims=True))
        error /= error.sum(axis=1, keepdims=True)
        error[np.arange(len(truth)), truth] -= 1
        error *= 0.1 / len(truth)
        for (weights, bias), seen in zip(layers[::-1], inputs[::-1], strict=True):
            earlier = error @ weights.T * (seen > 0)
            weights[:] -= seen.T @ error
            bias[:] -= error.sum(axis=0)
            error = earlier


@functools.cache
def make_layers(widths: tuple[int, ...], trained: bool) -> Layers:
    random = np.random.default_rng(0)
    layers = [
        (
            random.normal(0, (2 / inputs) ** 0.5, (inputs, outputs)).astype(np.float32),
            random.normal(0, 0.1, outputs).astype(np.float32),
        )
        for inputs, outputs in itertools.pairwise(widths)
    ]
    if trained:
        train(layers)
    return layers


def save_model(case: Case, path: Path) -> None:
    nodes, constants, tensor = [], [], "x"
    for index, (weights, bias) in enumerate(make_layers(case.widths, case.images), 1):
        hidden = index < len(case.widths) - 1
        function = case.function if hidden else "Softmax" if len(bias) > 1 else "Sigmoid"
        constants += [
            numpy_helper.from_array(weights, f"w{index}"),
            numpy_helper.from_array(bias, f"b{index}"),
        ]
        nodes += [
            helper.make_node("Gemm", [tensor, f"w{index}", f"b{index}"], [f"sum{index}"]),
            helper.make_node(function, [f"sum{index}"], [f"y{index}"]),
        ]
        tensor = f"y{index}"
    source = helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, case.widths[0]])
    result = helper.make_tensor_value_info(tensor, TensorProto.FLOAT, [None, case.widths[-1]])
    graph = helper.make_graph(nodes, "network", [source], [result], constants)
    opset = helper.make_opsetid("", 17)
    onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=8), path)


def make_rows(case: Case) -> tuple[Array, Array]:
    """The rows to time, and others to calibrate on."""
    if case.images:
        return fashion("t10k")[0][: case.rows], fashion("train")[0]
    shape = case.rows + CALIBRATION_ROWS, case.widths[0]
    rows = np.random.default_rng(1).standard_normal(shape, np.float32)
    return rows[: case.rows], rows[case.rows :]


def onnx_runtime(path: Path, rows: Array) -> Callable[[], Array]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    return lambda: np.asarray(session.run(None, {"x": rows})[0])


def gatemill(
    device: str, path: Path, bits: int, rows: Array, calibration: Array
) -> Callable[[], Array]:
    model = harness.Model(path)
    if bits:
        model.compile(calibration, bits)
    return functools.partial(harness.Session(harness.Device(device), model).run, rows, values=True)


def measure(case: Case, folder: Path) -> dict[str, float]:
    """Each contender's milliseconds, once its answers have been checked."""
    path, int8_path = folder / "float.onnx", folder / "int8.onnx"
    save_model(case, path)
    quantize_dynamic(path, int8_path)
    rows, calibration = make_rows(case)
    contenders = {
        "ORT float": onnx_runtime(path, rows),
        "ORT int8": onnx_runtime(int8_path, rows),
        "cpu": gatemill("cpu", path, 0, rows, calibration),
        "cpu 8 bits": gatemill("cpu", path, 8, rows, calibration),
        "emu": gatemill("emu", path, 16, rows, calibration),
    }
    expected = contenders["ORT float"]()
    for name, tolerance in ("cpu", 1e-4), ("emu", 0.005), ("cpu 8 bits", 0.25):
        np.testing.assert_allclose(contenders[name](), expected, 0, tolerance, err_msg=name)
    seconds = harness.time_side_by_side(contenders)
    return {name: 1000 * value for name, value in seconds.items()}


def compare(times: dict[Case, dict[str, float]], ours: str, peers: list[str]) -> int:
    table = harness.Table(f"Networks, {ours}: ms on {THREADS} threads", [*peers, ours])
    ratios = {}
    for case, ms in times.items():
        ratios[case] = min(ms[peer] for peer in peers) / ms[ours]
        table.add(case.name, [ms[name] for name in (*peers, ours)], ratios[case], Target(1))
    if all(case in ratios for case in MAIN_CASES):
        mean = statistics.geometric_mean(ratios[case] for case in MAIN_CASES)
        table.add(f"geometric mean of the first {len(MAIN_CASES)}", [], mean, Target(2))
    table.add("geometric mean of all", [], statistics.geometric_mean(ratios.values()))
    return table.missed


def main(words: list[str]) -> int:
    logging.disable(logging.WARNING)  # the peer's quantiser gives advice on every call
    cases = [c for c in MAIN_CASES + OTHER_CASES if not words or any(w in c.name for w in words)]
    if not cases:
        sys.exit(f"no case's name contains any of {words}")
    with tempfile.TemporaryDirectory() as folder:
        times = {case: measure(case, Path(folder)) for case in cases}
    missed = compare(times, "cpu", ["ORT float"])
    missed += compare(times, "cpu 8 bits", ["ORT float", "ORT int8"])
    table = harness.Table(f"Networks, emu at 16 bits: ms on {THREADS} threads", ["cpu", "emu"])
    for case, ms in times.items():
        table.add(case.name, [ms["cpu"], ms["emu"]], ms["emu"] / ms["cpu"], Target(4, at_most=True))
    return int(missed + table.missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
