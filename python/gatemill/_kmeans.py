# SPDX-License-Identifier: Apache-2.0
"""K-means as a scikit-learn estimator."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight

from . import _display
from ._device import Device
from ._errors import InputError, UsageError, warn
from ._estimator import MOST_SEED, Cache, Estimator, draw_seed
from ._handle import Handle
from ._library import Path, count
from ._points import Fit, Points
from ._rows import Array, as_rows, is_dask, view
from ._sources import from_centroids
from ._structs import gm_kmeans_options, gm_kmeans_progress
from ._watched import WatchedArray

_METHODS = ("k-means++", "random")  # by gm_kmeans_method
_MOST_CLUSTERS = 65_536
_RANDOM_RESTARTS = 10


def _weights(sample_weight: Any, rows: Any) -> Any:
    if sample_weight is None or is_dask(rows):
        return sample_weight
    return _check_sample_weight(sample_weight, rows, dtype=np.float64)


def _distances(centroids: Array, dtype: np.dtype[Any], rows: Array) -> Array:
    return Points(rows).distances(centroids, dtype)


def _print_progress(progress: gm_kmeans_progress) -> None:
    if progress.iteration:
        print(f"Iteration {progress.iteration - 1}, inertia {progress.inertia}.")


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Array, Array]:
    """As scikit-learn's: the centroids that greedy k-means++ chooses, and their rows in X."""
    trials = count("n_local_trials", n_local_trials)
    options = gm_kmeans_options(seed=draw_seed(random_state), trials=trials)
    k = count("n_clusters", n_clusters, most=_MOST_CLUSTERS)
    return Points(X, sample_weight).start(k, options)


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):  # type: ignore[misc]
    """scikit-learn's KMeans on any device, with exact labels.

    `device` is a URI or a Device, and `timeout` the seconds that one wait on it may take. The other
    parameters and the attributes are scikit-learn's. X is never changed, whatever `copy_x` says,
    and both values of `algorithm` run Lloyd's, whose result is also Elkan's.
    """

    __module__ = "gatemill"
    cluster_centers_ = WatchedArray()
    labels_: Any
    inertia_: float
    n_iter_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        device: Device | str | None = None,
        timeout: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.device = device
        self.timeout = timeout

    @classmethod
    def from_centroids(cls, centroids: Any, **parameters: Any) -> KMeans:
        """An estimator that is ready to predict. Fitting it starts from these centroids."""
        centres = np.array(as_rows(centroids), np.float64)
        from_centroids(centres)  # refuses bad ones now
        estimator = cls(len(centres), init=centres.copy(), **parameters)
        estimator._accept(centroids if hasattr(centroids, "columns") else centres, reset=True)
        estimator.cluster_centers_, estimator._cache = centres, Cache()
        return estimator

    # ---- Fitting

    def _options(self) -> gm_kmeans_options:
        if isinstance(self.init, str) and self.init not in _METHODS:
            raise UsageError(f"init must be one of {_METHODS} or centroids, not {self.init!r}")
        if self.algorithm not in ("lloyd", "elkan"):
            raise UsageError(f"algorithm must be 'lloyd' or 'elkan', not {self.algorithm!r}")
        if not 0 <= self.tol < math.inf:
            raise UsageError(f"tol must be 0 or more, not {self.tol!r}")
        method = _METHODS.index(self.init) if isinstance(self.init, str) else 0
        is_random = method or callable(self.init)
        restarts: Any = self.n_init
        if restarts == "auto":
            restarts = _RANDOM_RESTARTS if is_random else 1
        return gm_kmeans_options(
            method=method,
            seed=draw_seed(self.random_state),
            restarts=count("n_init", restarts),
            max_iterations=count("max_iter", self.max_iter),
            tolerance=self.tol or -1,
        )

    def _starts(self, rows: Array, weights: Any, options: gm_kmeans_options) -> Iterator[Array]:
        """One for each run. A fit in one process leaves the methods' starts to the library."""
        random = check_random_state(options.seed)
        is_given = not isinstance(self.init, str) and not callable(self.init)
        for run in range(1 if is_given else options.restarts):
            if isinstance(self.init, str):
                seed = (options.seed + run) & MOST_SEED
                choice = gm_kmeans_options(method=options.method, seed=seed)
                yield Points(rows, weights).start(self.n_clusters, choice)[0]
                continue
            start = self.init if is_given else self.init(rows, self.n_clusters, random_state=random)
            start = np.array(as_rows(start), np.float64)
            if start.shape != (wanted := (self.n_clusters, rows.shape[1])):
                raise InputError(f"init has the shape {start.shape}, but should have {wanted}")
            yield start

    def _fit_here(self, points: Points, starts: Iterator[Array], options: gm_kmeans_options) -> Fit:
        watch = _print_progress if self.verbose else None

        def fit_from(start: Array) -> Fit:
            options.start = ctypes.pointer(view(start))
            return points.fit(self.n_clusters, options, watch)

        if isinstance(self.init, str):
            return points.fit(self.n_clusters, options, watch)
        return min(map(fit_from, starts), key=lambda fit: fit.report.inertia)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> KMeans:
        """A Dask array or frame is fitted where its partitions are, on each worker's device."""
        k, options = count("n_clusters", self.n_clusters, most=_MOST_CLUSTERS), self._options()
        self._unfit()
        rows, device = self._accept(X, reset=True), None
        weights = _weights(sample_weight, rows)
        if len(rows) < k:
            raise InputError(f"n_samples={len(rows)} should be >= n_clusters={k}; ask for fewer")
        if is_dask(rows):
            from ._dask import Partitions

            parts = Partitions(rows, weights, self.device, self.timeout)
            starts = self._starts(*parts.sample(k, options.seed), options)
            fits = (parts.fit_kmeans(start, options) for start in starts)
            fit = min(fits, key=lambda fit: fit.report.inertia)
        else:
            points = Points(rows, weights, self.device, self.timeout)
            fit = self._fit_here(points, self._starts(rows, weights, options), options)
            device = points.device
        self.cluster_centers_, self.labels_, report = fit
        self.inertia_, self.n_iter_ = report.inertia, report.iterations
        self.inertia_curve_ = np.array(report.inertia_curve)
        self._cache = Cache(report, device)
        if report.distinct_clusters < k:
            warn(
                f"Number of distinct clusters ({report.distinct_clusters}) found smaller than "
                f"n_clusters ({k}). X has too few distinct rows.",
                ConvergenceWarning,
            )
        if report.warning:
            warn(report.warning)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).transform(X)

    # ---- With the centroids

    def _new_handle(self) -> Handle:
        return from_centroids(self.cluster_centers_)

    def _fingerprint(self) -> object:
        return KMeans.cluster_centers_.fingerprint(self)

    def predict(self, X: Any) -> Any:
        """Each row's nearest centroid by float64 distances, and the lowest on a tie."""
        rows = self._accept(X)
        return self._model()(rows)

    def transform(self, X: Any) -> Any:
        """Each row's distance to each centroid, computed on the host."""
        rows = self._accept(X)
        dtype = np.dtype(np.float32 if rows.dtype == np.float32 else np.float64)
        distances = functools.partial(_distances, np.array(self.cluster_centers_), dtype)
        if not is_dask(rows):
            return distances(rows)
        from ._dask import map_rows

        return map_rows(distances, rows, np.empty((0, self._n_features_out), dtype))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The inertia of these rows, negated."""
        rows = self._accept(X)
        weights, centres = _weights(sample_weight, rows), np.array(self.cluster_centers_)
        if not is_dask(rows):
            return -Points(rows, weights).score(centres)[1]
        from ._dask import Partitions

        return -Partitions(rows, weights, "cpu", None).score(centres)[0]

    def plot(self, X: Any, path: Path | None = None) -> _display.Plot:
        """The clusters among these rows, and the fit's inertia curve, as SVG."""
        points = Points(self._accept(X))
        curve = getattr(self, "inertia_curve_", [])
        return _display.plot(functools.partial(points.plot, self.cluster_centers_, curve), path)

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if is_dask(state.get("labels_")):  # they would refer to a cluster that may be gone
            state["labels_"] = np.asarray(state["labels_"])
        return state
