# SPDX-License-Identifier: Apache-2.0
"""Rows that are held on a device, for K-means."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._device import Device, share
from ._errors import STOPPED, InputError
from ._handle import BRIEF_BYTES, BRIEF_WORK, Handle, interruptibly
from ._library import Path, gm, positive, text
from ._report import Report, of_run
from ._rows import TYPES, Array, address, as_rows, doubles, view
from ._structs import (
    KMEANS_OBSERVER,
    gm_far_row,
    gm_kmeans_move,
    gm_kmeans_options,
    gm_kmeans_progress,
    gm_kmeans_result,
    gm_kmeans_sums,
    gm_points_options,
    gm_report,
    gm_rows,
)

_MOST_CURVE = 100_000  # iterations whose inertia is kept
_USUAL_ITERATIONS = 100  # at most
_USUAL_TRIALS = 8
_WORK_A_ROW = 100  # in multiplications: what a pass costs besides the distances


class Fit(NamedTuple):
    centroids: Array
    labels: Any
    report: Report


class Sums(NamedTuple):
    """One partition's share of an iteration, as plain data that can travel."""

    arrays: dict[str, Array]
    numbers: dict[str, Any]
    report: Report

    def as_struct(self) -> gm_kmeans_sums:
        return gm_kmeans_sums(**self.numbers, **{n: address(a) for n, a in self.arrays.items()})


def combine(parts: Sequence[Sums], centroids: Array, tolerance: float) -> gm_kmeans_move:
    """Moves the centroids, in place."""
    structs = (gm_kmeans_sums * len(parts))(*(part.as_struct() for part in parts))
    move = gm_kmeans_move()
    gm.kmeans_combine(structs, len(parts), *centroids.shape, tolerance, address(centroids), move)
    return move


class Points:
    """A gm_points."""

    def __init__(
        self,
        rows: Any,
        weights: Any = None,
        device: Device | str | None = "cpu",
        timeout: float | None = None,
    ) -> None:
        rows = as_rows(rows)
        weights = None if weights is None else doubles(weights)
        self.count, self.columns = rows.shape
        if weights is not None and len(weights) != self.count:
            raise InputError(f"there are {len(weights)} weights for {self.count} rows")
        self.device = share(device)
        options = gm_points_options(address(weights), timeout=positive("timeout", timeout))
        arguments, parents = (self.device, view(rows), options), (self.device, rows, weights)
        self._handle = interruptibly(
            lambda: Handle(gm.points_create, gm.points_free, *arguments, parents=parents),
            is_brief=rows.size <= BRIEF_BYTES,
        )

    def _observed(
        self,
        work: Callable[[], None],
        options: gm_kmeans_options,
        k: int,
        passes: int,
        watch: Callable[[gm_kmeans_progress], None] | None = None,
    ) -> None:
        size = self.count * (self.columns * k + _WORK_A_ROW) * passes
        if not watch and size <= self.device.brief_work:
            return work()
        stopped = threading.Event()

        def observe(_context: object, progress: Any) -> int:
            if watch:
                watch(progress.contents)
            return STOPPED if stopped.is_set() else 0

        options.observer = KMEANS_OBSERVER(observe)
        return interruptibly(work, stopped.set)

    def start(self, k: int, options: gm_kmeans_options) -> tuple[Array, Array]:
        """The centroids, and the rows that they are."""
        centroids, rows = np.empty((k, self.columns)), np.empty(k, np.intp)
        self._observed(
            lambda: gm.kmeans_start(self._handle, k, options, address(centroids), address(rows)),
            options,
            options.trials or _USUAL_TRIALS,
            k,
        )
        return centroids, rows

    def fit(
        self,
        k: int,
        options: gm_kmeans_options,
        watch: Callable[[gm_kmeans_progress], None] | None = None,
    ) -> Fit:
        centroids, labels = np.empty((k, self.columns)), np.empty(self.count, np.int32)
        curve = np.empty(min(options.max_iterations, _MOST_CURVE))
        result = gm_kmeans_result(address(centroids), address(labels), address(curve), len(curve))
        result.arrays = centroids, labels, curve  # the call may outlast this one, after Ctrl-C
        passes = min(options.max_iterations, _USUAL_ITERATIONS) * max(options.restarts, 1)
        self._observed(
            lambda: gm.kmeans_fit(self._handle, k, options, result), options, k, passes, watch
        )
        report = Report(
            self._report(),
            iterations=result.iterations,
            inertia=result.inertia,
            converged=result.converged,
            distinct_clusters=result.distinct_clusters,
            inertia_curve=[*curve[: result.iterations].tolist(), result.inertia],
        )
        return Fit(centroids, labels, report)

    def _report(self) -> Report:
        gm.points_report(self._handle, report := gm_report())
        return of_run(report)

    def step(self, centroids: Array) -> Sums:
        k = len(centroids)
        arrays: dict[str, Array] = {
            "sums": np.zeros((k, self.columns)),
            "weights": np.zeros(k),
            "counts": np.zeros(k, np.uint64),
            "mean": np.zeros(self.columns),
            "far": np.zeros((k, ctypes.sizeof(gm_far_row) // 8)),
            "far_values": np.zeros((k, self.columns)),
        }
        sums = Sums(arrays, {}, Report()).as_struct()
        gm.kmeans_step(self._handle, view(as_rows(centroids)), sums)
        arrays["far_values"] = arrays["far_values"][: max(sums.far_count, 1)].copy()
        numbers = {name: getattr(sums, name) for name in ("inertia", "squares", "far_count")}
        return Sums(arrays, numbers, self._report())

    def _on_host(self, work: Callable[[gm_rows], None], centroids: Array) -> None:
        given = view(as_rows(centroids))
        interruptibly(lambda: work(given), is_brief=self.count * centroids.size <= BRIEF_WORK)

    def score(self, centroids: Array) -> tuple[Array, float]:
        """The labels and the inertia."""
        labels, inertia = np.empty(self.count, np.int32), ctypes.c_double()
        self._on_host(
            lambda c: gm.kmeans_score(self._handle, c, address(labels), ctypes.byref(inertia)),
            centroids,
        )
        return labels, inertia.value

    def distances(self, centroids: Array, dtype: np.dtype[Any]) -> Array:
        result, kind = np.empty((self.count, len(centroids)), dtype), TYPES.index(dtype)
        self._on_host(
            lambda c: gm.kmeans_distances(self._handle, c, kind, address(result)), centroids
        )
        return result

    def plot(self, centroids: Array, inertias: Sequence[float], path: Path) -> None:
        curve = doubles(inertias)
        self._on_host(
            lambda c: gm.kmeans_plot(self._handle, c, address(curve), len(curve), text(path)),
            centroids,
        )
