# SPDX-License-Identifier: Apache-2.0
"""What the benchmarks share: the C API on NumPy arrays, fair timing, and the table of results.

Import this before NumPy and the peers, which read their settings when they load.
"""

from __future__ import annotations

import os

# These would hold the peers' BLAS to kernels for another processor.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)

import contextlib
import ctypes
import functools
import statistics
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# In the order of gm_type.
TYPES = [np.dtype(name) for name in ("f4", "f8", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8")]

BUILD = Path(os.environ.get("GATEMILL_BUILD", Path(__file__).resolve().parents[1] / "build"))


def _fields(*groups: tuple[str, Any]) -> list[tuple[str, Any]]:
    return [(name, kind) for names, kind in groups for name in names.split()]


class _Rows(ctypes.Structure):
    _fields_ = _fields(
        ("data", ctypes.c_void_p), ("type", ctypes.c_int), ("count columns stride", ctypes.c_size_t)
    )


class _Outputs(ctypes.Structure):
    _fields_ = _fields(("labels values flags", ctypes.c_void_p))


class _CompileOptions(ctypes.Structure):
    _fields_ = _fields(("bits", ctypes.c_uint), ("tolerance", ctypes.c_double))


class _SessionOptions(ctypes.Structure):
    _fields_ = _fields(
        ("bits", ctypes.c_uint), ("no_redo", ctypes.c_bool), ("timeout", ctypes.c_double)
    )


class _KMeansOptions(ctypes.Structure):
    _fields_ = _fields(
        ("start", ctypes.POINTER(_Rows)),
        ("method", ctypes.c_int),
        ("seed", ctypes.c_uint32),
        ("trials restarts max_iterations", ctypes.c_size_t),
        ("tolerance", ctypes.c_double),
        ("observer context", ctypes.c_void_p),
    )


class KMeansResult(ctypes.Structure):
    """gm_kmeans_result."""

    _fields_ = _fields(
        ("centroids labels curve", ctypes.c_void_p),
        ("curve_room", ctypes.c_size_t),
        ("inertia", ctypes.c_double),
        ("iterations", ctypes.c_size_t),
        ("converged", ctypes.c_bool),
        ("distinct_clusters", ctypes.c_size_t),
    )


class ModelInfo(ctypes.Structure):
    """gm_model_info."""

    _fields_ = _fields(
        ("is_kmeans ends_in_label is_compiled", ctypes.c_bool),
        ("inputs outputs classes layers", ctypes.c_size_t),
        ("parameters", ctypes.c_uint64),
        ("value_type", ctypes.c_int),
        ("head columns", ctypes.c_char_p),
        ("input_bits weight_bits", ctypes.c_uint),
        ("calibration_rows", ctypes.c_size_t),
        ("tolerance deviation label_agreement redone_share", ctypes.c_double),
    )


class Report(ctypes.Structure):
    """gm_report. Its strings are bytes, and live until the session's next call."""

    _fields_ = _fields(
        ("device source", ctypes.c_char_p),
        ("rows flagged_rows redone_rows", ctypes.c_uint64),
        ("bits", ctypes.c_uint),
        ("seconds device_seconds gops deviation", ctypes.c_double),
        ("cycles", ctypes.c_uint64),
        ("clock_mhz", ctypes.c_double),
        ("peak_macs_per_cycle bytes_to_device bytes_from_device", ctypes.c_uint64),
        ("warning", ctypes.c_char_p),
        ("stage_seconds", ctypes.c_double * 8),
        ("busy_cycles input_stall_cycles output_stall_cycles", ctypes.c_uint64),
    )


class GatemillError(RuntimeError):
    """A failed call, with the library's message."""


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(BUILD / "libgatemill.so"))
    library.gm_last_error.restype = ctypes.c_char_p
    return library


def _check(status: int) -> None:
    if status:
        raise GatemillError(_library().gm_last_error().decode())


def _view(rows: Array) -> _Rows:
    packed = rows.flags.c_contiguous
    if rows.ndim != 2 or not (packed or (rows.strides[0] >= 0 and rows[:1].flags.c_contiguous)):
        raise ValueError("rows must be a matrix whose rows are each contiguous")
    stride = 0 if packed else rows.strides[0]
    return _Rows(rows.ctypes.data, TYPES.index(rows.dtype), *rows.shape, stride)


class _Handle:
    """Frees its C object when it is collected, and keeps `parents` alive until then."""

    def __init__(self, create: str, free: str, *arguments: object, parents: object = None) -> None:
        self.pointer = pointer = ctypes.c_void_p()
        _check(_library()[create](*arguments, ctypes.byref(pointer)))
        weakref.finalize(self, lambda _parents: _library()[free](pointer), parents)


class Device(_Handle):
    """A gm_device."""

    def __init__(self, uri: str = "cpu") -> None:
        super().__init__("gm_device_open", "gm_device_close", uri.encode())


class Model(_Handle):
    """A gm_model, from a file or from an array of centroids."""

    def __init__(self, source: str | Path | Array) -> None:
        if isinstance(source, np.ndarray):
            centroids = ctypes.byref(_view(source))
            super().__init__("gm_model_from_centroids", "gm_model_free", centroids)
        else:
            super().__init__("gm_model_load", "gm_model_free", os.fsencode(source))

    def set_scaling(self, offset: float | Array = 0.0, scale: float | Array = 1.0) -> None:
        """Has every row read as (x - offset) * scale."""
        arrays = [np.ascontiguousarray(values, np.float64) for values in (offset, scale)]
        arguments = [part for a in arrays for part in (a.ctypes, ctypes.c_size_t(a.size))]
        _check(_library().gm_model_set_scaling(self.pointer, *arguments))

    def compile(self, calibration: Array, bits: int = 0, tolerance: float = 0.0) -> None:
        """Fixes the number formats from these rows."""
        rows, options = _view(calibration), _CompileOptions(bits, tolerance)
        _check(_library().gm_model_compile(self.pointer, ctypes.byref(rows), ctypes.byref(options)))

    @property
    def info(self) -> ModelInfo:
        info = ModelInfo()
        _library().gm_model_describe(self.pointer, ctypes.byref(info))
        return info


class Session(_Handle):
    """A gm_session."""

    def __init__(self, device: Device, model: Model, bits: int = 0, no_redo: bool = False) -> None:
        arguments = device.pointer, model.pointer, ctypes.byref(_SessionOptions(bits, no_redo))
        super().__init__(
            "gm_session_create", "gm_session_free", *arguments, parents=(device, model)
        )
        info = model.info
        self._outputs, self._value_type = info.outputs, TYPES[info.value_type]

    def run(self, rows: Array, values: bool = False) -> Array:
        """Returns a new array of the rows' labels, or of their values."""
        if values:
            result = np.empty((len(rows), self._outputs), self._value_type)
            outputs = _Outputs(None, result.ctypes.data)
        else:
            result = np.empty(len(rows), np.int32)
            outputs = _Outputs(result.ctypes.data)
        _check(_library().gm_run(self.pointer, ctypes.byref(_view(rows)), ctypes.byref(outputs)))
        return result

    @property
    def report(self) -> Report:
        report = Report()
        _library().gm_session_report(self.pointer, ctypes.byref(report))
        return report


class Points(_Handle):
    """A gm_points."""

    def __init__(self, device: Device, rows: Array) -> None:
        arguments = device.pointer, ctypes.byref(_view(rows)), None
        super().__init__("gm_points_create", "gm_points_free", *arguments, parents=(device, rows))
        self._rows, self._columns = rows.shape

    def start(self, k: int, seed: int = 0) -> Array:
        """Returns the centroids that k-means++ chooses."""
        centroids = np.empty((k, self._columns))
        arguments = ctypes.c_size_t(k), ctypes.byref(_KMeansOptions(seed=seed)), centroids.ctypes
        _check(_library().gm_kmeans_start(self.pointer, *arguments, None))
        return centroids

    def fit(self, start: Array, iterations: int) -> tuple[Array, Array, KMeansResult]:
        """Returns the centroids, the labels and the figures, with no tolerance."""
        centroids, labels = np.empty(start.shape), np.empty(self._rows, np.int32)
        options = _KMeansOptions(ctypes.pointer(_view(start)), tolerance=-1)
        options.max_iterations = iterations
        result = KMeansResult(centroids.ctypes.data, labels.ctypes.data)
        arguments = ctypes.c_size_t(len(start)), ctypes.byref(options), ctypes.byref(result)
        _check(_library().gm_kmeans_fit(self.pointer, *arguments))
        return centroids, labels, result

    @property
    def report(self) -> Report:
        report = Report()
        _library().gm_points_report(self.pointer, ctypes.byref(report))
        return report


@contextlib.contextmanager
def tracing(is_on: bool) -> Iterator[None]:
    """Records a trace, and then drops it."""
    if is_on:
        _check(_library().gm_trace_begin())
    yield
    _library().gm_trace_discard()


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
