# SPDX-License-Identifier: Apache-2.0
"""Devices, and the one handle for each that a process shares."""

from __future__ import annotations

import glob
import os
import re
import threading
import weakref
from typing import TYPE_CHECKING, Any

from . import _display
from ._errors import UsageError
from ._handle import BRIEF_WORK, Handle, interruptibly
from ._kernel import DeviceArray, Kernel, allocate, describe_kernel
from ._library import gm, listed, text
from ._rows import Array
from ._stream import Stream
from ._structs import gm_bank_info, gm_device_info, gm_kernel_info, plain

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_SOURCE = re.compile(r"\.(s?vh?|vhdl?|[ch](c|pp|xx)?|xml|json)$")
_BRIEF_WORK_ON_A_BOARD = 10_000_000


class OpenDevice(Handle):
    """A gm_device, with what only one user at a time could have of it."""

    def __init__(self, uri: str, own: bool) -> None:
        super().__init__(gm.device_open_own if own else gm.device_open, gm.device_close, text(uri))
        self.uri: str = plain(gm.device_uri(self))
        self.is_simulated = self.uri.startswith("sim")
        # The most work that is not worth a thread, which only Ctrl-C needs.
        self.brief_work = 0 if self.is_simulated else _BRIEF_WORK_ON_A_BOARD
        if self.uri in ("cpu", "emu"):
            self.brief_work = BRIEF_WORK
        self.lock = threading.RLock()
        self.kernels: weakref.WeakValueDictionary[str | None, Kernel]
        self.kernels = weakref.WeakValueDictionary()
        self.streams: weakref.WeakSet[Stream] = weakref.WeakSet()


def _design_stamp(uri: str) -> object:
    """Tells an edited kernel or a rebuilt xclbin from the one that is open under the same URI."""
    named = re.match(r"(?i)sim.*[?&]kernel=([^&]+)|xrt:([^?]+)", uri)
    if not named or not os.path.exists(path := named[1] or named[2]):
        return None
    paths = [path]
    if named[1]:
        is_folder = os.path.isdir(path)
        folder = glob.escape(path if is_folder else os.path.dirname(path) or ".")
        near = glob.glob(f"{folder}/*") + (glob.glob(f"{folder}/*/*") if is_folder else [])
        paths = sorted(name for name in near if _SOURCE.search(name) and os.path.exists(name))
    return tuple((stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, paths))


class _Registry:
    def __init__(self) -> None:
        self.forget()
        os.register_at_fork(after_in_child=self.forget)

    def forget(self) -> None:
        self._locks: dict[object, threading.RLock] = {}
        self._open: weakref.WeakValueDictionary[object, OpenDevice] = weakref.WeakValueDictionary()

    def share(self, uri: str, own: bool) -> OpenDevice:
        stamp = _design_stamp(uri)
        key = uri, own, stamp

        def open_once() -> OpenDevice:
            with self._locks.setdefault(uri, threading.RLock()):
                device = self._open.get(key) or OpenDevice(uri, own)
                # Its full name may be asked for next, or may have been before. That name leaves
                # out options, so it stands for the device only where there were none.
                if "?" not in uri and not stamp:
                    device = self._open.setdefault((device.uri, own, None), device)
                self._open[key] = device
                return device

        # Opening may build a kernel or load a card.
        return self._open.get(key) or interruptibly(open_once, is_brief=uri in ("cpu", "emu"))


_registry = _Registry()


def _full_uri(uri: str | None) -> str:
    if uri is not None and not isinstance(uri, str):
        raise UsageError(f"a device is a URI such as 'sim', or a Device, not {uri!r}")
    return uri or os.environ.get("GATEMILL_DEVICE") or "cpu"


class Device:
    """A processor, a simulated board or a real one, by its URI. None is $GATEMILL_DEVICE, or cpu.

    All that name one URI share one open handle. It closes when the last of them has gone, with the
    models, arrays, kernels and streams that use it. `own` says that a board holds a kernel of your
    own, as ?kernel=own does.
    """

    __module__ = "gatemill"
    uri: str
    _own: bool
    _is_closed: bool
    _handle: OpenDevice | None
    _streams: weakref.WeakSet[Stream]
    _stream: Stream | None

    def __init__(self, uri: str | None = None, *, own: bool = False) -> None:
        self.__setstate__({"uri": _full_uri(uri), "own": own})
        self._share()

    def _share(self) -> OpenDevice:
        """Opens the device again in a forked child, or after unpickling."""
        handle = self._handle
        if handle is None or handle.is_inherited:
            handle = _registry.share(self.uri, self._own)
            self._handle = None if self._is_closed else handle
        return handle

    def _use(self) -> OpenDevice:
        if self._is_closed:
            raise UsageError(f"the device is closed; open it again with Device({self.uri!r})")
        return self._share()

    def close(self) -> None:
        """Closes the streams that this object opened, and lets go of the shared handle."""
        for stream in list(self._streams):
            stream.close()
        self._is_closed, self._handle, self._stream = True, None, None

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @property
    def name(self) -> str:
        """The URI in full, as reports give it."""
        return self._use().uri

    @property
    def banks(self) -> _display.Listing:
        """The memory banks of a device with buffer kernels."""
        device = self._use()
        banks = listed(gm.bank_list, gm_bank_info, device)
        return _display.Listing("Banks", [bank.as_dict() for bank in banks])

    @property
    def kernels(self) -> _display.Listing:
        """An entry for each compute unit of each buffer kernel."""
        device = self._use()
        entries = [
            {"name": plain(info.name), "unit": plain(info.unit), "call": str(describe_kernel(info))}
            for info in listed(gm.kernel_list, gm_kernel_info, device)
        ]
        return _display.Listing("Kernels", entries)

    def allocate(
        self, shape: int | tuple[int, ...], dtype: DTypeLike = "uint32", bank: str | None = None
    ) -> DeviceArray:
        """Zeros on the host and on the device. With no `bank`, its first call chooses one."""
        return allocate(self._use(), shape, dtype, bank)

    def kernel(self, name: str | None = None) -> Kernel:
        """A buffer kernel, by its name or its unit's. None will do where there is only one."""
        device = self._use()
        with device.lock:
            units = [
                plain(info.unit)
                for info in listed(gm.kernel_list, gm_kernel_info, device)
                if name in (plain(info.name), plain(info.unit))
                or (name is None and len({entry["name"] for entry in self.kernels}) == 1)
            ]
            unit = units[0] if units else name
            kernel = device.kernels[unit] = device.kernels.get(unit) or Kernel(device, unit)
            return kernel

    def stream(self, timeout: float | None = None) -> Stream:
        """Raw bytes to the stream kernel and back. A stream that the kernel had is closed."""
        device = self._use()
        with device.lock:
            for earlier in list(device.streams):
                earlier._free()
            stream = Stream(device, timeout)
            self._streams.add(stream)
            if not stream.info.is_engine:
                device.streams.add(stream)
            return stream

    # For short programs: these use a stream that the first of them opens.

    def _own_stream(self) -> Stream:
        with self._use().lock:
            if self._stream is None or self._stream._handle.is_inherited:
                self._stream = self.stream()
            return self._stream

    def write(self, data: Any) -> None:
        self._own_stream().write(data)

    def flush(self) -> None:
        self._own_stream().flush()

    def read(self, length: int, dtype: DTypeLike = "uint8") -> Array:
        return self._own_stream().read(length, dtype)

    def transfer(self, data: Any, length: int | None = None, dtype: DTypeLike = "uint8") -> Array:
        return self._own_stream().transfer(data, length, dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {"uri": self.uri, "own": self._own}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Not opened yet: it may only be passing through a machine that has no such device.
        self.uri, self._own, self._is_closed = state["uri"], state["own"], False
        self._handle, self._streams, self._stream = None, weakref.WeakSet(), None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(self.uri)

    def __repr__(self) -> str:
        return f"Device({self.uri!r}{', own=True' * self._own})"

    def _repr_html_(self) -> str:
        if self._is_closed:
            return _display.table(repr(self), [("state", "closed")])
        name = self.name
        details = [("is", entry["detail"]) for entry in devices() if entry["uri"] == name]
        summary = _display.table(repr(self), [("name", name), *details])
        return summary + self.kernels._repr_html_() + self.banks._repr_html_()


def share(device: Device | str | None) -> OpenDevice:
    """The handle for a device= argument."""
    if isinstance(device, Device):
        return device._share()
    return _registry.share(_full_uri(device), False)


def devices() -> _display.Listing:
    """Each device's `uri`, whether it is `usable` here, and in `detail` what it is or why not."""
    found = listed(gm.device_list, gm_device_info)
    return _display.Listing("Devices", [info.as_dict() for info in found])
