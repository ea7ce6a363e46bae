# SPDX-License-Identifier: Apache-2.0
"""Between NumPy's arrays and the library's rows."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import InputError
from ._structs import gm_rows

if TYPE_CHECKING:
    Array = np.typing.NDArray[Any]
else:
    Array = np.ndarray

# By gm_type.
TYPES = [np.dtype(name) for name in ("f4", "f8", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8")]


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__")


def _as_array(data: Any) -> Array:
    if type(data) is np.ndarray:
        return data
    if hasattr(data, "toarray"):
        raise InputError("sparse data is not supported; pass X.toarray()")
    if isinstance(data, np.ndarray) and np.ma.is_masked(data):
        return np.asarray(np.ma.filled(data.astype(np.float64), np.nan))
    array = np.asarray(data)
    if array.dtype == object and hasattr(data, "fillna"):  # pandas' own kinds of missing value
        array = np.where(np.asarray(data.isna()), np.nan, array)
    return array


def _as_numbers(array: Array) -> Array:
    """In a type of the library's that loses nothing, except from long double."""
    kind = array.dtype.kind
    if array.dtype in TYPES:
        return array
    if kind == "b":
        return array.view(np.uint8)
    if kind in "iu":
        return array.astype(array.dtype.newbyteorder("="), order="C")
    if kind not in "fO":
        raise InputError(f"rows must hold real numbers, not {array.dtype}")
    try:
        is_narrow = kind == "f" and array.itemsize <= 4
        return array.astype(np.float32 if is_narrow else np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"rows must hold real numbers: {error}; select such columns") from None


def as_rows(data: Any, columns: int = 0) -> Array:
    """A matrix that the library can read, which is `data` itself wherever possible.

    Axes after the first are flattened. A vector is one row if it has these `columns`, and otherwise
    one column.
    """
    rows = _as_numbers(_as_array(data))
    if rows.ndim == 0:
        raise InputError(f"rows must be an array, not {data!r}")
    if rows.ndim == 1:
        rows = rows[None] if columns > 1 else rows[:, None]
    elif rows.ndim > 2:
        rows = rows.reshape(len(rows), int(np.prod(rows.shape[1:])))
    flags, (stride, step) = rows.flags, rows.strides
    has_whole_rows = step == rows.itemsize and stride >= step * rows.shape[1]
    return rows if flags.aligned and (flags.c_contiguous or has_whole_rows) else rows.copy("C")


def address(array: Array | None) -> int | None:
    return None if array is None else int(array.__array_interface__["data"][0])


def view(rows: Array) -> gm_rows:
    """Of a result of as_rows, which it keeps alive."""
    stride = 0 if rows.flags.c_contiguous else rows.strides[0]
    made = gm_rows(address(rows), TYPES.index(rows.dtype), *rows.shape, stride)
    made.source = rows
    return made


def doubles(values: Any) -> Array:
    return np.require(values, np.float64, ["C", "A"]).reshape(-1)


def strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def named_classes(names: list[str]) -> Array:
    """Whole or real numbers where every name is one, and otherwise the text."""
    texts = np.array(names)
    for kind in (np.int64, np.float64):
        try:
            numbers = texts.astype(kind)
        except (ValueError, OverflowError):
            continue
        if np.isfinite(numbers).all() and len(set(numbers)) == len(names):
            return numbers
    return texts


class Memory:
    """C memory for numpy.asarray, whose result keeps this and so its `owner` alive."""

    def __init__(self, owner: Any, start: int, shape: tuple[int, ...], dtype: np.dtype[Any]):
        self.owner, self.start = owner, start
        self.__array_interface__ = {
            "version": 3,
            "data": (start, False),
            "shape": shape,
            "typestr": dtype.str,
        }
