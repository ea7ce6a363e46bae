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

from harness import Array, Device, Model, Session, Table, Target

# isort: split
import numpy as np

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("GATEMILL_BUILD", ROOT / "build"))
MODELS = ROOT / "tests/import"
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
        session = Session(Device(f"sim:ulx3s?noise={noise}"), Model(rows[:16]))
        began = time.process_time()
        session.run(rows)
        wall, report = time.process_time() - began, session.report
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


def cases() -> list[tuple[str, Model, Array, bool]]:
    """A name, a model, its rows, and whether to ask for values."""
    made = []
    for name, rows in [
        ("K-means, 4 bits", RNG.integers(0, 16, (60, 11)).astype(np.uint8)),
        ("K-means, 8 bits", RNG.integers(0, 256, (40, 11)).astype(np.uint8)),
        ("K-means, floats", RNG.normal(size=(30, 11))),
    ]:
        made.append((name, Model(rows[:10] + RNG.uniform(-0.5, 0.5, (10, 11))), rows, False))
    for name, file, bits in [
        ("classifier, 8 bits", "models/classifier.onnx", 8),
        ("tables of functions, 16 bits", "exported/keras_smooth.onnx", 16),
    ]:
        model = Model(MODELS / file)
        rows = RNG.normal(size=(500, model.info.inputs))
        model.compile(rows, bits)
        made.append((name, model, rows[:20], True))
    return made


def simulate_gates(netlist: Path) -> Table:
    shell = (netlist.parent / "rtl/gm_uart_shell.sv").read_text()
    hertz = 1e3 * int(re.findall(r"CLOCK_KHZ = (\d+)", shell)[0])
    table = Table("The netlist through its UART pins, against emu", ["answers"], "that differ")
    command = [str(BUILD / "bench-gates"), str(netlist), str(hertz / BAUD)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as board:
        assert board.stdout
        # A terminal ignores the rate. A low one gives the host the patience that the gates need.
        gates = Device(f"serial:{board.stdout.readline().decode().strip()}?baud=1200")
        for name, model, rows, values in cases():
            # Without the redo, no answer comes from the host.
            got, wanted = (
                Session(device, model, no_redo=True).run(rows, values)
                for device in (gates, Device("emu"))
            )
            table.add(name, [got.size], np.count_nonzero(got != wanted), Target(0, at_most=True))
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
