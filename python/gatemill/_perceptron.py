# SPDX-License-Identifier: Apache-2.0
"""The perceptron as a scikit-learn estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from . import _training
from ._device import Device, share
from ._errors import InputError, UsageError
from ._estimator import Cache, Estimator, draw_seed
from ._handle import Handle
from ._library import Path, count, gm, positive, text
from ._rows import Array, is_dask
from ._sources import new_model


def _probabilities(values: Array) -> Array:
    outputs = values.astype(np.float64)
    if outputs.shape[1] == 1:
        return np.hstack([1 - outputs, outputs])
    outputs += np.finfo(np.float64).tiny  # every class may be ruled out
    outputs /= outputs.sum(axis=1, keepdims=True)
    return outputs


class Perceptron(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Sigmoid neurons that learn on the device: one for two classes, otherwise one a class.

    `eta0` is the learning rate, `batch_size` the rows between updates, and `max_iter` the epochs:
    None is 10, or on few rows enough for 2,000 updates. With `standardise`, the first fit measures
    each column's mean and spread, and they become part of the model. `warm_start` has fit carry on
    from the present weights. `device` and `timeout` are as for KMeans.
    """

    __module__ = "gatemill"
    classes_: Array
    state_: _training.State
    n_iter_: int
    loss_: float

    def __init__(
        self,
        *,
        eta0: float = 0.5,
        batch_size: int = 16,
        max_iter: int | None = None,
        shuffle: bool = True,
        standardise: bool = True,
        random_state: Any = 0,
        warm_start: bool = False,
        device: Device | str | None = None,
        timeout: float | None = None,
    ) -> None:
        self.eta0 = eta0
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.standardise = standardise
        self.random_state = random_state
        self.warm_start = warm_start
        self.device = device
        self.timeout = timeout

    # ---- Training

    def _targets(self, y: Any, rows: Any) -> Array:
        if y is None:
            raise InputError("Perceptron requires y to be passed, but the target y is None")
        labels: Array = column_or_1d(np.asarray(y) if is_dask(y) else y, warn=True)
        check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
        check_consistent_length(range(len(rows)), labels)
        return labels

    def _train(self, X: Any, y: Any, classes: Any, epochs: int | None) -> Perceptron:
        carries_on = self.__sklearn_is_fitted__()
        settings = {
            "rate": positive("eta0", self.eta0),
            "batch": count("batch_size", self.batch_size),
            "epochs": count("max_iter", epochs),
            "seed": draw_seed(self.random_state) + (self.n_iter_ if carries_on else 0),
            "no_shuffle": not self.shuffle,
            "no_standardise": not self.standardise,
            "timeout": positive("timeout", self.timeout),
        }
        rows = self._accept(X, reset=not carries_on)
        labels = self._targets(y, rows)
        known = self.classes_ if carries_on else np.unique(labels if classes is None else classes)
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise InputError(f"classes must be those of the first call, {known}")
        if len(known) < 2:
            raise InputError("y has only 1 class; a perceptron needs two or more")
        if not (is_known := np.isin(labels, known)).all():
            raise InputError(f"y has the label {labels[~is_known][0]!r}, which is none of {known}")

        state, indices = self.state_ if carries_on else {}, np.searchsorted(known, labels)
        if is_dask(rows):
            from ._dask import train_in_turn

            train, device = train_in_turn, None
        else:
            train, device = _training.train, share(self.device)
        self.state_, report = train(state, rows, indices, known, self.device, settings)
        self.classes_, self.loss_ = known, report.loss
        self.n_iter_ = report.epochs + (self.n_iter_ if carries_on else 0)
        self._cache = Cache(report, device)
        return self

    def fit(self, X: Any, y: Any) -> Perceptron:
        if not self.warm_start:
            self._unfit()
        return self._train(X, y, None, self.max_iter)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Perceptron:
        """One epoch on these rows. The first call needs all the `classes` that will ever come."""
        if classes is None and not self.__sklearn_is_fitted__():
            raise UsageError("classes must be passed on the first call to partial_fit.")
        return self._train(X, y, classes, 1)

    # ---- With the weights

    def _restored(self) -> Handle:
        self._require_fitted()
        return _training.restore(self.state_, self.n_features_in_, self.classes_)

    def _new_handle(self) -> Handle:
        return new_model(gm.perceptron_model, self._restored())

    def _fingerprint(self) -> object:
        return None  # training replaces the cache

    def predict(self, X: Any) -> Any:
        rows = self._accept(X)
        labels = self._model()._run(rows, False)
        if is_dask(labels):
            return labels.map_blocks(self.classes_.take, meta=self.classes_[:0])
        return self.classes_[labels]

    def predict_proba(self, X: Any) -> Any:
        """The sigmoid outputs, scaled so that each row's add up to 1."""
        rows = self._accept(X)
        values = self._model()(rows)
        if is_dask(values):
            chunks = values.chunks[0], len(self.classes_)
            return values.map_blocks(_probabilities, chunks=chunks, meta=np.empty((0, 0)))
        return _probabilities(values)

    def decision_function(self, X: Any) -> Any:
        """The sums before the sigmoid, which no device gives: X @ coef_.T + intercept_."""
        rows = self._accept(X)
        if not is_dask(rows):
            assert_all_finite(rows, input_name="X")
        sums = rows @ self.coef_.T + self.intercept_
        return sums[:, 0] if sums.shape[1] == 1 else sums

    @property
    def coef_(self) -> Array:
        """For the rows as they are given: the standardising is folded in. It cannot be edited."""
        self._require_fitted()
        weights: Array = self.state_["weights"][:, :-1] * self.state_["scale"]
        weights.flags.writeable = False
        return weights

    @property
    def intercept_(self) -> Array:
        biases: Array = -self.coef_ @ self.state_["offset"] + self.state_["weights"][:, -1]
        biases.flags.writeable = False
        return biases

    def save(self, path: Path) -> None:
        """Writes ONNX, as `gatemill train` does."""
        gm.perceptron_save(self._restored(), text(path))
