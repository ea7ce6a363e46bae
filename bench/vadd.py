# SPDX-License-Identifier: Apache-2.0
"""The RTL of examples/vadd against the limit of its memory, in simulated cycles."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Table, Target

BUILD = Path(os.environ.get("GATEMILL_BUILD", Path(__file__).resolve().parents[1] / "build"))
CLOCK_MHZ, BANK_MB_S, LANES = 300, 12_500, 16


def measure(table: Table, folder: Path, n: int, banks: int, bandwidth: int = BANK_MB_S) -> None:
    """The host program also checks every sum."""
    device = f"sim:alveo-u55c?kernel=.&bandwidth={bandwidth}"
    printed = subprocess.check_output(["./host", device, str(n)], cwd=folder, text=True)
    rate = n / int(re.findall(r"(\d+) cycles", printed)[0])
    limit = min(LANES, bandwidth / CLOCK_MHZ * banks / 12)
    name = f"{n:,} sums, {banks} x {bandwidth / 1000:g} GB/s"
    table.add(name, [rate, limit], 100 * rate / limit, Target(90) if n > 50_000 else None)


def main() -> int:
    table = Table("Vector add on sim:alveo-u55c (simulated)", ["sums a cycle", "limit"], "percent")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "vadd"
        command = [str(BUILD / "gatemill"), "new", str(folder), "--style", "buffers", "--quiet"]
        subprocess.run(command, check=True)
        subprocess.run(["make", "-s", "host"], cwd=folder, check=True)
        for n in (4096, 65_536, 1_000_003):
            measure(table, folder, n, 3)
        measure(table, folder, 1_000_003, 3, 25_000)
        (folder / "link.cfg").unlink()
        measure(table, folder, 1_000_003, 1)
    return int(table.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
