# SPDX-License-Identifier: Apache-2.0
"""Networks on `cpu` and `emu` against ONNX Runtime, with the same threads and the same file.

Float is set against float, and a model compiled to 8 bits against the faster of ONNX Runtime's
float and dynamic int8. The image networks are trained here, since their speed depends on how many
of their activations are zero. Arguments, if any, pick the cases whose names contain one of them;
"command" and "compile" are the names of the last two tables.
"""

from __future__ import annotations

import harness  # isort: skip

import functools
import gzip
import itertools
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from gatemill import load
from harness import Array, Target
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

FASHION = Path("/usr/share/datasets/fashion-mnist")
THREADS = int(os.environ.get("GATEMILL_THREADS", len(os.sched_getaffinity(0))))
CALIBRATION_ROWS = 10_000
COMMAND = Path(os.environ.get("GATEMILL_BUILD", Path(__file__).parents[1] / "build")) / "gatemill"
PEER_SCRIPT = """import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
numpy.save(sys.argv[3], session.run(None, {"x": numpy.load(sys.argv[2])})[0])"""

Layers = list[tuple[Array, Array]]


@dataclass(frozen=True)
class Case:
    widths: tuple[int, ...]
    rows: int
    function: str = "Relu"
    images: bool = False
    dtype: str = (
        "float32"  # of the rows; the peer takes only float32, so its time includes converting
    )

    @property
    def name(self) -> str:
        runs = [(width, len(list(run))) for width, run in itertools.groupby(self.widths)]
        shape = "-".join(f"{w}x{n}" if n > 3 else "-".join([str(w)] * n) for w, n in runs)
        data = "images" if self.images else "dense"
        typed = "" if self.dtype == "float32" else f" {self.dtype}"
        return f"{shape} {self.function.lower()}, {self.rows} {data}{typed}"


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
# These must only not be slower: nothing to skip, odd sizes or types, or mostly the cost of a call.
OTHER_CASES = [
    Case((784, 256, 256, 10), 10_000),
    Case((512, 512, 512, 100), 2_000, "Tanh"),
    Case((101, 77, 131, 7), 50_000),
    Case((300, 1), 50_000),
    Case((64, 32, 200), 50_000),
    Case((128, 80), 20_000),
    Case((784, 10), 10_000, images=True),
    Case((48, 96, 96, 4), 50_000, "Gelu"),
    Case((24, 50, 50, 2), 50_000, "Elu"),
    Case((20, *[48] * 12, 6), 20_000),
    Case((2048, 2048, 16), 500),
    Case((57, 20, 1), 200_000, dtype="float64"),
    Case((784, 128, 10), 10_000, images=True, dtype="uint8"),
    Case((784, 256, 256, 10), 8, images=True),
    Case((512, 512, 512, 100), 4, "Tanh"),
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
    opset = helper.make_opsetid("", 20)
    onnx.save(helper.make_model(graph, opset_imports=[opset], ir_version=9), path)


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

    def call() -> Array:
        floats = rows / np.float32(255) if rows.dtype == np.uint8 else rows
        return np.asarray(session.run(None, {"x": floats.astype(np.float32, copy=False)})[0])

    return call


def gatemill(
    device: str, path: Path, bits: int, rows: Array, calibration: Array | None = None
) -> Callable[[], Array]:
    scale = 1 / 255 if rows.dtype == np.uint8 else None
    model = load(path, device=device, bits=bits or None, scale=scale, calibrate=calibration)
    return functools.partial(model, rows)


def measure(case: Case, folder: Path) -> dict[str, float]:
    """Each contender's milliseconds, once its answers have been checked."""
    path, int8_path = folder / "float.onnx", folder / "int8.onnx"
    save_model(case, path)
    quantize_dynamic(path, int8_path)
    rows, calibration = make_rows(case)
    typed, calibration = (
        (np.rint(part * 255) if case.dtype == "uint8" else part).astype(case.dtype, copy=False)
        for part in (rows, calibration)
    )
    contenders = {
        "ORT float": onnx_runtime(path, typed),
        "ORT int8": onnx_runtime(int8_path, typed),
        "cpu": gatemill("cpu", path, 0, typed),
        "cpu 8 bits": gatemill("cpu", path, 8, typed, calibration),
        "emu": gatemill("emu", path, 0, typed, calibration),
    }
    if case in MAIN_CASES:
        contenders["8 bits, uncalibrated"] = gatemill("cpu", path, 8, typed)
        contenders["emu, uncalibrated"] = gatemill("emu", path, 0, typed)
    expected = contenders["ORT float"]()
    for name in (name for name in contenders if not name.startswith("ORT")):
        tolerance = 1e-4 if name == "cpu" else 0.005 if name.startswith("emu") else 0.25
        np.testing.assert_allclose(contenders[name](), expected, 0, tolerance, err_msg=name)
    seconds = harness.time_side_by_side(contenders, seconds=0.05)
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


def compare_kernels(cases: list[Case], folder: Path) -> int:
    times = {case: measure(case, folder) for case in cases}
    missed = compare(times, "cpu", ["ORT float"])
    missed += compare(times, "cpu 8 bits", ["ORT float", "ORT int8"])
    table = harness.Table(f"Networks, emu at 16 bits: ms on {THREADS} threads", ["cpu", "emu"])
    for case, ms in times.items():
        table.add(case.name, [ms["cpu"], ms["emu"]], ms["emu"] / ms["cpu"], Target(4, at_most=True))
    missed += table.missed

    names = ["cpu 8 bits", "8 bits, uncalibrated", "emu", "emu, uncalibrated"]
    table = harness.Table("Networks, with formats chosen inside the call: ms", names, "emu / cpu")
    for case, ms in times.items():
        if case in MAIN_CASES:
            table.add(case.name, [ms[name] for name in names], ms[names[-1]] / ms["cpu"])
    return missed


def compare_commands(folder: Path) -> int:
    """Whole processes, from an NPY file to another. Most of the peer's time is its start."""
    files = model, rows, values = [folder / name for name in ("run.onnx", "rows.npy", "values.npy")]
    ours = [COMMAND, "run", model, rows, "--emit", "values", "-o", values]
    commands = {
        "ORT script": [sys.executable, "-c", PEER_SCRIPT, *files],
        "cpu": ours,
        "cpu 8 bits": [*ours, "--bits", "8"],
        "emu": [*ours, "-d", "emu"],
    }
    run = functools.partial(subprocess.run, check=True, capture_output=True)
    contenders = {name: functools.partial(run, words) for name, words in commands.items()}
    table = harness.Table("Networks, gatemill run: ms", list(commands), "ORT / cpu")
    for case in MAIN_CASES[:3]:
        save_model(case, model)
        np.save(rows, make_rows(case)[0])
        ms = [1000 * seconds for seconds in harness.time_side_by_side(contenders, 2).values()]
        table.add(case.name, ms, ms[0] / ms[1], Target(1))
    return table.missed


def time_compiling(folder: Path) -> int:
    case = Case((784, 4096, 4096, 1216, 10), 5_000)
    model, rows, peak = folder / "large.onnx", folder / "rows.npy", folder / "peak.txt"
    save_model(case, model)
    np.save(rows, make_rows(case)[0])
    # A child of this process would inherit its peak memory, so GNU time stands between them.
    measured = ["/usr/bin/time", "-f", "%M", "-o", str(peak)]
    words = [COMMAND, "compile", model, "--calibrate", rows, "-o", folder / "large.gm"]
    start = time.perf_counter()
    subprocess.run([*measured, *map(str, words)], check=True, capture_output=True)
    seconds, size = time.perf_counter() - start, model.stat().st_size
    table = harness.Table(f"Networks, gatemill compile of {size / 1e6:.0f} MB", [], "figure")
    table.add("seconds", [], seconds, Target(5, at_most=True))
    memory = 1024 * int(peak.read_text()) / size
    table.add("peak memory over the file's size", [], memory, Target(4, at_most=True))
    return table.missed


def main(words: list[str]) -> int:
    logging.disable(logging.WARNING)  # the peer's quantiser gives advice on every call
    cases = [c for c in MAIN_CASES + OTHER_CASES if not words or any(w in c.name for w in words)]
    others = {"command": compare_commands, "compile": time_compiling}
    parts: list[Callable[[Path], int]] = (
        [functools.partial(compare_kernels, cases)] if cases else []
    )
    parts += [part for name, part in others.items() if not words or name in words]
    if not parts:
        sys.exit(f"no case's name contains any of {words}")
    with tempfile.TemporaryDirectory() as folder:
        return int(sum(part(Path(folder)) for part in parts) > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
