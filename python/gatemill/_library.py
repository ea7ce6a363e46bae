# SPDX-License-Identifier: Apache-2.0
"""The C library's functions. Those that return a status raise it as an exception."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from typing import Any, Union

from . import _structs
from ._errors import UsageError, exception_for
from ._paths import LIBRARIES

Path = Union[str, "os.PathLike[str]"]

# The result, then the arguments. A test holds these to the headers.
SIGNATURES = {
    "last_error": "text",
    "version": "text",
    "bytes_free": "void *",
    "file_check_writable": "status text",
    # Tables
    "table_read": "status text gm_table_options* **",
    "table_rows": "gm_rows *",
    "table_has_more": "bool *",
    "table_next": "status *",
    "table_free": "void *",
    "table_classes": "status * **",
    "table_labels": "status * * *",
    "classes_free": "void *",
    "rows_write": "status text gm_rows* bool",
    # Models
    "model_load_with": "status text gm_model_options* **",
    "model_load_memory": "status * size gm_model_options* **",
    "model_from_centroids": "status gm_rows* **",
    "model_from_network": "status gm_network* **",
    "model_free": "void *",
    "model_set_scaling": "status * * size * size",
    "model_set_classes": "status * * size",
    "model_compile": "status * gm_rows* gm_compile_options*",
    "model_save": "status * text",
    "model_plot": "status * text",
    "model_snapshot": "status * ** *",
    "model_restore": "status * size **",
    "model_describe": "void * gm_model_info*",
    "model_describe_layer": "status * size gm_layer_info*",
    "model_describe_source": "void * gm_model_source*",
    "model_class_name": "text * size",
    # Devices and sessions
    "device_list": "size gm_device_info* size",
    "device_open": "status text **",
    "device_open_own": "status text **",
    "device_close": "void *",
    "device_uri": "text *",
    "session_create": "status * * gm_session_options* **",
    "session_free": "void *",
    "session_abandon": "void *",
    "session_report": "void * gm_report*",
    "run": "status * gm_rows* gm_outputs*",
    # Measuring
    "advise": "status * gm_advise_options* gm_advice*",
    "stage_name": "text int",
    "report_add": "void gm_report* gm_report*",
    "trace_begin": "status",
    "trace_end": "status text *",
    "trace_discard": "void",
    # K-means
    "points_create": "status * gm_rows* gm_points_options* **",
    "points_free": "void *",
    "points_report": "void * gm_report*",
    "kmeans_fit": "status * size gm_kmeans_options* gm_kmeans_result*",
    "kmeans_start": "status * size gm_kmeans_options* * *",
    "kmeans_score": "status * gm_rows* * *",
    "kmeans_distances": "status * gm_rows* int *",
    "kmeans_plot": "status * gm_rows* * size text",
    "kmeans_step": "status * gm_rows* gm_kmeans_sums*",
    "kmeans_combine": "status gm_kmeans_sums* size size size double * gm_kmeans_move*",
    # The perceptron
    "perceptron_create": "status size gm_classes* **",
    "perceptron_free": "void *",
    "perceptron_train": "status * * gm_rows* * gm_train_options* gm_train_report*",
    "perceptron_inspect": "gm_perceptron_state *",
    "perceptron_save": "status * text",
    "perceptron_model": "status * **",
    # Circuits
    "circuit_compile": "status * gm_rows* gm_circuit_options* **",
    "circuit_free": "void *",
    "circuit_describe": "void * gm_circuit_info*",
    "circuit_describe_layer": "status * size gm_circuit_layer_info*",
    "circuit_write": "status * text",
    "circuit_run": "status * gm_rows* * *",
    # Buffer kernels
    "starter_write": "status text gm_starter_options*",
    "bank_list": "size * gm_bank_info* size",
    "kernel_list": "size * gm_kernel_info* size",
    "array_allocate": "status * int size text **",
    "array_free": "void *",
    "array_data": "* *",
    "array_bank": "text *",
    "array_sync_to_device": "status * size size",
    "array_sync_from_device": "status * size size",
    "kernel_open": "status * text **",
    "kernel_close": "void *",
    "kernel_describe": "void * gm_kernel_info*",
    "kernel_start": "status * gm_argument* size",
    "kernel_wait": "status * double",
    "kernel_report": "void * gm_call_report*",
    # Streams
    "stream_open": "status * **",
    "stream_close": "void *",
    "stream_reset": "status * double",
    "stream_describe": "void * gm_stream_info*",
    "stream_seconds": "double *",
    "stream_write": "status * * size double",
    "stream_flush": "status * double",
    "stream_read": "status * * size double",
    "stream_read_some": "status * * size * double double",
    "stream_transfer": "status * * size * size double",
}

_TYPES: dict[str, Any] = {
    "void": None,
    "status": ctypes.c_int,
    "int": ctypes.c_int,
    "bool": ctypes.c_bool,
    "size": ctypes.c_size_t,
    "double": ctypes.c_double,
    "text": ctypes.c_char_p,
    "*": ctypes.c_void_p,
    "**": ctypes.POINTER(ctypes.c_void_p),
}


def _type_of(word: str) -> Any:
    if word in _TYPES:
        return _TYPES[word]
    struct = getattr(_structs, word.rstrip("*"))
    return ctypes.POINTER(struct) if word.endswith("*") else struct


def check(status: int, *_call: object) -> None:
    if status:
        raise exception_for(status, _structs.plain(gm.last_error()))


def open_library(name: str, kind: type[ctypes.CDLL] = ctypes.CDLL) -> ctypes.CDLL:
    try:
        return kind(f"{LIBRARIES}/{name}")
    except OSError as error:
        raise ImportError(
            f"Gatemill cannot load its C library: {error}. In a checkout, run make. A wheel from "
            "another machine needs Debian's libcjson1, libprotobuf-c1 and zlib1g, or their like."
        ) from None


class _Library:
    """gm.run is gm_run. Each call releases the GIL."""

    _file = open_library("libgatemill.so")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in SIGNATURES:
            raise AttributeError(name)
        result, *arguments = SIGNATURES[name].split()
        function: Any = self._file[f"gm_{name}"]
        function.restype, function.argtypes = _type_of(result), list(map(_type_of, arguments))
        if result == "status":
            function.errcheck = check
        setattr(self, name, function)
        return function  # type: ignore[no-any-return]


gm = _Library()


def text(value: Path | None) -> bytes | None:
    """A path or a name, for C."""
    encoded = None if value is None else os.fsencode(value)
    if encoded and b"\0" in encoded:
        raise UsageError(f"{value!r} holds a null character")
    return encoded


def count(name: str, value: int | None, least: int = 1, most: int = 2**31 - 1) -> int:
    """A number for an unsigned field, where ctypes would let it wrap. None is C's default, 0."""
    if value is None:
        return 0
    if not hasattr(value, "__index__") or not least <= value <= most:
        raise UsageError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return int(value)


def positive(name: str, value: float | None) -> float:
    """The same for a real number, where C would take 0 for its default."""
    if value is not None and not value > 0:
        raise UsageError(f"{name} must be above 0, not {value!r}")
    return value or 0.0


def emit_code(emit: str | None) -> int:
    """For gm_emit and gm_circuit_emit."""
    if emit not in (choices := (None, "labels", "values")):
        raise UsageError(f"emit must be 'labels' or 'values', not {emit!r}")
    return choices.index(emit)


def listed(function: Callable[..., int], struct: Any, *arguments: object) -> list[Any]:
    """The entries of a function that fills an array and returns how many there are."""
    entries = (struct * function(*arguments, None, 0))()
    return list(entries)[: function(*arguments, entries, len(entries))]
