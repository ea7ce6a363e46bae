# SPDX-License-Identifier: Apache-2.0
"""The ULX3S: how full its line is kept and, given a FOLDER, the routed design.

`python bench/ulx3s.py FOLDER` writes a project there unless there is one, and runs its `make`,
which takes some minutes. It then simulates the netlist at gate level behind a pseudo-terminal, and
holds its answers against emu's.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import harness  # isort: skip
import gatemill
import numpy as np
from harness import Array, Table, Target

ROOT = Path(__file__).resolve().parents[1]
BUILD = harness.BUILD
MODELS = ROOT / "tests/import/exported"
BAUD, MHZ = 3_000_000, 100
RNG = np.random.default_rng(1)


def measure_line() -> Table:
    columns = ["rows/s", "kB/s", "wall/simulated"]
    table = Table("K-means on sim:ulx3s, K = 16 (simulated)", columns, "share of line")
    for name, noise, target in [
        ("clean line", 0, Target(0.9)),
        ("a byte in 100,000 spoilt", 100_000, None),
        ("a byte in 1,000 spoilt", 1_000, None),
    ]:
        rows = RNG.normal(size=(20_000, 16))
        model = gatemill.load(rows[:16], device=f"sim:ulx3s?noise={noise}")
        began = time.process_time()
        model(rows)
        wall, report = time.process_time() - began, model.report
        rate = report.bytes_to_device / report.device_seconds
        cells = [len(rows) / report.device_seconds, rate / 1e3, wall / report.device_seconds]
        table.add(name, cells, rate / (BAUD / 10), target)
    return table


def route(folder: Path) -> Table:
    if not (folder / "project.json").exists():
        subprocess.run(
            [BUILD / "gatemill", "project", "--board", "ulx3s", "-o", folder], check=True
        )
    env = os.environ | {"PATH": f"{os.environ['PATH']}:{Path(sys.executable).parent}"}
    subprocess.run(["make", "-s", "-C", folder], env=env, check=False)
    path = folder / "report.json"
    command = [BUILD / "gatemill", "report", folder, "--report", path]
    subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, check=True)
    report = json.loads(path.read_text())
    fields = ["lut", "ff", "dsp", "bram"]
    table = Table("Engine and shell on the LFE5U-85F, grade 6 (routed)", fields, "MHz")
    table.add("ulx3s", [str(report[name]) for name in fields], report["fmax_mhz"], Target(MHZ))
    return table


def cases() -> list[tuple[str, Array | Path, Array, dict[str, Any]]]:
    """A name, a model, its rows, and the options that load it."""
    made: list[tuple[str, Array | Path, Array, dict[str, Any]]] = []
    points: list[tuple[str, Array]] = [
        ("K-means, 4 bits", RNG.integers(0, 16, (60, 11)).astype(np.uint8)),
        ("K-means, 8 bits", RNG.integers(0, 256, (40, 11)).astype(np.uint8)),
        ("K-means, floats", RNG.normal(size=(30, 11))),
    ]
    for name, rows in points:
        made.append((name, rows[:10] + RNG.uniform(-0.5, 0.5, (10, 11)), rows, {}))
    for name, file, bits in [
        ("ReLU network, 8 bits", "keras_classifier.onnx", 8),
        ("tables of functions, 16 bits", "keras_smooth.onnx", 16),
    ]:
        rows = RNG.normal(size=(500, gatemill.load(MODELS / file).info.inputs))
        made.append((name, MODELS / file, rows[:20], {"calibrate": rows, "bits": bits}))
    return made


def simulate_gates(netlist: Path) -> Table:
    shell = (netlist.parent / "rtl/gm_uart_shell.sv").read_text()
    hertz = 1e3 * int(re.findall(r"CLOCK_KHZ = (\d+)", shell)[0])
    table = Table("The netlist through its UART pins, against emu", ["answers"], "that differ")
    command = [str(BUILD / "bench-gates"), str(netlist), str(hertz / BAUD)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as board:
        assert board.stdout
        # A terminal ignores the rate. A low one gives the host the patience that the gates need.
        gates = gatemill.Device(f"serial:{board.stdout.readline().decode().strip()}?baud=1200")
        for name, model, rows, options in cases():
            # Without the redo, no answer comes from the host.
            got, wanted = (
                gatemill.load(model, device=device, redo=False, **options)(rows)
                for device in (gates, gatemill.Device("emu"))
            )
            table.add(name, [got.size], float((got != wanted).sum()), Target(0, at_most=True))
        rows = RNG.normal(size=(24, 6))
        got, wanted = (
            gatemill.Perceptron(max_iter=2, random_state=0, device=device)
            .fit(rows, rows[:, :3].argmax(axis=1))
            .coef_
            for device in (gates, "emu")
        )
        table.add("perceptron", [got.size], float((got != wanted).sum()), Target(0, at_most=True))
        cells, cycles = map(int, board.communicate()[0].split())
    print(f"\n{cells} cells, {cycles} cycles")
    return table


def main() -> int:
    tables = [measure_line()]
    for folder in map(Path, sys.argv[1:]):
        tables += [route(folder), simulate_gates(folder / "gatemill-build/netlist.json")]
    return int(any(table.missed for table in tables))


if __name__ == "__main__":
    sys.exit(main())
