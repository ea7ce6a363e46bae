# SPDX-License-Identifier: Apache-2.0
"""How well the engine uses its multipliers and its memory, in simulated cycles."""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path

import harness  # noqa: F401  # isort: skip
import gatemill
import kmeans
import networks
import numpy as np
from harness import Table, Target

BANK_BYTES_A_CYCLE = 12.5e9 / 300e6
SDRAM_BYTES_A_CYCLE = 1.4e9 / 100e6


def assignment() -> int:
    table = Table(
        "K-means on sim:alveo-u55c (simulated; the published board did 2 rows a cycle)",
        ["bits", "cycles", "redone %", "bank limit", "simulator kHz"],
        "rows a cycle",
    )
    random = np.random.default_rng(0)
    for shape, target in [
        (kmeans.Shape(2_000_000, 8, 4, "census"), 7.8),
        (kmeans.Shape(2_000_000, 8, 8, "census"), 7.8),
        (kmeans.Shape(2_000_000, 8, 16, "census"), 3.9),
        (kmeans.Shape(2_000_000, 8, 8), 2.3),
    ]:
        centroids, _ = kmeans.make_peers(shape, random)
        rows = kmeans.make_rows(shape, shape.rows, random)
        session = gatemill.load(centroids, device="sim:alveo-u55c")
        began = time.perf_counter()
        kmeans.check_labels(session, rows, centroids)
        wall, report = time.perf_counter() - began, session.report
        limit = BANK_BYTES_A_CYCLE / (shape.columns * report.bits / 8 + 1)
        cells = [report.bits, f"{report.cycles:,}", 100 * report.redone_rows / shape.rows, limit]
        cells.append(report.cycles / wall / 1e3)
        table.add(str(shape), cells, shape.rows / report.cycles, Target(target))
    return table.missed


def simulate(board: str, case: networks.Case, bits: int, calls: int = 1) -> tuple[int, int]:
    """The cycles of the last call, and the engine's peak."""
    rows, calibration = networks.make_rows(case)
    with tempfile.TemporaryDirectory() as folder:
        networks.save_model(case, Path(folder) / "network.onnx")
        model = gatemill.load(
            Path(folder) / "network.onnx", calibrate=calibration[:1000], bits=bits or None
        )
    session = model.to(f"sim:{board}")
    for _ in range(calls):
        session.predict(rows)
    return session.report.cycles, session.report.peak_macs_per_cycle


def weight_count(case: networks.Case) -> int:
    return int(np.dot(case.widths[:-1], case.widths[1:]))


def batches() -> int:
    table = Table(
        "Networks on sim:alveo-u55c (simulated, with the loading of weights)",
        ["bits", "cycles", "peak MAC"],
        "% of peak",
    )
    case = networks.Case((784, 256, 256, 10), 1000, images=True)
    for bits in (16, 8):
        cycles, peak = simulate("alveo-u55c", case, bits)
        share = 100 * weight_count(case) * case.rows / (cycles * peak)
        table.add(case.name, [bits, f"{cycles:,}", peak], share, Target(90))
    return table.missed


def streamed_weights() -> int:
    table = Table(
        "Weights from SDRAM on sim:de10-nano (simulated)",
        ["bits", "cycles", "limited by"],
        "% of limit",
    )
    for rows, bits in [(1, 16), (1, 8), (64, 16)]:
        case = networks.Case((2048,) * 5, rows)
        cycles, peak = simulate("de10-nano", case, bits)
        memory = weight_count(case) * bits / 8 / SDRAM_BYTES_A_CYCLE
        compute = weight_count(case) * rows / peak
        cells: list[float | str] = [
            bits,
            f"{cycles:,}",
            "memory" if memory > compute else "compute",
        ]
        name = f"four 2,048 x 2,048 layers, {rows} rows"
        table.add(name, cells, 100 * max(memory, compute) / cycles, Target(85))
    return table.missed


def latency() -> int:
    table = Table("One row on sim:de10-nano, once loaded (simulated)", ["MATLAB"], "cycles")
    case = networks.Case((784, 64, 32, 10), 1, images=True)
    cycles, _ = simulate("de10-nano", case, 16, calls=2)
    table.add(case.name, ["17,653"], cycles, Target(1700, at_most=True))
    return table.missed


if __name__ == "__main__":
    sys.exit(int(assignment() + batches() + streamed_weights() + latency() > 0))
