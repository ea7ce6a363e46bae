# SPDX-License-Identifier: Apache-2.0
"""A model on a device."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ._device import OpenDevice
from ._errors import warn
from ._handle import Handle, interruptibly
from ._library import check, gm, open_library
from ._report import Report, of_run
from ._rows import TYPES, Array, address, view
from ._structs import gm_outputs, gm_report, gm_session_options, gm_shortcut, plain

_shim = open_library("libgatemill-python.so", ctypes.PyDLL)
_shim.gm_shortcut_function.restype = ctypes.py_object
run_shortcut: Callable[[int, Any], Any] = _shim.gm_shortcut_function()

LABEL_TYPE = np.dtype(np.int32)
_WORK_A_COLUMN = 16  # reading a value costs about as much as so many multiplications


def _describe(session: Handle) -> gm_report:
    gm.session_report(session, report := gm_report())
    return report


def _tell(session: Handle, status: int = 0) -> None:
    check(status)
    if warning := _describe(session).warning:
        warn(plain(warning))


class Session:
    """A gm_session, which one call at a time takes for itself."""

    def __init__(
        self, device: OpenDevice, model: Handle, info: Report, options: gm_session_options
    ) -> None:
        def create() -> Handle:
            arguments = device, model, options
            return Handle(gm.session_create, gm.session_free, *arguments, parents=(device, model))

        self._brief_rows = device.brief_work // (info.parameters + _WORK_A_COLUMN * info.inputs)
        self._handle = interruptibly(create, is_brief=self._brief_rows > 0)
        tell = functools.partial(_tell, self._handle)
        common = self._handle.address, info.inputs, self._brief_rows, np.ndarray, np.empty
        self._shortcuts = (
            gm_shortcut(*common, LABEL_TYPE, tell=tell),
            gm_shortcut(*common, TYPES[info.value_type], info.outputs, tell),
        )
        # For run_shortcut: to labels, and to values.
        self.shortcuts = tuple(map(ctypes.addressof, self._shortcuts))

    def run(self, rows: Array, *outputs: Array | None) -> None:
        """Fills the labels, the values and the flags. After Ctrl-C the session is of no use."""
        handle = self._handle
        interruptibly(
            lambda: gm.run(handle, view(rows), gm_outputs(*map(address, outputs))),
            lambda: gm.session_abandon(handle),
            len(rows) <= self._brief_rows,
        )
        _tell(handle)

    @property
    def report(self) -> Report:
        return of_run(_describe(self._handle))
