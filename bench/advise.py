# SPDX-License-Identifier: Apache-2.0
"""`gatemill advise` against `sim`, the published K-means job, and what a trace costs.

Arguments, if any, pick the tables: "cycles", "published" and "trace".
"""

from __future__ import annotations

import harness  # isort: skip

import contextlib
import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import kmeans
import networks
import numpy as np
from gatemill import load, trace
from harness import Table, Target

CLUSTERINGS = [
    kmeans.Shape(100_000, 8, 8, "census", "uint16"),
    kmeans.Shape(30_000, 3, 2),
    kmeans.Shape(20_000, 8, 8),
    kmeans.Shape(1, 16, 8),
    kmeans.Shape(77, 13, 7),
    kmeans.Shape(3_000, 68, 64),
    kmeans.Shape(500, 784, 10, "pixels", "uint8"),
    kmeans.Shape(40, 128, 1024),
]
# Each with the options of both commands.
NETWORKS = [
    (networks.Case((16, 64, 32, 32, 5), 1), ()),
    (networks.Case((16, 64, 32, 32, 5), 1_500), ("--bits", "8")),
    (networks.Case((57, 20, 1), 5_000), ()),
    (networks.Case((13, 10, 3), 7_000, "Sigmoid"), ("--emit", "labels")),
    (networks.Case((30, 40, 40, 3), 100, "Tanh"), ()),
    (networks.Case((8, 16, 200), 600), ()),
    (networks.Case((784, 256, 256, 10), 30), ()),
    (networks.Case((700, 900, 4), 10), ("--bits", "8")),
]
SERIAL_BYTES = 4_000  # of rows: a serial line takes 330 simulated cycles for each


def gatemill(folder: Path, *arguments: object) -> tuple[dict[str, Any], float]:
    """The command's report, and its wall time."""
    report = folder / "report.json"
    command = [str(word) for word in (harness.BUILD / "gatemill", *arguments, "--report", report)]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return json.loads(report.read_text()), time.perf_counter() - began


def save_clustering(folder: Path, shape: kmeans.Shape) -> tuple[Path, Path]:
    random = np.random.default_rng(0)
    pairs = kmeans.make_rows(shape, 3 * shape.k, random).reshape(3, shape.k, -1)
    np.save(folder / "centroids.npy", pairs.mean(axis=0, dtype=float))
    np.save(folder / "rows.npy", kmeans.make_rows(shape, shape.rows, random))
    return folder / "centroids.npy", folder / "rows.npy"


def jobs(folder: Path) -> Iterator[tuple[str, Path, Path, tuple[str, ...]]]:
    for shape in CLUSTERINGS:
        yield (str(shape), *save_clustering(folder, shape), ())
    for case, options in NETWORKS:
        networks.save_model(case, folder / "network.onnx")
        np.save(folder / "rows.npy", networks.make_rows(case)[0])
        yield " ".join([case.name, *options]), folder / "network.onnx", folder / "rows.npy", options


def compare_cycles(folder: Path) -> int:
    boards = [("alveo-u55c", 1), ("alveo-u50", 3), ("ac701", 1), ("de10-nano", 1)]
    table = Table(
        "Cycles that advise predicts (modelled), in % above those of sim (simulated)",
        [f"{board} x{units}" for board, units in boards],
        "worst %",
    )
    slowest = 0.0
    for name, model, rows, options in jobs(folder):
        errors = []
        for board, units in boards:
            device = f"sim:{board}" + f"?units={units}" * (units > 1)
            ran, _ = gatemill(folder, "run", model, rows, "-d", device, *options)
            advice, seconds = gatemill(
                folder, "advise", model, "--board", board, "--data", rows, *options,
                *("--units", units) * (units > 1),
            )  # fmt: skip
            errors.append(100 * (advice["cycles"] / ran["cycles"] - 1))
            slowest = max(slowest, seconds)
        table.add(name, [f"{e:+.2f}" for e in errors], max(map(abs, errors)), Target(5, True))
    table.add("the slowest advise, in seconds", [], slowest, Target(1, True))
    return table.missed


def model_published_job(folder: Path) -> int:
    """From the table in memory to the labels in memory, with the scan and the upload."""
    parts = ["scan", "pack", "receive", "redo", "link", "memory", "compute"]
    table = Table(
        "The published K-means job on alveo-u55c, in ms (modelled; host stages measured here)",
        parts,
        "in all",
    )
    model, rows = save_clustering(folder, kmeans.Shape(2_000_000, 8, 8, "census", "uint16"))
    arguments = "advise", model, "--board", "alveo-u55c", "--data", rows, "--units", 1
    reports = [gatemill(folder, *arguments)[0] for _ in range(5)]
    median = sorted(reports, key=lambda report: report["board_seconds"])[2]
    cells = [1e3 * median[f"{part}_seconds"] for part in parts]
    table.add("2,000,000 x 8 uint16, K=8", cells, 1e3 * median["board_seconds"], Target(4.9, True))
    return table.missed


def time_tracing(folder: Path) -> int:
    table = Table("What a trace costs (measured)", ["off, us", "on, us"], "% more")
    random = np.random.default_rng(0)
    cases = [("cpu", 1_000), ("cpu", 200_000), ("emu", 200_000), ("sim", 1), ("sim", 5_000)]
    for device, count in cases:
        rows = random.normal(size=(max(count, 1000), 16)).astype(np.float32)
        call = functools.partial(load(rows[:16], calibrate=rows, device=device), rows[:count])
        # Short turns, since the difference is smaller than the machine's drift.
        times: dict[bool, list[float]] = {False: [], True: []}
        for turn in range(40):
            is_on = turn % 2 == 1
            with trace(folder / "trace.json") if is_on else contextlib.nullcontext():
                deadline = time.perf_counter() + 0.01
                while (began := time.perf_counter()) < deadline:
                    call()
                    times[is_on].append(time.perf_counter() - began)
        off, on = (float(np.median(times[is_on])) for is_on in (False, True))
        name = f"{device}, {count:,} x 16, K=16"
        table.add(name, [1e6 * off, 1e6 * on], 100 * (on / off - 1), Target(2, True))
    return table.missed


def main() -> int:
    tables = {"cycles": compare_cycles, "published": model_published_job, "trace": time_tracing}
    with tempfile.TemporaryDirectory() as folder:
        return int(sum(tables[name](Path(folder)) for name in sys.argv[1:] or tables) > 0)


if __name__ == "__main__":
    sys.exit(main())
