# SPDX-License-Identifier: Apache-2.0
"""The stream link: its use of the AC701's modelled PCIe link, and its cost over a pair of pipes."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Array, Table, Target  # isort: skip
import numpy as np

BUILD = Path(os.environ.get("GATEMILL_BUILD", Path(__file__).resolve().parents[1] / "build"))
LINK_BYTES_A_SECOND = 1.6e9


def measure(kind: str, size: int) -> Array:
    """The rows of seconds that bench/stream.c prints."""
    output = subprocess.check_output([BUILD / "bench-stream", kind, str(size)], text=True)
    return np.loadtxt(output.splitlines(), ndmin=2)


def loopback() -> int:
    table = Table(
        "Loopback on sim:ac701, both ways at once (simulated; the published board did 250 MB/s)",
        ["us", "MB/s"],
        "% of 1.6 GB/s",
    )
    for link in ("xillybus", "xdma"):
        for size in (64, 1_000_000, 4_000_000, 4 << 20, 5_555_520, 8 << 20, 20_000_000):
            seconds = float(measure(f"sim:ac701?link={link}", size)[0, 0])
            cells: list[float | str] = [f"{seconds * 1e6:,.1f}", size / seconds / 1e6]
            share = 100 * size / seconds / LINK_BYTES_A_SECOND
            table.add(f"{link}, {size:,} bytes", cells, share, Target(95) if size >= 4e6 else None)
    return table.missed


def own_kernel() -> int:
    """A loopback kernel as wide as the shell, in the adapter's frames."""
    table = Table("4 MB through a stream kernel (simulated)", ["MB/s", "engine MB/s"], "% of it")
    text = (Path(__file__).resolve().parents[1] / "examples/loopback/loopback.v").read_text()
    for board, width in (("ac701", 16), ("de10-nano", 16), ("alveo-u55c", 64)):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "loopback.v").write_text(text.replace("BYTES = 1", f"BYTES = {width}"))
            uris = (f"sim:{board}?kernel={folder}", f"sim:{board}")
            own, engine = (4 / float(measure(uri, 4_000_000)[0, 0]) for uri in uris)
        table.add(board, [own, engine], 100 * own / engine, None)
    return table.missed


def throughput() -> int:
    table = Table(
        "There and back over two pipes (measured)", ["MB/s", "bare MB/s"], "% of bare loop"
    )
    cases = [("pipes", size, "one write") for size in (65_536, 300_000, 4_000_000, 64_000_000)]
    for kind, size, name in [*cases, ("writes", 32_768, "8-byte writes")]:
        rounds = measure(kind, size)
        share = 100 * float(np.median(rounds[:, 1] / rounds[:, 0]))
        rates = [float(rate) for rate in size / np.median(rounds, axis=0) / 1e6]
        table.add(f"{size:,} bytes, {name}", rates, share, Target(90 if kind == "pipes" else 1000))
    return table.missed


def round_trip() -> int:
    table = Table("A round trip over two pipes (measured)", ["us", "bare us"], "us added")
    for size in (8, 4096):
        rounds = 1e6 * measure("pipes", size)
        added = float(np.median(rounds[:, 0] - rounds[:, 1]))
        cells = [float(cell) for cell in np.median(rounds, axis=0)]
        table.add(f"{size:,} bytes", cells, added, Target(2, at_most=True))
    return table.missed


if __name__ == "__main__":
    sys.exit(int(loopback() + own_kernel() + throughput() + round_trip() > 0))
