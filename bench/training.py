# SPDX-License-Identifier: Apache-2.0
"""Training: the engine's cycles, and `gatemill train` beside scikit-learn."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import harness  # isort: skip
import numpy as np
from harness import Table, Target
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

EPOCHS = 5


def gatemill(folder: Path, *words: object) -> dict[str, Any]:
    command: list[Any] = [
        harness.BUILD / "gatemill",
        *map(str, words),
        "--quiet",
        "--report",
        "report.json",
    ]
    subprocess.run(command, cwd=folder, check=True)
    report: dict[str, Any] = json.loads((folder / "report.json").read_text())
    return report


def train(folder: Path, *options: object) -> dict[str, Any]:
    return gatemill(folder, "train", "x.npy", "--labels", "y.npy", "-o", "m.onnx", *options)


def cycles(folder: Path) -> int:
    table = Table(
        "100,000 rows of 2 inputs on sim:ac701 (simulated)", ["published"], "cycles a row"
    )
    rows = np.random.default_rng(0).integers(0, 2, (100_000, 2))
    np.save(folder / "x.npy", rows.astype(np.float64))
    np.save(folder / "y.npy", rows.max(1))
    published = ["--batch", 2, "--epochs", 1, "--no-shuffle", "--no-standardise"]
    report = train(folder, *published, "-d", "sim:ac701")
    table.add("training, batch 2", [167], report["cycles"] / len(rows), Target(16, at_most=True))
    predict = ["run", "m.onnx", "x.npy", "--emit", "values", "-o", "o.npy", "-d", "sim:ac701"]
    report = gatemill(folder, *predict)
    table.add("prediction", [96], report["cycles"] / len(rows), Target(1, at_most=True))
    return table.missed


def iteration(folder: Path) -> int:
    table = Table(
        "A K-means iteration on 200,000 lossless rows of 8 (simulated cycles)",
        ["iteration", "assignment"],
        "ratio",
    )
    rows = np.random.default_rng(0).integers(0, [8, 12, 13, 5, 5, 10, 6, 3], (200_000, 8))
    np.save(folder / "x.npy", rows.astype(np.uint16))
    for board, k in [("alveo-u55c", 8), ("alveo-u55c", 16), ("ac701", 8), ("de10-nano", 8)]:
        device = ["-d", f"sim:{board}"]
        fit = gatemill(folder, "kmeans", "x.npy", "-k", k, "--max-iter", 3, "-o", "c.npy", *device)
        once = gatemill(folder, "run", "c.npy", "x.npy", "-o", "o.npy", *device)["cycles"]
        each = fit["cycles"] // fit["total_iterations"]
        cells: list[float | str] = [f"{each:,}", f"{once:,}"]
        table.add(f"{board}, K={k}", cells, each / once, Target(1.25, at_most=True))
    return table.missed


def speed(folder: Path) -> int:
    table = Table(
        f"{EPOCHS} shuffled epochs on cpu, standardising included (measured, best of 3, ms)",
        ["gatemill", "SGDClassifier"],
        "ratio",
    )
    random = np.random.default_rng(0)
    for count, columns, classes in [(200_000, 2, 2), (50_000, 57, 2), (10_000, 784, 10)]:
        labels = random.integers(0, classes, count)
        rows = random.normal(size=(classes, columns))[labels] + random.normal(size=(count, columns))
        np.save(folder / "x.npy", rows)
        np.save(folder / "y.npy", labels)
        learner = SGDClassifier("log_loss", penalty=None, max_iter=EPOCHS, tol=None, n_jobs=-1)
        ours, theirs = [], []
        for _ in range(3):
            ours.append(train(folder, "--epochs", EPOCHS, "-d", "cpu")["seconds"] * 1e3)
            began = time.perf_counter()
            make_pipeline(StandardScaler(), learner).fit(rows, labels)
            theirs.append((time.perf_counter() - began) * 1e3)
        name = f"{count:,} x {columns}, {classes} classes"
        table.add(name, [min(ours), min(theirs)], min(theirs) / min(ours), Target(2))
    return table.missed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(sum(part(Path(scratch)) for part in (cycles, iteration, speed)) > 0)
