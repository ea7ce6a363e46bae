# SPDX-License-Identifier: Apache-2.0
"""A fitted array that users may assign or edit, and that is compared only when they could have."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np


def _references(holder: dict[str, Any], name: str) -> int:
    return sys.getrefcount(holder[name])


_ONLY_ITS_HOLDER = _references({"": np.empty(0)}, "")


class WatchedArray:
    """An attribute of an Estimator. An edit needs a reference, and each one comes from here."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        if self._name not in estimator.__dict__:
            raise AttributeError(f"{type(estimator).__name__} has no {self._name} before its fit")
        array = estimator.__dict__[self._name]
        self._touch(estimator)
        return array

    def __set__(self, estimator: Any, array: Any) -> None:
        estimator.__dict__[self._name] = array
        self._touch(estimator)

    def __delete__(self, estimator: Any) -> None:
        self.__get__(estimator)
        del estimator.__dict__[self._name]

    def _touch(self, estimator: Any) -> None:
        if "_cache" in estimator.__dict__:
            estimator._cache.touch = object()

    def fingerprint(self, estimator: Any) -> object:
        """Changes whenever the array does, and is otherwise most often the same object."""
        cache = estimator._cache
        touch, known = cache.touch, cache.fingerprint
        is_private = _references(estimator.__dict__, self._name) == _ONLY_ITS_HOLDER
        array = estimator.__dict__[self._name]
        if is_private and known and known[0] is touch and known[1] == id(array):
            return known[2]
        is_private = is_private and type(array) is np.ndarray and array.base is None
        values = np.asarray(array)
        made = values.shape, values.dtype, values.tobytes()
        cache.fingerprint = (touch, id(array), made) if is_private else None
        return made
