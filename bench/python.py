# SPDX-License-Identifier: Apache-2.0
"""The Python package, by wall time around the calls that a user makes.

The other scripts run through the package too, with many more shapes. Arguments, if any, pick the
tables: row, import, kmeans, networks or train.
"""

from __future__ import annotations

import harness  # isort: skip

import functools
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import gatemill
import kmeans
import networks
import numpy as np
import onnxruntime
import pandas as pd
import sklearn.cluster
import sklearnex.cluster
from harness import Table, Target
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

CALLS = 1000


def model_file(case: networks.Case, folder: Path) -> Path:
    networks.save_model(case, folder / "network.onnx")
    return folder / "network.onnx"


def one_row(folder: Path) -> int:
    table = Table("One row, microseconds a call", ["gatemill", "ONNX Runtime"], "share")
    for widths in [(16, 64, 32, 32, 5), (57, 20, 1), (13, 10, 3), (4, 8, 8, 2), (784, 64, 32, 10)]:
        case = networks.Case(widths, 1)
        path, row = model_file(case, folder), networks.make_rows(case)[0]
        names = {"net": gatemill.load(path, device="cpu"), "row": row, "feed": {"x": row}}
        # For one row, the peer may be faster without its threads.
        for threads in (1, networks.THREADS):
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            names[f"peer{threads}"] = onnxruntime.InferenceSession(path, options)
        calls = ["net(row)", *(f"{name}.run(None, feed)" for name in names if "peer" in name)]
        timers = {call: timeit.Timer(call, globals=names) for call in calls}
        batches = {call: functools.partial(timer.timeit, CALLS) for call, timer in timers.items()}
        ours, *peers = harness.time_side_by_side(batches, seconds=0.05).values()
        cells = [1e6 * seconds / CALLS for seconds in (ours, min(peers))]
        table.add(case.name, cells, ours / min(peers), Target(0.5, at_most=True))
    return table.missed


def imports(folder: Path) -> int:
    table = Table("Importing, median ms beyond NumPy's", [], "ms")
    variables = {**os.environ, "PYTHONPATH": str(Path(gatemill.__file__).parents[1])}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    for statement in ["import gatemill", "from gatemill import Device, load, read_table"]:
        code = f"import numpy, timeit; print(timeit.timeit({statement!r}, number=1))"
        words = [sys.executable, "-c", code]
        times = [float(subprocess.check_output(words, cwd=folder, env=variables)) for _ in range(5)]
        table.add(statement, [], 1e3 * statistics.median(times), Target(50, at_most=True))
    return table.missed


def compare(table: Table, name: str, calls: dict[str, Callable[[], object]], least: float) -> float:
    """The first call is ours. Returns its speed-up."""
    ms = [1e3 * seconds for seconds in harness.time_side_by_side(calls, 2).values()]
    table.add(name, ms, min(ms[1:]) / ms[0], Target(least))
    return min(ms[1:]) / ms[0]


def estimators(_folder: Path) -> int:
    table = Table("gatemill.KMeans, median ms", ["cpu", *kmeans.PEERS], "speed-up")
    random = np.random.default_rng(0)
    for shape, least, as_frame in [
        (kmeans.Shape(2_000_000, 8, 8, "census"), 4, False),
        (kmeans.Shape(2_000_000, 8, 8), 4, False),
        (kmeans.Shape(500_000, 8, 8), 1, True),
        (kmeans.Shape(100_000, 128, 256), 1, False),
        (kmeans.Shape(1000, 16, 8), 1, False),
        (kmeans.Shape(1, 128, 1024), 1, False),
    ]:
        rows = kmeans.make_rows(shape, shape.rows, random)
        centroids, peers = kmeans.make_peers(shape, random)
        ours = gatemill.KMeans.from_centroids(centroids, device="cpu")
        data = pd.DataFrame(rows) if as_frame else rows
        calls = {"cpu": ours.predict, **peers}
        bound: dict[str, Callable[[], object]]
        bound = {name: functools.partial(call, data) for name, call in calls.items()}
        compare(table, f"predict, {shape}{', a frame' * as_frame}", bound, least)
    for shape in [kmeans.Shape(300_000, 8, 8, "census"), kmeans.Shape(1000, 16, 8)]:
        rows = kmeans.make_rows(shape, shape.rows, random)
        libraries = {"cpu": gatemill, "scikit-learn": sklearn.cluster, "intelex": sklearnex.cluster}
        options = {"max_iter": 10, "tol": 0, "random_state": 0}
        bound = {
            name: functools.partial(library.KMeans(shape.k, **options).fit, rows)
            for name, library in libraries.items()
        }
        compare(table, f"fit with its start, {shape}", bound, 2 if shape.rows > 1000 else 1)
    return table.missed


def batches(folder: Path) -> int:
    table = Table("gatemill.load, median ms", ["cpu", "ONNX Runtime"], "speed-up")
    ratios = []
    for case in networks.MAIN_CASES[:6]:
        path, rows = model_file(case, folder), networks.make_rows(case)[0]
        ours = functools.partial(gatemill.load(path, device="cpu"), rows)
        peer = networks.onnx_runtime(path, rows)
        ratios.append(compare(table, case.name, {"cpu": ours, "peer": peer}, 1))
    table.add("geometric mean", [], statistics.geometric_mean(ratios), Target(2))
    return table.missed


def training(_folder: Path) -> int:
    table = Table("gatemill.Perceptron, 5 epochs, median ms", ["cpu", "SGDClassifier"], "speed-up")
    random = np.random.default_rng(0)
    for count, columns in [(200_000, 2), (50_000, 57)]:
        labels = random.integers(0, 2, count)
        rows = random.normal(size=(2, columns))[labels] + random.normal(size=(count, columns))
        learner = SGDClassifier("log_loss", penalty=None, max_iter=5, tol=None)
        models = (
            gatemill.Perceptron(max_iter=5, device="cpu"),
            make_pipeline(StandardScaler(), learner),
        )
        calls: dict[str, Callable[[], object]]
        calls = {repr(model): functools.partial(model.fit, rows, labels) for model in models}
        compare(table, f"{count:,} x {columns}", calls, 2)
    return table.missed


TABLES = {
    "row": one_row,
    "import": imports,
    "kmeans": estimators,
    "networks": batches,
    "train": training,
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(sum(TABLES[name](Path(scratch)) for name in sys.argv[1:] or TABLES) > 0)
