# SPDX-License-Identifier: Apache-2.0
"""What the scikit-learn estimators share."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _pickles
from ._device import Device
from ._errors import InputError
from ._handle import Handle
from ._library import count
from ._model import Model
from ._report import Report
from ._rows import TYPES, as_rows, is_dask
from ._sources import Source

MOST_SEED = 2**32 - 1


def draw_seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return count("random_state", int(random_state), 0, MOST_SEED)
    return int(check_random_state(random_state).randint(MOST_SEED, dtype=np.uint32))


class Cache:
    """What an estimator keeps between calls. It is no part of its state, and is never pickled."""

    def __init__(self, report: Report | None = None, device: object = None) -> None:
        self.model: tuple[object, Model] | None = None  # with what it was made from
        self.last: Report | Model | None = report
        self.device = device  # the fit's, so that it stays open for the next call
        # For WatchedArray: a new object at each access, and what was known at the last.
        self.touch = object()
        self.fingerprint: tuple[object, int, object] | None = None


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator that predicts through a Model of its fitted attributes."""

    device: Device | str | None
    timeout: float | None
    n_features_in_: int
    _cache: Cache

    def _new_handle(self) -> Handle:
        raise NotImplementedError

    def _fingerprint(self) -> object:
        """Changes whenever _new_handle's result would."""
        raise NotImplementedError

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def __sklearn_is_fitted__(self) -> bool:
        return "_cache" in self.__dict__

    def _model(self) -> Model:
        key = self.device, self.timeout, self._fingerprint()
        cached = self._cache.model
        if cached is None or cached[0] != key:
            cached = key, Model(Source(self._new_handle()), self.device, timeout=self.timeout)
        self._cache.model = key, cached[1]  # a key compares at once with itself
        self._cache.last = cached[1]
        return cached[1]

    def _accept(self, X: Any, reset: bool = False) -> Any:
        """Checks rows as scikit-learn does. The library finds NaN on its own pass over them."""
        if not reset:
            self._require_fitted()
            is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in TYPES
            is_unnamed = "feature_names_in_" not in self.__dict__
            if is_plain and is_unnamed and X.shape[1] == self.n_features_in_:
                return as_rows(X)
        if is_dask(X):
            from ._dask import as_matrix

            matrix = as_matrix(X)
            names = X._meta if hasattr(X, "columns") else np.empty((0, matrix.shape[1]))
            validate_data(self, names, reset=reset, skip_check_array=True)
            if matrix.shape[1] != self.n_features_in_:
                raise InputError(f"X has {matrix.shape[1]} features, not {self.n_features_in_}")
            return matrix
        if isinstance(X, np.ndarray) and np.ma.is_masked(X):
            X = as_rows(X)
        return as_rows(validate_data(self, X, reset=reset, ensure_all_finite=False))

    def _unfit(self) -> None:
        """So that a fit which fails leaves no earlier result beside its new feature names."""
        for name in [name for name in self.__dict__ if name.endswith("_") or name == "_cache"]:
            del self.__dict__[name]

    @property
    def report(self) -> Report:
        """Of the last fit or prediction. It is empty before the first."""
        last = self._cache.last if self.__sklearn_is_fitted__() else None
        return last.report if isinstance(last, Model) else last or Report()

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in self.__dict__.items() if name != "_cache"}
        if self.__sklearn_is_fitted__():
            state["_report"] = self.report
            self._cache.touch = object()  # a shallow copy shares the arrays
        return _pickles.stamped(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        content = _pickles.opened(state)
        if "_report" in content:
            self._cache = Cache(content.pop("_report"))
        # A parameter that is newer than the pickle takes its default.
        defaults = next(kind for kind in type(self).__mro__ if kind.__module__ == "gatemill")()
        self.__dict__.update({**vars(defaults), **content})
