# SPDX-License-Identifier: Apache-2.0
"""Four units of an Alveo card against one, through the Vitis shell, in simulated cycles."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import harness  # noqa: F401  # isort: skip
import gatemill
import kmeans
import networks
import numpy as np
from harness import Array, Table, Target


def compare(table: Table, name: str, model: gatemill.Model, rows: Array) -> None:
    """Time includes PCIe, which all units share, so it gains less than cycles do."""
    cycles, milliseconds, labels = [], [], []
    for units in (1, 4):
        session = model.to(f"sim:alveo-u55c?units={units}")
        labels.append(session.predict(rows))
        cycles.append(session.report.cycles)
        milliseconds.append(1e3 * session.report.device_seconds)
    np.testing.assert_array_equal(labels[0], labels[1])
    table.add(
        name, [*(f"{n:,}" for n in cycles), *milliseconds], cycles[0] / cycles[1], Target(3.8)
    )


def main() -> int:
    table = Table(
        "4 units against 1 on sim:alveo-u55c (simulated)",
        ["1: cycles", "4: cycles", "1: ms", "4: ms"],
        "ratio of cycles",
    )
    random = np.random.default_rng(0)
    for shape in [kmeans.Shape(2_000_000, 8, 8, "census"), kmeans.Shape(2_000_000, 8, 8)]:
        centroids, _ = kmeans.make_peers(shape, random)
        rows = kmeans.make_rows(shape, shape.rows, random)
        compare(table, str(shape), gatemill.load(centroids), rows)

    case = networks.Case((784, 256, 256, 10), 2000, images=True)
    rows, calibration = networks.make_rows(case)
    with tempfile.TemporaryDirectory() as folder:
        networks.save_model(case, Path(folder) / "network.onnx")
        model = gatemill.load(Path(folder) / "network.onnx", calibrate=calibration[:1000])
    compare(table, case.name, model, rows)
    return int(table.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
