# SPDX-License-Identifier: Apache-2.0
"""K-means and neural networks on FPGAs and on the CPU."""

from __future__ import annotations

import importlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._circuit import Circuit as Circuit
    from ._device import Device as Device
    from ._device import devices as devices
    from ._errors import DeviceError as DeviceError
    from ._errors import DeviceTimeoutError as DeviceTimeoutError
    from ._errors import FileError as FileError
    from ._errors import GatemillError as GatemillError
    from ._errors import InputError as InputError
    from ._errors import RedoWarning as RedoWarning
    from ._errors import ToleranceError as ToleranceError
    from ._errors import UsageError as UsageError
    from ._kernel import DeviceArray as DeviceArray
    from ._kernel import Kernel as Kernel
    from ._kernel import new_kernel as new_kernel
    from ._kmeans import KMeans as KMeans
    from ._kmeans import kmeans_plusplus as kmeans_plusplus
    from ._model import Model as Model
    from ._model import load as load
    from ._perceptron import Perceptron as Perceptron
    from ._report import Report as Report
    from ._report import trace as trace
    from ._stream import Stream as Stream
    from ._tables import read_parts as read_parts
    from ._tables import read_table as read_table
    from ._tables import write_table as write_table

    __version__: str

# Modules load on first use: the estimators bring scikit-learn, and the command needs none of them.
_NAMES = {
    "_circuit": "Circuit",
    "_device": "Device devices",
    "_errors": "DeviceError DeviceTimeoutError FileError GatemillError InputError RedoWarning "
    "ToleranceError UsageError",
    "_kernel": "DeviceArray Kernel new_kernel",
    "_kmeans": "KMeans kmeans_plusplus",
    "_model": "Model load",
    "_perceptron": "Perceptron",
    "_report": "Report trace",
    "_stream": "Stream",
    "_tables": "read_parts read_table write_table",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return importlib.import_module("._library", __name__).gm.version().decode()
        if name not in _MODULES:
            raise AttributeError(f"module 'gatemill' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
