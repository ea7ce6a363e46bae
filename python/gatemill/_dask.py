# SPDX-License-Identifier: Apache-2.0
"""Rows in Dask's partitions. Each is computed on its worker's device, and only sums travel.

Every task is a pure function of its inputs, so Dask can repeat those of a worker that dies.
"""

from __future__ import annotations

import functools
import math
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array
import numpy as np

from . import _training
from ._device import Device
from ._errors import InputError
from ._points import Fit, Points, Sums, combine
from ._report import Report, total
from ._rows import Array, as_rows
from ._structs import gm_kmeans_options

_dask: Any = dask  # most of it has no types
_SAMPLE_VALUES = 10_000_000
_SAMPLE_ROWS_A_CLUSTER = 10
_EPOCHS, _LEAST_UPDATES = 10, 2000  # the library's defaults, which it would apply to each partition


def as_matrix(data: Any) -> Any:
    """A Dask array of known lengths, whose partitions hold whole rows."""
    if hasattr(data, "to_dask_array"):
        data = data.to_dask_array(lengths=True)
    if math.isnan(data.size):
        data = data.copy().compute_chunk_sizes()
    if data.ndim < 2:
        raise InputError("rows must be a matrix; for one column, pass X[:, None]")
    whole = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    return whole.reshape(len(data), -1) if data.ndim > 2 else whole


def _unique(name: str) -> str:
    """A task's name, which spares Dask from hashing a model or rows."""
    return f"gatemill-{name}-{uuid.uuid4().hex}"


def _apply(rows: Array, method: Callable[[Array], Array], empty: Array) -> Array:
    return method(rows) if len(rows) else empty


def map_rows(
    method: Callable[[Array], Array], data: Any, empty: Array, names: list[str] | None = None
) -> Any:
    """A lazy array of the method's result on each partition. `empty` is its result for no rows."""
    if names and hasattr(data, "columns") and list(map(str, data.columns)) != names:
        raise InputError(f"the model was fitted on the columns {names}; pass these, in order")
    rows = as_matrix(data)
    shared = _dask.delayed(method, name=_unique("model"), traverse=False)  # travels once a worker
    return rows.map_blocks(
        _apply,
        shared,
        empty=empty,
        name=_unique("run"),
        chunks=(rows.chunks[0], *empty.shape[1:]),
        drop_axis=1 if empty.ndim == 1 else None,
        meta=empty,
    )


def _blocks(rows: Any, values: Any) -> list[tuple[Any, Any]]:
    """The partitions that have rows, each with its share of `values`, which are one a row."""
    shares = [None] * rows.numblocks[0]
    if values is not None:
        if hasattr(values, "to_dask_array"):
            values = values.to_dask_array(lengths=True)
        if np.shape(values) != (len(rows),):
            raise InputError(f"give one weight for each of the {len(rows)} rows")
        shares = _dask.array.asarray(values).rechunk(rows.chunks[:1]).to_delayed()
    parts = zip(rows.to_delayed().ravel(), shares, rows.chunks[0])
    return [(block, share) for block, share, length in parts if length]


def _spread(count: int, wanted: int, seed: int) -> Array:
    """Different rows out of `count`, in rising order: one from each of `wanted` equal stretches."""
    if wanted >= count:
        return np.arange(count)
    edges = np.linspace(0, count, wanted + 1).astype(np.int64)
    return np.random.default_rng(seed).integers(edges[:-1], edges[1:])


class _Partition:
    """Rows on a worker. It keeps them on the device between iterations, and travels without it."""

    def __init__(self, rows: Array, weights: Array | None, *device: Any) -> None:
        self.rows, self.weights, self._device = as_rows(rows), weights, device
        self._lock = threading.Lock()
        self._points: Points | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Partition, (self.rows, self.weights, *self._device)

    def __sizeof__(self) -> int:
        return int(self.rows.nbytes)

    def step(self, centroids: Array) -> Sums:
        with self._lock:
            self._points = self._points or Points(self.rows, self.weights, *self._device)
            return self._points.step(centroids)

    def score(self, centroids: Array) -> tuple[float, Array]:
        labels, inertia = Points(self.rows, self.weights).score(centroids)
        return inertia, np.bincount(labels, minlength=len(centroids))

    def take(self, indices: Array) -> tuple[Array, Array | None]:
        return self.rows[indices], None if self.weights is None else self.weights[indices]


def _labels(centroids: Array, rows: Array) -> Array:
    return Points(rows).score(centroids)[0]


class Partitions:
    """A Dask matrix, held by the workers for as long as this lives."""

    def __init__(
        self, rows: Any, weights: Any, device: Device | str | None, timeout: float | None
    ) -> None:
        self._rows = rows
        make = _dask.delayed(_Partition)
        self._parts = _dask.persist(*(make(*b, device, timeout) for b in _blocks(rows, weights)))

    def _each(self, method: Callable[..., Any], arguments: Sequence[Array]) -> Any:
        return _dask.compute(*map(_dask.delayed(method), self._parts, arguments))

    def _all(self, method: Callable[..., Any], centroids: Array) -> Any:
        shared = _dask.delayed(centroids.copy(), name=_unique("centroids"))
        return self._each(method, [shared] * len(self._parts))

    def sample(self, k: int, seed: int) -> tuple[Array, Array | None]:
        """Rows to choose a start from, and their weights: all of them, where they are few."""
        count, columns = self._rows.shape
        chosen = _spread(count, max(_SAMPLE_VALUES // columns, _SAMPLE_ROWS_A_CLUSTER * k), seed)
        firsts = np.cumsum([0, *filter(None, self._rows.chunks[0])])[:-1]
        shares = np.split(chosen, np.searchsorted(chosen, firsts[1:]))
        taken = self._each(_Partition.take, [share - at for share, at in zip(shares, firsts)])
        rows, weights = zip(*taken)
        return np.concatenate(rows), None if weights[0] is None else np.concatenate(weights)

    def score(self, centroids: Array) -> tuple[float, int]:
        """The inertia, and how many clusters have rows."""
        inertias, counts = zip(*self._all(_Partition.score, centroids))
        return math.fsum(inertias), int(np.count_nonzero(sum(counts)))

    def fit_kmeans(self, start: Array, options: gm_kmeans_options) -> Fit:
        began, centroids = time.perf_counter(), np.array(start, np.float64, order="C")
        reports: list[Report] = []
        curve: list[float] = []
        converged = False
        while not converged and len(curve) < options.max_iterations:
            parts = self._all(_Partition.step, centroids)
            move = combine(parts, centroids, options.tolerance)
            reports += [part.report for part in parts]
            curve.append(move.inertia)
            converged = move.converged
        inertia, distinct = self.score(centroids)
        report = total(
            reports,
            seconds=time.perf_counter() - began,
            iterations=len(curve),
            inertia=inertia,
            converged=converged,
            distinct_clusters=distinct,
            inertia_curve=[*curve, inertia],
        )
        method = functools.partial(_labels, centroids.copy())
        return Fit(centroids, map_rows(method, self._rows, np.empty(0, np.int32)), report)


def train_in_turn(
    state: _training.State,
    rows: Any,
    labels: Array,
    classes: Array,
    device: Device | str | None,
    settings: dict[str, Any],
) -> tuple[_training.State, Report]:
    """Each update needs the one before, so the weights visit the partitions one after another."""
    began, rows = time.perf_counter(), rows.persist()
    train = _dask.delayed(_training.train)
    if not state and not settings["no_standardise"]:  # from all the partitions, not the first
        chosen = _spread(len(rows), _SAMPLE_VALUES // rows.shape[1] + 2, settings["seed"])
        once = {**settings, "epochs": 1}
        state, _ = _training.train({}, rows[chosen].compute(), labels[chosen], classes, "cpu", once)
        state["weights"][...] = 0
    updates = math.ceil(len(rows) / settings["batch"])
    epochs = settings["epochs"] or max(_EPOCHS, math.ceil(_LEAST_UPDATES / updates))
    blocks, reports = _blocks(rows, labels), []
    random = np.random.default_rng(settings["seed"])
    for _ in range(epochs):
        order = range(len(blocks)) if settings["no_shuffle"] else random.permutation(len(blocks))
        for index in order:
            once = {**settings, "epochs": 1, "seed": int(random.integers(2**63))}
            state, report = train(state, *blocks[index], classes, device, once).compute()
            reports.append(report)
    return state, total(
        reports, seconds=time.perf_counter() - began, epochs=epochs, loss=report.loss
    )
