# SPDX-License-Identifier: Apache-2.0
"""What the benchmarks share: the checkout's Python package, fair timing, and the table of results.

Import this before gatemill, and before NumPy and the peers, which read their settings as they load.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path

# These would hold the peers' BLAS to kernels for another processor.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "python"))

import statistics
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gatemill
from gatemill._paths import LIBRARIES
from numpy.typing import NDArray

Array = NDArray[Any]
BUILD = Path(LIBRARIES)

# The tables have a column for redone rows where they matter.
warnings.simplefilter("ignore", gatemill.RedoWarning)


def _wait_for_idle_threads(limit: float = 1.0, interval: float = 0.01) -> None:
    """OpenMP, BLAS and TBB threads spin after a call, and would slow the next contender."""
    deadline = time.perf_counter() + limit
    while time.perf_counter() < deadline:
        before = time.process_time()
        time.sleep(interval)
        if time.process_time() - before < interval / 10:
            return


def time_side_by_side(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 3, seconds: float = 0.1
) -> dict[str, float]:
    """Each contender's median seconds a call.

    They take turns, so that a change in the machine's load falls on all. A turn is one call to warm
    up, then timed calls for about `seconds`.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            _wait_for_idle_threads()
            call()
            end = 0.0
            deadline = time.perf_counter() + seconds
            while end < deadline:
                start = time.perf_counter()
                call()
                end = time.perf_counter()
                times[name].append(end - start)
    return {name: statistics.median(samples) for name, samples in times.items()}


@dataclass(frozen=True)
class Target:
    """A least value for a figure or, with `at_most`, a greatest."""

    bound: float
    at_most: bool = False

    def is_met(self, figure: float) -> bool:
        return figure <= self.bound if self.at_most else figure >= self.bound

    def __str__(self) -> str:
        return f"{'<=' if self.at_most else '>='} {self.bound:g}"


class Table:
    """A Markdown table, printed a row at a time: a name, some cells, a figure and its target."""

    def __init__(self, title: str, columns: Sequence[str], figure: str = "ratio") -> None:
        self.missed = 0
        self._cell_count = len(columns)
        headings = ["", *columns, figure, "target", ""]
        self._widths = [40] + [max(len(heading), 8) for heading in headings[1:]]
        print(f"\n## {title}\n")
        self._print(headings)
        self._print(["-" * width for width in self._widths])

    def add(
        self, name: str, cells: Sequence[float | str], figure: float, target: Target | None = None
    ) -> None:
        """Cells that are left out at the end stay blank."""
        texts = [cell if isinstance(cell, str) else f"{cell:.4g}" for cell in cells]
        texts += [""] * (self._cell_count - len(cells))
        verdict = "" if target is None else "met" if target.is_met(figure) else "MISSED"
        self.missed += verdict == "MISSED"
        self._print([name, *texts, f"{figure:.2f}", str(target or ""), verdict])

    def _print(self, texts: Sequence[str]) -> None:
        cells = [text.rjust(width) for text, width in zip(texts, self._widths, strict=True)]
        print("|", " | ".join([texts[0].ljust(self._widths[0]), *cells[1:]]), "|", flush=True)
