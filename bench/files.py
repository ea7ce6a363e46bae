# SPDX-License-Identifier: Apache-2.0
"""CSV in and out beside pandas, and the cost of importing and compiling a 100 MB model."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness  # noqa: F401  # isort: skip
import numpy as np
import onnx
import pandas as pd
from gatemill import read_table, write_table
from harness import Array, Table, Target, time_side_by_side
from onnx import helper, numpy_helper
from scaling import COMMAND, MB

TWICE = Target(2)
MODEL_WIDTHS = (784, 3000, 3000, 3000, 1500, 10)  # 25 million weights
CALIBRATION_ROWS = 1000


def make_tables() -> dict[str, Array]:
    rng = np.random.default_rng(0)
    return {
        "float64, 17 digits": rng.normal(size=(20_000, 10)),
        "float32": rng.normal(size=(10_000, 28)).astype(np.float32),
        "three decimals": rng.uniform(0, 100, (40_000, 8)).round(3),
        "small integers": rng.integers(0, 12, (200_000, 8), np.uint8),
        "pixels": rng.integers(0, 256, (2_000, 784), np.uint8),
        "labels": rng.integers(0, 10, (500_000, 1), np.int32),
        "150 rows": rng.uniform(0, 8, (150, 4)).round(1),
    }


def time_table(path: Path, rows: Array) -> tuple[dict[str, float], dict[str, float]]:
    frame = pd.DataFrame(rows)

    # Each file is a new one: replacing an old one would time the disk's flush.
    def write_own() -> None:
        path.unlink(missing_ok=True)
        write_table(path, rows)

    def write_peer() -> None:
        path.unlink(missing_ok=True)
        frame.to_csv(path, header=False, index=False)

    written = time_side_by_side({"gatemill": write_own, "pandas": write_peer}, rounds=2)
    reading = {
        "gatemill": lambda: read_table(path),
        "pandas": lambda: pd.read_csv(path, header=None),
    }
    return time_side_by_side(reading, rounds=2), written


def compare_tables(folder: Path) -> bool:
    path, results = folder / "table.csv", []
    for name, rows in make_tables().items():
        results.append((name, time_table(path, rows), path.stat().st_size / MB))
    missed = False
    for side, title in enumerate(("CSV read beside read_csv", "CSV written beside to_csv")):
        table = Table(f"{title} (measured)", ["MB", "gatemill MB/s", "pandas MB/s"])
        for name, timings, size in results:
            own, peer = timings[side]["gatemill"], timings[side]["pandas"]
            table.add(name, [size, size / own, size / peer], peer / own, TWICE)
        missed = missed or bool(table.missed)
    return missed


def write_model(path: Path) -> None:
    rng = np.random.default_rng(0)
    nodes, constants, tensor = [], [], "x"
    for index, shape in enumerate(zip(MODEL_WIDTHS[1:], MODEL_WIDTHS, strict=False)):
        weights = rng.standard_normal(shape, np.float32) * np.float32(np.sqrt(2 / shape[1]))
        constants.append(numpy_helper.from_array(weights, f"w{index}"))
        nodes.append(helper.make_node("Gemm", [tensor, f"w{index}"], [f"s{index}"], transB=1))
        tensor = f"a{index}"
        function = "Softmax" if shape[0] == MODEL_WIDTHS[-1] else "Relu"
        nodes.append(helper.make_node(function, [f"s{index}"], [tensor]))
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, MODEL_WIDTHS[0]])
    graph = helper.make_graph(nodes, "large", [x], [onnx.ValueInfoProto(name=tensor)], constants)
    onnx.save(helper.make_model(graph), path)


def measure_model(folder: Path) -> bool:
    model, rows, peak = folder / "large.onnx", folder / "rows.npy", folder / "peak"
    write_model(model)
    np.save(rows, np.random.default_rng(1).random((CALIBRATION_ROWS, MODEL_WIDTHS[0]), np.float32))
    size, costs = model.stat().st_size / MB, {}
    options: list[str | Path] = ["--calibrate", rows, "-o", folder / "large.gm"]
    for name, given in (("inspect", []), ("compile", options)):
        command: list[str | Path] = ["/usr/bin/time", "-f", "%M", "-o", peak, COMMAND, name, model]
        start = time.perf_counter()
        subprocess.run([*command, *given, "--quiet"], check=True, stdout=subprocess.DEVNULL)
        costs[name] = time.perf_counter() - start, int(peak.read_text()) * 1024 / MB
    times = Table(f"Time for an ONNX model of {size:.0f} MB (measured)", [], "seconds")
    for name, (seconds, _) in costs.items():
        times.add(name, [], seconds, Target(5, at_most=True))
    memory = Table("Its peak memory against its size (measured)", ["peak MB"])
    for name, (_, used) in costs.items():
        memory.add(name, [used], used / size, Target(4, at_most=True))
    return bool(times.missed or memory.missed)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        return int(compare_tables(Path(name)) | measure_model(Path(name)))


if __name__ == "__main__":
    sys.exit(main())
