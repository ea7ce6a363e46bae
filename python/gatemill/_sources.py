# SPDX-License-Identifier: Apache-2.0
"""Making a gm_model from a file, from centroids, or from a fitted scikit-learn estimator."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import InputError, UsageError
from ._handle import Handle
from ._library import gm, text
from ._rows import Array, address, as_rows, doubles, strings, view
from ._structs import gm_classes, gm_dense_layer, gm_model_options, gm_network

_SUPPORTED = "an MLP, K-means or logistic regression, alone or after scalers in a Pipeline"


class Source(NamedTuple):
    """A model, with what only Python knows of it."""

    handle: Handle
    classes: Array | None = None  # as the estimator had them, of any type
    feature_names: list[str] | None = None
    predicts: str = "labels"  # or "values" for a regressor, or "tags" for several labels a row


def new_model(create: Callable[..., None], *arguments: object) -> Handle:
    return Handle(create, gm.model_free, *arguments)


def snapshot(model: Handle) -> bytes:
    content, size = ctypes.c_void_p(), ctypes.c_size_t()
    gm.model_snapshot(model, content, ctypes.byref(size))
    try:
        return bytes((ctypes.c_char * size.value).from_address(content.value or 0))
    finally:
        gm.bytes_free(content)


def restore(content: bytes) -> Handle:
    return new_model(gm.model_restore, content, len(content))


def set_scaling(model: Handle, offset: Any, scale: Any) -> None:
    offsets, scales = (doubles(() if values is None else values) for values in (offset, scale))
    gm.model_set_scaling(model, address(offsets), offsets.size, address(scales), scales.size)


def class_list(classes: Sequence[Any] | Array) -> gm_classes:
    """Named by their text, unless that leaves one without a name of its own."""
    names = [str(name) for name in classes]
    is_clear = all(names) and len(set(names)) == len(names)
    return gm_classes(len(names), strings(names) if is_clear else None)


def _from_layers(
    layers: Sequence[tuple[Array, Array, str]],
    offset: Array,
    scale: Array,
    classes: Array | None,
) -> Handle:
    """Each layer is its weights, with a row for each input, its bias and its activation."""
    held = [(view(as_rows(weights)), doubles(bias), text(name)) for weights, bias, name in layers]
    dense = [gm_dense_layer(weights, address(bias), name) for weights, bias, name in held]
    network = gm_network(
        (gm_dense_layer * len(dense))(*dense), len(dense), address(offset), address(scale)
    )
    if classes is not None:
        network.classes = class_list(classes)
    return new_model(gm.model_from_network, network)


def _is_a(estimator: object, *names: str) -> bool:
    return any(kind.__name__ in names for kind in type(estimator).__mro__)


def _scaler_map(step: Any) -> tuple[Any, Any]:
    """The offset and the factor with which it gives (x - offset) * factor."""
    if getattr(step, "clip", False):
        raise InputError(f"{step!r} clips, which cannot be folded into a model; pass clip=False")
    if _is_a(step, "StandardScaler"):
        return step.mean_ if step.with_mean else 0, 1 / step.scale_ if step.with_std else 1
    if _is_a(step, "RobustScaler"):
        centre = step.center_ if step.with_centering else 0
        return centre, 1 / step.scale_ if step.with_scaling else 1
    if _is_a(step, "MinMaxScaler"):
        return -step.min_ / step.scale_, step.scale_
    if _is_a(step, "MaxAbsScaler"):
        return 0, 1 / step.scale_
    raise InputError(
        f"the step {type(step).__name__} is no scaler; apply it to the rows, and load the rest"
    )


def _steps(estimator: Any) -> list[Any]:
    if hasattr(estimator, "best_estimator_"):
        return _steps(estimator.best_estimator_)
    if not _is_a(estimator, "Pipeline"):
        return [] if estimator in (None, "passthrough") else [estimator]
    return [inner for _, step in estimator.steps for inner in _steps(step)]


def _from_estimator(estimator: Any) -> Source:
    from sklearn.utils.validation import check_is_fitted

    *scalers, last = steps = _steps(estimator)
    check_is_fitted(last)
    offset, scale = np.zeros(last.n_features_in_), np.ones(last.n_features_in_)
    for step_offset, step_scale in map(_scaler_map, scalers):
        offset, scale = offset + step_offset / scale, scale * step_scale
    names = list(map(str, getattr(steps[0], "feature_names_in_", []))) or None
    classes = getattr(last, "classes_", None)

    if _is_a(last, "KMeans", "MiniBatchKMeans") or hasattr(last, "_new_handle"):
        is_own = hasattr(last, "_new_handle")
        model = last._new_handle() if is_own else from_centroids(last.cluster_centers_)
        if scalers:
            set_scaling(model, offset, scale)
        return Source(model, classes, names)
    if _is_a(last, "MLPClassifier", "MLPRegressor"):
        functions = [last.activation] * (len(last.coefs_) - 1) + [last.out_activation_]
        layers = list(zip(last.coefs_, last.intercepts_, functions))
    elif _is_a(last, "LogisticRegression"):
        layers = [(last.coef_.T, last.intercept_, "softmax" if len(last.coef_) > 1 else "logistic")]
    else:
        raise InputError(f"{type(last).__name__} cannot be loaded; Gatemill takes {_SUPPORTED}")
    has_tags = layers[-1][2] == "logistic" and len(layers[-1][1]) > 1
    predicts = "values" if classes is None else "tags" if has_tags else "labels"
    classes = classes if predicts == "labels" else None
    return Source(_from_layers(layers, offset, scale, classes), classes, names, predicts)


def from_centroids(centroids: Any) -> Handle:
    return new_model(gm.model_from_centroids, view(as_rows(centroids)))


def read(source: Any, options: gm_model_options) -> Source:
    if isinstance(source, (str, os.PathLike)):
        return Source(new_model(gm.model_load_with, text(source), options))
    if hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    if isinstance(source, (bytes, bytearray, memoryview)):
        content = bytes(source)
        return Source(new_model(gm.model_load_memory, content, len(content), options))
    if hasattr(source, "get_params"):
        return _from_estimator(source)
    if isinstance(source, (list, tuple)) or hasattr(source, "__array__"):
        return Source(from_centroids(source))
    raise UsageError(
        f"a {type(source).__name__} cannot be loaded; give a file, centroids, or {_SUPPORTED}"
    )
