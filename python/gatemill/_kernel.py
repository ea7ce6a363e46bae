# SPDX-License-Identifier: Apache-2.0
"""Buffer kernels, and the arrays that they work on."""

from __future__ import annotations

import math
import numbers
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _display
from ._errors import DeviceTimeoutError, UsageError
from ._handle import Handle, interruptibly
from ._library import Path, count, gm, positive, text
from ._report import Report
from ._rows import TYPES, Array, Memory, address
from ._structs import gm_argument, gm_call_report, gm_kernel_info, gm_starter_options, plain

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from ._device import OpenDevice

_ARRAY, _SIGNED, _UNSIGNED, _REAL, _BYTES = range(5)  # gm_argument_kind


def new_kernel(folder: Path, *, lang: str = "verilog", style: str = "stream") -> None:
    """Writes a working kernel with its host programs, as `gatemill new` does."""
    gm.starter_write(text(folder), gm_starter_options(text(style), text(lang)))


class _Buffer(Handle):
    """A gm_array. A type that the library lacks, such as a struct, is held as bytes."""

    def __init__(self, device: OpenDevice, size: int, dtype: np.dtype[Any], bank: str | None):
        element = dtype if dtype in TYPES else np.dtype(np.uint8)
        self.itemsize = element.itemsize
        arguments = device, TYPES.index(element), size // self.itemsize, text(bank)
        super().__init__(gm.array_allocate, gm.array_free, *arguments, parents=device)


class DeviceArray(Array):
    """A NumPy array with a second copy on a device. Only a sync moves data between the two."""

    def _place(self) -> tuple[_Buffer, int]:
        """The buffer that this is a view of, and the address at which that begins."""
        base: Any = self
        while isinstance(base, np.ndarray):
            base = base.base
        if not isinstance(base, Memory):
            raise UsageError("this is a copy on the host; assign it to an allocated array")
        base.owner.require_own("array")
        return base.owner, base.start

    def _sync(self, copy: Callable[..., None]) -> None:
        buffer, start = self._place()

        def sync(part: Array) -> None:
            if not part.flags.c_contiguous:  # what lies between the pieces must stay as it is
                for index in range(len(part)):
                    sync(part[index, ...])
                return
            first = (address(part) or 0) - start
            if first % buffer.itemsize or part.nbytes % buffer.itemsize:
                raise UsageError(f"a sync must cover whole elements of {buffer.itemsize} bytes")
            copy(buffer, first // buffer.itemsize, part.nbytes // buffer.itemsize)

        if self.size:
            rising: Any = tuple(slice(None, None, -1 if step < 0 else 1) for step in self.strides)
            part = np.asarray(self)[rising] if rising else np.asarray(self)
            sync(part.transpose(sorted(range(part.ndim), key=lambda axis: -part.strides[axis])))

    def sync_to_device(self) -> None:
        """Copies exactly this view's elements to the device."""
        self._sync(gm.array_sync_to_device)

    def sync_from_device(self) -> None:
        """Copies exactly this view's elements from the device."""
        self._sync(gm.array_sync_from_device)

    @property
    def bank(self) -> str | None:
        """None until it has one."""
        name: str | None = plain(gm.array_bank(self._place()[0]))
        return name

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # A result of arithmetic is on the host alone.
        return array[()] if array.ndim == 0 else array

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.array(self).__reduce_ex__(protocol)


def allocate(
    device: OpenDevice, shape: int | tuple[int, ...], dtype: DTypeLike, bank: str | None
) -> DeviceArray:
    kind = np.dtype(dtype)
    if kind.hasobject:
        raise UsageError("a device cannot hold Python objects; give a numeric dtype")
    given = shape if isinstance(shape, (tuple, list)) else (shape,)
    lengths = tuple(count("a length", length, most=sys.maxsize) for length in given)
    size = count("the size in bytes", math.prod(lengths) * kind.itemsize, most=sys.maxsize)
    buffer = _Buffer(device, size, kind, bank)
    memory = Memory(buffer, gm.array_data(buffer), (size,), np.dtype(np.uint8))
    return np.asarray(memory).view(kind).reshape(lengths).view(DeviceArray)


class Signature(_display.Listing):
    """A kernel's arguments. It prints as C does."""

    def __str__(self) -> str:
        arguments = ", ".join(f"{entry['declared']} {entry['name']}" for entry in self)
        return f"{self.title}({arguments})"

    __repr__ = __str__


def describe_kernel(info: gm_kernel_info) -> Signature:
    entries = [
        {
            "name": plain(argument.name),
            "declared": plain(argument.declared),
            "is_buffer": argument.is_buffer,
            "dtype": TYPES[argument.type] if argument.has_type else None,
            "banks": [plain(argument.banks[index]) for index in range(argument.bank_count)],
        }
        for argument in info.arguments[: info.argument_count]
    ]
    return Signature(plain(info.name), entries)


def _argument(name: str, value: Any) -> gm_argument:
    if isinstance(value, DeviceArray):
        buffer, start = value._place()
        if address(value) != start or not value.flags.c_contiguous:
            raise UsageError(f"{name}: a kernel gets an array from its start; pass the whole array")
        return gm_argument(_ARRAY, array=buffer.address)
    if isinstance(value, (numbers.Integral, np.bool_)):
        whole = int(value)
        if not -(2**63) <= whole < 2**64:
            raise UsageError(f"{name}: {whole} does not fit in 64 bits; pass it as bytes")
        if whole < 0:
            return gm_argument(_SIGNED, signed_value=whole)
        return gm_argument(_UNSIGNED, unsigned_value=whole)
    if isinstance(value, numbers.Real):
        return gm_argument(_REAL, real_value=float(value))
    if isinstance(value, (bytes, bytearray, np.void)):
        content = value.tobytes() if isinstance(value, np.void) else bytes(value)
        return gm_argument(_BYTES, unsigned_value=len(content), bytes=content)
    raise UsageError(
        f"{name}: a kernel takes numbers, bytes and arrays from Device.allocate, "
        f"not {type(value).__name__}"
    )


class Call:
    """A kernel's call that has been started."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._lock = threading.Lock()
        self._is_running = True
        self._error: Exception | None = None
        self.report = Report()

    def _finish(self, timeout: float) -> None:
        with self._lock:
            if not self._is_running:
                return
            try:
                gm.kernel_wait(self._handle, timeout)
                gm.kernel_report(self._handle, report := gm_call_report())
                self.report = Report(report.as_dict())
            except DeviceTimeoutError:
                raise
            except Exception as error:
                self._error = error.with_traceback(None)
            self._is_running = False

    def wait(self, timeout: float | None = None) -> Report:
        """After a timeout the call is still running, and may be waited for again."""
        self._handle.require_own("call")
        seconds = positive("timeout", timeout)
        interruptibly(lambda: self._finish(seconds), is_brief=not self._is_running)
        if self._error:
            raise type(self._error)(*self._error.args)
        return self.report


class Kernel:
    """One compute unit of a buffer kernel, from Device.kernel."""

    def __init__(self, device: OpenDevice, name: str | None) -> None:
        self._handle = Handle(gm.kernel_open, gm.kernel_close, device, text(name), parents=device)
        gm.kernel_describe(self._handle, info := gm_kernel_info())
        self.name: str = plain(info.name)
        self.unit: str = plain(info.unit)
        self.signature = describe_kernel(info)
        self._lock = threading.Lock()
        self._last: Call | None = None

    def _arrange(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> list[gm_argument]:
        names = [entry["name"] for entry in self.signature]
        later = names[len(arguments) :]
        if len(arguments) > len(names) or set(named) != set(later):
            given = len(arguments) + len(named)
            raise UsageError(f"{self.signature} takes these {len(names)} arguments; got {given}")
        return list(map(_argument, names, [*arguments, *map(named.get, later)]))

    def start(self, /, *arguments: Any, **named: Any) -> Call:
        """Starts the kernel, once its last call has ended, and returns without waiting."""
        self._handle.require_own("kernel")
        values = self._arrange(arguments, named)
        with self._lock:
            if (last := self._last) and last._is_running:
                interruptibly(lambda: last._finish(0.0))
            gm.kernel_start(self._handle, (gm_argument * len(values))(*values), len(values))
            self._last = Call(self._handle)
            return self._last

    def call(self, /, *arguments: Any, **named: Any) -> Report:
        """Starts the kernel and waits. Arguments go by place or by name."""
        return self.start(*arguments, **named).wait()

    @property
    def report(self) -> Report:
        """Of the last call, once it has been waited for."""
        return self._last.report if self._last else Report()

    def __repr__(self) -> str:
        return f"<Kernel {self.signature}>"

    def _repr_html_(self) -> str:
        return self.signature._repr_html_()
