# SPDX-License-Identifier: Apache-2.0
"""Reading and writing tables."""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Union, overload

import numpy as np

from ._errors import UsageError
from ._handle import BRIEF_BYTES, Handle, interruptibly
from ._library import Path, count, gm, text
from ._rows import TYPES, Array, Memory, address, as_rows, named_classes, view
from ._structs import gm_classes, gm_table_options, plain

Columns = Union[str, int, Sequence[Union[str, int]]]
_HEADERS = {None: 0, True: 1, "yes": 1, False: 2, "no": 2}


def _selection(columns: Columns | None) -> bytes | None:
    if columns is None:
        return None
    parts = [columns] if isinstance(columns, (str, int, np.integer)) else columns
    return text(",".join(map(str, parts)))


def _open(
    path: Path,
    label_column: str | int | None,
    part_rows: int | None,
    *,
    columns: Columns | None = None,
    rows: int | None = None,
    transpose: bool = False,
    header: bool | str | None = None,
    decimal_comma: bool = False,
    variable: str | None = None,
) -> Handle:
    if header not in _HEADERS:
        raise UsageError(f"header must be True, False or None, not {header!r}")
    options = gm_table_options(
        columns=_selection(columns),
        label_column=_selection(label_column),
        rows=count("rows", rows, most=sys.maxsize),
        transpose=transpose,
        header=_HEADERS[header],
        decimal_comma=decimal_comma,
        variable=text(variable),
        part_rows=count("part_rows", part_rows, most=sys.maxsize),
    )
    is_brief = os.path.isfile(path) and os.path.getsize(path) <= BRIEF_BYTES
    read = functools.partial(Handle, gm.table_read, gm.table_free, text(path), options)
    return interruptibly(read, is_brief=is_brief)


def _rows(table: Handle, offset: Any, scale: Any) -> Array:
    rows = gm.table_rows(table)
    array = np.asarray(Memory(table, rows.data, (rows.count, rows.columns), TYPES[rows.type]))
    if offset is None and scale is None:
        return array
    scaled: Array = np.subtract(array, 0 if offset is None else offset, dtype=np.float64)
    scaled *= 1 if scale is None else scale
    return scaled


def _labels(table: Handle) -> Array:
    handle = Handle(gm.table_classes, gm.classes_free, table)
    classes = ctypes.cast(handle.address, ctypes.POINTER(gm_classes)).contents
    indices = np.empty(gm.table_rows(table).count, np.int32)
    gm.table_labels(table, handle, address(indices))
    return named_classes(list(map(plain, classes.names[: classes.count])))[indices]


@overload
def read_table(path: Path, *, label_column: None = None, **options: Any) -> Array: ...
@overload
def read_table(path: Path, *, label_column: str | int, **options: Any) -> tuple[Array, Array]: ...
def read_table(
    path: Path,
    *,
    label_column: str | int | None = None,
    offset: Any = None,
    scale: Any = None,
    **options: Any,
) -> Array | tuple[Array, Array]:
    """Reads CSV, TSV, .npy, IDX or a matrix in .mat, plain or gzipped, as the command does.

    The options are `columns` ("2-9", or a list of names or of numbers from 1), `rows`, `transpose`,
    `header`, `decimal_comma` and `variable`. With `offset` or `scale` the result is
    (x - offset) * scale in float64. With `label_column` it is the pair (rows, labels).
    """
    table = _open(path, label_column, None, **options)
    rows = _rows(table, offset, scale)
    return rows if label_column is None else (rows, _labels(table))


def read_parts(
    path: Path,
    part_rows: int,
    *,
    label_column: str | int | None = None,
    offset: Any = None,
    scale: Any = None,
    **options: Any,
) -> Iterator[Any]:
    """As read_table, but yields so many rows at a time, for a table that is larger than memory."""
    table = _open(path, label_column, part_rows, **options)
    while gm.table_rows(table).count:
        rows = _rows(table, offset, scale).copy()  # the next part takes its place
        yield rows if label_column is None else (rows, _labels(table))
        if not gm.table_has_more(table):
            return
        interruptibly(lambda: gm.table_next(table))


def write_table(path: Path, rows: Any) -> None:
    """Writes .npy, or else CSV with no header whose numbers read back exactly."""
    matrix = as_rows(rows)
    write = functools.partial(gm.rows_write, text(path), view(matrix), np.ndim(rows) == 1)
    interruptibly(write, is_brief=matrix.nbytes <= BRIEF_BYTES)
