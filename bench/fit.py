# SPDX-License-Identifier: Apache-2.0
"""K-means fitting and k-means++ on cpu, beside scikit-learn and its Intel extension.

Each call starts from the array, so every contender's checks and copies are timed.
"""

from __future__ import annotations

import argparse
import functools
import statistics
import sys
from collections.abc import Callable

import harness  # isort: skip
import gatemill
import numpy as np
import sklearn.cluster
import sklearnex.cluster
from kmeans import Shape, make_rows
from onedal.cluster import kmeans_plusplus as intelex_plusplus

PEERS = ["scikit-learn", "intelex"]
ITERATIONS = 20
SHAPES = [
    Shape(2_000_000, 8, 8, "census"),
    Shape(1_000_000, 8, 16),
    Shape(100_000, 68, 64),
    Shape(20_000, 784, 10, "pixels"),
    Shape(20_000, 128, 256),
    Shape(200_000, 3, 64, "pixels", "uint8"),
    Shape(20_000, 2, 1000),
    Shape(50_000, 100, 30, dtype="float64"),
    Shape(2_000, 4096, 3),
    Shape(2_000, 16, 8),
]

Contenders = dict[str, Callable[[], object]]


def fits(shape: Shape, rows: harness.Array, floats: Callable[[], harness.Array]) -> Contenders:
    # Off the grid, so that no exact tie lets the contenders part ways.
    noise = np.random.default_rng(1).uniform(-1e-2, 1e-2, (shape.k, shape.columns))
    start = (gatemill.kmeans_plusplus(rows, shape.k, random_state=0)[0] + noise).astype(
        floats().dtype
    )
    ours = gatemill.KMeans(shape.k, init=start, max_iter=ITERATIONS, tol=0, device="cpu").fit(rows)
    # A run that ends early ends as early for all.
    options = {"init": start, "n_init": 1, "max_iter": ours.n_iter_, "tol": 0}
    peers = [library.KMeans(shape.k, **options) for library in (sklearn.cluster, sklearnex.cluster)]
    inertia = peers[0].fit(rows.astype(np.float64)).inertia_
    if abs(ours.inertia_ / inertia - 1) > 1e-4:
        sys.exit(f"{shape}: the inertia is {ours.inertia_}, and scikit-learn's {inertia}")
    return {
        "cpu": lambda: ours.fit(rows),
        "scikit-learn": lambda: peers[0].fit(floats()),
        "intelex": lambda: peers[1].fit(floats()),
    }


def starts(shape: Shape, rows: harness.Array, floats: Callable[[], harness.Array]) -> Contenders:
    return {
        "cpu": lambda: gatemill.kmeans_plusplus(rows, shape.k, random_state=0),
        "scikit-learn": lambda: sklearn.cluster.kmeans_plusplus(floats(), shape.k, random_state=0),
        "intelex": lambda: intelex_plusplus(floats(), shape.k, random_state=0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="run only shapes whose name holds one of these")
    parser.add_argument("--part", choices=["fit", "start"], help="run only this table")
    arguments = parser.parse_args()
    shapes = [s for s in SHAPES if any(text in str(s) for text in arguments.only or [""])]

    parts = {"fit": (f"{ITERATIONS} iterations of K-means", fits), "start": ("k-means++", starts)}
    missed = 0
    for title, contend in [parts[arguments.part]] if arguments.part else parts.values():
        table = harness.Table(f"{title}, median ms", ["cpu", *PEERS], "speed-up")
        ratios = []
        for shape in shapes:
            rows = make_rows(shape, shape.rows, np.random.default_rng(0))
            float_type = np.float64 if shape.dtype == "float64" else np.float32
            floats = functools.partial(rows.astype, float_type, copy=False)
            seconds = harness.time_side_by_side(contend(shape, rows, floats), 2, 0.05)
            times = [1e3 * seconds[name] for name in ("cpu", *PEERS)]
            ratios.append(min(times[1:]) / times[0])
            table.add(str(shape), times, ratios[-1], harness.Target(1))
        if shapes == SHAPES:
            table.add("geometric mean", [], statistics.geometric_mean(ratios), harness.Target(2))
        missed += table.missed
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
