# SPDX-License-Identifier: Apache-2.0
"""`gatemill run` from NPY to NPY: the whole process, and its one call, which has no warm-up."""

from __future__ import annotations

import harness  # isort: skip

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import networks
import numpy as np

RUNS = 5
KMEANS_SHAPES = [(2_000_000, 8, 8), (500_000, 68, 64), (60_000, 784, 10), (100_000, 128, 256)]


def add_row(table: harness.Table, name: str, model: Path, rows: harness.Array) -> None:
    data, output, report = (model.with_name(file) for file in ("in.npy", "out.npy", "report.json"))
    np.save(data, rows)
    words = [networks.COMMAND, "run", model, data, "-o", output, "--report", report]
    walls, calls = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        subprocess.run(list(map(str, words)), check=True, capture_output=True)
        walls.append(time.perf_counter() - start)
        calls.append(json.loads(report.read_text())["seconds"])
    table.add(name, [1000 * statistics.median(calls)], 1000 * statistics.median(walls))


def main() -> None:
    table = harness.Table("gatemill run on cpu, median ms", ["the call"], "process")
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "network.onnx")
        for case in networks.MAIN_CASES[:3]:
            networks.save_model(case, model)
            add_row(table, case.name, model, networks.make_rows(case)[0])
        model = Path(folder, "centroids.npy")
        for count, columns, k in KMEANS_SHAPES:
            rows = np.random.default_rng(0).standard_normal((count, columns), np.float32)
            np.save(model, rows[:k])
            add_row(table, f"{count:,} x {columns}, K={k}", model, rows)


if __name__ == "__main__":
    main()
