# SPDX-License-Identifier: Apache-2.0
"""Owning C objects, and calling them so that Ctrl-C and fork do no harm."""

from __future__ import annotations

import ctypes
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from ._errors import UsageError

T = TypeVar("T")

# In multiplications: what this kind of processor does in a fraction of a second. Less is not worth
# a thread, which on a busy machine may first share a core with one of the library's.
BRIEF_WORK = {"x86_64": 20, "aarch64": 4}.get(os.uname().machine, 1) * 10**9
BRIEF_BYTES = BRIEF_WORK // 200  # of a table
_STOP_SECONDS = 1.0


def _release(free: Callable[[Any], None], pointer: object, process: int, _parents: object) -> None:
    # In a forked child the object's threads are gone, and its device is still the parent's.
    if os.getpid() == process:
        free(pointer)


class Handle:
    """A C object, freed when the last reference to it goes, and always before its `parents`."""

    def __init__(
        self,
        create: Callable[..., None],
        free: Callable[[Any], None],
        *arguments: object,
        parents: object = None,
    ) -> None:
        self._as_parameter_ = pointer = ctypes.c_void_p()
        create(*arguments, pointer)
        self._process = os.getpid()
        self.free = weakref.finalize(self, _release, free, pointer, self._process, parents)
        self.free.atexit = False  # a daemon thread may still be using it

    @property
    def address(self) -> int:
        return self._as_parameter_.value or 0

    @property
    def is_inherited(self) -> bool:
        return self._process != os.getpid()

    def require_own(self, what: str) -> None:
        if self.is_inherited:
            raise UsageError(f"this {what} belongs to the parent process; make one in the child")


def interruptibly(
    work: Callable[[], T], stop: Callable[[], object] | None = None, is_brief: bool = False
) -> T:
    """Calls `work`, in a way that lets Ctrl-C through.

    Python handles a signal only on its main thread, and only outside C. So long work goes to
    another thread, which keeps what it uses alive until it ends. `stop` asks it to end early.
    """
    if is_brief or threading.current_thread() is not threading.main_thread():
        return work()
    results: list[T] = []
    errors: list[BaseException] = []
    running = threading.Lock()
    running.acquire()

    def serve() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)
        running.release()

    try:
        threading.Thread(target=serve, name="gatemill", daemon=True).start()
        # The signal may reach another thread, and then does not end the wait.
        while not running.acquire(timeout=0.05):
            pass
    except BaseException:
        deadline = time.monotonic() + _STOP_SECONDS
        while stop and not (results or errors) and time.monotonic() < deadline:
            stop()
            running.acquire(timeout=0.01)
        raise
    if errors:
        raise errors.pop()
    return results[0]
