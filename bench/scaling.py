# SPDX-License-Identifier: Apache-2.0
"""The command's peak memory against its input and output, and its time on ten times the rows."""

import gzip
import io
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Array, Table, Target

ROOT = Path(__file__).resolve().parents[1]
COMMAND = Path(os.environ.get("GATEMILL_BUILD", ROOT / "build")) / "gatemill"
NETWORK = ROOT / "examples" / "fashion" / "fashion.onnx"
IMAGES = Path("/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz")
MB = 1e6
SPARE_MEMORY = Target(64, at_most=True)
GROWTH = Target(11, at_most=True)  # ten, and a tenth for the noise of timing


@dataclass(frozen=True)
class Case:
    name: str
    model: Path
    block: Array  # the table is this, repeated
    repeats: int  # in the smaller table
    input_suffix: str = ".npy"
    output_suffix: str = ".npy"
    options: tuple[str, ...] = ("-d", "cpu")


@dataclass(frozen=True)
class Cost:
    input_bytes: int
    output_bytes: int
    peak_bytes: int
    seconds: float


def write_table(path: Path, block: Array, repeats: int) -> int:
    """Returns the table's size in bytes, before any compression."""
    if ".csv" in path.suffixes:
        text = io.BytesIO()
        np.savetxt(text, block, "%.7g", ",")
        content = text.getvalue()
        path.write_bytes((gzip.compress(content, 1) if path.suffix == ".gz" else content) * repeats)
        return len(content) * repeats
    np.save(path, np.tile(block, (repeats, 1)))
    return path.stat().st_size


def measure(case: Case, repeats: int, folder: Path) -> Cost:
    data, output = folder / f"in{case.input_suffix}", folder / f"out{case.output_suffix}"
    input_bytes = write_table(data, case.block, repeats)
    # GNU time, because a child of this process would start with this process's peak as its own.
    command: list[str | Path] = ["/usr/bin/time", "-f", "%M", "-o", folder / "peak"]
    command += [COMMAND, "run", case.model, data, "-o", output, "--quiet", *case.options]
    os.sync()
    seconds, peaks = [], []
    for _ in range(3):
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        subprocess.run(command, check=True)
        seconds.append(time.perf_counter() - start)
        peaks.append(int((folder / "peak").read_text()) * 1024)
    data.unlink()
    return Cost(input_bytes, output.stat().st_size, max(peaks), min(seconds))


def make_cases(folder: Path) -> list[Case]:
    rng = np.random.default_rng(0)
    floats = rng.normal(size=(100_000, 8)).astype(np.float32)
    small_integers = rng.integers(0, 12, (100_000, 8), np.uint8)
    pixels = np.frombuffer(gzip.decompress(IMAGES.read_bytes()), np.uint8, offset=16)
    images = pixels.reshape(-1, 784)
    near_floats, near_integers = folder / "floats.npy", folder / "integers.npy"
    np.save(near_floats, rng.normal(size=(8, 8)))
    np.save(near_integers, rng.uniform(0, 12, (8, 8)))
    emu = ("-d", "emu")
    return [
        Case("K-means, float32 NPY", near_floats, floats, 10),
        Case("K-means, float32 NPY, emu", near_floats, floats, 10, options=emu),
        Case("K-means, uint8 NPY", near_integers, small_integers, 30),
        Case("K-means, CSV to CSV", near_floats, floats, 4, ".csv", ".csv"),
        Case("K-means, gzipped CSV", near_floats, floats, 2, ".csv.gz"),
        Case("K-means, CSV of small integers", near_integers, small_integers, 5, ".csv"),
        Case("Network, uint8 NPY", NETWORK, images, 4),
        Case("Network, uint8 NPY, emu", NETWORK, images, 4, options=emu),
        Case("Network, uint8 NPY to CSV", NETWORK, images, 4, output_suffix=".csv"),
    ]


def main() -> int:
    memory = Table(
        "Peak memory of `gatemill run` beyond its input and output (measured)",
        ["rows", "input MB", "output MB", "peak MB"],
        "spare MB",
    )
    timings = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for case in make_cases(folder):
            small, large = (measure(case, case.repeats * factor, folder) for factor in (1, 10))
            rows = len(case.block) * case.repeats
            sizes = [size / MB for size in (large.input_bytes, large.output_bytes)]
            peak = large.peak_bytes / MB
            memory.add(case.name, [str(10 * rows), *sizes, peak], peak - sum(sizes), SPARE_MEMORY)
            timings.append((case.name, rows, small.seconds, large.seconds))

    growth = Table("Time of the whole command (measured)", ["rows", "ms", "ms for 10x"])
    for name, rows, short, long in timings:
        growth.add(name, [str(rows), short * 1e3, long * 1e3], long / short, GROWTH)
    return 1 if memory.missed or growth.missed else 0


if __name__ == "__main__":
    sys.exit(main())
