# SPDX-License-Identifier: Apache-2.0
"""K-means assignment on cpu and emu, beside scikit-learn, its Intel extension and faiss."""

from __future__ import annotations

import argparse
import functools
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

import harness  # isort: skip
import faiss
import gatemill
import numpy as np
import sklearn.cluster
import sklearnex.cluster

PEERS = ["scikit-learn", "intelex", "faiss"]
CENSUS_LOW, CENSUS_HIGH = [0, 0, 1, 0, 0, 0, 0, 0], [7, 11, 12, 4, 4, 9, 5, 2]
FITTED_ROWS = 4096
CHECKED_ROWS = 1000


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    k: int
    data: str = "normal"  # or "census" or "pixels"
    dtype: str = "float32"
    fitted: bool = True  # otherwise the centroids are rows, and whole numbers give many ties

    def __str__(self) -> str:
        notes = [self.data] * (self.data != "normal") + [self.dtype] * (self.dtype != "float32")
        notes += ["ties"] * (not self.fitted)
        return ", ".join([f"{self.rows:,} x {self.columns}", f"K={self.k}", *notes])


HEADLINE = [
    Shape(2_000_000, 8, 8, "census"),
    Shape(2_000_000, 8, 8, "census", fitted=False),
    Shape(2_000_000, 8, 8),
]
OTHERS = [
    Shape(2_000_000, 8, 4, "census"),
    Shape(2_000_000, 8, 16, "census"),
    Shape(500_000, 68, 64),
    Shape(60_000, 784, 10, "pixels"),
    Shape(100_000, 128, 256),
]
UNTUNED = [
    Shape(2_000_000, 1, 2),
    Shape(1_000_000, 3, 64, "pixels", "uint8", fitted=False),
    Shape(50_000, 2, 4096),
    Shape(500_000, 13, 7),
    Shape(200_000, 33, 100),
    Shape(10_000, 4096, 2),
    Shape(3_000, 4096, 100),
    Shape(3_000, 300, 4096),
    Shape(1_000_000, 8, 8, dtype="float64"),
    Shape(100_000, 100, 30, dtype="float64"),
    Shape(30_000, 784, 10, "pixels", "uint8"),
    Shape(1000, 16, 8),
    Shape(10, 784, 10),
    Shape(1, 128, 1024),
]


def make_rows(shape: Shape, count: int, random: np.random.Generator) -> harness.Array:
    size = (count, shape.columns)
    rows: harness.Array
    if shape.data == "census":
        rows = random.integers(CENSUS_LOW, CENSUS_HIGH, size, np.uint8, endpoint=True)
    elif shape.data == "pixels":
        rows = random.integers(0, 255, size, np.uint8, endpoint=True)
    else:
        rows = random.standard_normal(size, np.float64 if shape.dtype == "float64" else np.float32)
    return rows.astype(shape.dtype, copy=False)


def make_peers(
    shape: Shape, random: np.random.Generator
) -> tuple[harness.Array, dict[str, Callable[[harness.Array], object]]]:
    """Returns the centroids, and how each peer assigns rows to them."""
    float_type = np.float64 if shape.dtype == "float64" else np.float32
    sample = make_rows(shape, max(FITTED_ROWS, 2 * shape.k), random).astype(float_type)
    start = sample[: shape.k]
    models = [
        library.KMeans(shape.k, init=start, n_init=1, max_iter=2).fit(sample)
        for library in (sklearn.cluster, sklearnex.cluster)
    ]
    centroids = np.array(models[0].cluster_centers_ if shape.fitted else start)
    for model in models:
        model.cluster_centers_ = centroids
    index = faiss.IndexFlatL2(shape.columns)
    index.add(centroids)
    return centroids, {
        "scikit-learn": lambda rows: models[0].predict(rows.astype(float_type, copy=False)),
        "intelex": lambda rows: models[1].predict(rows.astype(float_type, copy=False)),
        "faiss": lambda rows: index.search(rows, 1),
    }


def check_labels(session: gatemill.Model, rows: harness.Array, centroids: harness.Array) -> None:
    labels, step = session.predict(rows), len(rows) // CHECKED_ROWS + 1
    checked = rows[::step].astype(np.float64)
    distances = [np.square(checked - centroid).sum(axis=1) for centroid in centroids]
    if not np.array_equal(labels[::step], np.argmin(distances, axis=0)):
        sys.exit(f"the labels on {session.report.device} are not those of float64")


def predict_afresh(centroids: harness.Array, device: str, rows: harness.Array) -> object:
    return gatemill.load(centroids, device=device).predict(rows)


@dataclass(frozen=True)
class Result:
    milliseconds: dict[str, float]
    bits: int
    redone_share: float


def measure(shape: Shape) -> Result:
    random = np.random.default_rng(0)
    rows = make_rows(shape, shape.rows, random)
    centroids, calls = make_peers(shape, random)
    sessions = {name: gatemill.load(centroids, device=name) for name in ("cpu", "emu")}
    for name, session in sessions.items():
        check_labels(session, rows, centroids)
        calls[name] = session.predict
        calls[f"new {name}"] = functools.partial(predict_afresh, centroids, name)
    seconds = harness.time_side_by_side(
        {name: functools.partial(call, rows) for name, call in calls.items()}
    )
    report = sessions["emu"].report
    milliseconds = {name: 1e3 * time for name, time in seconds.items()}
    return Result(milliseconds, report.bits, report.redone_rows / shape.rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only shapes whose name holds one of these")
    only = parser.parse_args().only or [""]

    results: dict[Shape, Result] = {}
    table = harness.Table("K-means assignment, median ms", ["cpu", *PEERS], "speed-up")
    for shapes, least in ((HEADLINE, 4), (OTHERS, 1), (UNTUNED, 1)):
        ratios = []
        for shape in shapes:
            if any(text in str(shape) for text in only):
                results[shape] = measure(shape)
                times = [results[shape].milliseconds[name] for name in ("cpu", *PEERS)]
                ratios.append(min(times[1:]) / times[0])
                table.add(str(shape), times, ratios[-1], harness.Target(least))
        if shapes is OTHERS and len(ratios) == len(OTHERS):
            mean = statistics.geometric_mean(ratios)
            table.add(f"geometric mean of these {len(OTHERS)}", [], mean, harness.Target(2.5))

    missed = table.missed
    table = harness.Table(
        "emu with no calibration, median ms", ["emu", "bits", "redone"], "over cpu"
    )
    for shape, result in results.items():
        emu, cpu = result.milliseconds["emu"], result.milliseconds["cpu"]
        cells: list[float | str] = [emu, result.bits, f"{result.redone_share:.2%}"]
        table.add(str(shape), cells, emu / cpu, harness.Target(4, at_most=True))
        emu, cpu = result.milliseconds["new emu"], result.milliseconds["new cpu"]
        table.add("  loading and the first call", [emu], emu / cpu, harness.Target(4, at_most=True))
    sys.exit(missed + table.missed > 0)


if __name__ == "__main__":
    main()
