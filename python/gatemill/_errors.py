# SPDX-License-Identifier: Apache-2.0
"""The library's failures as exceptions, each also of the built-in kind that a caller expects."""

from __future__ import annotations

import errno
import os
import sys
import warnings


class GatemillError(Exception):
    """Any failure that Gatemill reports."""


class UsageError(GatemillError, ValueError):
    """An argument makes no sense, whatever the data is."""


class InputError(GatemillError, ValueError):
    """A file or a row is damaged, unsupported or of the wrong shape."""


class FileError(GatemillError, OSError):
    """The system refused a read or a write."""


class MissingFileError(FileError, FileNotFoundError):
    """There is no such file."""


class OutOfMemoryError(GatemillError, MemoryError):
    """An allocation failed."""


class DeviceError(GatemillError, RuntimeError):
    """The device is absent or busy, or gave a wrong reply."""


class DeviceTimeoutError(DeviceError, TimeoutError):
    """The device did not answer in time."""


class ToleranceError(GatemillError, ValueError):
    """No number format keeps the model within the tolerance."""


class RedoWarning(UserWarning):
    """The host computed more than 2% of the rows again. The results still keep their promises."""


# By gm_status.
_KINDS = (
    GatemillError,
    UsageError,
    InputError,
    FileError,
    OutOfMemoryError,
    DeviceError,
    DeviceTimeoutError,
    ToleranceError,
)
STOPPED = 8


def exception_for(status: int, message: str) -> GatemillError:
    kind = _KINDS[status] if status < len(_KINDS) else GatemillError
    is_missing = kind is FileError and os.strerror(errno.ENOENT) in message
    return MissingFileError(message) if is_missing else kind(message)


def warn(message: str, kind: type[Warning] = RedoWarning) -> None:
    """Blames the nearest caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, kind, stacklevel=level)
