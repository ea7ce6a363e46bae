# SPDX-License-Identifier: Apache-2.0
"""Each board's default design against its FPGA, and the engine that runs only K-means.

All figures are estimated by Yosys, which takes some minutes; a native one in $YOSYS is faster
than YoWASP's. The U55C has the U50's design and more of everything, and Xillybus needs less room
than XDMA.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness import Table, Target

COMMAND = Path(os.environ.get("GATEMILL_BUILD", Path(__file__).parents[1] / "build")) / "gatemill"
FIELDS = ["lut", "ff", "dsp", "bram"]
KMEANS = "alveo-u50 --only kmeans"
BOARDS = ["alveo-u50 --units 4", "ac701 --link xdma", "de10-nano", "ulx3s"]


def count(design: str) -> Any:
    env = os.environ | {"PATH": f"{os.environ['PATH']}:{Path(sys.executable).parent}"}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        for words in (
            ["project", "--board", *design.split(), "-o", folder],
            ["report", folder, "--report", str(report)],
        ):
            subprocess.run([COMMAND, *words, "-q"], env=env, stdout=subprocess.DEVNULL, check=True)
        return json.loads(report.read_text())


def fullest_share(report: Any) -> float:
    taken = {name: report[name] + report["reserved"][name] for name in FIELDS}
    taken["lut"] += report["lut_as_memory"]
    return float(max(taken[name] / report["capacity"][name] for name in FIELDS))


def main() -> int:
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 4)) as pool:
        kmeans, *reports = pool.map(count, [KMEANS, *BOARDS])

    title = f"Engine and shell ({kmeans['source']}); the share includes the vendor's cores"
    boards = Table(title, [*FIELDS, "LUT memory"], "fullest share")
    for design, report in zip(BOARDS, reports, strict=True):
        cells = [f"{report[name]:g}" for name in [*FIELDS, "lut_as_memory"]]
        boards.add(design, cells, fullest_share(report), Target(1, at_most=True))

    engine = Table(f"The engine alone, --board {KMEANS}", ["published"], "count")
    for name, published, bound in [("lut", "13506", 20_000), ("dsp", "256", 256)]:
        engine.add(name, [published], kmeans[name] - kmeans["shell"][name], Target(bound, True))
    engine.add("ff", ["23948"], kmeans["ff"] - kmeans["shell"]["ff"])
    return int(boards.missed + engine.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
