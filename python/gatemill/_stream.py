# SPDX-License-Identifier: Apache-2.0
"""Raw bytes to a stream kernel and back."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ._errors import UsageError
from ._handle import Handle, interruptibly
from ._library import count, gm, positive
from ._report import Report
from ._rows import Array, address
from ._structs import gm_stream_info

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ._device import OpenDevice

_BRIEF_BYTES = 1 << 20  # on a board, where a thread would add more time than the call takes


def _contiguous(data: Any) -> Array:
    array = data if isinstance(data, np.ndarray) else np.asarray(memoryview(data))
    if array.dtype.hasobject:
        raise UsageError("a stream cannot carry Python objects; give a numeric dtype")
    return np.ascontiguousarray(array)


def _room(length: int, dtype: DTypeLike) -> Array:
    return _contiguous(np.empty(count("the length", length, 0, sys.maxsize), dtype))


class Stream:
    """From Device.stream. It takes bytes or arrays, and gives arrays of any dtype.

    A call fails once nothing has moved for `timeout` seconds, which are simulated ones on sim.
    """

    def __init__(self, device: OpenDevice, timeout: float | None) -> None:
        self.timeout = timeout
        self._is_simulated = device.is_simulated
        self._lock = threading.Lock()
        self._is_closed = False
        self._handle = Handle(gm.stream_open, gm.stream_close, device, parents=device)

    def _call(self, work: Callable[[Handle, float], Any], size: int = 0) -> Any:
        self._handle.require_own("stream")
        timeout = positive("timeout", self.timeout)

        def locked() -> Any:
            with self._lock:
                if self._is_closed:
                    raise UsageError("the stream is closed; open another with Device.stream()")
                return work(self._handle, timeout)

        return interruptibly(locked, is_brief=not self._is_simulated and size <= _BRIEF_BYTES)

    def write(self, data: Any) -> None:
        """Small writes collect until a flush or a read. A write never waits for a read."""
        sent = _contiguous(data)
        size = sent.nbytes
        self._call(lambda c, timeout: gm.stream_write(c, address(sent), size, timeout), size)

    def flush(self) -> None:
        self._call(gm.stream_flush)

    def read(self, length: int, dtype: DTypeLike = "uint8") -> Array:
        """Flushes, and reads exactly `length` elements."""
        reply = _room(length, dtype)
        size = reply.nbytes
        self._call(lambda c, timeout: gm.stream_read(c, address(reply), size, timeout), size)
        return reply

    def read_some(self, most: int = 1 << 16, wait: float = 0.01) -> Array:
        """Up to `most` bytes, or none if the kernel stays silent for `wait` seconds."""
        reply, size = _room(most, np.uint8), ctypes.c_size_t()
        self._call(
            lambda c, timeout: gm.stream_read_some(
                c, address(reply), most, ctypes.byref(size), wait, timeout
            ),
            sys.maxsize if wait > 0.1 else 0,
        )
        return reply[: size.value].copy()

    def transfer(self, data: Any, length: int | None = None, dtype: DTypeLike = "uint8") -> Array:
        """Writes, and reads `length` elements, at once, which is the fastest way.

        With no length, the reply is one record for each that was sent.
        """
        sent, kind = _contiguous(data), np.dtype(dtype)
        if length is None:
            info = self.info
            length, rest = divmod(sent.nbytes // info.in_bytes * info.out_bytes, kind.itemsize)
            if rest or sent.nbytes % info.in_bytes:
                raise UsageError(
                    f"the kernel takes records of {info.in_bytes} bytes and gives ones of "
                    f"{info.out_bytes}, which {sent.nbytes} bytes and a reply of {kind} do not "
                    "fill; give the reply's length or dtype"
                )
        reply = _room(length, kind)
        self._call(
            lambda c, timeout: gm.stream_transfer(
                c, address(sent), sent.nbytes, address(reply), reply.nbytes, timeout
            ),
            sent.nbytes + reply.nbytes,
        )
        return reply

    def reset(self) -> None:
        """Drops all that is under way, and resets the kernel. It mends a stream after a fault."""
        self._call(gm.stream_reset)

    @property
    def info(self) -> Report:
        """The records' sizes, the bytes so far, and the device's clock as `seconds`."""

        def describe(handle: Handle, _timeout: float) -> Report:
            gm.stream_describe(handle, info := gm_stream_info())
            return Report(info.as_dict(), seconds=gm.stream_seconds(handle))

        report: Report = self._call(describe)
        return report

    def _free(self) -> None:
        """Waits for the call in progress."""
        self._is_closed = True
        if not self._handle.is_inherited:
            with self._lock:
                self._handle.free()

    def close(self) -> None:
        """Bytes that have not been flushed or read are dropped."""
        self._is_closed = True
        if self._lock.locked():  # as after Ctrl-C, which must not wait for that call
            threading.Thread(target=self._free, daemon=True).start()
        else:
            self._free()

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()
